//! What each table means, in small databases.

use tracekit_core::{Code, RegionRole};
use tracekit_testkit::{Facts, links};

use crate::support::{PROCESS, THREAD, calls, read, table};

const OTHER_THREAD: i64 = 2 * THREAD;
const NVTX_COLUMNS: &str = "start, end, eventType, globalTid, text";
const KERNEL_COLUMNS: &str = "start, end, globalPid, deviceId, streamId, correlationId, demangledName";
const MESSAGE_COLUMNS: &str = "start, end, globalTid, textId, commHandle, remoteRank, tag, size, requestHandle";

fn two_ranks() -> String {
    table("MPI_RANKS", "globalTid, rank", &format!("({THREAD}, 0), ({OTHER_THREAD}, 1)"))
}

#[test]
fn cuda_calls_launch_their_work_and_count_once() {
    let runtime = format!("(0, 2, {THREAD}, 1, 0, 5), (-1, 3, {THREAD}, 2, 67, 5), (4, 5, {THREAD}, 3, 1, 6)");
    let statements = [
        table("CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, nameId, eventClass, correlationId", &runtime),
        table("CUPTI_ACTIVITY_KIND_KERNEL", KERNEL_COLUMNS, &format!("(3, 9, {PROCESS}, 1, 7, 5, 4)")),
        table(
            "CUPTI_ACTIVITY_KIND_MEMCPY",
            "copyKind, start, end, globalPid, deviceId, streamId, correlationId, bytes",
            &format!("(2, 9, 12, {PROCESS}, 1, 7, 6, 64)"),
        ),
    ];
    let names = ["cudaLaunchKernel_v7000", "cudaLaunchKernel", "cuMemcpyDtoHAsync_v2", "saxpy(float)"];
    let timeline = read(&names, &statements.concat());
    let expected =
        ["0.0 cudaLaunchKernel 0-2", "0.0 cuMemcpyDtoHAsync_v2 4-5", "0.1 saxpy(float) 3-9", "0.1 Memcpy DtoH 9-12"];
    assert_eq!(calls(&timeline), expected);
    let definitions = timeline.definitions();
    assert_eq!(definitions.locations[1].device, Some(1));
    assert_eq!(definitions.role(definitions.find_region("Memcpy DtoH").unwrap()), RegionRole::Copy);
    assert_eq!(links(&timeline).len(), 2);
}

#[test]
fn nccl_kernels_meet_across_processes_in_the_order_of_their_ids() {
    let rows = format!("(4, 9, {}, 1, 20, 1, 1), (0, 9, {PROCESS}, 0, 24, 1, 1)", 2 * PROCESS);
    let timeline =
        read(&["ncclDevKernel_AllGather_RING_LL"], &table("CUPTI_ACTIVITY_KIND_KERNEL", KERNEL_COLUMNS, &rows));
    let collectives = Facts::of(&timeline).collectives;
    assert_eq!(collectives[0].operation, "allgather");
    assert_eq!(collectives[0].members, [(0, 0, 9, 0, 0), (1, 4, 9, 0, 0)]);
}

#[test]
fn a_range_without_an_end_lasts_until_the_last_span() {
    let rows = format!("(0, NULL, 59, {THREAD}, 'open'), (1, 8, 59, {THREAD}, 'step'), (2, 4, 60, {THREAD}, 'free')");
    let timeline = read(&[], &table("NVTX_EVENTS", NVTX_COLUMNS, &rows));
    assert_eq!(calls(&timeline), ["0.0 open 0-8", "0.0 step 1-8", "0.1 free 2-4"]);
    assert_eq!(timeline.findings().count(Code::UnclosedRegion), 1);
}

#[test]
fn mpi_calls_that_are_bare_ranges_meet_on_the_world() {
    let rows = format!(
        "(0, NULL, 39, {THREAD}, 'MPI Rank 1'), (0, NULL, 39, {OTHER_THREAD}, 'MPI Rank 0'),
         (0, 9, 59, {THREAD}, 'MPI_Barrier'), (5, 9, 59, {OTHER_THREAD}, 'MPI_Barrier'),
         (9, 10, 59, {THREAD}, 'MPI_Send')"
    );
    let timeline = read(&[], &table("NVTX_EVENTS", NVTX_COLUMNS, &rows));
    assert_eq!(Facts::of(&timeline).collectives[0].members, [(0, 5, 9, 0, 0), (1, 0, 9, 0, 0)]);
    assert_eq!(timeline.findings().count(Code::UnknownPeer), 1);
}

#[test]
fn persistent_requests_send_at_each_start() {
    let messages = format!(
        "(0, 1, {THREAD}, 1, 9, 1, 3, 8, 77),
         (0, 5, {OTHER_THREAD}, 2, 9, 0, 3, 8, NULL), (5, 9, {OTHER_THREAD}, 2, 9, 0, 3, 8, NULL)"
    );
    let requests =
        [(2, 3), (3, 4), (6, 3), (7, 4)].map(|(time, name)| format!("({time}, {time} + 1, {THREAD}, {name}, 77)"));
    let statements = [
        two_ranks(),
        table("MPI_P2P_EVENTS", MESSAGE_COLUMNS, &messages),
        table("MPI_START_WAIT_EVENTS", "start, end, globalTid, textId, requestHandle", &requests.join(",")),
    ];
    let facts = Facts::of(&read(&["MPI_Send_init", "MPI_Recv", "MPI_Start", "MPI_Wait"], &statements.concat()));
    assert_eq!(
        facts.messages.iter().map(|message| (message.sent, message.received)).collect::<Vec<_>>(),
        [(2, 5), (6, 9)]
    );
}

