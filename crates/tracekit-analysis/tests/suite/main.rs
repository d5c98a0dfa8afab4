//! The crate's integration tests, in one binary so that they link once.

mod audit;
mod causes;
mod clocks;
mod hybrid_waits;
mod profile;
mod waits;
