//! The crate's integration tests, in one binary so that they link once.

mod api;
mod check;
mod conversions;
mod fuzz_regressions;
mod inputs;
mod reference;
mod replay;
mod robustness;
mod selections;
mod verdicts;
mod waits;
