//! Replays a trace on a modelled network, as Dimemas does, and derives the POP efficiencies.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! [`Program::compile`] reads the trace once, in parallel, and turns each thread and stream into a tape of small
//! operations whose partners are already known. A simulation then only runs over the tapes, so it is cheap to
//! repeat on other networks.

mod compile;
mod efficiency;
mod hybrid;
mod measure;
mod network;
mod op;
mod predict;
mod program;
mod results;
mod scaling;
mod shared;
mod simulate;
mod tape;
mod tree;
mod verdict;
mod what_if;

pub use compile::Survey;
pub use efficiency::{DeviceEfficiency, Efficiency, MpiEfficiency, OpenMpEfficiency, ThreadEfficiency};
pub use measure::RegionEfficiency;
pub use network::{CollectiveModel, Network};
pub use predict::Schedule;
pub use program::{Program, ReplayOptions, balanced_ns};
pub use results::{ActivityTime, RankReplay, Replay};
pub use scaling::{Scalability, Scaling, ScalingFactor, ScalingRun, ScalingStudy};
pub use shared::SharedReplay;
use tracekit_core::Detail;
pub use tree::Factor;
pub use verdict::Limit;

/// What a replay needs of a timeline.
pub const DETAIL: Detail = Detail::RELATIONS.with(Detail::COUNTERS);
