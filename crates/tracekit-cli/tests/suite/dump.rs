//! `dump` on hybrid runs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::run;

fn events(case: &str) -> Vec<Value> {
    let (lines, _) = run(".", &format!("dump @{case} --json"), 0);
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_kind_of_event_has_a_name_of_its_own() {
    let cases = [
        ("otf2/scorep-omp-tasks", ["fork", "team_begin", "task_create", "task_end"].as_slice()),
        ("otf2/scorep-omp-locks", &["lock_acquired", "lock_released"]),
        ("otf2/scorep-pthread", &["thread_create", "thread_joined"]),
        ("otf2/scorep-rma-pscw-lock", &["remote_transfer", "window_synchronise"]),
        ("otf2/scorep-io", &["file_access"]),
        ("paraver/extrae-callpaths", &["caller"]),
        ("paraver/extrae-sampled", &["stack_sample"]),
        ("chrome/made-gpu", &["launch", "launched"]),
    ];
    for (case, expected) in cases {
        let events = events(case);
        let kinds = BTreeSet::from_iter(events.iter().map(|event| event["kind"].as_str().unwrap()));
        assert!(expected.iter().all(|kind| kinds.contains(kind)), "{case} has only {kinds:?}");
        assert!(!kinds.contains("other"), "{case}");
    }
}
