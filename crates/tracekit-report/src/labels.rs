//! What the timeline can show a location doing.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tracekit_analysis::Profile;
use tracekit_core::legacy_activity::{self as activity, ActivityTracker, RUNNING};
use tracekit_core::{Definitions, EventKind, LocationId, LocationKind, MpiCall, Region, RegionRole};

use crate::text::clip;

/// The regions and states beyond these many are shown by their activity alone.
const NAMED_REGIONS: usize = 400;
const NAMED_STATES: usize = 40;

/// Decides a label's colour. The discriminant is the label that has no name.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activity {
    Absent,
    Computing,
    /// The host is in a GPU's driver or runtime.
    Offloading,
    PointToPoint,
    Collective,
    OtherMpi,
    Runtime,
    Idle,
    Tracer,
}

impl Activity {
    const ALL: [Self; 9] = [
        Self::Absent,
        Self::Computing,
        Self::Offloading,
        Self::PointToPoint,
        Self::Collective,
        Self::OtherMpi,
        Self::Runtime,
        Self::Idle,
        Self::Tracer,
    ];

    fn of_region(region: &Region, has_gpus: bool) -> Self {
        use MpiCall::{Collective, File, Finalize, Init, NonBlockingCollective, OneSided, Other};
        match region.role {
            _ if has_gpus && is_gpu_call(&region.name) => Self::Offloading,
            RegionRole::Function | RegionRole::Parallel => Self::Computing,
            RegionRole::Mpi(Collective(_) | NonBlockingCollective(_)) => Self::Collective,
            RegionRole::Mpi(Init | Finalize | OneSided(_) | File | Other) => Self::OtherMpi,
            RegionRole::Mpi(_) => Self::PointToPoint,
            RegionRole::Barrier | RegionRole::ImplicitBarrier | RegionRole::TaskWait => Self::Runtime,
            RegionRole::Idle => Self::Idle,
            _ => Self::Computing,
        }
    }

    /// By Extrae's numbers.
    fn of_state(state: u32) -> Self {
        match state {
            0 => Self::Idle,
            RUNNING => Self::Computing,
            2 => Self::Absent,
            3 | 4 | 6 | 8 | 10 | 11 | 16 => Self::PointToPoint,
            13 => Self::Collective,
            14 => Self::Tracer,
            _ => Self::Runtime,
        }
    }
}

/// CUDA, HIP, OpenCL, Level Zero or OpenACC, by the name. It only chooses a colour.
fn is_gpu_call(name: &str) -> bool {
    let has_prefix = |prefix: &&str| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
    ["cu", "cuda", "hip", "cl", "ze"].iter().any(has_prefix) || name.starts_with("acc_")
}

#[derive(Serialize)]
struct Label {
    name: Option<String>,
    activity: Activity,
}

#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Labels {
    all: Vec<Label>,
    #[serde(skip)]
    by_region: Vec<u16>,
    #[serde(skip)]
    by_state: BTreeMap<u32, u16>,
}

impl Labels {
    pub(crate) fn new(definitions: &Definitions, profile: &Profile) -> Self {
        let mut all = Vec::from(Activity::ALL.map(|activity| Label { name: None, activity }));
        let mut label = |name: Option<&str>, activity| match name {
            Some(name) if activity != Activity::Absent => {
                all.push(Label { name: Some(clip(name)), activity });
                all.len() as u16 - 1
            }
            _ => activity as u16,
        };
        let has_gpus = definitions.locations.iter().any(|location| location.kind == LocationKind::Gpu);
        let named: BTreeSet<&str> = profile.regions.iter().take(NAMED_REGIONS).map(|region| &*region.name).collect();
        let by_region = (definitions.regions.iter())
            .map(|region| label(named.get(&*region.name).copied(), Activity::of_region(region, has_gpus)))
            .collect();
        let by_state = (profile.states.iter().take(NAMED_STATES))
            .map(|state| (state.value, label(Some(&state.name), Activity::of_state(state.value))))
            .collect();
        Self { all, by_region, by_state }
    }

    /// Whether the time under a label is useful, as the POP efficiencies count it.
    #[inline]
    pub(crate) fn is_useful(&self, label: u16) -> bool {
        matches!(self.all[usize::from(label)].activity, Activity::Computing | Activity::Offloading)
    }
}

/// Follows the events of one location.
pub(crate) struct Labeller<'a> {
    labels: &'a Labels,
    tracker: ActivityTracker<'a>,
    /// The labels of the open calls.
    stack: Vec<u16>,
    /// The label of the current state, in a format that has states.
    state: Option<u16>,
}

impl<'a> Labeller<'a> {
    pub(crate) fn new(labels: &'a Labels, definitions: &'a Definitions, location: LocationId) -> Self {
        let state = definitions.has_states().then_some(Activity::Absent as u16);
        Self { labels, tracker: ActivityTracker::new(definitions, location), stack: Vec::new(), state }
    }

    /// The label from this event on.
    #[inline(always)]
    pub(crate) fn after(&mut self, kind: &EventKind<'_>) -> u16 {
        self.tracker.observe(kind);
        match *kind {
            EventKind::Enter(region) => self.stack.push(self.labels.by_region[region.index()]),
            EventKind::Leave(_) => drop(self.stack.pop()),
            EventKind::State(None) => self.state = Some(Activity::Absent as u16),
            EventKind::State(Some(state)) => {
                self.state =
                    Some(self.labels.by_state.get(&state).copied().unwrap_or(Activity::of_state(state) as u16));
            }
            _ => {}
        }
        let innermost = || self.stack.last().copied();
        let is_useful = |&label: &u16| self.labels.is_useful(label);
        match (self.state, self.tracker.current()) {
            (Some(running), _) if is_useful(&running) => innermost().filter(is_useful).unwrap_or(running),
            (_, activity::Activity::Flushing | activity::Activity::Untraced) => Activity::Tracer as u16,
            (_, activity::Activity::Mpi(call)) => self.labels.by_region[call.index()],
            (Some(state), _) => state,
            (None, activity::Activity::Idle) => Activity::Idle as u16,
            (None, _) => innermost().unwrap_or(Activity::Computing as u16),
        }
    }
}
