//! The crate's integration tests, in one binary so that they link once.

mod causes;
mod clocks;
mod hybrid_waits;
mod clocks;
mod counters;
mod iterations;
mod place;
mod profile;
mod waits;
