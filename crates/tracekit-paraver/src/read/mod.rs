//! Opening a trace, and reading its body in parallel blocks.

pub(crate) mod block;
pub(crate) mod body;
mod lines;
pub(crate) mod opened;
pub(crate) mod scan;
pub(crate) mod seen;
pub(crate) mod spooled;
pub(crate) mod types;
