//! The crate's integration tests, in one binary so that they link once.

mod collectives;
mod config;
mod doubts;
mod efficiency;
mod hybrid;
mod messages;
mod properties;
mod support;
mod what_if;
