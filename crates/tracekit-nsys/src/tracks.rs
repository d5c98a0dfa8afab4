//! Turns the ids of threads and streams into tracks, and their processes into ranks.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::{Result, limits};
use tracekit_spans::{Process, Recorder, Track, TrackKind};

use crate::session::Session;

const ID_BITS: u32 = 24;
const ID_MASK: i64 = (1 << ID_BITS) - 1;

/// The machine and the process id, from a `globalTid` or a `globalPid`.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Pid(i64);

impl Pid {
    pub(crate) fn of(global_id: i64) -> Self {
        Self(global_id >> ID_BITS)
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Stream {
    pub process: Pid,
    pub device: i64,
    pub id: i64,
}

/// Until [`Tracks::finish`], processes are numbered as they appear.
#[derive(Default)]
pub(crate) struct Tracks {
    processes: BTreeMap<Pid, usize>,
    /// By `globalTid`.
    threads: FxHashMap<i64, u32>,
    streams: FxHashMap<Stream, u32>,
    thread_names: FxHashMap<i64, String>,
    pub ranks: BTreeMap<Pid, u32>,
}

impl Tracks {
    pub(crate) fn process(&mut self, pid: Pid) -> usize {
        let next = self.processes.len();
        *self.processes.entry(pid).or_insert(next)
    }

    pub(crate) fn thread(&mut self, global_tid: i64, recorder: &mut Recorder<'_>) -> Result<u32> {
        if let Some(&track) = self.threads.get(&global_tid) {
            return Ok(track);
        }
        let pid = Pid::of(global_tid);
        let tid = global_tid & ID_MASK;
        let track = recorder.add_track(Track {
            process: self.process(pid),
            name: format!("Thread {tid}"),
            kind: TrackKind::Thread,
            order: (0, tid),
            // On Linux, a process has the id of its first thread.
            is_main: tid == pid.0 & ID_MASK,
        })?;
        self.threads.insert(global_tid, track);
        Ok(track)
    }

    pub(crate) fn stream(&mut self, stream: Stream, recorder: &mut Recorder<'_>) -> Result<u32> {
        if let Some(&track) = self.streams.get(&stream) {
            return Ok(track);
        }
        let track = recorder.add_track(Track {
            process: self.process(stream.process),
            name: format!("CUDA[{}:{}]", stream.device, stream.id),
            kind: TrackKind::Stream,
            order: (stream.device, stream.id),
            is_main: false,
        })?;
        self.streams.insert(stream, track);
        Ok(track)
    }

    /// The track of a stream that has done work.
    pub(crate) fn find_stream(&self, stream: Stream) -> Option<u32> {
        self.streams.get(&stream).copied()
    }

    /// Takes a name that the program gave through NVTX. Tracing MPI gives each rank one.
    pub(crate) fn name_thread(&mut self, global_tid: i64, name: String) -> Result<()> {
        limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
        if let Some(rank) = name.strip_prefix("MPI Rank ").and_then(|rank| rank.parse().ok()) {
            self.ranks.entry(Pid::of(global_tid)).or_insert(rank);
        }
        self.thread_names.insert(global_tid, name);
        limits::check("names of threads", self.thread_names.len() as u64, limits::LOCATIONS).map(drop)
    }

    /// Names the threads, and defines the processes in the order of their ids.
    pub(crate) fn finish(self, session: &Session, recorder: &mut Recorder<'_>) {
        let part = &mut recorder.part;
        for (global_tid, name) in self.thread_names {
            if let Some(&track) = self.threads.get(&global_tid) {
                part.tracks[track as usize].name = name;
            }
        }
        // Several processes under one launcher's task, as with `torchrun`, all inherit that task's rank.
        let is_launched_alone = self.ranks.is_empty() && self.processes.len() == 1;
        let launched_rank = session.rank.filter(|_| is_launched_alone);
        if is_launched_alone {
            part.world_size = part.world_size.or(session.world_size);
        }
        let mut final_indices = vec![0; self.processes.len()];
        for (pid, index) in self.processes {
            final_indices[index] = part.processes.len();
            let rank = self.ranks.get(&pid).copied().or(launched_rank);
            part.processes.push(Process {
                rank,
                name: String::new(),
                host: session.host.clone(),
                is_host_private: true,
            });
        }
        part.tracks.iter_mut().for_each(|track| track.process = final_indices[track.process]);
        part.groups.iter_mut().for_each(|group| group.process = final_indices[group.process]);
    }
}
