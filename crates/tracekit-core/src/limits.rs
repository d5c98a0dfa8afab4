//! Sizes past which input is refused. Each is far above what real runs bring.

use crate::{Error, Result};

/// Threads, GPU streams and metric locations in one trace.
pub const LOCATIONS: usize = 4_000_000;
/// Calls open at once on one location.
pub const CALL_DEPTH: usize = 1_000_000;
/// Bytes in one line of a text file, after decompression.
pub const LINE_BYTES: usize = 64 << 20;
/// Bytes in one name.
pub const NAME_BYTES: usize = 1 << 20;
/// Definitions of one kind: regions, metrics or communicators.
pub const DEFINITIONS: usize = 16_000_000;
/// The latest time, in nanoseconds (146 years). Sums of two times fit the `int64` of the tables.
pub const TIME_NS: u64 = (1 << 62) - 1;

/// Refuses a `count` of `what` (a plural noun) above `limit`.
pub fn check(what: &str, count: u64, limit: usize) -> Result<usize> {
    match usize::try_from(count) {
        Ok(count) if count <= limit => Ok(count),
        _ => Err(Error::limit(format!("{count} {what}, but the limit is {limit}"))),
    }
}
