//! The event model and the machinery that every format and analysis shares.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! A reader implements [`Source`]. [`Timeline`] wraps one and repairs its irregularities, so that writers and
//! analyses see well-nested events in time order. Whatever outgrows memory goes through the [`spool`].

pub mod activity;
mod catalogue;
pub mod collectives;
mod context;
mod definitions;
mod error;
mod event;
mod findings;
mod input;
pub mod limits;
pub mod matcher;
pub mod merge;
mod mpi;
pub mod observer;
pub mod ordered;
pub mod requests;
pub mod select;
mod source;
pub mod spool;
pub mod staging;
pub mod text;
mod tidy;
mod timeline;

pub use catalogue::{Code, Severity};
pub use context::{Context, Progress};
pub use definitions::{
    CommId, Communicator, Definitions, Location, LocationId, LocationKind, Members, Metric, MetricId, MetricKind,
    Process, Region, RegionId, RegionRole, ValueType,
};
pub use error::{Error, ErrorKind, IoContext, Place, Result};
pub use event::{Batch, Collective, Event, EventKind, Root, Sample, Samples, Transfer, Value};
pub use findings::{Finding, FindingDetail, Findings, Position};
pub use input::{Input, Metadata, PairStatistics, RegionStatistics, Statistics};
pub use mpi::{CollectiveOp, MpiCall};
pub use source::{Cursor, Deliver, Detail, Source, SpooledSource};
pub use timeline::{Events, Task, Timeline};
