//! What PyTorch's profiler writes.

use std::collections::BTreeMap;

use tracekit_core::{Code, Context, Detail, ErrorKind, Input, LocationKind, RegionRole};
use tracekit_testkit::{Facts, links, testdata};

use crate::support::{calls, read, read_ranks};

const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)";

fn kernel(name: &str, time: u64, duration: u64, arguments: &str) -> String {
    let place = r#""ph":"X","cat":"kernel","pid":0,"tid":7"#;
    format!(r#"{{{place},"name":"{name}","ts":{time},"dur":{duration},"args":{{{arguments}"correlation":1}}}}"#)
}

fn rank_file(rank: u32, world_size: u32, events: &str) -> String {
    let info = format!(r#""distributedInfo":{{"rank":{rank},"world_size":{world_size}}}"#);
    format!(r#"{{"schemaVersion":1,{info},"traceEvents":[{events}]}}"#)
}

#[test]
fn a_kernel_is_on_a_stream_of_its_launchs_rank() {
    let launch = r#"{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":0,"dur":2,
        "args":{"correlation":1}}"#;
    let copy = r#"{"ph":"X","cat":"gpu_user_annotation","name":"step","pid":0,"tid":7,"ts":3,"dur":4}"#;
    let timeline = read(rank_file(0, 1, &format!("{},{launch},{copy}", kernel("saxpy", 3, 4, ""))));
    assert_eq!(calls(&timeline), ["0.0 cudaLaunchKernel 0-2000", "0.1 saxpy 3000-7000"]);
    let definitions = timeline.definitions();
    assert_eq!((definitions.locations[1].kind, definitions.locations[1].device), (LocationKind::Gpu, Some(0)));
    assert_eq!(definitions.role(definitions.find_region("saxpy").unwrap()), RegionRole::Kernel);
    assert_eq!(links(&timeline).len(), 1);
}

#[test]
fn ranks_come_from_the_files_and_each_has_its_own_zero() {
    let with_zero =
        |file: String, zero: u64| format!(r#"{},"baseTimeNanoseconds":{zero}}}"#, file.trim_end_matches('}'));
    let first = with_zero(rank_file(1, 2, &kernel("b", 0, 1, "")), 5500);
    let second = with_zero(rank_file(0, 2, &kernel("a", 0, 1, "")), 5000);
    assert_eq!(calls(&read_ranks(&[first, second]).unwrap()), ["0.1 a 0-1000", "1.1 b 500-1500"]);
}

#[test]
fn collectives_meet_within_their_process_group() {
    let file = |rank: u32| {
        let (name, members) = if rank.is_multiple_of(2) { (1, "[0, 2]") } else { (2, "[1, 3]") };
        let arguments = format!(
            r#""Process Group Name":"{name}","Process Group Ranks":"{members}","Group size":2,
            "In msg nelems":10,"Out msg nelems":10,"dtype":"BFloat16","#
        );
        rank_file(rank, 4, &kernel(ALL_REDUCE, rank.into(), 9 - u64::from(rank), &arguments))
    };
    let facts = Facts::of(&read_ranks(&[0, 1, 2, 3].map(file)).unwrap());
    let members: Vec<_> = facts.collectives.into_iter().map(|collective| collective.members).collect();
    let member = |rank: u32| (rank, u64::from(rank) * 1000, 9000, 20, 20);
    assert_eq!(members, [[member(0), member(2)], [member(1), member(3)]]);
}

#[test]
fn kernels_without_a_group_meet_only_if_no_rank_is_absent() {
    for (world_size, members) in [(2, 2), (128, 1)] {
        let files = [0, 1].map(|rank| rank_file(rank, world_size, &kernel(ALL_REDUCE, 0, 5, "")));
        let timeline = read_ranks(&files).unwrap();
        assert_eq!(Facts::of(&timeline).collectives[0].members.len(), members);
        assert_eq!(timeline.findings().count(Code::AbsentRanks), u64::from(world_size) - 2);
    }
}

#[test]
fn two_recordings_of_one_rank_are_refused() {
    let error = read_ranks(&[0, 0].map(|rank| rank_file(rank, 2, &kernel("a", 0, 1, "")))).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.message().starts_with("rank 0 is also in rank0.json"), "{error}");
}

#[test]
fn gloos_worker_threads_tell_the_groups_apart() {
    let reader = tracekit_chrome::open(&testdata("chrome/gloo-4-ranks"), &Context::default()).unwrap();
    let collectives = Facts::of(&reader.timeline(Detail::EVERYTHING).unwrap()).collectives;
    let mut counts = BTreeMap::new();
    for collective in collectives {
        let ranks: Vec<_> = collective.members.iter().map(|member| member.0).collect();
        *counts.entry(format!("{} {ranks:?}", collective.operation)).or_insert(0) += 1;
    }
    let in_each_step = ["allreduce [0, 1, 2, 3]", "allreduce [0, 2]", "allreduce [1, 3]", "barrier [0, 1, 2, 3]"];
    assert_eq!(counts, BTreeMap::from(in_each_step.map(|name| (name.to_owned(), 3))));
}

#[test]
fn a_stream_waits_for_the_work_before_the_event() {
    let work = |stream: u32, time: u64, correlation: u32| {
        let place = format!(r#""ph":"X","cat":"kernel","name":"k","pid":0,"tid":{stream}"#);
        format!(r#"{{{place},"ts":{time},"dur":2,"args":{{"correlation":{correlation}}}}}"#)
    };
    let wait = r#"{"ph":"X","cat":"cuda_sync","name":"Stream Wait Event","pid":0,"tid":8,"ts":1,"dur":0,
        "args":{"wait_on_stream":7,"wait_on_cuda_event_record_corr_id":3,"correlation":6}}"#;
    let events = [work(7, 0, 1), work(7, 2, 2), work(7, 4, 4), work(8, 2, 5), wait.to_owned(), work(8, 7, 7)];
    let links = links(&read(rank_file(0, 1, &events.join(","))));
    assert_eq!(links.iter().map(|link| (link.from, link.to)).collect::<Vec<_>>(), [(((0, 1), 4000), ((0, 2), 7000))]);
}

#[test]
fn a_message_in_a_group_of_two_goes_to_the_other_rank() {
    let file = |rank: u32| {
        let name = ["send", "recv"][rank as usize];
        let arguments = format!(r#""Collective name":"{name}","Process Group Name":"0","Group size":2,"#);
        rank_file(rank, 2, &kernel("ncclDevKernel_SendRecv", 0, 5, &arguments))
    };
    let facts = Facts::of(&read_ranks(&[0, 1].map(file)).unwrap());
    assert_eq!(facts.messages.iter().map(|message| (message.sender, message.receiver)).collect::<Vec<_>>(), [(0, 1)]);
}
