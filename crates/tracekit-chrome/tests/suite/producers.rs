//! What producers other than PyTorch do in their own way.

use tracekit_core::{Code, LocationKind, RegionRole};

use crate::support::{calls, read, span};

#[test]
fn rocprofs_pids_are_the_threads_and_streams_of_one_rank() {
    let title =
        |pid: u32, name: &str| format!(r#"{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":"{name}"}}}}"#);
    let work =
        |pid: u32, name: &str| format!(r#"{{"ph":"X","name":"{name}","pid":"{pid}","tid":"0","ts":"5","dur":"1"}}"#);
    let parts = [
        (0, "Markers and Ranges", "step"),
        (1, "1 COPY", "CopyHostToDevice"),
        (2, "0 CPU HIP API", "hipMalloc"),
        (7, "GPU1", "add"),
    ];
    let events = parts.map(|(pid, name, call)| format!("{},{}", title(pid, name), work(pid, call)));
    let timeline = read(format!(r#"{{"traceEvents":[{{}},{}]}}"#, events.join(",")));
    assert_eq!(
        calls(&timeline),
        ["0.0 hipMalloc 0-1000", "0.1 step 0-1000", "0.2 add 0-1000", "0.3 CopyHostToDevice 0-1000"]
    );
    let definitions = timeline.definitions();
    assert_eq!((definitions.locations[2].kind, definitions.locations[2].device), (LocationKind::Gpu, Some(1)));
    let role = |name| definitions.role(definitions.find_region(name).unwrap());
    assert_eq!([role("add"), role("CopyHostToDevice")], [RegionRole::Kernel, RegionRole::Copy]);
}

#[test]
fn clang_writes_a_caller_last_and_its_totals_are_no_calls() {
    let total = r#"{"ph":"X","name":"Total Parse","pid":1,"tid":2,"ts":0,"dur":4}"#;
    let events = [&span("Parse", 0, 4), &span("Frontend", 0, 4), total].join(",");
    let timeline = read(format!(r#"{{"traceEvents":[{events}],"beginningOfTime":1700000000000000}}"#));
    assert_eq!(calls(&timeline), ["0.0 Frontend 0-4000", "0.0 Parse 0-4000"]);
    assert_eq!(timeline.findings().count(Code::RecordDropped), 1);
}

#[test]
fn horovods_tensors_are_processes_without_thread_ids() {
    let timeline = read(
        r#"[{"ph":"B","name":"ALLREDUCE","pid":1,"ts":0}, {"ph":"B","name":"ALLREDUCE","pid":2,"ts":1},
            {"ph":"X","name":"0","pid":1,"ts":1}, {"ph":"E","pid":1,"ts":2}, {"ph":"E","pid":2,"ts":3},"#,
    );
    assert_eq!(calls(&timeline), ["0.0 ALLREDUCE 0-2000", "0.0 0 1000-1000", "1.0 ALLREDUCE 1000-3000"]);
}
