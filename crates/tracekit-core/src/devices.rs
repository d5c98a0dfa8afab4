//! The use of GPUs.
