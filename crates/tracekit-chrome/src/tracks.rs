//! Turns `pid` and `tid` into tracks, and those into processes once the file's metadata is known.

use rustc_hash::FxHashMap;
use tracekit_core::{Result, limits};
use tracekit_spans::{Process, Recorder, Track, TrackKind};

use crate::json::Raw;
use crate::record::Record;

/// Names of processes by which rocprof is recognised.
const ROCPROF_TITLES: [&str; 3] = ["CPU HIP API", "CPU HSA API", "COPY"];

/// How a producer uses `pid`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Producer {
    /// The file is one rank, and a GPU has a `pid` of its own.
    Kineto,
    /// Each `pid` is a process, but sums of times are on made-up threads.
    Clang,
    Other,
}

/// What the file calls a track.
#[derive(Debug)]
pub(crate) struct Identity {
    pid: String,
    tid: String,
    pub spans: u64,
    /// How many of them look like clang's sums.
    pub totals: u64,
}

#[derive(Default)]
pub(crate) struct Tracks {
    /// By the kind, `pid` and `tid`.
    ids: FxHashMap<Vec<u8>, u32>,
    key: Vec<u8>,
    pub identities: Vec<Identity>,
    process_names: FxHashMap<String, String>,
    thread_names: FxHashMap<(String, String), String>,
}

impl Tracks {
    #[inline]
    pub(crate) fn of(&mut self, record: &Record<'_>, kind: TrackKind, recorder: &mut Recorder<'_>) -> Result<u32> {
        self.find(record.process, record.thread, kind, recorder)
    }

    pub(crate) fn find(&mut self, pid: Raw, tid: Raw, kind: TrackKind, recorder: &mut Recorder<'_>) -> Result<u32> {
        // PyTorch wrote `"stream 7"` in 2021.
        let tid = tid.bare().strip_prefix(b"stream ").filter(|_| kind == TrackKind::Stream).map_or(tid, Raw);
        self.key.clear();
        self.key.extend_from_slice(pid.bare());
        self.key.extend([0, kind as u8]);
        self.key.extend_from_slice(tid.bare());
        if let Some(&track) = self.ids.get(&self.key) {
            return Ok(track);
        }
        limits::check("bytes in a name", self.key.len() as u64, limits::NAME_BYTES)?;
        let track =
            recorder.add_track(Track { process: 0, name: String::new(), kind, order: (0, 0), is_main: false })?;
        self.identities.push(Identity { pid: pid.text(), tid: tid.text(), spans: 0, totals: 0 });
        self.ids.insert(self.key.clone(), track);
        Ok(track)
    }

    /// Returns false for metadata that names neither a process nor a thread.
    pub(crate) fn add_metadata(&mut self, record: &Record<'_>) -> Result<bool> {
        let name = record.arguments.get("name").text().trim().to_owned();
        limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
        match record.name.bare() {
            b"process_name" => self.process_names.insert(record.process.text(), name),
            b"thread_name" => self.thread_names.insert((record.process.text(), record.thread.text()), name),
            _ => return Ok(false),
        };
        let named = self.process_names.len() + self.thread_names.len();
        limits::check("names of processes and threads", named as u64, limits::LOCATIONS)?;
        Ok(true)
    }

    /// Names and orders the tracks, and gives them their processes. A file that is one rank gets `whole`.
    pub(crate) fn finish(&self, producer: Producer, whole: Process, recorder: &mut Recorder<'_>) {
        let is_rocprof = self.process_names.values().any(|name| ROCPROF_TITLES.contains(&without_index(name)));
        let mut totals = 0;
        for (identity, track) in self.identities.iter().zip(&mut recorder.part.tracks) {
            self.describe(identity, track);
            if is_rocprof && track.kind == TrackKind::Thread {
                self.describe_as_rocprof(identity, track);
            } else if producer == Producer::Clang && identity.totals > 0 && identity.totals == identity.spans {
                track.kind = TrackKind::Omitted;
                totals += identity.totals;
            }
        }
        recorder.count_dropped("clang's totals, which a profile gives too", totals);
        let pids = self.pids_with_spans();
        if producer == Producer::Kineto || is_rocprof || pids.is_empty() {
            recorder.part.processes.push(whole);
            return;
        }
        let indices: FxHashMap<&str, usize> = pids.iter().copied().zip(0..).collect();
        for (identity, track) in self.identities.iter().zip(&mut recorder.part.tracks) {
            // Counters and instants often have a `pid` of their own.
            track.process = indices.get(identity.pid.as_str()).copied().unwrap_or(0);
        }
        let rank = whole.rank.filter(|_| pids.len() == 1);
        for pid in pids {
            let name = self.process_name(pid).map_or_else(|| format!("Process {pid}"), str::to_owned);
            recorder.part.processes.push(Process { rank, name, ..whole.clone() });
        }
    }

    fn process_name(&self, pid: &str) -> Option<&str> {
        self.process_names.get(pid).map(String::as_str).filter(|name| !name.is_empty())
    }

    fn pids_with_spans(&self) -> Vec<&str> {
        let with_spans = self.identities.iter().filter(|identity| identity.spans > 0);
        let mut pids: Vec<_> = with_spans.map(|identity| identity.pid.as_str()).collect();
        pids.sort_unstable_by_key(|&pid| (numeric(pid), pid));
        pids.dedup();
        pids
    }

    fn describe(&self, identity: &Identity, track: &mut Track) {
        let Identity { pid, tid, .. } = identity;
        let given = self.thread_names.get(&(pid.clone(), tid.clone())).filter(|name| !name.is_empty());
        track.name = match track.kind {
            TrackKind::Stream => format!("CUDA[{pid}:{tid}]"),
            TrackKind::Overhead => "Profiler".to_owned(),
            TrackKind::Counters => "Counters".to_owned(),
            _ => given.cloned().unwrap_or_else(|| format!("Thread {tid}").trim_end().to_owned()),
        };
        track.order = (numeric(pid), numeric(tid));
        // On Linux, a process has the id of its first thread.
        track.is_main = pid == tid;
    }

    /// rocprof has a `pid` for each API, one for copies, and one for each GPU.
    fn describe_as_rocprof(&self, identity: &Identity, track: &mut Track) {
        let title = without_index(self.process_name(&identity.pid).unwrap_or_default());
        let device = title.strip_prefix("GPU").and_then(|number| number.trim().parse::<u32>().ok());
        track.is_main = title == "CPU HIP API";
        if let Some(device) = device {
            track.kind = TrackKind::Stream;
            track.name = format!("HIP[{device}:{}]", identity.tid);
        } else if title == "COPY" {
            track.kind = TrackKind::CopyEngine;
            track.name = format!("HIP copies {}", identity.tid);
        } else if title.starts_with("GPU Barriers") {
            // They are neither a thread nor work.
            track.kind = TrackKind::Overhead;
            track.name = title.to_owned();
        }
    }
}

/// Some versions of rocprof number their titles, as in `0 CPU HIP API`.
fn without_index(title: &str) -> &str {
    title.trim_start_matches(|character: char| character.is_ascii_digit()).trim_start()
}

/// Ids that are not numbers sort last.
fn numeric(id: &str) -> i64 {
    id.parse().unwrap_or(i64::MAX)
}
