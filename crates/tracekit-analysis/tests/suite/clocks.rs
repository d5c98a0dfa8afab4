use proptest::prelude::*;
use tracekit_analysis::{messages, synchronise_clocks, waits};
use tracekit_core::{Batch, Finding, Result, Timeline};
use tracekit_testkit::{Script, Shape, proptest_config, valid_trace};

use crate::hybrid_waits::{ALLREDUCE, allreduce};

fn first_times(timeline: &Timeline) -> Result<Vec<u64>> {
    let first = |location| {
        let mut batch = Batch::default();
        timeline.events(location)?.next(&mut batch)?;
        Ok(batch.iter().next().expect("an event").time)
    };
    timeline.definitions().processes.iter().map(|process| first(process.master())).collect()
}

fn details(findings: &[Finding], code: &str) -> Vec<String> {
    let matching = findings.iter().filter(|finding| finding.code == code);
    matching.flat_map(|finding| &finding.details).map(|detail| detail.what.clone()).collect()
}

#[test]
fn a_shift_is_passed_on_to_the_ranks_that_it_would_make_early() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(2, |r| r.mark(0).send((100, 101), 1, 0, 8))
        .rank(1, |r| r.mark(0).recv((10, 30), 2, 0, 8).send((40, 41), 0, 0, 8))
        .rank(0, |r| r.mark(0).recv((10, 50), 1, 0, 8));
    let shifted = synchronise_clocks(&script.timeline())?;
    assert_eq!(first_times(&shifted)?, [60, 70, 0]);
    let findings = messages(&shifted)?.findings;
    assert_eq!(findings.len(), 1);
    assert_eq!(details(&findings, "clock-shifted"), ["rank 0 by +60 ns", "rank 1 by +70 ns"]);
    Ok(())
}

#[test]
fn collectives_alone_are_enough() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(0, |r| r.mark(0).collective((10, 20), "MPI_Barrier", None, 0, None))
        .rank(1, |r| r.mark(0).collective((500, 520), "MPI_Barrier", None, 0, None))
        .rank(2, |r| r.mark(0).collective((90, 120), "MPI_Barrier", None, 0, None));
    assert_eq!(first_times(&synchronise_clocks(&script.timeline())?)?, [480, 0, 380]);
    Ok(())
}

#[test]
fn collectives_that_need_not_synchronise_shift_nothing() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.collective((0, 5), "MPI_Bcast", Some(0), 8, None))
        .rank(0, |r| r.collective((6, 7), "MPI_Allreduce", None, 0, None))
        .rank(1, |r| r.collective((50, 55), "MPI_Bcast", Some(0), 8, None))
        .rank(1, |r| r.collective((56, 57), "MPI_Allreduce", None, 0, None));
    assert_eq!(first_times(&synchronise_clocks(&script.timeline())?)?, [0, 50]);
    Ok(())
}

#[test]
fn drift_is_shared_out_and_does_not_spoil_other_ranks() -> Result<()> {
    // Rank 1 would have to move 30 later for the first message, and 10 earlier for the second.
    let script = Script::with_ranks(3)
        .rank(0, |r| r.mark(0).send((50, 51), 1, 0, 8).recv((80, 90), 1, 0, 8).send((900, 901), 2, 0, 8))
        .rank(1, |r| r.mark(0).recv((10, 20), 0, 0, 8).send((100, 101), 0, 0, 8))
        .rank(2, |r| r.mark(0).recv((0, 100), 0, 0, 8));
    let shifted = synchronise_clocks(&script.timeline())?;
    let offsets = first_times(&shifted)?;
    assert_eq!((offsets[1] - offsets[0], offsets[2] - offsets[0]), (10, 800));
    let remaining = "2 receives remain early, and the clocks still disagree by up to 20 ns".to_owned();
    assert!(details(&messages(&shifted)?.findings, "clock-shifted").contains(&remaining));
    Ok(())
}

#[test]
fn a_long_chain_settles_in_either_direction() -> Result<()> {
    let ranks = 3000;
    let mut script = Script::with_ranks(ranks as usize);
    for rank in 1..ranks {
        script.thread(rank - 1, 0).recv((6, 9), rank, 0, 8).send((10, 11), (rank + ranks - 2) % ranks, 0, 8);
    }
    script.thread(ranks - 1, 0).mark(6).send((10, 11), ranks - 2, 0, 8);
    assert_eq!(first_times(&synchronise_clocks(&script.timeline())?)?[0], 6 + u64::from(ranks) - 1);
    Ok(())
}

#[test]
fn hosts_are_aligned_on_the_ends_of_nccl_collectives() -> Result<()> {
    // With the first skew no collective ends before its last member begins. The second is as long as a step.
    [400, 1000].into_iter().try_for_each(align_hosts)
}

fn align_hosts(second_host_ahead: u64) -> Result<()> {
    let mut script = Script::with_streams(&[1; 4], 1);
    for (rank, skew) in (0..).zip([0, 0, second_host_ahead, second_host_ahead]) {
        script.thread(rank, 0).call((skew, skew + 3000), "train");
        for step in [0, 1000, 2000] {
            allreduce(script.thread(rank, 1), (skew + step + 10, skew + step + 900), ALLREDUCE, None);
        }
    }
    let shifted = synchronise_clocks(&script.timeline())?;
    assert_eq!(first_times(&shifted)?, [second_host_ahead; 4]);
    assert_eq!(waits(&shifted)?.waiting_ns, 0);
    Ok(())
}

#[test]
fn the_run_ends_as_much_later_as_its_last_event() -> Result<()> {
    let mut script = Script::with_ranks(2)
        .rank(0, |r| r.send((100, 101), 1, 0, 8).mark(150))
        .rank(1, |r| r.recv((10, 30), 0, 0, 8).mark(90));
    script.definitions.end_ns = Some(155);
    assert_eq!(synchronise_clocks(&script.timeline())?.definitions().end_ns, Some(165));
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn a_consistent_trace_is_not_shifted(script in valid_trace(Shape::default())) {
        let same = synchronise_clocks(&script.timeline())?;
        prop_assert!(first_times(&same)?.iter().all(|&time| time == 0));
        prop_assert!(same.findings().is_empty());
    }

    #[test]
    fn constant_skews_are_always_repaired(
        script in valid_trace(Shape::default()),
        skews in prop::collection::vec(0..2000_u64, 6),
    ) {
        let skewed = script.retimed(|location, time| time + skews[script.definitions.rank_of(location) as usize]);
        let findings = waits(&synchronise_clocks(&skewed.timeline())?)?.findings;
        prop_assert!(findings.iter().all(|finding| finding.code == "clock-shifted"), "{findings:?}");
    }
}
