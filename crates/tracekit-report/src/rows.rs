//! Which locations the timelines show, and under what names.

use serde::Serialize;
use tracekit_core::{Definitions, LocationId, LocationKind};

use crate::labels::Mark;
use crate::text::clip;
use crate::track::{EncodedTrack, Track};

/// More rows than this would be thinner than a pixel or two.
const MOST_ROWS: usize = 256;
/// For all the rows of one timeline.
const TIMELINE_BYTES: usize = 2_200_000;
const MOST_ROW_BYTES: usize = 400_000;

/// The locations that the timelines show.
pub(crate) struct Rows {
    /// In order.
    locations: Vec<LocationId>,
    /// Says what is left out, if anything is.
    pub(crate) note: String,
}

impl Rows {
    /// All that have events, if they fit. Otherwise an even sample: of whole ranks if there are GPUs, which a master
    /// thread says little about, or else of master threads.
    pub(crate) fn choose(definitions: &Definitions, has_events: impl Fn(LocationId) -> bool) -> Self {
        let kind = |location: LocationId| definitions.locations[location.index()].kind;
        let all = (0..definitions.locations.len() as u32).map(LocationId);
        let active: Vec<_> = all.filter(|&id| has_events(id) && kind(id) != LocationKind::Metric).collect();
        if active.len() <= MOST_ROWS {
            return Self { locations: active, note: String::new() };
        }
        let ranks: Vec<_> = active.chunk_by(|&a, &b| definitions.rank_of(a) == definitions.rank_of(b)).collect();
        let widest = ranks.iter().map(|rank| rank.len()).max().unwrap_or(1);
        let has_gpus = active.iter().any(|&location| kind(location) == LocationKind::Gpu);
        if ranks.len() == 1 {
            let note = format!("The rows are {MOST_ROWS} of the {} threads and streams.", active.len());
            Self { locations: sample(&active, MOST_ROWS), note }
        } else if has_gpus && widest <= MOST_ROWS {
            let shown = sample(&ranks, MOST_ROWS / widest);
            let note = format!("The rows show {} of the {} ranks; `--ranks` selects others.", shown.len(), ranks.len());
            Self { locations: shown.concat(), note }
        } else {
            let locations: Vec<_> = sample(&ranks, MOST_ROWS).iter().map(|rank| rank[0]).collect();
            let note = format!(
                "The rows are the master threads of {} of the {} ranks; `--ranks` selects a part.",
                locations.len(),
                ranks.len()
            );
            Self { locations, note }
        }
    }

    pub(crate) fn position(&self, location: LocationId) -> Option<usize> {
        self.locations.binary_search(&location).ok()
    }

    pub(crate) fn track(&self) -> Track {
        Track::new((TIMELINE_BYTES / self.locations.len()).min(MOST_ROW_BYTES))
    }
}

/// From the first to the last. Not at a fixed stride, which could fall on the same core of every node.
fn sample<T: Copy>(all: &[T], most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|index| all[index * (all.len() - 1) / (count - 1).max(1)]).collect()
}

#[derive(Serialize)]
pub(crate) struct Row {
    /// Short enough for the margin.
    name: String,
    description: String,
    is_gpu: bool,
    is_worker: bool,
    /// Exact, unlike the track.
    time_by_mark: [u64; Mark::COUNT],
    track: EncodedTrack,
}

impl Row {
    pub(crate) fn new(
        definitions: &Definitions,
        location: LocationId,
        time_by_mark: [u64; Mark::COUNT],
        track: Track,
    ) -> Self {
        let location = &definitions.locations[location.index()];
        let rank = format!("rank {}", location.rank);
        let is_gpu = location.kind == LocationKind::Gpu;
        let is_worker = !is_gpu && !location.is_master();
        let name = match location.thread {
            thread if is_gpu => format!("stream {}.{thread}", location.rank),
            _ if !is_worker => rank.clone(),
            thread => format!("thread {}.{thread}", location.rank),
        };
        let host = &definitions.hosts[definitions.processes[location.rank as usize].host];
        let parts = [&rank, &location.name, host].into_iter().filter(|part| !part.is_empty());
        let description = parts.map(|part| clip(part)).collect::<Vec<_>>().join(", ");
        Self { name, description, is_gpu, is_worker, time_by_mark, track: track.encode() }
    }
}
