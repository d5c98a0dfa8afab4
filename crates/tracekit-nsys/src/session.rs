//! What a file says about its recording as a whole.

use tracekit_core::{Findings, Result};

use crate::database::Database;

/// The variables in which launchers give a process its rank and the number of ranks, the most trusted first.
const LAUNCHER_VARIABLES: [(&str, &str); 3] =
    [("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")];

#[derive(Default)]
pub(crate) struct Session {
    /// The date at time zero.
    pub zero_ns: Option<i64>,
    /// How long the recording lasted, and when it began on the host's own clock.
    pub extent: Option<(i64, i64)>,
    /// It only tells hosts apart.
    pub host: String,
    /// What the launcher told the profiled command.
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    pub properties: Vec<(String, String)>,
}

impl Session {
    pub(crate) fn read(database: &Database<'_>, damage: &mut Findings) -> Result<Self> {
        let mut session = Self::default();
        database.for_each("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], damage, |[date]| {
            session.zero_ns = date.integer();
            Ok(())
        })?;
        database.for_each("ANALYSIS_DETAILS", ["duration", "startTime"], damage, |[duration, start]| {
            session.extent = duration.integer().zip(start.integer());
            Ok(())
        })?;
        database.for_each("TARGET_INFO_SYSTEM_ENV", ["name", "value"], damage, |[name, value]| {
            if name.bytes() == Some(b"Hostname") {
                session.host = value.text().unwrap_or_default();
            }
            Ok(())
        })?;
        session.read_versions(database, damage)?;
        session.read_launcher(database, damage)?;
        Ok(session)
    }

    fn read_versions(&mut self, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        self.properties.push(("producer".to_owned(), "Nsight Systems".to_owned()));
        for table in ["META_DATA_EXPORT", "EXPORT_META_DATA"] {
            database.for_each(table, ["name", "value"], damage, |[name, value]| {
                let property = match name.bytes() {
                    Some(b"EXPORT_PRODUCT_VERSION") => "version",
                    Some(b"EXPORT_SCHEMA_VERSION") => "schema",
                    _ => return Ok(()),
                };
                self.properties.extend(value.text().map(|value| (property.to_owned(), value)));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn read_launcher(&mut self, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        let mut found = [(None, None); LAUNCHER_VARIABLES.len()];
        database.for_each("META_DATA_CAPTURE", ["value"], damage, |[value]| {
            let assignment = value.text().unwrap_or_default();
            let number_of =
                |name: &str| assignment.strip_prefix(name)?.strip_prefix('=')?.trim_matches('"').parse().ok();
            for ((rank, size), (rank_name, size_name)) in found.iter_mut().zip(LAUNCHER_VARIABLES) {
                *rank = rank.or(number_of(rank_name));
                *size = size.or(number_of(size_name));
            }
            Ok(())
        })?;
        (self.rank, self.world_size) = found.into_iter().find(|(rank, _)| rank.is_some()).unwrap_or_default();
        Ok(())
    }
}
