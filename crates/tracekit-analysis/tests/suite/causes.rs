use proptest::prelude::*;
use tracekit_analysis::{Waits, waits, waits_by_location, waits_by_path};
use tracekit_core::Result;
use tracekit_core::paths::{CallPaths, MOST_DEPTH};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

/// The region, its direct and its indirect cost, and the rank that has the most of those.
pub(crate) fn causes(waits: &Waits) -> Vec<(&str, u64, u64, u32)> {
    waits.causes.iter().map(|cause| (&*cause.region, cause.direct_ns, cause.indirect_ns, cause.ranks[0].rank)).collect()
}

/// Rank 0 takes 60 longer than the others, and each rank passes a message on to the next.
fn chain(ranks: u32) -> Script {
    let mut script = Script::with_ranks(ranks as usize);
    script.thread(0, 0).call((0, 10), "work").call((10, 70), "refine").send((70, 70), 1, 0, 8);
    for rank in 1..ranks {
        let received = script.thread(rank, 0).call((0, 10), "work").recv((10, 70), rank - 1, 0, 8);
        if rank + 1 < ranks {
            received.send((70, 70), rank + 1, 0, 8);
        }
    }
    script
}

#[test]
fn a_chain_of_waits_is_charged_to_where_it_began() -> Result<()> {
    assert_eq!(causes(&waits(&chain(4).timeline())?), [("refine", 60, 120, 0)]);
    assert_eq!(causes(&waits(&chain(3000).timeline())?), [("refine", 60, 60 * 2998, 0)]);
    Ok(())
}

#[test]
fn a_rank_that_waited_and_was_slow_too_shares_the_cost() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(0, |r| r.call((0, 30), "read").send((30, 30), 1, 0, 8))
        .rank(1, |r| r.recv((0, 30), 0, 0, 8).call((30, 40), "pack").send((40, 40), 2, 0, 8))
        .rank(2, |r| r.recv((0, 40), 1, 0, 8));
    assert_eq!(causes(&waits(&script.timeline())?), [("read", 30, 30, 0), ("pack", 10, 0, 1)]);
    Ok(())
}

#[test]
fn only_the_time_beyond_the_waiters_own_counts() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 100), "even").call((100, 130), "a").call((130, 150), "b").send((150, 150), 1, 0, 8))
        .rank(1, |r| r.call((0, 100), "even").call((100, 110), "b").recv((110, 150), 0, 0, 8));
    assert_eq!(causes(&waits(&script.timeline())?), [("a", 30, 0, 0), ("b", 10, 0, 0)]);
    Ok(())
}

#[test]
fn extra_time_counts_from_the_last_meeting() -> Result<()> {
    let barrier = |script: Script, rank, name, (begin, arrival, end)| {
        script.rank(rank, |r| r.call((begin, arrival), name).collective((arrival, end), "MPI_Barrier", None, 0, None))
    };
    let script = barrier(barrier(Script::with_ranks(2), 0, "first", (0, 50, 50)), 1, "first", (0, 10, 50));
    let script = barrier(barrier(script, 0, "second", (50, 80, 80)), 1, "second", (50, 60, 80));
    assert_eq!(causes(&waits(&script.timeline())?), [("first", 40, 0, 0), ("second", 20, 0, 0)]);
    Ok(())
}

#[test]
fn a_master_with_more_workers_than_it_remembers_blames_each_for_its_own_time() -> Result<()> {
    const WORKERS: u64 = 200;
    let mut script = Script::with_ranks(WORKERS as usize + 1);
    for turn in 0..2 * WORKERS {
        let (worker, end) = ((turn % WORKERS) as u32 + 1, 10 * (turn + 1));
        let (name, begin) = if turn < WORKERS { ("first", 0) } else { ("second", end - 10 * WORKERS) };
        script.thread(worker, 0).call((begin, end), name).send((end, end), 0, 0, 8);
        script.thread(0, 0).recv((end - 10, end), worker, 0, 8);
    }
    let waits = waits(&script.timeline())?;
    assert_eq!(causes(&waits), [("first", 2000, 0, 1), ("second", 2000, 0, 1)]);
    Ok(())
}

#[test]
fn rows_by_path_tell_callers_apart() -> Result<()> {
    let mut script = Script::with_ranks(2);
    for (phase, begin, extra) in [("fluid", 0, 30), ("solid", 100, 50)] {
        for (rank, arrival) in [(0, begin + extra), (1, begin)] {
            let solved = script.thread(rank, 0).enter(begin, phase).call((begin, arrival), "solve");
            solved.collective((arrival, begin + 100), "MPI_Allreduce", None, 8, None).leave(begin + 100, phase);
        }
    }
    let by_region = waits(&script.timeline())?;
    assert_eq!(causes(&by_region), [("solve", 80, 0, 0)]);
    assert_eq!(by_region.causes[0].costliest_path, ["solid", "solve"]);

    let by_path = waits_by_path(&script.timeline())?;
    let joined = |path: &Option<Vec<String>>| path.as_ref().map(|names| names.join("/")).unwrap_or_default();
    let costs: Vec<_> = by_path.causes.iter().map(|cause| (joined(&cause.path), cause.cost_ns)).collect();
    assert_eq!(costs, [("solid/solve".to_owned(), 50), ("fluid/solve".to_owned(), 30)]);
    assert_eq!(joined(&by_path.waits[0].path), "solid/MPI_Allreduce");
    Ok(())
}

