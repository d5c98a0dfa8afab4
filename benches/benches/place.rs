//! Advising a placement for 10,000 ranks, with reading their messages.

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use tracekit::{PlaceOptions, Result, Trace, TraceBuilder};

const GRID: [u32; 3] = [25, 20, 20];
const RANKS: u32 = GRID[0] * GRID[1] * GRID[2];
const RANKS_PER_NODE: u32 = 100;

/// One exchange with the six neighbours in a periodic grid. Cell `c` is rank `c * step % RANKS`.
fn stencil(step: u32) -> Result<Trace> {
    let rank_of = |cell: u32| cell * step % RANKS;
    let mut builder = TraceBuilder::new(RANKS, 1)?;
    for cell in 0..RANKS {
        let mut events = builder.location(rank_of(cell), 0)?;
        events.enter(0, "MPI_Sendrecv")?;
        for neighbour in neighbours(cell) {
            events.send(0, rank_of(neighbour), 0, 4096, None)?;
        }
        for neighbour in neighbours(cell) {
            events.receive(1000, rank_of(neighbour), 0, 4096, None)?;
        }
        events.leave(1000)?;
    }
    builder.finish()
}

fn neighbours(cell: u32) -> Vec<u32> {
    let mut neighbours = Vec::new();
    let mut stride = 1;
    for length in GRID {
        let coordinate = cell / stride % length;
        let first_of_row = cell - coordinate * stride;
        neighbours.extend([1, length - 1].map(|step| first_of_row + (coordinate + step) % length * stride));
        stride *= length;
    }
    neighbours
}

fn benchmarks(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("place-10000");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    let options = PlaceOptions::new().ranks_per_node(RANKS_PER_NODE);
    // A step that shares no factor with the number of ranks hides the grid.
    for (name, step) in [("grid", 1), ("scattered", 3571)] {
        let trace = stencil(step).unwrap();
        let placement = trace.place(&options).unwrap();
        println!("{name}: {} bytes leave the nodes, not {}", placement.off_node_bytes, placement.off_node_bytes_before);
        group.bench_function(name, |bencher| bencher.iter(|| trace.place(&options).unwrap()));
    }
}

criterion_group!(benches, benchmarks);
criterion_main!(benches);
