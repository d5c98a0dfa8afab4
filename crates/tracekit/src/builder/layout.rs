//! What a process of a new trace consists of.

use tracekit_core::{Definitions, LocationKind};

/// The host, threads and GPUs of one rank, for [`TraceBuilder::with_processes`](crate::TraceBuilder::with_processes).
#[derive(Clone, Debug, Eq, PartialEq)]
#[must_use]
pub struct ProcessLayout {
    host: String,
    threads: u32,
    streams_by_gpu: Vec<u32>,
}

impl Default for ProcessLayout {
    fn default() -> Self {
        Self { host: "host".to_owned(), threads: 1, streams_by_gpu: Vec::new() }
    }
}

impl ProcessLayout {
    /// One thread and no GPU, on a host called `host`.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name of its host.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: host.into(), ..self }
    }

    /// How many threads it has.
    pub fn threads(self, threads: u32) -> Self {
        Self { threads, ..self }
    }

    /// Adds a GPU with this many streams. Every call on a stream is a kernel, unless its region has another role.
    pub fn gpu(mut self, streams: u32) -> Self {
        self.streams_by_gpu.push(streams);
        self
    }

    pub(super) fn has_threads(&self) -> bool {
        self.threads > 0
    }

    pub(super) fn location_count(&self) -> u64 {
        self.streams_by_gpu.iter().chain([&self.threads]).map(|&count| u64::from(count)).sum()
    }

    pub(super) fn add_to(&self, definitions: &mut Definitions) {
        let mut locations = Vec::from_iter((0..self.threads).map(|at| (format!("Thread {at}"), LocationKind::Thread)));
        for (gpu, &streams) in self.streams_by_gpu.iter().enumerate() {
            // As Score-P names them, which is how every format keeps the device.
            locations.extend((0..streams).map(|stream| (format!("GPU[{gpu}:{stream}]"), LocationKind::Gpu)));
        }
        definitions.add_process(format!("MPI Rank {}", definitions.processes.len()), &self.host, locations);
    }
}
