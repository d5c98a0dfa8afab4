//! A saved selection is the live one.

use proptest::prelude::*;
use tracekit_core::select::{Selection, without_startup};
use tracekit_core::{Detail, Timeline};
use tracekit_testkit::{Facts, Script, Shape, assert_same_run, proptest_config, valid_trace};

use crate::{read_case, trip};

#[track_caller]
fn assert_saved_as_live(whole: &Timeline, selection: &Selection, case: &str) {
    let live = selection.apply(whole, Detail::EVERYTHING).unwrap();
    let trip = trip(&live);
    assert_same_run(&trip.back, &live, case);
    let bounds = |timeline: &Timeline| {
        let model = timeline.definitions();
        (model.start_ns, model.end_ns, model.excludes_startup, model.selected_ranks().collect::<Vec<_>>())
    };
    assert_eq!(bounds(&trip.back), bounds(&live), "{case}");
}

#[test]
fn cuts_of_recorded_runs_keep_their_records_and_roles() {
    for case in ["omp-locks", "omp-tasks", "pthread", "io", "rma-fence", "rma-pscw-lock", "sampled"] {
        let whole = read_case(&format!("otf2/scorep-{case}"));
        let work = without_startup(&whole).unwrap();
        assert_saved_as_live(&whole, &work, case);

        let (start, end) = (work.start_ns.unwrap(), work.end_ns.unwrap());
        let third = (end - start) / 3;
        let middle = Selection { start_ns: Some(start + third), end_ns: Some(end - third), ..Selection::default() };
        assert_saved_as_live(&whole, &middle, case);
        let native_roles = |timeline: &Timeline| -> Vec<_> {
            timeline.definitions().regions.iter().map(|region| region.native).collect()
        };
        assert_eq!(native_roles(&trip(&whole).back), native_roles(&whole), "{case}");
    }
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn any_cut_reads_back_as_it_was(
        script in valid_trace(Shape::hybrid()),
        (start, length) in (0..100_u64, 1..100_u64),
        first_rank in 0..2_u32,
    ) {
        let end = script.definitions.end_ns.unwrap();
        let start_ns = end * start / 100;
        let ranks = std::iter::once(first_rank..script.definitions.processes.len() as u32).collect();
        let (start_ns, end_ns) = (Some(start_ns), Some(start_ns + 1 + end * length / 100));
        let selection = Selection { start_ns, end_ns, ranks: Some(ranks), ..Selection::default() };
        assert_saved_as_live(&script.timeline(), &selection, "generated");
    }
}

#[test]
fn a_barrier_that_a_thread_has_not_reached_at_the_cut_is_no_barrier_to_scalasca() {
    const PARALLEL: &str = "!$omp parallel @a.c:1";
    let mut script = Script::with_threads(&[2]);
    for (thread, arrival) in [(0, 10), (1, 20)] {
        script.thread(0, thread).enter(0, PARALLEL).call((arrival, 30), "!$omp barrier @a.c:2").leave(40, PARALLEL);
    }
    let has_twin = |end_ns| {
        let selection = Selection { end_ns: Some(end_ns), ..Selection::default() };
        let live = selection.apply(&script.timeline(), Detail::EVERYTHING).unwrap();
        let trip = trip(&live);
        assert_eq!(Facts::of(&trip.back), Facts::of(&live));
        let definitions = std::fs::read(trip.anchor.with_extension("def")).unwrap();
        String::from_utf8_lossy(&definitions).contains("!$omp unfinished barrier")
    };
    assert_eq!([5, 15, 25, 35].map(has_twin), [false, true, false, false]);
}
