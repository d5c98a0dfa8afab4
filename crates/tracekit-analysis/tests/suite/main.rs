//! The crate's integration tests, in one binary so that they link once.

mod audit;
mod clocks;
mod profile;
mod waits;
