//! The crate's tests through its entry points, as one program.

mod damage;
mod metadata;
mod recorded;
mod round_trip;
mod support;