#[test]
fn the_negative_rank_that_is_sent_to_is_the_null_one() {
    let rows = [(1, -2), (2, -2), (2, -1)].iter().zip(0..);
    let rows =
        rows.map(|((name, peer), time)| format!("({time}, {time} + 1, {THREAD}, {name}, 9, {peer}, 0, 8, NULL)"));
    let statements = two_ranks() + &table("MPI_P2P_EVENTS", MESSAGE_COLUMNS, &rows.collect::<Vec<_>>().join(","));
    let findings = read(&["MPI_Send", "MPI_Recv"], &statements).findings();
    assert_eq!([findings.count(Code::NullPeer), findings.count(Code::UnknownPeer)], [2, 1]);
}

#[test]
fn the_launcher_gives_the_rank_and_nothing_else_of_the_environment_is_kept() {
    let statements = [
        table("NVTX_EVENTS", NVTX_COLUMNS, &format!("(0, 1, 59, {THREAD}, 'step')")),
        table(
            "META_DATA_CAPTURE",
            "name, value",
            r#"('E', 'KEY="secret"'), ('E', 'PMI_RANK="2"'), ('E', 'PMI_SIZE=4')"#,
        ),
        table("TARGET_INFO_SYSTEM_ENV", "name, value", "('Hostname', 'secret')"),
        table("PROCESSES", "globalPid, name", &format!("({PROCESS}, 'secret')")),
        table("ThreadNames", "globalTid, nameId", &format!("({THREAD}, 1)")),
        table("PROFILER_OVERHEAD", "start, end, globalTid, nameId", &format!("(0, 1, {THREAD}, 1)")),
    ];
    let timeline = read(&["secret"], &statements.concat());
    assert_eq!(calls(&timeline), ["2.0 step 0-1"]);
    assert_eq!(timeline.findings().count(Code::AbsentRanks), 3);
    assert!(!format!("{:?} {:?}", timeline.definitions(), timeline.findings()).contains("secret"));
}

#[test]
fn a_stream_waits_for_the_latest_recording_of_an_event() {
    let kernels =
        format!("(0, 3, {PROCESS}, 0, 7, 1, 1), (3, 5, {PROCESS}, 0, 7, 3, 1), (6, 9, {PROCESS}, 0, 8, 6, 1)");
    let columns = "globalPid, deviceId, streamId, eventId, correlationId";
    let statements = [
        table("CUPTI_ACTIVITY_KIND_KERNEL", KERNEL_COLUMNS, &kernels),
        table("CUPTI_ACTIVITY_KIND_CUDA_EVENT", columns, &format!("({PROCESS}, 0, 7, 9, 2), ({PROCESS}, 0, 7, 9, 4)")),
        table(
            "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
            &format!("{columns}, start, syncType"),
            &format!("({PROCESS}, 0, 8, 9, 5, 1, 2)"),
        ),
    ];
    let links = links(&read(&["k"], &statements.concat()));
    assert_eq!(links.iter().map(|link| (link.from, link.to)).collect::<Vec<_>>(), [(((0, 1), 5), ((0, 2), 6))]);
}

#[test]
fn a_label_around_an_mpi_call_is_no_second_collective() {
    let statements = [
        table("NVTX_EVENTS", NVTX_COLUMNS, &format!("(0, 9, 59, {THREAD}, 'MPI_Barrier')")),
        table("MPI_COLLECTIVES_EVENTS", "start, end, globalTid, textId, commUid", &format!("(1, 8, {THREAD}, 1, 1)")),
    ];
    assert_eq!(Facts::of(&read(&["MPI_Barrier"], &statements.concat())).collectives.len(), 1);
}

#[test]
fn communicators_without_a_uid_are_told_by_their_handles_and_parents() {
    let made = |rank| format!("({rank}, 0, 1{rank}, 0, {rank}, 2), ({rank}, 1, 2{rank}, 1{rank}, NULL, NULL)");
    let barriers = format!(
        "(2, 9, {THREAD}, 1, 20), (4, 9, {OTHER_THREAD}, 1, 21), (10, 12, {THREAD}, 1, 10), (11, 12, {OTHER_THREAD}, 1, 11)"
    );
    let statements = [
        two_ranks(),
        table(
            "MPI_COMMUNICATORS",
            "rank, timestamp, commHandle, parentHandle, localRank, size",
            &[0, 1].map(made).join(","),
        ),
        table("MPI_COLLECTIVES_EVENTS", "start, end, globalTid, textId, commHandle", &barriers),
    ];
    let timeline = read(&["MPI_Barrier"], &statements.concat());
    let members: Vec<_> = Facts::of(&timeline).collectives.iter().map(|collective| collective.members.len()).collect();
    assert_eq!((members, timeline.definitions().communicators.len()), (vec![2, 2], 2));
    assert!(timeline.findings().is_empty());
}
