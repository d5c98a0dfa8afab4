//! What the tables hold of threads, GPUs, one-sided calls, files and stacks.

use tracekit_arrow::Table;
use tracekit_core::{
    Attribute, AttributeValue, CommId, CopyDirection, DeviceEvent, EventKind, FileAccess, FileOperation, OneSidedEvent,
    RemoteOperation, RemoteTransfer, Stack, StackEntry, ThreadEvent, Value,
};
use tracekit_testkit::Script;

use crate::support::table;

#[test]
fn a_call_has_the_id_of_its_path_whatever_rank_it_is_on() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.enter(0, "main").call((1, 2), "solve").leave(9, "main"))
        .rank(1, |r| r.call((0, 1), "solve").enter(2, "main").call((3, 4), "solve").leave(9, "main"));
    let timeline = script.timeline();
    let paths = table(&timeline, Table::Paths, "depth caller full_name");
    assert_eq!(paths, ["0 - main", "1 main main / solve", "0 - solve"]);
    let ids = table(&timeline, Table::Paths, "path");
    assert_eq!(table(&timeline, Table::Paths, "parent"), ["-", &ids[0], "-"]);
    assert_eq!(table(&timeline, Table::Calls, "path"), [1, 0, 2, 1, 0].map(|row| ids[row].clone()));
}

#[test]
fn callers_and_samples_give_paths_files_and_lines() {
    let mut script = Script::with_ranks(1);
    let stack = [("halo", 12), ("main", 40)].map(|(name, line)| {
        let source = Some(script.definitions.source("app.c", line));
        StackEntry { function: script.definitions.region(name), source }.pack()
    });
    let script = script.rank(0, |r| {
        let r = r.event(1, EventKind::Callers(Stack(&stack))).call((1, 2), "MPI_Wait");
        r.event(5, EventKind::StackSample(Stack(&stack))).call((6, 7), "MPI_Finalize")
    });
    let timeline = script.timeline();
    assert_eq!(table(&timeline, Table::Calls, "region file line"), ["MPI_Wait app.c 12", "MPI_Finalize - -"]);
    assert_eq!(table(&timeline, Table::Samples, "time_ns region file line"), ["5 halo app.c 12"]);
    let sampled = &table(&timeline, Table::Samples, "path")[0];
    assert!(table(&timeline, Table::Paths, "path full_name").contains(&format!("{sampled} main / halo")));
    let events = table(&timeline, Table::Events, "kind count region line");
    assert_eq!(events[..2], ["caller 0 halo 12", "caller 1 main 40"]);
}

#[test]
fn attributes_are_a_json_object_on_their_own_call() {
    let mut script = Script::with_ranks(1);
    let [grid, shape, quoted] = ["grid", "shape", "a \"b\""].map(|text| script.definitions.text(text));
    let attribute = |name, value| EventKind::Attribute(Attribute { name, value });
    let script = script.rank(0, |r| {
        let r = r.enter(0, "outer").event(0, attribute(grid, AttributeValue::Number(Value::Unsigned(8))));
        r.call((1, 2), "inner").event(3, attribute(shape, AttributeValue::Text(quoted))).leave(4, "outer")
    });
    let calls = table(&script.timeline(), Table::Calls, "region attributes");
    assert_eq!(calls, ["inner -", r#"outer {"grid":8,"shape":"a \"b\""}"#]);
}

#[test]
fn transfers_and_file_operations_last_as_long_as_their_calls() {
    let mut script = Script::with_streams(&[1, 1], 1);
    let window = script.definitions.add_window("halo", CommId::WORLD);
    let put =
        RemoteTransfer { window, operation: RemoteOperation::Put, target: 1, sent: 64, received: 0, request: None };
    let file = Some(script.definitions.text("out.dat"));
    let write =
        FileAccess { operation: FileOperation::Write, file, handle: Some(3), bytes: 512, offset: None, request: None };
    let host = script.thread(0, 0).enter(0, "main").enter(1, "MPI_Put");
    let host = host.event(2, EventKind::OneSided(OneSidedEvent::Transfer(put))).leave(3, "MPI_Put");
    let host = host.enter(4, "MPI_File_write").event(5, EventKind::File(write)).leave(8, "MPI_File_write");
    host.event(9, EventKind::File(write)).leave(20, "main");
    let copy = EventKind::Device(DeviceEvent::Copy { direction: CopyDirection::ToHost, bytes: 16 });
    script.thread(0, 1).enter(10, "Memcpy DtoH").event(10, copy).leave(15, "Memcpy DtoH");

    let timeline = script.timeline();
    let transfers = table(&timeline, Table::Transfers, "operation bytes target window_name start_ns end_ns");
    assert_eq!(transfers, ["put 64 1 halo 1 3", "to-host 16 - - 10 15"]);
    let io = table(&timeline, Table::Io, "region operation file bytes start_ns end_ns");
    assert_eq!(io, ["MPI_File_write write out.dat 512 4 8", "main write out.dat 512 9 9"]);
}

#[test]
fn relations_link_launches_and_tasks() {
    let mut script = Script::with_streams(&[2], 1);
    script.thread(0, 0).launch((1, 2), "cudaLaunchKernel", 7).threading(3, ThreadEvent::TaskCreate(9));
    script
        .thread(0, 1)
        .threading(4, ThreadEvent::TaskBegin(9))
        .call((4, 5), "task")
        .threading(5, ThreadEvent::TaskEnd(9));
    script.thread(0, 2).kernel((6, 9), "saxpy", 7);
    let timeline = script.timeline();
    let relations = table(&timeline, Table::Relations, "kind id from_location from_start_ns to_location to_start_ns");
    assert_eq!(relations, ["task-start 9 0 3 1 4", "launch 7 0 1 2 6"]);
    assert_eq!(table(&timeline, Table::Locations, "kind device"), ["thread -", "thread -", "gpu 0"]);
    assert!(table(&timeline, Table::Events, "kind id").contains(&"task_create 9".to_owned()));
}
