//! The crate's integration tests, in one binary so that they link once.

mod audit;
mod commands;
mod dump;
mod inputs;
mod profile;
mod replay;
mod report;
mod robustness;
mod support;
mod waits;
