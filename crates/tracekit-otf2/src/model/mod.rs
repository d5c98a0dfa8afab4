//! The mapping from an archive to tracekit's model.

pub mod annotation;
mod attributes;
mod calls;
pub mod clock;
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
pub mod metrics;
mod one_sided;
mod opened;
pub mod payload;
mod plain;
mod processes;
mod regions;
pub mod roles;
mod source;
mod threads;
mod translate;
mod values;
mod windows;

pub use opened::Opened;
pub use regions::has_tasks;
pub use source::{ArchiveSource, describe};
pub use translate::Tally;
