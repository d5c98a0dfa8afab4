//! What the model knows and OTF2 has no record for. It travels in properties, parameters and descriptions, which other
//! tools show or ignore. For metrics, see [`super::annotation`].

use tracekit_core::{Paradigm, RegionRole, limits};

use crate::record::Anchor;

/// The archive's property that names the convention of its collectives' sizes.
pub const COLLECTIVE_SIZES: &str = "TRACEKIT::COLLECTIVE_SIZES";
/// The archive's property that says where a selection begins.
pub const START_NS: &str = "TRACEKIT::START_NS";
/// The archive's property that says that a selection left out `MPI_Init` and `MPI_Finalize`.
pub const EXCLUDES_STARTUP: &str = "TRACEKIT::EXCLUDES_STARTUP";
/// The property of a process that a selection left out.
pub const UNSELECTED: &str = "TRACEKIT::UNSELECTED";
/// The property of a GPU stream that says which of its process's devices it runs on.
pub const DEVICE: &str = "TRACEKIT::DEVICE";
/// The description of a region that only other tools need.
pub const INVENTED: &str = "tracekit invented";

const ROLE_PREFIX: &str = "tracekit role ";

/// Whether tracekit wrote the archive with these extensions. Its first version wrote none.
pub fn is_own(anchor: &Anchor) -> bool {
    anchor.property(COLLECTIVE_SIZES).is_some()
}

pub fn start_ns(anchor: &Anchor) -> u64 {
    let start_ns = anchor.property(START_NS).and_then(|start| start.parse().ok());
    start_ns.filter(|&start| start <= limits::TIME_NS).unwrap_or(0)
}

/// The description of a region whose name and OTF2 role would be read as something else.
pub fn describe_meaning(role: RegionRole, paradigm: Paradigm) -> String {
    format!("{ROLE_PREFIX}{} {}", role.name(), paradigm.name())
}

pub fn parse_meaning(description: &str) -> Option<(RegionRole, Paradigm)> {
    let (role, paradigm) = description.strip_prefix(ROLE_PREFIX)?.split_once(' ')?;
    RegionRole::from_name(role).zip(Paradigm::from_name(paradigm))
}

/// An unsigned parameter that stands for an event.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum OwnParameter {
    /// The first or last time of a location that is no master thread.
    Mark,
    /// The launch's id, or [`NO_LAUNCH_ID`].
    Launch,
    Launched,
    /// The bytes of a copy that neither a put nor a get describes.
    Fill,
    UnknownCopy,
    FlowBegin,
    FlowEnd,
}

pub const NO_LAUNCH_ID: u64 = u64::MAX;

impl OwnParameter {
    /// In the order of the discriminants.
    pub const ALL: [Self; 7] =
        [Self::Mark, Self::Launch, Self::Launched, Self::Fill, Self::UnknownCopy, Self::FlowBegin, Self::FlowEnd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mark => "tracekit mark",
            Self::Launch => "tracekit launch",
            Self::Launched => "tracekit launched by",
            Self::Fill => "tracekit bytes filled",
            Self::UnknownCopy => "tracekit bytes copied",
            Self::FlowBegin => "tracekit flow begin",
            Self::FlowEnd => "tracekit flow end",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|parameter| parameter.name() == name)
    }
}
