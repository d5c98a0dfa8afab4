use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use tracekit_core::{Detail, Metadata};

use crate::{Format, Result, Trace};

/// What a trace declares about itself.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// `None` for a trace that was built or predicted, and not read from files.
    pub format: Option<Format>,
    /// The number of processes, which are the world ranks.
    pub processes: u64,
    /// The number of threads, GPU streams and metric locations.
    pub locations: u64,
    /// The declared length, where the format has one. The events may cover less, or more.
    pub duration_ns: Option<u64>,
    /// The names of the hosts.
    pub hosts: Vec<String>,
    /// The names of the communicators.
    pub communicators: Vec<String>,
    /// The names of the declared regions, which need not all occur.
    pub regions: Vec<String>,
    /// Facts particular to the format, such as the producer.
    pub properties: BTreeMap<String, String>,
    /// Files that the trace should have and does not.
    #[serde(serialize_with = "lossy_paths")]
    pub missing_files: Vec<PathBuf>,
}

/// JSON cannot hold a name that is not UTF-8.
pub(crate) fn lossy_paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

impl Trace {
    /// Metadata, without reading events. It works on an incomplete trace, and describes all of a selected one.
    ///
    /// Chrome JSON and Nsight Systems files declare nothing, so they are read whole.
    ///
    /// # Errors
    ///
    /// If the metadata cannot be read.
    pub fn info(&self) -> Result<Info> {
        let opened = self.files().map(|(_, opened)| opened);
        let metadata = match opened {
            Some(opened) => self.run(|| opened.input().metadata())?,
            None => self.with_timeline(Detail::CALLS, |timeline| Ok(Metadata::of(timeline.definitions())))?,
        };
        let Metadata { processes, locations, duration_ns, hosts, communicators, regions, missing, .. } = metadata;
        let mut properties = BTreeMap::<String, String>::new();
        for (name, value) in metadata.properties {
            properties.entry(name).and_modify(|values| *values += &format!("; {value}")).or_insert(value);
        }
        let (format, missing_files) = (opened.map(|opened| opened.format()), missing);
        Ok(Info { format, processes, locations, duration_ns, hosts, communicators, regions, properties, missing_files })
    }

    /// The file that the trace was opened through, unless it was built or predicted.
    pub fn path(&self) -> Option<&Path> {
        self.files().map(|(path, _)| path)
    }
}
