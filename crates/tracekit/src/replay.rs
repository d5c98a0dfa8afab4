//! Replaying a trace on another network.
