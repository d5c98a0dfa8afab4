//! Read, convert, replay and tabulate HPC performance traces.
//!
//! OTF2 (Score-P, EZTrace), Paraver (Extrae), TAU and Intel STF all open as a [`Trace`], and any of them can be saved
//! as any other. So do the traces of PyTorch and Nsight Systems, which are read but not written. Work runs in parallel
//! and in bounded memory, and whatever is irregular, dropped, changed or invented comes back as a [`Finding`].
//!
//! ```
//! # let path = tracekit_testkit::testdata("otf2/eztrace-ring/eztrace_log.otf2");
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("app.prv.gz");
//! let trace = tracekit::Trace::open(path)?;
//! for region in trace.profile()?.regions {
//!     println!("{}: {} calls, {} ns", region.name, region.calls, region.inclusive_ns);
//! }
//! for finding in trace.save(output)?.findings {
//!     println!("{}: {}", finding.code, finding.message);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Times are nanoseconds from the trace's zero, and ranks are world ranks counted from 0.
//!
//! # Cargo features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `arrow` | yes | Tables as record batches, and Parquet and Arrow IPC output |
//! | `nsys` | yes | Reads the SQLite exports of Nsight Systems |
//! | `perfetto` | yes | Timelines for the Perfetto viewer |
//! | `report` | yes | The HTML report |
//! | `libotf2` | no | Reads SION and zlib archives through the system's libotf2 |

#![warn(missing_docs)]

mod analysis;
mod builder;
mod check;
mod definitions;
mod events;
mod format;
mod info;
mod messages;
mod open;
mod place;
mod regions;
mod replay;
#[cfg(feature = "report")]
mod report;
mod save;
mod selection;
#[cfg(feature = "arrow")]
mod tables;
mod trace;
mod waits;

pub use analysis::*;
pub use builder::{LocationBuilder, ProcessLayout, TraceBuilder};
pub use definitions::{Communicator, Definitions, Location, Metric, Region, SourceLine, Window};
pub use events::{Event, EventKind, Events, Lock, StackEntry, TaskSwitch, Transfer};
pub use format::Format;
pub use info::Info;
pub use messages::{Message, Messages};
pub use open::OpenOptions;
pub use place::{Launcher, PlaceOptions, Placement};
pub use replay::*;
#[cfg(feature = "report")]
pub use report::*;
pub use save::{SaveOptions, Saved};
pub use selection::Selection;
#[cfg(feature = "arrow")]
pub use tables::Batches;
pub use trace::Trace;
#[cfg(feature = "arrow")]
pub use tracekit_arrow::{MessageEnd, Table, arrow_array, arrow_schema};
pub use tracekit_core::{
    Error, ErrorKind, Finding, FindingDetail, LocationKind, MetricKind, Place, Progress, Result, Severity, Value,
};
pub use waits::*;

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
