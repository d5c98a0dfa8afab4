use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tracekit_testkit::testdata;

/// What the command prints on stdout and stderr.
fn waits(trace: &str, flags: &[&str]) -> (String, String) {
    let done = cargo_bin_cmd!("tracekit").arg("waits").arg(testdata(trace)).args(flags).unwrap();
    (String::from_utf8_lossy(&done.stdout).into_owned(), String::from_utf8_lossy(&done.stderr).into_owned())
}

fn as_json(trace: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&waits(trace, &[flags, &["--json"]].concat()).0).expect("JSON")
}

/// In each of ten rounds, ranks 0 to 3 compute for 10, 11, 12 and 13 us and then pass a message to the right.
#[test]
fn in_the_ring_rank_0_waits_for_rank_3_which_holds_the_critical_path() {
    let result = as_json("otf2/made-ring", &[]);
    let late_sender = json!({
        "kind": "late-sender", "region": "main", "call": "MPI_Sendrecv", "count": 10, "time_ns": 30_000,
        "caused_by": [{"rank": 3, "time_ns": 30_000}],
    });
    assert_eq!(result["waits"][0], late_sender);
    let compute = json!({
        "region": "compute", "time_ns": 130_000, "average_ns": 115_000, "excess_ns": 15_000,
        "ranks": [{"rank": 3, "time_ns": 130_000}],
    });
    assert_eq!((&result["critical_path"][0], &result["critical_path_ns"]), (&compute, &json!(240_010)));
}

#[test]
fn the_table_names_the_call_and_the_culprit() {
    let (table, _) = waits("otf2/made-ring", &["--top", "1"]);
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("10 late-sender MPI_Sendrecv 3 (100.0%) main"), "{table}");
    assert!(words.contains("130.0 us 54.2% 115.0 us 15.00 us 3 (100.0%) compute and 3 more rows"), "{table}");
}

#[test]
fn skewed_clocks_get_a_warning_that_sync_clocks_removes() {
    let (table, warnings) = waits("otf2/made-clock-skew", &[]);
    assert!(table.contains("--sync-clocks") && warnings.contains("receive-before-send"), "{table}{warnings}");
    let findings = &as_json("otf2/made-clock-skew", &["--sync-clocks"])["findings"];
    let has = |code| findings.as_array().expect("a list").iter().any(|finding| finding["code"] == code);
    assert!(has("clock-shifted") && !has("receive-before-send"), "{findings}");
}

#[test]
fn a_paraver_copy_has_the_same_waits() {
    let folder = tempfile::tempdir().expect("a folder");
    let copy = folder.path().join("copy.prv");
    for trace in ["otf2/made-ring", "otf2/eztrace-split"] {
        cargo_bin_cmd!("tracekit").arg("convert").arg(testdata(trace)).arg("--force").arg("-o").arg(&copy).unwrap();
        assert_eq!(as_json(copy.to_str().expect("UTF-8"), &[])["waits"], as_json(trace, &[])["waits"], "{trace}");
    }
}

#[test]
fn the_readable_output_leads_with_the_root_cause_and_its_place() {
    let (text, _) = waits("otf2/scorep-delay-chain", &[]);
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("Root cause: refine on rank 0 costs 429."), "{text}");
    assert!(lines[0].contains("66.5% of it passed on"), "{text}");
    assert_eq!(lines[1], "  main > step > refine  delay-chain.c:6");
}

#[test]
fn the_tree_folds_what_is_small() {
    let (folded, _) = waits("otf2/scorep-delay-chain", &["--paths"]);
    assert!(folded.contains("    refine  delay-chain.c:6") && folded.contains(" smaller)"), "{folded}");
    assert!(!folded.contains("MPI_Comm_size"), "{folded}");
    let (whole, _) = waits("otf2/scorep-delay-chain", &["--paths", "--fold", "0"]);
    assert!(whole.contains("MPI_Comm_size") && !whole.contains(" smaller)"), "{whole}");
}
