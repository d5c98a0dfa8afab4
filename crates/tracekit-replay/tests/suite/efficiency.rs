use crate::support::*;
use tracekit_core::{EventKind, Metric, MetricKind, Value, ValueType};
use tracekit_replay::{Limit, Network, Program, Replay, ReplayOptions, Scaling, ScalingStudy};
use tracekit_testkit::Script;

/// Rank 1 can only begin its 200 ns once rank 0 has done its 600.
fn pipeline(script: Script) -> Script {
    script.rank(0, |r| r.mark(0).send((600, 1000), 1, 0, 8)).rank(1, |r| r.recv((0, 800), 0, 0, 8).mark(1000))
}

#[test]
fn the_factors_multiply_up_the_tree() {
    let replay = replay(&pipeline(Script::with_ranks(2)), &network(5000));
    let e = replay.efficiency;
    assert_close(
        [e.parallel, e.load_balance, e.communication, e.serialisation, e.transfer],
        [0.4, 4. / 6., 0.6, 0.75, 0.8],
    );
    assert_eq!((replay.measured_ns, replay.ideal_ns, e.mpi), (1000, 800, None));
    assert!(replay.verdict.starts_with("Load imbalance"), "{}", replay.verdict);
}

#[test]
fn a_hybrid_run_is_split_into_mpi_and_openmp() {
    let mut script = pipeline(Script::with_threads(&[2, 2]));
    script.thread(0, 1).call((0, 300), "work");
    script.thread(1, 1).call((800, 900), "work");
    let efficiency = replay(&script, &Network::ideal()).efficiency;
    let (mpi, openmp) = (efficiency.mpi.unwrap(), efficiency.openmp.unwrap());
    assert_close([efficiency.parallel, mpi.parallel, mpi.serialisation, openmp.parallel], [0.3, 0.4, 0.75, 0.75]);
    assert_close([openmp.load_balance, openmp.communication], [0.75, 1.0]);
}

#[test]
fn a_flush_is_replayed_but_is_not_useful() {
    let script = Script::with_ranks(1)
        .rank(0, |r| r.mark(0).event(100, EventKind::Flush(true)).event(400, EventKind::Flush(false)).mark(500));
    let replay = replay(&script, &Network::ideal());
    assert_eq!((replay.ranks[0].useful_ns, replay.simulated_ns), (200, 500));
}

#[test]
fn a_run_without_mpi_is_told_so_only_if_a_network_is_described() {
    let script = Script::with_ranks(1).rank(0, |r| r.call((0, 500), "work"));
    assert!(finding(&replay(&script, &Network::ideal()), "no-mpi").is_empty());
    assert!(!finding(&replay(&script, &network(1)), "no-mpi").is_empty());
}

#[test]
fn a_trace_of_states_alone_lasts_as_long_as_it_computes() {
    let script = Script::with_ranks(1).rank(0, |r| r.state(0, Some(1)).state(700, Some(5)).state(900, None));
    let replay = replay(&script, &Network::ideal());
    assert_eq!((replay.ranks[0].useful_ns, replay.simulated_ns, replay.measured_ns), (700, 700, 900));
}

#[test]
fn an_empty_trace_has_no_efficiencies_and_no_verdict() {
    for ranks in [0, 2] {
        let replay = replay(&Script::with_ranks(ranks), &network(1).links(1));
        assert_eq!((replay.simulated_ns, replay.factors(), replay.limit), (0, Vec::new(), Limit::Unknown));
    }
}

#[test]
fn a_declared_end_counts_only_if_events_come_near_it() {
    for (declared, measured) in [(900, 1000), (1040, 1040), (9000, 1000)] {
        let mut script = pipeline(Script::with_ranks(2));
        script.definitions.end_ns = Some(declared);
        assert_eq!(replay(&script, &Network::ideal()).measured_ns, measured);
    }
}

#[test]
fn the_startup_is_shown_and_can_be_excluded() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 9000), "MPI_Init").call((9100, 10_000), "MPI_Finalize"))
        .rank(1, |r| r.call((0, 9000), "MPI_Init").call((9300, 10_000), "MPI_Finalize"));
    let whole = replay(&script, &Network::ideal());
    assert_close([whole.startup_share], [0.98]);
    assert!(whole.verdict.contains("MPI_Init and MPI_Finalize take 98%"), "{}", whole.verdict);

    let program = Program::compile(&script.timeline(), &ReplayOptions::default().exclude_startup(true)).unwrap();
    let core = program.replay(&Network::ideal()).unwrap();
    assert_eq!((core.measured_ns, core.simulated_ns), (300, 300));
    assert_close([core.efficiency.parallel, core.efficiency.transfer], [2. / 3., 1.0]);
    assert!(core.verdict.starts_with("Load imbalance"), "{}", core.verdict);
}

#[test]
fn scalability_compares_the_useful_time_of_equal_work() {
    let one = replay(&Script::with_ranks(1).rank(0, |r| r.call((0, 600), "work")), &Network::ideal());
    let two = replay(&pipeline(Script::with_ranks(2)), &Network::ideal());
    let [strong, weak] = [Scaling::Strong, Scaling::Weak].map(|scaling| two.scalability(&one, scaling));
    assert_close([strong.speedup, strong.computation_scalability, strong.global_efficiency], [0.6, 0.75, 0.3]);
    assert_close([weak.speedup, weak.computation_scalability, weak.global_efficiency], [1.2, 1.5, 0.6]);
}

/// Each rank computes for `useful_ns`, and then spins in MPI, whose instructions and cycles must not count.
fn counted(ranks: u32, useful_ns: u64, [instructions, cycles]: [u64; 2]) -> Replay {
    let mut script = Script::with_ranks(ranks as usize);
    let [of_instructions, of_cycles] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"]
        .map(|name| script.definitions.add_metric(Metric::new(name, MetricKind::Total, ValueType::Unsigned)));
    for rank in 0..ranks {
        let read = |script: &mut Script, time, instructions, cycles| {
            let thread = script.thread(rank, 0).sample(time, of_instructions, Value::Unsigned(instructions));
            thread.sample(time, of_cycles, Value::Unsigned(cycles));
        };
        read(&mut script, 0, 0, 0);
        read(&mut script, useful_ns, instructions, cycles);
        script.thread(rank, 0).collective((useful_ns, useful_ns + 10), "MPI_Barrier", None, 0, None);
        read(&mut script, useful_ns + 10, instructions + 999, cycles + 20);
    }
    replay(&script, &Network::ideal())
}

#[test]
fn counters_split_the_computation_scalability_and_the_verdict_names_the_worst() {
    let runs =
        vec![("two".to_owned(), counted(2, 1000, [1250, 1250])), ("one".to_owned(), counted(1, 800, [2000, 1000]))];
    let study = ScalingStudy::new(runs, Scaling::Strong);
    let two = study.runs[1].scalability;
    let factors = [two.ipc_scalability, two.instruction_scalability, two.frequency_scalability].map(Option::unwrap);
    assert_close(factors, [0.5, 0.8, 1.0]);
    assert_close([two.computation_scalability, study.runs[0].ipc.unwrap()], [0.4, 2.0]);
    assert!(study.verdict.contains("worst factor is IPC (50%)"), "{}", study.verdict);
}
