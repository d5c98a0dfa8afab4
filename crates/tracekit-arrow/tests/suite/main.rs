//! The crate's integration tests, in one binary so that they link once.

mod files;
mod hybrid;
mod support;
mod tables;
