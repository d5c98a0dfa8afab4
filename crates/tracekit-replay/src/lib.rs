//! Replays a trace on a modelled network, as Dimemas does, and derives the POP efficiencies.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! [`Program::compile`] reads the trace once, in parallel, and turns each master thread into a tape of small
//! operations whose messages are already matched. A simulation then only runs over the tapes, so it is cheap to
//! repeat on other networks.

mod compile;
mod efficiency;
mod network;
mod op;
mod predict;
mod program;
mod scaling;
mod simulate;
mod startup;
mod tape;

pub use efficiency::{Efficiency, MpiEfficiency, OpenMpEfficiency};
pub use network::{CollectiveModel, Network};
pub use predict::Schedule;
pub use program::{Program, RankReplay, Replay, ReplayOptions, SharedReplay};
pub use scaling::{Scalability, Scaling};
