//! The mapping from an archive to tracekit's model.

pub mod annotation;
mod clock;
mod communication;
mod communicators;
mod cursor;
mod local;
mod lookup;
mod metrics;
mod plain;
mod processes;
mod regions;
mod source;
mod translate;

pub use source::{ArchiveSource, describe};
