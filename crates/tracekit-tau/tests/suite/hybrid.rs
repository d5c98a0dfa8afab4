//! GPUs and files. No recorded trace has them, so the inputs follow the names and groups in TAU's source code.

use tracekit_core::{
    CopyDirection, Detail, DeviceEvent, EventKind, FileAccess, FileOperation, Input, LocationId, LocationKind,
    RegionRole, Timeline,
};
use tracekit_testkit::{Script, links};

use crate::support::{Folder, cases, one_rank, open, threads_of_one_rank, through_tau, timeline};

/// A location's events of devices and files, the latter with their file's name.
fn described(timeline: &Timeline, location: u32) -> Vec<String> {
    let mut found = Vec::new();
    let scanned = timeline.scan(LocationId(location), |batch| {
        found.extend(batch.iter().filter_map(|event| match event.kind {
            EventKind::Device(event) => Some(format!("{event:?}")),
            EventKind::File(FileAccess { operation, file, bytes, .. }) => {
                let name = file.map_or("-", |file| &timeline.definitions().texts[file.index()]);
                Some(format!("{} {name} {bytes}", operation.name()))
            }
            _ => None,
        }));
        Ok(())
    });
    scanned.map(|()| found).unwrap()
}

fn role(timeline: &Timeline, name: &str) -> RegionRole {
    timeline.definitions().role(timeline.definitions().find_region(name).unwrap())
}

fn fired(id: u32, value: i64) -> [(u32, i64); 3] {
    [(id, 0), (id, value), (id, 0)]
}

fn call(region: u32, inside: &[&[(u32, i64)]]) -> Vec<(u32, i64)> {
    [&[(region, 1)], &inside.concat()[..], &[(region, -1)]].concat()
}

fn cuda_run() -> Folder {
    let definitions = [
        "TAU_DEFAULT 0 \".TAU application \" EntryExit",
        "TAU_GPU_API 0 \"cudaLaunchKernel \" EntryExit",
        "TAU_GPU_KERNEL 0 \"saxpy \" EntryExit",
        "TAU_GPU_MEMORY_COPY 0 \"Memory copy Device to Host \" EntryExit",
        "TAUEVENT 0 \"Correlation ID\" TriggerValue",
        "TAUEVENT 0 \"Bytes copied from Device to Host\" TriggerValue",
        "TAUEVENT 0 \"Bytes copied from Device to Host : Memory copy Device to Host\" TriggerValue",
    ];
    let host = call(1, &[&call(2, &[&fired(5, 42)])]);
    let stream = call(1, &[&call(3, &[&fired(5, 42)]), &call(4, &[&fired(7, 512), &fired(6, 512)])]);
    threads_of_one_rank(&definitions, &[&host, &call(1, &[]), &stream])
}

#[test]
fn a_thread_that_runs_kernels_is_a_stream_in_either_form_and_after_writing() {
    let (unmerged, merged, written) = (cuda_run(), Folder::new(), Folder::new());
    open(&unmerged.path).copy_as(&merged.destination(), true).unwrap();
    tracekit_tau::write(&timeline(&unmerged.path), &written.destination(), false).unwrap();
    for folder in [unmerged, merged, written] {
        let timeline = timeline(&folder.path);
        let kinds: Vec<_> = timeline.definitions().locations.iter().map(|location| location.kind).collect();
        assert_eq!(kinds, [LocationKind::Thread, LocationKind::Thread, LocationKind::Gpu]);
        let roles = [".TAU application", "saxpy", "Memory copy Device to Host"].map(|name| role(&timeline, name));
        assert_eq!(roles, [RegionRole::Annotation, RegionRole::Kernel, RegionRole::Copy]);
        assert_eq!(described(&timeline, 0), ["Launch { id: Some(42), stream: None }"]);
        assert_eq!(described(&timeline, 2), ["Launched(42)", "Copy { direction: ToHost, bytes: 512 }"]);
    }
}

#[test]
fn bytes_of_files_are_accesses_and_their_repetitions_are_not() {
    let definitions = [
        "TAU_WRITE|TAU_IO 0 \"write()  \" EntryExit",
        "TAU_USER 0 \"read() \" EntryExit",
        "TAUEVENT 0 \"Bytes Written <file=out/a b.dat>\" TriggerValue",
        "TAUEVENT 0 \"Bytes Written <file=out/a b.dat> : addr=<0x40>\" TriggerValue",
        "TAUEVENT 0 \"Bytes Written\" TriggerValue",
        "TAUEVENT 0 \"MPI-IO Bytes Read\" TriggerValue",
    ];
    let records = [call(1, &[&fired(4, 64), &fired(3, 64), &fired(5, 64)]), call(2, &[&fired(6, 8)])].concat();
    let folder = one_rank(&definitions, &records);
    let timeline = open(&folder.path).timeline(Detail::FILES).unwrap();
    assert_eq!(["write()", "read()"].map(|name| role(&timeline, name)), [RegionRole::FileIo, RegionRole::Function]);
    assert_eq!(described(&timeline, 0), ["write out/a b.dat 64", "read - 8"]);
}

#[test]
fn streams_launches_copies_and_file_sizes_are_written_and_the_rest_is_counted() {
    let mut script = Script::with_streams(&[1], 1);
    let file = Some(script.definitions.text("a.dat"));
    let access = |operation, bytes| {
        EventKind::File(FileAccess { operation, file, handle: None, bytes, offset: None, request: None })
    };
    let copy = EventKind::Device(DeviceEvent::Copy { direction: CopyDirection::ToDevice, bytes: 9 });
    let host = script.thread(0, 0).launch((1000, 2000), "cudaLaunchKernel", 7);
    let host = host.enter(3000, "open").event(3000, access(FileOperation::Open, 0)).leave(4000, "open");
    host.enter(5000, "read").event(5000, access(FileOperation::Read, 100)).leave(6000, "read");
    let stream = script.thread(0, 1).kernel((3000, 5000), "saxpy", 7);
    stream.enter(6000, "Memcpy HtoD").event(6000, copy).leave(7000, "Memcpy HtoD");

    let (_folder, back) = through_tau(&script);
    assert_eq!(back.definitions().locations[1], script.definitions.locations[1]);
    assert_eq!(links(&back), links(&script.timeline()));
    assert_eq!(described(&back, 0), ["Launch { id: Some(7), stream: None }", "read a.dat 100"]);
    assert_eq!(described(&back, 1), described(&script.timeline(), 1));
    assert_eq!(cases(&Folder::written(&script, true).1, "record-dropped")["details of file operations"], 1);
}