#[test]
fn without_regions_a_cause_names_the_call_that_it_led_up_to() -> Result<()> {
    // All three compute for 10 before their first call. Rank 1 then only waits, so it is no cause.
    let script = Script::with_ranks(3)
        .rank(0, |r| r.mark(0).call((10, 10), "MPI_Comm_rank").send((40, 40), 1, 0, 8))
        .rank(1, |r| r.mark(0).recv((10, 40), 0, 0, 8).send((40, 40), 2, 0, 8))
        .rank(2, |r| r.mark(0).call((10, 10), "MPI_Comm_rank").recv((10, 40), 1, 0, 8));
    let waits = waits(&script.timeline())?;
    assert_eq!(waits.causes.iter().map(|cause| cause.cost_ns).sum::<u64>(), 60);
    assert!(waits.causes.iter().all(|cause| cause.region == "(no region)" && cause.ranks[0].rank == 0));
    assert_eq!(waits.causes[0].before, Some(vec!["MPI_Send".to_owned()]));
    assert_eq!(waits.critical_path.len(), 1);
    Ok(())
}

#[test]
fn a_rank_that_starts_late_is_blamed_for_that() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 10), "work").recv((10, 50), 1, 0, 8))
        .rank(1, |r| r.call((40, 50), "work").send((50, 50), 0, 0, 8));
    let waits = waits(&script.timeline())?;
    assert_eq!((causes(&waits), &*waits.causes[0].description()), (vec![("(no region)", 40, 0, 1)], "a late start"));
    Ok(())
}

#[test]
fn deep_recursion_is_folded_with_a_finding_and_keeps_its_cost() -> Result<()> {
    const DEPTH: u64 = 5000;
    let mut script = Script::with_ranks(2).rank(1, |r| r.recv((0, DEPTH), 0, 0, 8));
    for time in 0..DEPTH {
        script.thread(0, 0).enter(time, "descend");
    }
    script.thread(0, 0).send((DEPTH, DEPTH), 1, 0, 8);
    for _ in 0..DEPTH {
        script.thread(0, 0).leave(DEPTH, "descend");
    }
    let waits = waits_by_path(&script.timeline())?;
    assert_eq!(waits.causes.len(), MOST_DEPTH as usize + 1);
    assert_eq!(waits.causes.iter().map(|cause| cause.cost_ns).sum::<u64>(), DEPTH);
    assert_eq!(waits.findings[0].code, "call-tree-folded");
    Ok(())
}

/// The same trace with each location's clock shifted and stretched, so that it contradicts itself.
fn distorted(script: &Script, skews: &[u64]) -> Script {
    script.retimed(|location, time| {
        let skew = skews[location.index() % skews.len()];
        time * (1 + skew % 3) + skew
    })
}

fn check_sums(waits: &Waits) -> std::result::Result<(), TestCaseError> {
    prop_assert_eq!(waits.causes.iter().map(|cause| cause.cost_ns).sum::<u64>(), waits.all_waiting_ns);
    prop_assert_eq!(waits.waits.iter().map(|wait| wait.time_ns).sum::<u64>(), waits.all_waiting_ns);
    prop_assert_eq!(waits.ranks.iter().map(|rank| rank.caused_ns).sum::<u64>(), waits.waiting_ns);
    prop_assert!(waits.waiting_ns <= waits.all_waiting_ns.min(waits.mpi_ns));
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn costs_add_up_to_the_waiting_whatever_the_threads_and_memory(script in valid_trace(Shape::hybrid())) {
        let found = with_threads(1, || waits_by_path(&script.timeline()))?;
        check_sums(&found)?;
        prop_assert_eq!(Some(found.critical_path_ns), script.definitions.end_ns);
        prop_assert_eq!(with_threads(5, || waits_by_path(&script.timeline_in(&tiny_context())))?, found);
    }

    #[test]
    fn costs_add_up_even_if_the_clocks_are_wrong(
        script in valid_trace(Shape::hybrid()),
        skews in prop::collection::vec(0..300_u64, 7),
    ) {
        check_sums(&waits(&distorted(&script, &skews).timeline())?)?;
    }

    #[test]
    fn every_kind_of_row_has_the_same_totals(script in valid_trace(Shape::hybrid())) {
        let timeline = script.timeline();
        let totals = |waits: Waits| {
            let direct_ns: u64 = waits.causes.iter().map(|cause| cause.direct_ns).sum();
            (waits.all_waiting_ns, direct_ns, waits.critical_path_ns)
        };
        let located = waits_by_location(&timeline, &CallPaths::new(&timeline)?)?;
        let expected = (
            located.waits.iter().map(|(_, time)| time.time_ns).sum(),
            located.direct_costs.iter().map(|time| time.time_ns).sum(),
            located.critical_path.iter().map(|time| time.time_ns).sum(),
        );
        prop_assert_eq!(totals(waits(&timeline)?), expected);
        prop_assert_eq!(totals(waits_by_path(&timeline)?), expected);
    }
}
