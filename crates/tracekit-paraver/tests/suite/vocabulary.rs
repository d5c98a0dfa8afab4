//! What the types of Extrae and other producers become.

use tracekit_core::relations::links::LinkKind;
use tracekit_core::{Code, Context, RegionRole, Timeline};
use tracekit_testkit::{Facts, links};

use crate::support::{TWO_RANKS, events, read, stored};

/// The calls of regions that `is_wanted`, and their time.
fn calls(timeline: &Timeline, is_wanted: impl Fn(&str, RegionRole) -> bool) -> (usize, u64) {
    let definitions = timeline.definitions();
    let mut calls = Facts::of(timeline).calls;
    calls.retain(|call| is_wanted(&call.name, definitions.role(definitions.find_region(&call.name).unwrap())));
    (calls.len(), calls.iter().map(|call| call.end - call.begin).sum())
}

fn count_links(timeline: &Timeline, kind: LinkKind) -> usize {
    links(timeline).iter().filter(|link| link.kind == kind).count()
}

fn count_events(timeline: &Timeline, text: &str) -> usize {
    events(timeline).iter().filter(|event| event.contains(text)).count()
}

#[test]
fn classic_openmp_has_teams_locks_and_tasks() {
    let locks = stored("paraver/extrae-omp-locks");
    assert_eq!(calls(&locks, |_, role| role == RegionRole::Parallel).0, 54);
    assert_eq!(["Fork", "Acquire", "Release"].map(|kind| count_events(&locks, kind)), [18, 36, 36]);
    assert!(locks.findings().is_empty());

    let tasks = stored("paraver/extrae-omp-tasks");
    assert_eq!(calls(&tasks, |_, role| role == RegionRole::Task).0, 66);
    assert_eq!(count_links(&tasks, LinkKind::TaskStart), 66);
}

#[test]
fn a_start_routine_runs_on_its_thread_and_not_on_the_creator() {
    let timeline = stored("paraver/extrae-pthread");
    assert_eq!(count_links(&timeline, LinkKind::ThreadStart), 4);
    assert!(Facts::of(&timeline).calls.iter().all(|call| !call.name.starts_with("worker") || call.place.1 > 0));
}

#[test]
fn callers_keep_their_rows_as_metrics() {
    let timeline = stored("paraver/extrae-omp-tasks");
    let rows = Facts::of(&timeline).samples.into_iter().filter(|((_, name), _)| name == "Caller at level 1");
    let rows: usize = rows.map(|(_, series)| series.len()).sum();
    assert!(rows > 0 && rows == count_events(&timeline, "Callers"));
}

#[test]
fn lines_between_host_and_stream_are_launches() {
    let timeline = stored("small/cuda-extrae");
    assert_eq!(calls(&timeline, |name, _| name == "saxpy"), (2, 152_000_000));
    assert_eq!(count_links(&timeline, LinkKind::Launch), 6);
    assert_eq!(
        ["ToDevice, bytes: 8000000", "ToHost, bytes: 8000000"].map(|copy| count_events(&timeline, copy)),
        [2, 2]
    );
}

#[test]
fn no_line_inside_a_task_is_a_message() {
    for name in ["cuda-extrae", "task-lines", "ompss", "nsys2prv"] {
        let facts = Facts::of(&stored(&format!("small/{name}")));
        assert_eq!((facts.messages.len(), facts.unmatched), (0, 0), "{name}");
    }
}

#[test]
fn types_whose_numbers_vary_are_found_by_their_labels() {
    assert_eq!(calls(&stored("small/newomp"), |name, _| name == "main._omp_fn.0").0, 4);
    for (trace, function, time) in
        [("ompss", "gemm", 5_900_000), ("ovni", "solve", 11_900_000), ("nsys2prv", "saxpy", 11_960_000)]
    {
        assert_eq!(calls(&stored(&format!("small/{trace}")), |name, _| name == function).1, time, "{trace}");
    }
}

#[test]
fn traces_whose_time_cannot_be_judged_say_so() {
    assert_eq!(stored("small/burst").findings().count(Code::BurstMode), 1);
    let unknown = read("x.prv", format!("{TWO_RANKS}2:0:1:1:1:5:7:1\n"), &Context::default()).unwrap();
    assert_eq!(unknown.findings().count(Code::UnknownVocabulary), 1);
}
