//! The crate's integration tests, in one binary so that they link once.

mod links;
mod model;
mod paths;
mod select;
mod spool;
mod staging;
mod threads;
mod walker;
