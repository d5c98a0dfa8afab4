//! Call paths.
