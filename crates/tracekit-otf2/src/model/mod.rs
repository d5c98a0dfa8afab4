//! The mapping from an archive to tracekit's model.

pub mod annotation;
mod calls;
mod clock;
mod communication;
mod communicators;
mod cursor;
mod local;
mod lookup;
mod metrics;
mod processes;
mod regions;
mod source;
mod translate;

pub use source::{ArchiveSource, describe};
