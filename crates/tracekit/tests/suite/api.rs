use tracekit::{
    ErrorKind, EventKind, MetricKind, OpenOptions, ProcessLayout, Progress, Result, Selection, Trace, TraceBuilder,
    Value,
};
use tracekit_testkit::testdata;

#[test]
fn a_trace_is_a_handle_that_threads_can_share() {
    fn shareable<T: Clone + Send + Sync>(trace: T) -> T {
        trace
    }
    assert_eq!(shareable(Trace::open(testdata("otf2/made-ring")).unwrap()).info().unwrap().processes, 4);
}

#[test]
fn a_built_trace_comes_back_as_typed_events() -> Result<()> {
    let mut builder = TraceBuilder::new(3, 2)?;
    let pair = builder.communicator("pair", &[2, 0])?;
    for rank in [2, 0] {
        builder.location(rank, 0)?.on(pair)?.enter(10, "MPI_Bcast")?.collective(10, Some(2), 8, 8, None)?.leave(20)?;
    }
    builder.location(1, 1)?.sample(15, "power", MetricKind::Level, Value::Float(2.5))?;
    let trace = builder.finish()?;

    let events: Vec<_> = trace.events_by_time()?.collect::<Result<_>>()?;
    let places: Vec<_> = events.iter().map(|event| (event.time_ns, event.location.rank)).collect();
    assert_eq!(places, [(10, 0), (10, 0), (10, 2), (10, 2), (15, 1), (20, 0), (20, 2)]);
    assert!(
        matches!(events[1].kind, EventKind::Collective { root: Some(2), communicator, .. } if communicator.ranks == [2, 0])
    );
    assert!(matches!(events[4].kind, EventKind::Sample(metric, Value::Float(2.5)) if metric.name == "power"));
    assert_eq!(trace.map_locations(|_, events| Ok(events.count()))?, [3, 0, 0, 1, 3, 0]);
    Ok(())
}

#[test]
fn the_builder_refuses_what_no_trace_can_hold() -> Result<()> {
    let mut builder = TraceBuilder::new(2, 1)?;
    assert!(builder.location(2, 0).is_err() && builder.communicator("twice", &[0, 0]).is_err());
    let mut rank = builder.location(0, 0)?;
    assert!(rank.leave(1).is_err() && rank.send(1, 2, 0, 8, None).is_err() && rank.on(1).is_err());
    assert!(rank.enter(1, "work")?.collective(1, None, 0, 0, None).is_err());
    Ok(())
}

#[test]
fn a_saved_cut_is_a_valid_trace_in_every_format() -> Result<()> {
    let selection = Selection::new().start_ns(77_000_000).end_ns(200_000_000).ranks(0..3).ranks(7..8);
    let cut = Trace::open(testdata("paraver/extrae-halo"))?.select(&selection);
    let (matrix, folder) = (cut.message_matrix()?, tempfile::tempdir().unwrap());
    assert!(!matrix.pairs.is_empty() && matrix.findings.iter().any(|finding| finding.code == "message-cut"));
    for name in ["x.prv", "x.otf2", "x.tau", "x.stf"] {
        let saved = Trace::open(&cut.save(folder.path().join(name))?.files[0])?;
        assert_eq!(saved.message_matrix()?.pairs, matrix.pairs, "{name}");
        let broken = ["unmatched-send", "unmatched-receive", "unclosed-region", "mismatched-leave"];
        assert!(saved.check()?.iter().all(|finding| !broken.contains(&finding.code)), "{name}");
    }
    Ok(())
}

#[test]
fn a_rank_that_the_trace_lacks_is_named() {
    let trace = Trace::open(testdata("otf2/made-ring")).unwrap().select(&Selection::new().ranks(2..9));
    let error = trace.profile().unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::InvalidArgument, "there is no rank 8: the trace has ranks 0 to 3")
    );
}

