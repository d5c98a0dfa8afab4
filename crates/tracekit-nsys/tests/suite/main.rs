//! The crate's integration tests, in one binary so that they link once.

mod damage;
mod recorded;
mod support;
mod tables;
