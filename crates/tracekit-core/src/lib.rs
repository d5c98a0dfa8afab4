//! The event model and the machinery that every format and analysis shares.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! A reader implements [`Source`]. [`Timeline`] wraps one and repairs its irregularities, so that writers and
//! analyses see well-nested events in time order. Whatever outgrows memory goes through the [`spool`].

mod activity;
mod catalogue;
mod context;
pub mod counters;
mod definitions;
mod detail;
pub mod devices;
mod error;
mod event;
mod findings;
pub mod gzip;
mod input;
pub mod limits;
pub mod merge;
mod mpi;
pub mod observer;
pub mod ordered;
pub mod paths;
pub mod relations;
pub mod select;
mod source;
pub mod spool;
pub mod staging;
pub mod state;
pub mod text;
mod tidy;
mod timeline;
pub mod walker;

pub use activity::{Activity, Participation};
pub use catalogue::{Code, Severity};
pub use context::{Context, Progress};
pub use definitions::{
    CommId, Communicator, Definitions, GroupId, Location, LocationId, LocationKind, Members, Metric, MetricId,
    MetricKind, NativeRole, Paradigm, Process, Region, RegionId, RegionRole, SourceId, TextId, ValueType, Window,
    WindowId,
};
pub use detail::Detail;
pub use error::{Error, ErrorKind, IoContext, Place, Result};
pub use event::{
    Attribute, AttributeValue, Batch, Collective, CopyDirection, DeviceEvent, Event, EventKind, EventName, FileAccess,
    FileOperation, OneSidedEvent, Payload, Peers, RemoteOperation, RemoteTransfer, Root, Sample, Samples, Stack,
    StackEntry, ThreadEvent, Transfer, Value,
};
pub use findings::{Finding, FindingDetail, Findings, Position};
pub use input::{Input, Metadata, PairStatistics, RegionStatistics, Statistics};
pub use mpi::{CollectiveOp, MpiCall, OneSidedCall};
pub use source::{Cursor, Deliver, Source, SpooledSource};
pub use timeline::{DeclaredEnd, Events, Task, Timeline};
