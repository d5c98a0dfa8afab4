use std::fs;
use std::path::Path;
use std::process::Stdio;

use assert_cmd::Command;
use serde_json::{Value, json};
use tracekit::TraceBuilder;
use tracekit_testkit::testdata;

use crate::support::{BINARY, json, run};

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn json_has_the_promised_fields() {
    let info = json("info @paraver/extrae-halo/halo.pcf");
    assert_eq!(
        [&info["format"], &info["processes"], &info["duration_ns"]],
        [&json!("paraver"), &json!(8), &json!(373_281_978)]
    );
    let region = &json("profile @otf2/made-ring")["regions"][0];
    assert_eq!(
        [&region["name"], &region["calls"], &region["exclusive_ns"]],
        [&json!("compute"), &json!(40), &json!(460_000)]
    );
    let pair = json!({"sender": 0, "receiver": 1, "messages": 10, "bytes": 10_240});
    assert_eq!(json("messages @otf2/made-ring --ranks 0-1")["pairs"], json!([pair]));
    let finding = &json("check @otf2/made-unclosed")["findings"][0];
    assert_eq!([&finding["code"], &finding["severity"]], ["unclosed-region", "warning"]);
}

#[test]
fn output_goes_to_the_current_folder_under_the_inputs_name() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "convert @otf2/eztrace-ring --to PARAVER", 0);
    run(folder.path(), "convert @tau/tau-ring/tautrace.1.0.0.trc --to otf2", 0);
    let expected =
        ["eztrace_log.pcf", "eztrace_log.prv", "eztrace_log.row", "tau-ring", "tau-ring.def", "tau-ring.otf2"];
    assert_eq!(names(folder.path()), expected);
    assert!(run(folder.path(), "info .", 1).1.contains("eztrace_log.prv, tau-ring.otf2"));
}

#[test]
fn existing_output_needs_force_and_the_input_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "convert @otf2/made-ring -o x.prv", 0);
    assert!(run(folder.path(), "convert @otf2/made-ring -o x.prv", 1).1.contains("--force"));
    run(folder.path(), "convert @otf2/made-ring -o x.prv --force", 0);
    run(folder.path(), "convert x.prv -o x.otf2", 0);
    for onto_itself in ["x.prv -o x.prv", "x.prv -o ./x.prv --ranks 0", "x.otf2 -o x.otf2"] {
        assert!(run(folder.path(), &format!("convert {onto_itself} --force"), 1).1.contains("part of the input"));
    }
}

#[test]
fn compressing_in_place_shares_the_companions() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "convert @otf2/made-ring -o x.prv", 0);
    run(folder.path(), "convert x.prv -o x.prv.gz", 0);
    assert_eq!(names(folder.path()), ["x.pcf", "x.prv", "x.prv.gz", "x.row"]);
}

#[test]
fn damage_is_named_refused_listed_and_salvaged() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "convert @otf2/made-ring -o x.otf2", 0);
    let events = folder.path().join("x/2.evt");
    fs::write(&events, &fs::read(&events).unwrap()[..501]).unwrap();
    let refusal = run(folder.path(), "convert x.otf2 -o y.prv", 1).1;
    assert!(refusal.contains("2.evt: byte") && refusal.contains("--salvage"), "{refusal}");
    assert_eq!(names(folder.path()), ["x", "x.def", "x.otf2"]);
    assert!(run(folder.path(), "check x.otf2", 1).0.starts_with("error [truncated-file]"));
    run(folder.path(), "convert x.otf2 -o y.prv --salvage", 0);
    run(folder.path(), "check y.prv", 0);
}

#[test]
fn a_failed_write_leaves_the_earlier_output_whole() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["x.prv", "x.otf2", "x.tau", "x.stf", "x.pftrace"] {
        run(folder.path(), &format!("convert @otf2/made-ring -o {name}"), 0);
        let before = (names(folder.path()), fs::read(folder.path().join(name)).ok());
        // A limit on the size of files fails writes as a full disk does.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" convert \"$1\" -o {name} --force");
        let mut limited = Command::new("sh");
        limited.current_dir(folder.path()).args(["-c", &script, BINARY]).arg(testdata("tau/tau-halo")).assert().code(1);
        assert!((names(folder.path()), fs::read(folder.path().join(name)).ok()) == before, "{name}");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    for line in [
        "convert @otf2/made-ring",
        "convert @otf2/made-ring -o x.txt",
        "convert @otf2/made-ring --to tau -o x.prv",
        "profile @otf2/made-ring --start 15",
        "profile @otf2/made-ring --start 2s --end 1s",
        "profile @otf2/made-ring --threads 0",
    ] {
        assert!(run(Path::new("."), line, 2).1.starts_with("error: "), "{line}");
    }
}

#[test]
fn names_act_on_neither_the_terminal_nor_a_spreadsheet() {
    let (folder, mut builder) = (tempfile::tempdir().unwrap(), TraceBuilder::new(1, 1).unwrap());
    builder.location(0, 0).unwrap().enter(0, "=cmd(\"a,b\")\x1b[2J").unwrap().leave(5).unwrap();
    builder.finish().unwrap().save(folder.path().join("x.otf2")).unwrap();
    for command in ["info", "profile", "profile --by-rank", "dump", "dump --json"] {
        let printed = run(folder.path(), &format!("{command} x.otf2"), 0).0;
        assert!(printed.contains("=cmd") && !printed.contains('\x1b'), "{command}: {printed}");
    }
    let csv = run(folder.path(), "profile x.otf2 --by-rank --csv", 0).0;
    assert_eq!(csv, "rank,name,calls,inclusive_ns,exclusive_ns\n0,\"'=cmd(\"\"a,b\"\")\\u{1b}[2J\",1,5,5\n");
}

#[test]
fn dump_prints_one_object_a_line_in_time_order() {
    let printed = run(Path::new("."), "dump @otf2/made-ring --json", 0).0;
    let events: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.is_sorted_by_key(|event| event["time_ns"].as_u64()));
    assert_eq!(events.iter().filter(|event| event["kind"] == "send" && event["bytes"] == 1024).count(), 40);
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let mut dump = std::process::Command::new(BINARY);
    let mut child = dump.arg("dump").arg(testdata("paraver/extrae-halo")).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn every_command_has_an_example_a_manual_page_and_completions() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "man pages", 0);
    let completions = run(folder.path(), "completions bash", 0).0;
    for command in ["convert", "info", "profile", "messages", "replay", "waits", "report", "check", "dump"] {
        assert!(run(folder.path(), &format!("{command} --help"), 0).0.contains(&format!("  tracekit {command} ")));
        assert!(folder.path().join(format!("pages/tracekit-{command}.1")).exists() && completions.contains(command));
    }
}
