//! The crate's integration tests, in one binary so that they link once.

mod audit;
mod commands;
mod inputs;
mod profile;
mod replay;
mod report;
mod robustness;
mod selections;
mod support;
mod waits;
