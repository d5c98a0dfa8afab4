//! Hybrid runs between formats. `scorep-X` and `extrae-X` are two runs of one program, so a conversion of one should
//! look like the other.

use std::path::Path;

use tempfile::TempDir;
use tracekit::Trace;
use tracekit_core::{Activity, Context, Detail, Input, LocationId, Timeline};
use tracekit_testkit::{Facts, activity_times, assert_same_run, event_counts, testdata};

/// Each program, with the events that it has as many of in any run.
const TWINS: [(&str, &[&str]); 6] = [
    ("omp-imbalance", &["Fork", "TeamBegin", "TeamEnd", "Join"]),
    ("omp-locks", &["Fork", "TeamBegin"]),
    ("omp-tasks", &["Fork", "TaskCreate", "TaskEnd"]),
    ("pthread", &["Create", "Begin"]),
    ("rma-fence", &["Put", "Get"]),
    ("callpaths", &["Send", "Receive"]),
];

fn read(path: &Path) -> Timeline {
    let context = Context::default();
    let timeline = match path.extension().and_then(|extension| extension.to_str()) {
        Some("otf2") => tracekit_otf2::Reader::open(path, &context).unwrap().timeline(Detail::EVERYTHING),
        Some("prv") => tracekit_paraver::Reader::open(path, &context).unwrap().timeline(Detail::EVERYTHING),
        _ => tracekit_chrome::open(path, &context).unwrap().timeline(Detail::EVERYTHING),
    };
    timeline.unwrap()
}

fn scorep(program: &str) -> String {
    format!("otf2/scorep-{program}/traces.otf2")
}

fn extrae(program: &str) -> String {
    format!("paraver/extrae-{program}/{program}.prv")
}

/// Converts a trace of `testdata`. The result is readable while the folder exists.
fn converted(case: &str, extension: &str) -> (Timeline, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("x").with_extension(extension);
    Trace::open(testdata(case)).unwrap().save(&output).unwrap();
    (read(&output), folder)
}

#[track_caller]
fn assert_like_twin(case: &str, extension: &str, twin: &str, events: &[&str]) {
    let (ours, theirs) = (event_counts(&converted(case, extension).0), event_counts(&read(&testdata(twin))));
    for &event in events {
        assert_eq!(ours.get(event), Some(&theirs[event]), "{event} in {case}");
    }
}

#[test]
fn extraes_runs_as_otf2_look_like_score_ps() {
    for (program, events) in TWINS {
        assert_like_twin(&extrae(program), "otf2", &scorep(program), events);
    }
}

#[test]
fn score_ps_runs_as_paraver_look_like_extraes() {
    for (program, events) in TWINS {
        assert_like_twin(&scorep(program), "prv", &extrae(program), events);
    }
}

#[test]
fn each_thread_is_useful_for_as_long_in_paraver_as_in_otf2() {
    let useful_ns = |timeline: &Timeline| -> Vec<_> {
        let locations = (0..timeline.definitions().locations.len() as u32).map(LocationId);
        locations.map(|location| activity_times(timeline, location).get(&Activity::Computing).copied()).collect()
    };
    for program in TWINS.map(|(program, _)| program).into_iter().chain(["io"]) {
        let case = scorep(program);
        assert_eq!(useful_ns(&converted(&case, "prv").0), useful_ns(&read(&testdata(&case))), "{case}");
    }
}

#[test]
fn otf2_holds_the_whole_of_a_hybrid_run_from_another_format() {
    let programs = TWINS.map(|(program, _)| program).into_iter().chain(["io", "rma-pscw-lock", "sampled"]);
    let others = ["small/cuda-extrae/x.prv", "small/task-lines/x.prv", "small/tracing-off/x.prv", "chrome/made-gpu"];
    for case in programs.map(extrae).chain(others.map(str::to_owned)) {
        assert_same_run(&converted(&case, "otf2").0, &read(&testdata(&case)), &case);
    }
}

#[test]
fn collectives_have_the_same_sizes_from_either_tracer() {
    let sizes = |timeline: &Timeline| -> Vec<_> {
        let mut sizes = Vec::new();
        for instance in Facts::of(timeline).collectives {
            sizes.extend(
                instance.members.iter().map(|&(rank, _, _, sent, received)| (instance.operation, rank, sent, received)),
            );
        }
        sizes.sort_unstable();
        sizes
    };
    let (by_scorep, by_extrae) = ("small/sizes-scorep/traces.otf2", "small/sizes-extrae/x.prv");
    let expected = sizes(&read(&testdata(by_extrae)));
    assert_eq!(sizes(&read(&testdata(by_scorep))), expected);
    assert_eq!(sizes(&converted(by_scorep, "prv").0), expected);
    assert_eq!(sizes(&converted(by_extrae, "otf2").0), expected);
}
