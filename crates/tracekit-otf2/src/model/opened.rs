//! What is read from an archive before its events are, whether to translate them or to copy them.

use tracekit_core::{Code, Context, Definitions, Error, Findings, Position, Result, ordered};

use super::clock::{Clock, Scale};
use super::local::Local;
use crate::read::{Archive, Catalog, LocationFiles, salvaging, survey};
use crate::record::definitions::ClockProperties;

pub struct Opened {
    pub catalog: Catalog,
    /// In the order of their ids.
    pub locations: Vec<LocationFiles>,
    pub clock: Clock,
    pub findings: Findings,
    /// The corrected time of the first event.
    first_ticks: Option<u64>,
}

impl Opened {
    pub fn read(archive: &Archive, context: &Context) -> Result<Self> {
        let mut findings = Findings::default();
        let catalog = Catalog::read(archive, context, &mut findings)?;
        if catalog.locations.is_empty() {
            return Err(Error::malformed("no location is defined").in_file(&catalog.path).beyond_salvage());
        }
        let scale = scale(&catalog, context, &mut findings)?;
        let locations = survey(archive, &catalog, &mut findings)?;
        let first_ticks = first_ticks(archive, &locations, context)?;
        let clock = Clock { scale, origin: origin(&catalog, first_ticks) };
        Ok(Self { catalog, locations, clock, findings, first_ticks })
    }

    /// The time of the first event.
    pub fn first_ns(&self) -> Option<u64> {
        self.clock.time(self.first_ticks?)
    }

    pub fn define_end_and_date(&self, definitions: &mut Definitions, findings: &mut Findings) {
        let Some(declared) = &self.catalog.clock else { return };
        let Clock { scale, origin } = self.clock;
        let start = declared.global_offset;
        if origin != start {
            findings.note(Code::UnsetClockOrigin, "", Position::file(&self.catalog.path));
        }
        definitions.end_ns = declared_end(declared).and_then(|end| scale.nanoseconds(end.checked_sub(origin)?));
        definitions.unix_origin_ns = declared.realtime_timestamp.filter(|&date| date != u64::MAX).and_then(|date| {
            let shift = scale.nanoseconds(origin.abs_diff(start))?;
            if origin < start { date.checked_sub(shift) } else { date.checked_add(shift) }
        });
    }
}

pub fn declared_length(clock: &ClockProperties) -> Option<u64> {
    Some(clock.trace_length).filter(|&length| length != 0 && length != u64::MAX)
}

fn declared_end(clock: &ClockProperties) -> Option<u64> {
    declared_length(clock).map(|length| clock.global_offset.saturating_add(length))
}

/// The global offset, unless the first event lies outside the declared span.
fn origin(catalog: &Catalog, first_ticks: Option<u64>) -> u64 {
    let Some(clock) = &catalog.clock else { return first_ticks.unwrap_or(0) };
    let span = clock.global_offset..=declared_end(clock).unwrap_or(clock.global_offset);
    first_ticks.filter(|first| !span.contains(first)).unwrap_or(clock.global_offset)
}

fn scale(catalog: &Catalog, context: &Context, findings: &mut Findings) -> Result<Scale> {
    let Some(clock) = &catalog.clock else {
        let error = Error::malformed("the clock's properties are not defined").in_file(&catalog.path);
        context.tolerate(error, findings)?;
        findings.note(Code::Assumption, "a tick is a nanosecond", Position::file(&catalog.path));
        return Ok(Scale::NANOSECONDS);
    };
    Scale::new(clock.timer_resolution).ok_or_else(|| {
        let why = format!("the timer resolution is {} ticks per second", clock.timer_resolution);
        Error::malformed(why).in_file(&catalog.path).beyond_salvage()
    })
}

fn first_ticks(archive: &Archive, locations: &[LocationFiles], context: &Context) -> Result<Option<u64>> {
    let context = salvaging(context);
    let firsts = ordered::map(&ordered::ranges(locations.len()), |range| {
        let mut corrected = Vec::new();
        for files in &locations[range.clone()] {
            let Some(ticks) = files.first_ticks else { continue };
            let local = Local::read(archive, files, &context, &mut Findings::default())?;
            corrected.push(local.drift.correct(ticks));
        }
        Ok(corrected.into_iter().min())
    })?;
    Ok(firsts.into_iter().flatten().min())
}
