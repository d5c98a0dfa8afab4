use proptest::prelude::*;
use serde_json::{Value, json};
use tracekit_core::staging::Destination;
use tracekit_core::{ErrorKind, Result};
use tracekit_replay::{Network, Program, Replay, ReplayOptions, Scaling};
use tracekit_report::{Subject, write, write_study};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

fn page_of(timeline: &tracekit_core::Timeline) -> Result<String> {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("report.html");
    write(timeline, &Subject::default(), &Destination::new(&path))?;
    Ok(std::fs::read_to_string(path).expect("the page"))
}

fn data_in(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).expect("the data element");
    serde_json::from_str(rest.split_once("</script>").expect("its end").0).expect("JSON")
}

fn data_of(script: &Script) -> Result<Value> {
    Ok(data_in(&page_of(&script.timeline())?))
}

fn ideal_replay(script: &Script) -> Result<Replay> {
    Program::compile(&script.timeline(), &ReplayOptions::default())?.replay(&Network::ideal())
}

fn claims(data: &Value) -> Vec<&str> {
    data["conclusions"].as_array().expect("a list").iter().filter_map(|entry| entry["claim"].as_str()).collect()
}

/// Rank 1 computes for 200 ns and then waits 600 ns for rank 0. The barrier itself takes 200 ns.
fn imbalanced(work: &str) -> Script {
    Script::with_ranks(2)
        .rank(0, |r| r.call((0, 800), work).collective((800, 1000), "MPI_Barrier", None, 0, None))
        .rank(1, |r| r.call((0, 200), work).collective((200, 1000), "MPI_Barrier", None, 0, None))
}

#[test]
fn an_imbalanced_run_is_explained_with_its_numbers() -> Result<()> {
    let data = data_of(&imbalanced("solve"))?;
    assert_eq!((&data["factors"][0]["value"], &data["factors"][4]["value"]), (&json!(0.5), &json!(0.8)));
    assert_eq!(data["timelines"]["ideal"]["span_ns"], 800);
    let headline = json!({
        "kind": "headline",
        "claim": "Others wait for rank 0, above all because of extra time in solve.",
        "path": [],
        "detail": "That causes 100% of all waiting. A replay with every call of solve balanced predicts a gain of 300 ns \
                   (30% of the run).",
    });
    assert_eq!(data["conclusions"][0], headline);
    assert_eq!(claims(&data)[1], ideal_replay(&imbalanced("solve"))?.verdict);
    assert_eq!(claims(&data)[2], "Waiting for other ranks takes 30% of the run.");
    let window = |index: usize| ["mean", "greatest"].map(|field| data["over_time"][field][index].as_f64());
    assert_eq!([19, 20, 80].map(window), [[1.0, 1.0], [0.5, 1.0], [0.0, 0.0]].map(|pair| pair.map(Some)));
    Ok(())
}

#[test]
fn work_that_one_rank_does_alone_gets_its_path_and_the_critical_path_s_bound() -> Result<()> {
    let mut script = Script::with_ranks(2);
    script.thread(0, 0).enter(0, "main").call((0, 1000), "setup").collective(
        (1000, 1000),
        "MPI_Barrier",
        None,
        0,
        None,
    );
    script.thread(1, 0).enter(0, "main").collective((0, 1000), "MPI_Barrier", None, 0, None);
    for rank in 0..2 {
        script.thread(rank, 0).leave(1000, "main");
    }
    let headline = &data_of(&script)?["conclusions"][0];
    assert_eq!(headline["path"], json!(["main", "setup"]), "{headline}");
    assert!(
        headline["detail"].as_str().is_some_and(|text| text.contains("up to 500 ns (50% of the run)")),
        "{headline}"
    );
    Ok(())
}

#[test]
fn a_network_that_would_gain_nothing_is_not_mentioned() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 9999), "solve").collective((9999, 10_000), "MPI_Barrier", None, 0, None))
        .rank(1, |r| r.call((0, 9999), "solve").collective((9999, 10_000), "MPI_Barrier", None, 0, None));
    let data = data_of(&script)?;
    assert!(data["conclusions"][0]["detail"] == "" && data["timelines"]["ideal"].is_null());
    Ok(())
}

#[test]
fn a_study_starts_from_the_smallest_run() -> Result<()> {
    let serial = Script::with_ranks(1).rank(0, |r| r.call((0, 1500), "solve"));
    let runs =
        vec![(Subject::default(), ideal_replay(&imbalanced("solve"))?), (Subject::default(), ideal_replay(&serial)?)];
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("study.html");
    write_study(runs, Scaling::Strong, &Destination::new(&path))?;
    let data = data_in(&std::fs::read_to_string(path).expect("the page"));
    assert_eq!(claims(&data)[1], "From 1 to 2 threads the speed-up is 1.50, where 2 is ideal.");
    assert_eq!(data["factors"][0], json!({"name": "global", "depth": 0, "values": [1.0, 0.75]}));
    Ok(())
}

