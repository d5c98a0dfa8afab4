//! What the timeline can show a location doing: a mark, which decides the colour, and a name.

use std::collections::BTreeMap;

use serde::Serialize;
use tracekit_analysis::Profile;
use tracekit_core::walker::CallStack;
use tracekit_core::{Activity, Definitions, MpiCall, RegionRole};

use crate::names::Names;

/// The regions and states beyond these many are shown by their activity alone.
const NAMED_REGIONS: usize = 400;
const NAMED_STATES: usize = 40;

/// An [`Activity`], or one of the few parts of one that have a colour of their own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mark(u8);

impl Mark {
    /// Before a location's first event and after its last.
    pub(crate) const ABSENT: Self = Self(0);
    const KERNEL: Self = Self(1);
    const POINT_TO_POINT: Self = Self(2);
    const COLLECTIVE: Self = Self(3);
    const PART_NAMES: [&str; 4] = ["absent", "kernel", "point-to-point", "collective"];
    pub(crate) const COMPUTING: Self = Self::of(Activity::Computing);
    pub(crate) const COUNT: usize = Self::PART_NAMES.len() + Activity::ALL.len();

    const fn of(activity: Activity) -> Self {
        Self(Self::PART_NAMES.len() as u8 + activity as u8)
    }

    #[inline(always)]
    pub(crate) fn at(stack: &CallStack<'_>, is_gpu: bool) -> Self {
        match stack.activity() {
            Activity::Computing if is_gpu => Self::KERNEL,
            Activity::Communicating => Self::of_communication(stack.communicating_call().map(|call| call.role)),
            activity => Self::of(activity),
        }
    }

    #[inline]
    fn of_communication(role: Option<RegionRole>) -> Self {
        use MpiCall::{Collective, File, Finalize, Init, NonBlockingCollective, OneSided, Other};
        match role {
            Some(RegionRole::Collective | RegionRole::Mpi(Collective(_) | NonBlockingCollective(_))) => {
                Self::COLLECTIVE
            }
            None | Some(RegionRole::Mpi(Init | Finalize | OneSided(_) | File | Other)) => {
                Self::of(Activity::Communicating)
            }
            Some(_) => Self::POINT_TO_POINT,
        }
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// A label is the index of a name times the number of marks, plus the index of a mark.
#[derive(Serialize)]
pub(crate) struct Labels {
    marks: Vec<&'static str>,
    /// The first stands for no name.
    names: Vec<String>,
    #[serde(skip)]
    name_of_region: Vec<u16>,
    #[serde(skip)]
    name_of_state: BTreeMap<u32, u16>,
}

impl Labels {
    pub(crate) const ABSENT: u16 = 0;

    pub(crate) fn new(definitions: &Definitions, profile: &Profile, short: &Names) -> Self {
        let mut names = vec![String::new()];
        let mut add = |name: &str| {
            names.push(short.short(name));
            names.len() as u16 - 1
        };
        let mut name_of_region = vec![0; definitions.regions.len()];
        for region in profile.regions.iter().take(NAMED_REGIONS) {
            if let Some(id) = definitions.find_region(&region.name) {
                name_of_region[id.index()] = add(&region.name);
            }
        }
        let states = profile.states.iter().take(NAMED_STATES);
        let name_of_state = states.map(|state| (state.value, add(&state.name))).collect();
        let marks = Mark::PART_NAMES.into_iter().chain(Activity::ALL.map(Activity::name)).collect();
        Self { marks, names, name_of_region, name_of_state }
    }

    /// Names the innermost call. Outside calls, a state says more than its activity, unless that is computing.
    #[inline(always)]
    pub(crate) fn at(&self, stack: &CallStack<'_>, mark: Mark) -> u16 {
        let name = match (stack.innermost(), stack.state()) {
            (Some(call), _) => self.name_of_region[call.region.index()],
            (None, Some(state)) if mark != Mark::COMPUTING => self.name_of_state.get(&state).copied().unwrap_or(0),
            (None, _) => 0,
        };
        name * Mark::COUNT as u16 + u16::from(mark.0)
    }
}
