//! The crate's integration tests, in one binary so that they link once.

mod causes;
mod clocks;
mod counters;
mod hybrid_waits;
mod iterations;
mod place;
mod profile;
mod waits;
