//! The crate's integration tests, in one binary so that they link once.

mod collectives;
mod config;
mod efficiency;
mod messages;
mod properties;
mod support;
