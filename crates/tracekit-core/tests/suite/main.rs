//! The crate's integration tests, in one binary so that they link once.

mod model;
mod spool;
mod staging;
mod threads;
