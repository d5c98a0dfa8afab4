use proptest::prelude::*;
use tracekit_analysis::{Iterations, iterations, select_iterations};
use tracekit_core::{EventKind, Result, Stack};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

/// One rank makes these calls, each taking 1 ns after so much computation.
fn calls(calls: impl IntoIterator<Item = (u64, &'static str)>) -> Script {
    let mut script = Script::with_ranks(1);
    let mut now = 0;
    for (computation, name) in calls {
        script.thread(0, 0).call((now + computation, now + computation + 1), name);
        now += computation + 1;
    }
    script
}

fn repeated(times: usize, unit: &[(u64, &'static str)]) -> Vec<(u64, &'static str)> {
    unit.repeat(times)
}

fn unusual(found: &Iterations) -> Vec<u64> {
    found.iterations.iter().filter(|row| row.unusual).map(|row| row.index).collect()
}

/// In each step, rank 0 works for 40 ns and rank 1 for its entry of `work`. Then they meet for 10 ns.
fn steps(work: &[u64]) -> Script {
    let mut script = Script::with_ranks(2);
    let mut now = 0;
    for &of_rank_1 in work {
        let end = now + of_rank_1.max(40) + 10;
        for (rank, work) in [(0, 40), (1, of_rank_1)] {
            let thread = script.thread(rank, 0).enter(now, "step").call((now, now + work), "work");
            thread.collective((now + work, end), "MPI_Barrier", None, 0, None).leave(end, "step");
        }
        now = end;
    }
    script
}

#[test]
fn each_step_gets_its_efficiencies_and_the_slow_one_is_named() -> Result<()> {
    let found = iterations(&steps(&[20, 20, 20, 190, 20, 20]).timeline())?;
    assert_eq!((found.count, found.region.as_deref(), found.typical_ns), (6, Some("step"), 50));
    let first = &found.iterations[0];
    assert_eq!((first.parallel, first.load_balance, first.communication), (0.6, 0.75, 0.8));
    assert_eq!(unusual(&found), [3]);
    assert!(found.summary.contains("4.00 times the typical time, and rank 1 has the most work"), "{}", found.summary);
    Ok(())
}

#[test]
fn steps_of_two_kinds_are_not_unusual() -> Result<()> {
    let found = iterations(&steps(&[40, 90].repeat(4)).timeline())?;
    assert_eq!((found.count, unusual(&found)), (8, vec![]));
    Ok(())
}

#[test]
fn a_burst_of_calls_is_part_of_an_iteration() -> Result<()> {
    let unit = [(1, "MPI_Isend"), (1, "MPI_Isend"), (1, "MPI_Isend"), (100, "MPI_Waitall")];
    assert_eq!(iterations(&calls(repeated(7, &unit)).timeline())?.count, 7);
    Ok(())
}

#[test]
fn an_iteration_may_be_nothing_but_several_calls_of_one_function() -> Result<()> {
    let unit = [(100, "MPI_Sendrecv"), (1, "MPI_Sendrecv"), (1, "MPI_Sendrecv"), (1, "MPI_Sendrecv")];
    assert_eq!(iterations(&calls(repeated(9, &unit)).timeline())?.count, 9);
    Ok(())
}

#[test]
fn a_call_that_is_made_while_setting_up_and_at_the_end_marks_nothing() -> Result<()> {
    let set_up = [(0, "MPI_Comm_free"), (30, "MPI_Comm_free"), (20, "MPI_Comm_free")];
    let irregular = (0..40).map(|call| (if call % 31 < 2 { 1000 } else { 1 }, "MPI_Send"));
    let script = calls(set_up.into_iter().chain(irregular).chain([(1, "MPI_Comm_free")]));
    let found = iterations(&script.timeline())?;
    assert!(found.iterations.is_empty() && found.summary.contains("no iterations"), "{}", found.summary);
    assert!(select_iterations(&script.timeline(), None).is_err());
    Ok(())
}

#[test]
fn one_long_call_does_not_make_a_short_loop_the_runs() -> Result<()> {
    let mut script = Script::with_ranks(1).rank(0, |r| r.call((0, 9000), "copy"));
    for begin in (9000..9100).step_by(10) {
        script.thread(0, 0).call((begin, begin + 10), "copy");
    }
    script.thread(0, 0).call((9100, 12_000), "solve");
    assert_eq!(iterations(&script.timeline())?.count, 0);
    Ok(())
}

/// Only the last call of each step has callers of its own, and the step's computation precedes it.
#[test]
fn without_a_region_of_its_own_an_iteration_begins_early_in_its_loop() -> Result<()> {
    let mut script = Script::with_ranks(1);
    for begin in (0..600).step_by(100) {
        for (time, name) in (begin..).zip(["MPI_Isend", "MPI_Isend", "MPI_Wait", "MPI_Wait"]) {
            script.thread(0, 0).call((time, time + 1), name);
        }
        let callers = EventKind::Callers(Stack(&[0]));
        script.thread(0, 0).event(begin + 99, callers).call((begin + 99, begin + 100), "MPI_Wait");
    }
    let found = iterations(&script.timeline())?;
    assert_eq!((found.count, found.iterations[0].start_ns, found.iterations[5].end_ns), (6, 1, 600));
    Ok(())
}

#[test]
fn numbered_profiler_steps_are_iterations_however_few() -> Result<()> {
    let script = Script::with_ranks(1)
        .rank(0, |r| r.call((0, 900), "load").call((900, 930), "ProfilerStep#7").call((940, 990), "ProfilerStep#8"));
    let found = iterations(&script.timeline())?;
    let windows: Vec<_> = found.iterations.iter().map(|row| (row.start_ns, row.end_ns)).collect();
    assert_eq!((windows, found.region.as_deref()), (vec![(900, 940), (940, 990)], Some("ProfilerStep#N")));
    Ok(())
}

#[test]
fn a_selection_runs_from_one_start_to_another_end() -> Result<()> {
    let timeline = steps(&[20; 6]).timeline();
    let selection = select_iterations(&timeline, Some(2..5))?;
    assert_eq!((selection.start_ns, selection.end_ns), (Some(100), Some(250)));
    assert!(select_iterations(&timeline, Some(5..7)).is_err_and(|error| error.message().contains("from 0 to 5")));
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn rows_have_no_gaps_and_do_not_depend_on_threads(script in valid_trace(Shape::hybrid())) {
        let found = with_threads(1, || iterations(&script.timeline()))?;
        prop_assert!(found.iterations.windows(2).all(|pair| pair[0].end_ns == pair[1].start_ns));
        prop_assert!(found.iterations.iter().all(|row| row.parallel <= row.load_balance && row.load_balance <= 1.0));
        prop_assert_eq!(with_threads(4, || iterations(&script.timeline_in(&tiny_context())))?, found);
    }
}