#[test]
fn cancelled_work_leaves_nothing() {
    let (progress, folder) = (Progress::default(), tempfile::tempdir().unwrap());
    let trace = OpenOptions::new().progress(&progress).open(testdata("otf2/made-ring")).unwrap();
    progress.cancel();
    for name in ["x.prv", "x.otf2", "x.tau", "x.stf"] {
        assert_eq!(trace.save(folder.path().join(name)).unwrap_err().kind(), ErrorKind::Cancelled, "{name}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_manual_lists_every_finding() {
    let row = |code: &tracekit_core::Code| {
        format!("| `{}` | {} | {}. | {} |\n", code.name(), code.severity(), code.meaning(), code.advice())
    };
    let table: String = tracekit_core::Code::ALL.iter().map(row).collect();
    let path = testdata("../docs/findings.md");
    let manual = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = manual.split_once("| What to do |\n|---|---|---|---|\n").unwrap();
    let after = &rest[rest.find("\n## ").unwrap()..];
    let current = format!("{before}| What to do |\n|---|---|---|---|\n{table}{after}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == current, "run this test with UPDATE_DOCS=1");
}

#[test]
fn a_builder_makes_hosts_streams_and_states() -> Result<()> {
    let processes = [ProcessLayout::new().host("a").threads(2).gpu(1).gpu(1), ProcessLayout::new().host("b")];
    let mut builder = TraceBuilder::with_processes(&processes, &OpenOptions::new())?;
    builder.set_role("upload", "copy")?;
    assert!(builder.set_role("upload", "copying").is_err());
    builder.location(0, 0)?.state(0, 1, "Running")?.end_state(30)?;
    builder.location(0, 3)?.enter(0, "upload")?.leave(10)?;
    builder.location(0, 3)?.state(10, 1, "Running")?.enter(10, "saxpy")?.leave(30)?.end_state(30)?;
    let trace = builder.finish()?;

    let places = Vec::from_iter(trace.definitions()?.locations.iter().map(|at| (at.host.as_str(), at.device)));
    assert_eq!(places, [("a", None), ("a", None), ("a", Some(0)), ("a", Some(1)), ("b", None)]);
    let profile = trace.profile()?;
    assert_eq!((profile.states[0].name.as_str(), profile.states[0].time_ns), ("Running", 50));
    let device = profile.devices.last().unwrap();
    assert_eq!((device.kernel_ns, device.busy_ns), (20, 30));
    Ok(())
}

#[test]
fn a_region_shows_its_role_and_source() -> Result<()> {
    let trace = Trace::open(testdata("otf2/scorep-omp-imbalance"))?;
    let parallel = trace.definitions()?.regions.iter().find(|region| region.role == "parallel").unwrap();
    assert_eq!(parallel.paradigm, "openmp");
    assert!(parallel.source.as_ref().is_some_and(|source| source.file.ends_with(".c") && source.line > 0));
    Ok(())
}

#[test]
fn dropped_regions_leave_their_time_and_callees_to_their_callers() -> Result<()> {
    let mut builder = TraceBuilder::new(1, 1)?;
    let mut thread = builder.location(0, 0)?;
    thread.enter(0, "main")?.enter(10, "wrapper")?.enter(20, "f")?.leave(30)?.leave(40)?;
    thread.enter(50, "g")?.leave(55)?.leave(100)?;
    let edited = builder
        .finish()?
        .drop_regions(|region| region.name == "wrapper")?
        .rename_regions(|region| (region.name != "main").then(|| "kernel".to_owned()))?;

    let folder = tempfile::tempdir().unwrap();
    let regions = Trace::open(&edited.save(folder.path().join("x.prv"))?.files[0])?.profile()?.regions;
    let times = Vec::from_iter(regions.iter().map(|region| (region.name.as_str(), region.calls, region.exclusive_ns)));
    assert_eq!(times, [("main", 1, 85), ("kernel", 2, 15)]);
    Ok(())
}

#[test]
fn check_lists_a_deadlock_instead_of_failing() -> Result<()> {
    let mut builder = TraceBuilder::new(2, 1)?;
    for (rank, peer) in [(0, 1), (1, 0)] {
        let mut thread = builder.location(rank, 0)?;
        thread.enter(0, "MPI_Recv")?.receive(10, peer, 0, 8, None)?.leave(10)?;
        thread.enter(20, "MPI_Send")?.send(20, peer, 0, 8, None)?.leave(30)?;
    }
    assert!(builder.finish()?.check()?.iter().any(|finding| finding.code == "deadlock"));
    Ok(())
}
