//! Wait states and the critical path.
