use std::collections::BTreeMap;

use tracekit_core::paths::{CallPaths, MOST_DEPTH, MOST_PATHS_OF_A_LOCATION};
use tracekit_core::walker::CallStack;
use tracekit_core::{EventKind, LocationId, RegionRole, Stack, StackEntry, ThreadEvent};
use tracekit_testkit::Script;

/// The calls of each path, with its names joined by slashes, and the codes of the findings.
fn calls_by_path(script: &Script) -> (BTreeMap<String, u64>, Vec<String>) {
    let timeline = script.timeline();
    let definitions = timeline.definitions();
    let paths = CallPaths::new(&timeline).unwrap();
    let mut tracker = paths.tracker();
    let mut entered = Vec::new();
    for location in (0..definitions.locations.len() as u32).map(LocationId) {
        let mut stack = CallStack::new(definitions, location);
        tracker.begin_location(location);
        let follow = |batch: &tracekit_core::Batch| {
            batch.for_each(|event| {
                stack.observe(&event);
                tracker.observe(&event, &stack)?;
                if matches!(event.kind, EventKind::Enter(_)) && tracker.is_new_call() {
                    entered.push(tracker.current());
                }
                Ok(())
            })
        };
        timeline.scan(location, follow).unwrap();
    }
    let tree = paths.tree();
    let mut calls = BTreeMap::new();
    for path in entered {
        *calls.entry(tree.names(path).join("/")).or_default() += 1;
    }
    (calls, paths.findings().list(definitions).iter().map(|finding| finding.code.to_string()).collect())
}

fn assert_calls(script: &Script, expected: &[(&str, u64)]) {
    let expected: BTreeMap<_, _> = expected.iter().map(|&(path, calls)| (path.to_owned(), calls)).collect();
    assert_eq!(calls_by_path(script), (expected, Vec::new()));
}

fn set_role(script: &mut Script, name: &str, role: RegionRole) {
    let region = script.definitions.region(name);
    script.definitions.regions[region.index()].role = role;
}

#[test]
fn the_program_region_is_in_no_path() {
    let mut script = Script::with_ranks(1).rank(0, |r| r.enter(0, "app").call((1, 2), "main").leave(3, "app"));
    set_role(&mut script, "app", RegionRole::Program);
    assert_calls(&script, &[("main", 1)]);
}

#[test]
fn a_worker_continues_the_path_of_each_fork_even_if_it_enters_first() {
    let mut script = Script::with_threads(&[2]);
    set_role(&mut script, "body", RegionRole::Parallel);
    let master = script.thread(0, 0).enter(0, "first").call((10, 20), "body").leave(21, "first");
    master.enter(30, "second").call((40, 50), "body").leave(51, "second");
    script.thread(0, 1).call((11, 19), "body").enter(39, "body").call((41, 42), "work").leave(49, "body");
    assert_calls(
        &script,
        &[("first", 1), ("first/body", 2), ("second", 1), ("second/body", 2), ("second/body/work", 1)],
    );
}

#[test]
fn a_nested_team_continues_the_worker_that_forked_it() {
    let mut script = Script::with_threads(&[3]);
    set_role(&mut script, "outer", RegionRole::Parallel);
    set_role(&mut script, "inner", RegionRole::Parallel);
    script.thread(0, 0).enter(0, "main").call((10, 50), "outer").leave(60, "main");
    script.thread(0, 1).call((21, 29), "inner");
    let forking = script.thread(0, 2).enter(11, "outer").event(19, EventKind::Thread(ThreadEvent::Fork { threads: 2 }));
    forking.call((20, 30), "inner").leave(49, "outer");
    assert_calls(&script, &[("main", 1), ("main/outer", 2), ("main/outer/inner", 2)]);
}

#[test]
fn callers_make_the_path_only_outside_every_region() {
    let mut script = Script::with_ranks(1);
    let callers = ["solve", "main"].map(|name| {
        let function = script.definitions.region(name);
        StackEntry { function, source: None }.pack()
    });
    let callers = EventKind::Callers(Stack(&callers));
    let bare = script.thread(0, 0).event(1, callers).call((1, 2), "MPI_Wait").call((3, 4), "MPI_Test");
    bare.enter(5, "step").event(6, callers).call((6, 7), "MPI_Wait").leave(8, "step");
    assert_calls(&script, &[("main/solve/MPI_Wait", 1), ("MPI_Test", 1), ("step", 1), ("step/MPI_Wait", 1)]);
}

#[test]
fn a_resumed_task_makes_no_new_calls() {
    let resume = EventKind::Thread(ThreadEvent::TaskResume { task: 1, calls: 1 });
    let script = Script::with_ranks(1)
        .rank(0, |r| r.call((0, 1), "task").event(2, resume).enter(2, "task").call((3, 4), "work").leave(5, "task"));
    assert_calls(&script, &[("task", 1), ("task/work", 1)]);
}

#[test]
fn deep_recursion_is_folded_with_a_finding() {
    let depth = u64::from(MOST_DEPTH) * 4;
    let script = Script::with_ranks(1).rank(0, |r| {
        let deepest = (0..depth).fold(r, |r, time| r.enter(time, "f"));
        (depth..2 * depth).fold(deepest, |r, time| r.leave(time, "f"))
    });
    let (calls, findings) = calls_by_path(&script);
    assert_eq!(calls.len(), MOST_DEPTH as usize + 1);
    assert_eq!(calls.values().sum::<u64>(), depth);
    assert_eq!(findings, ["call-tree-folded"]);
}

#[test]
fn branching_recursion_is_folded_too() {
    fn branch(thread: tracekit_testkit::Thread<'_>, levels: u32) -> tracekit_testkit::Thread<'_> {
        let names = if levels == 0 { &[][..] } else { &["l", "r"] };
        names.iter().fold(thread, |thread, name| branch(thread.enter(0, name), levels - 1).leave(0, name))
    }
    let (calls, findings) = calls_by_path(&Script::with_ranks(1).rank(0, |r| branch(r, 16)));
    assert!(calls.len() < MOST_PATHS_OF_A_LOCATION + 100, "{} paths", calls.len());
    assert_eq!(calls.values().sum::<u64>(), (1 << 17) - 2);
    assert_eq!(findings, ["call-tree-folded"]);
}
