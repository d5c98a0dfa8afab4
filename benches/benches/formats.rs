//! Each reader, each writer and the replay kernel, on about a million events.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tracekit::{Format, Network, ReplayOptions, SaveOptions, Trace};
use tracekit_benches::Halo;

const WORKLOAD: Halo = Halo { ranks: 16, steps: 2700, counters: false };

fn benchmarks(criterion: &mut Criterion) {
    let (trace, folder) = (WORKLOAD.trace().unwrap(), tempfile::tempdir().unwrap());
    let mut group = criterion.benchmark_group("halo");
    group.throughput(Throughput::Elements(WORKLOAD.events())).sample_size(10).measurement_time(Duration::from_secs(3));

    for extension in Format::ALL.iter().map(|format| format.extension()).chain(["prv.gz"]) {
        let path = folder.path().join(extension).join(format!("halo.{extension}"));
        let save = || trace.save_with(&path, &SaveOptions::new().force(true)).unwrap();
        let format = save().format;
        group.bench_function(format!("write/{extension}"), |bencher| bencher.iter(save));
        if matches!(format, Format::Otf2 | Format::Paraver | Format::Tau | Format::Stf) {
            let open = || Trace::open(&path).unwrap();
            group.bench_function(format!("read-calls/{extension}"), |bencher| {
                bencher.iter(|| open().profile().unwrap())
            });
            group.bench_function(format!("read-all/{extension}"), |bencher| bencher.iter(|| open().check().unwrap()));
        }
    }

    let compile = || trace.replayer(&ReplayOptions::default()).unwrap();
    group.bench_function("replay/compile", |bencher| bencher.iter(compile));
    let (replayer, finite) = (compile(), Network::new(Duration::from_micros(2), 1e10));
    for (name, network) in [("finite", finite.clone()), ("contention", finite.ranks_per_node(2).links(1).buses(4))] {
        group.bench_function(format!("replay/{name}"), |bencher| bencher.iter(|| replayer.replay(&network).unwrap()));
    }
}

criterion_group!(benches, benchmarks);
criterion_main!(benches);