#[test]
fn the_timeline_ends_where_the_replay_says_that_the_run_does() -> Result<()> {
    for (declared, expected) in [(1040, 1040), (9000, 1000)] {
        let mut script = imbalanced("solve");
        script.definitions.end_ns = Some(declared);
        assert_eq!(data_of(&script)?["timelines"]["measured"]["span_ns"], expected);
    }
    Ok(())
}

#[test]
fn names_cannot_leave_the_data() -> Result<()> {
    let name = "</script><!--<script>{{script}}";
    let page = page_of(&imbalanced(name).timeline())?;
    assert_eq!((page.matches("</script>").count(), page.matches("<!--").count()), (2, 0));
    assert_eq!(data_in(&page)["critical_path"]["rows"][0]["region"], name);
    Ok(())
}

#[test]
fn a_deadlocking_replay_costs_only_the_efficiencies_and_the_ideal_timeline() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.recv((0, 10), 1, 0, 8).send((20, 30), 1, 0, 8))
        .rank(1, |r| r.recv((0, 10), 0, 0, 8).send((20, 30), 0, 0, 8));
    let data = data_of(&script)?;
    assert!(data["factors"] == json!([]) && data["timelines"]["ideal"].is_null() && data["no_factors"].is_string());
    let reason = data["no_factors"].as_str().expect("a text");
    assert!(reason.contains("but the replay deadlocks: rank 0"), "{reason}");
    assert_eq!((claims(&data)[1], &data["waiting_ns"]), ("The ranks' clocks disagree.", &json!(20)));
    Ok(())
}

#[test]
fn a_trace_without_mpi_or_without_events_has_no_ideal_timeline() -> Result<()> {
    let serial = data_of(&Script::with_ranks(1).rank(0, |r| r.call((0, 30), "read").call((30, 120), "solve")))?;
    assert!(serial["timelines"]["ideal"].is_null());
    assert!(claims(&serial).contains(&"solve takes 75% of the threads' time, the most of any region."));
    assert_eq!(data_of(&Script::with_ranks(2))?["timelines"]["measured"]["rows"], json!([]));
    Ok(())
}

#[test]
fn a_gpu_stream_gets_a_row_and_a_sentence_but_no_part_in_the_efficiency() -> Result<()> {
    let mut script = Script::with_streams(&[1], 1).rank(0, |r| r.call((0, 1000), "cuStreamSynchronize"));
    script.thread(0, 1).call((100, 300), "kernel").call((500, 700), "kernel");
    let data = data_of(&script)?;
    assert!(claims(&data).contains(&"The GPU runs kernels for 40% of the run."));
    assert!(data["over_time"].is_null());
    assert_eq!(data["timelines"]["measured"]["rows"][1]["name"], "stream 0.1");
    assert_eq!(
        [&data["regions"]["rows"][0]["name"], &data["kernels"]["rows"][0]["name"]],
        ["cuStreamSynchronize", "kernel"]
    );
    Ok(())
}

#[test]
fn ten_thousand_ranks_are_sampled_and_grouped() -> Result<()> {
    let (ranks, mut script) = (10_000, Script::with_ranks(10_000));
    for rank in 0..ranks {
        let (next, previous) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
        let name = format!("{rank:<500}.");
        script.thread(rank, 0).call((0, 100), &name).send((100, 110), next, 0, 8).recv((110, 200), previous, 0, 8);
    }
    let page = page_of(&script.timeline())?;
    assert!(page.len() < 500_000, "{} bytes", page.len());
    let data = data_in(&page);
    assert_eq!(data["timelines"]["measured"]["rows"][255]["name"], "rank 9999");
    let cells = data["matrix"].as_array().expect("a list");
    assert_eq!(cells.iter().filter_map(|cell| cell[2].as_u64()).sum::<u64>(), 10_000);
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(12))]

    #[test]
    fn the_page_is_the_same_for_any_threads_and_memory(script in valid_trace(Shape::hybrid())) {
        let tight = with_threads(5, || page_of(&script.timeline_in(&tiny_context())))?;
        prop_assert!(with_threads(1, || page_of(&script.timeline()))? == tight);
    }
}

#[test]
fn an_existing_file_is_kept() {
    let existing = tempfile::NamedTempFile::new().expect("a file");
    let refusal = write(&imbalanced("solve").timeline(), &Subject::default(), &Destination::new(existing.path()));
    assert_eq!(refusal.map_err(|error| error.kind()), Err(ErrorKind::OutputExists));
}
