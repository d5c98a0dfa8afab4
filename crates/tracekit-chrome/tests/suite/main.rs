//! The crate's integration tests, in one binary so that they link once.

mod damage;
mod events;
mod kineto;
mod producers;
mod support;
