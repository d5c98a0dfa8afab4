//! Reading hardware counters.
