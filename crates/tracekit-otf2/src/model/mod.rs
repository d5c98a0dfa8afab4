//! The mapping from an archive to tracekit's model.

pub mod annotation;
mod attributes;
mod calls;
mod clock;
mod communication;
mod communicators;
mod contexts;
mod copies;
mod cursor;
pub mod extension;
mod files;
mod lanes;
mod local;
mod lookup;
mod metrics;
mod one_sided;
pub mod payload;
mod plain;
mod processes;
mod regions;
pub mod roles;
mod source;
pub mod threads;
mod translate;
mod values;
mod windows;

pub use source::{ArchiveSource, describe};
pub use translate::Tally;
