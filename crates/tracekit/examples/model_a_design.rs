//! Predict before writing the program: build the trace of a pipelined sweep, and replay it on two networks to choose
//! the block size.
//!
//! `cargo run --example model_a_design`

use std::time::Duration;

use tracekit::{Network, Result, Trace, TraceBuilder};

const RANKS: u32 = 16;
const WORK_NS: u64 = 8_000_000;
const BOUNDARY_BYTES: u64 = 1 << 20;

/// Each rank receives a block from the one before, works on it and passes it on. The calls take no time here,
/// because the replay supplies the waiting.
fn sweep(blocks: u64) -> Result<Trace> {
    let mut builder = TraceBuilder::new(RANKS, 1)?;
    let (work, bytes) = (WORK_NS / blocks, BOUNDARY_BYTES / blocks);
    for rank in 0..RANKS {
        let mut thread = builder.location(rank, 0)?;
        for (begin, end) in (0..blocks).map(|block| (block * work, (block + 1) * work)) {
            if rank > 0 {
                thread.enter(begin, "MPI_Recv")?.receive(begin, rank - 1, 0, bytes, None)?.leave(begin)?;
            }
            thread.enter(begin, "sweep")?.leave(end)?;
            if rank + 1 < RANKS {
                thread.enter(end, "MPI_Send")?.send(end, rank + 1, 0, bytes, None)?.leave(end)?;
            }
        }
    }
    builder.finish()
}

fn main() -> Result<()> {
    let infiniband = Network::new(Duration::from_micros(1), 25e9);
    let ethernet = Network::new(Duration::from_micros(30), 1.25e9);
    println!("blocks  InfiniBand    Ethernet");
    for blocks in [1, 8, 64, 512, 4096] {
        let trace = sweep(blocks)?;
        let milliseconds = |network| trace.replay(network).map(|replay| replay.simulated_ns as f64 / 1e6);
        println!("{blocks:>6} {:>8.1} ms {:>8.1} ms", milliseconds(&infiniband)?, milliseconds(&ethernet)?);
    }
    Ok(())
}
