//! An analysis of one's own, on typed events in parallel: which functions send messages, and how large are they?
//!
//! `cargo run --example message_sizes -- TRACE`

use std::collections::BTreeMap;

use tracekit::{EventKind, Trace};

/// By calling function and the size rounded up to a power of two.
type Histogram<'a> = BTreeMap<(&'a str, u64), u64>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let trace = Trace::open(std::env::args_os().nth(1).ok_or("usage: message_sizes TRACE")?)?;
    let by_location = trace.map_locations(|_location, events| {
        let (mut functions, mut histogram) = (Vec::new(), Histogram::new());
        for event in events {
            match event?.kind {
                EventKind::Enter(region) if !region.is_mpi => functions.push(region.name.as_str()),
                EventKind::Leave(region) if !region.is_mpi => drop(functions.pop()),
                EventKind::Send(send) => {
                    let bucket = send.bytes.checked_next_power_of_two().unwrap_or(u64::MAX);
                    *histogram.entry((functions.last().copied().unwrap_or("(top level)"), bucket)).or_default() += 1;
                }
                _ => {}
            }
        }
        Ok(histogram)
    })?;

    let mut total = Histogram::new();
    by_location.into_iter().flatten().for_each(|(key, messages)| *total.entry(key).or_default() += messages);
    for ((function, bytes), messages) in total {
        println!("{messages:>10} messages of up to {bytes:>10} bytes from {function:?}");
    }
    Ok(())
}
