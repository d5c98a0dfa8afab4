//! What any producer may write.

use std::io::Write;

use flate2::write::GzEncoder;
use tracekit_core::{Code, Context, Detail, Input};
use tracekit_testkit::{Facts, links, testdata, tiny_context, with_threads};

use crate::support::{calls, read, read_in, span};

#[test]
fn spans_nest_in_any_order() {
    let timeline = read(format!("[{},{},{}]", span("late", 6, 2), span("early", 0, 3), span("main", 0, 9)));
    assert_eq!(calls(&timeline), ["0.0 early 0-3000", "0.0 main 0-9000", "0.0 late 6000-8000"]);
    assert!(timeline.findings().is_empty());
}

#[test]
fn spans_that_cross_keep_their_length() {
    let timeline = read(format!("[{},{}]", span("first", 0, 5), span("second", 3, 5)));
    assert_eq!(calls(&timeline), ["0.0 first 0-5000", "0.1 second 3000-8000"]);
    assert!(timeline.definitions().locations[1].is_overflow);
}

#[test]
fn dates_keep_their_nanoseconds() {
    let timeline = read(
        r#"[{"ph":"X","name":"a","ts":1712195495519689.047,"dur":0.001},
            {"ph":"X","name":"b","ts":"1712195495519689.05","dur":1e-3}]"#,
    );
    assert_eq!(calls(&timeline), ["0.0 a 0-1", "0.0 b 3-4"]);
    assert_eq!(timeline.definitions().unix_origin_ns, Some(1_712_195_495_519_689_047));
}

#[test]
fn begins_pair_with_ends_however_the_thread_is_spelled() {
    let timeline = read(
        r#"[{"ph":"E","pid":1,"tid":"5","ts":4}, {"ph":"B","name":"outer","pid":1,"tid":5,"ts":0},
            {"ph":"B","name":"inner","pid":1,"tid":5,"ts":1}, {"ph":"X","name":"other","pid":2,"ts":0,"dur":7}]"#,
    );
    assert_eq!(calls(&timeline), ["0.0 outer 0-7000", "0.0 inner 1000-4000", "1.0 other 0-7000"]);
    assert_eq!(timeline.findings().count(Code::UnclosedRegion), 1);
}

#[test]
fn asynchronous_spans_displace_no_call() {
    let timeline = read(format!(
        r#"[{{"ph":"b","name":"load","cat":"io","id":0,"pid":1,"tid":1,"ts":0}}, {},
            {{"ph":"e","cat":"io","id":0,"pid":1,"tid":1,"ts":4}}]"#,
        span("work", 2, 5)
    ));
    assert_eq!(calls(&timeline), ["0.0 work 2000-7000", "0.1 load 0-4000"]);
}

#[test]
fn each_argument_of_a_counter_is_a_series() {
    let timeline = read(format!(
        r#"[{},{{"ph":"C","name":"heap","pid":1,"ts":2,"args":{{"used":3,"free":0.5}}}}]"#,
        span("a", 0, 5)
    ));
    let samples: Vec<_> = Facts::of(&timeline).samples.into_iter().map(|((_, name), values)| (name, values)).collect();
    assert_eq!(samples, [("heap free".to_owned(), vec![(2000, 0.5)]), ("heap used".to_owned(), vec![(2000, 3.0)])]);
}

#[test]
fn each_step_of_a_flow_is_a_link() {
    let timeline = read(format!(
        r#"[{}, {{"ph":"X","name":"b","pid":1,"tid":2,"ts":0,"dur":9}}, {{"ph":"f","id":7,"pid":1,"tid":1,"ts":8}},
            {{"ph":"s","id":7,"pid":1,"tid":1,"ts":1}}, {{"ph":"t","id":7,"pid":1,"tid":2,"ts":4}}]"#,
        span("a", 0, 9)
    ));
    assert_eq!(links(&timeline).len(), 2);
}

#[test]
fn every_way_to_save_a_file_gives_the_same_calls() {
    let event = span("a", 0, 1);
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let files = [
        format!("[{event}").into_bytes(),
        format!("[{{}},{event},\n").into_bytes(),
        format!("\u{feff}\r\n{{\r\n\"traceEvents\": [\r\n{event}\r\n],\r\n\"other\": [1]\r\n}}\r\n").into_bytes(),
        [gzip("["), gzip(&event), gzip("]"), vec![0; 700]].concat(),
    ];
    for file in files {
        let timeline = read(&file);
        assert_eq!(calls(&timeline), ["0.0 a 0-1000"]);
        assert!(timeline.findings().is_empty());
    }
}

#[test]
fn raw_control_characters_become_spaces() {
    let timeline = read(format!("[{}]", span("a\tb", 0, 1)));
    assert_eq!(calls(&timeline), ["0.0 a b 0-1000"]);
    assert_eq!(timeline.findings().count(Code::NameChanged), 1);
}

#[test]
fn events_survive_the_edges_of_the_reading_window() {
    let events: Vec<_> = (0..12_000).map(|time| span(&r"\u00e9".repeat(1 + time as usize % 7), time, 1)).collect();
    let facts = Facts::of(&read_in(format!("[{}]", events.join(",")), &tiny_context()).unwrap());
    assert_eq!(facts.calls.len(), events.len());
    assert!(facts.calls.iter().all(|call| call.name == "é".repeat(1 + (call.begin / 1000) as usize % 7)));
}

#[test]
fn threads_and_memory_change_nothing() {
    let read = |threads, context: Context| {
        with_threads(threads, || {
            let reader = tracekit_chrome::open(&testdata("chrome/gloo-4-ranks"), &context).unwrap();
            let timeline = reader.timeline(Detail::EVERYTHING).unwrap();
            (timeline.definitions().clone(), Facts::of(&timeline))
        })
    };
    assert!(read(1, Context::default()) == read(3, tiny_context()));
}

#[test]
fn the_master_is_the_first_thread_of_its_process_or_else_the_longest() {
    let on = |pid: u32, tid: u32, duration: u32| {
        format!(r#"{{"ph":"X","name":"t{tid}","pid":{pid},"tid":{tid},"ts":0,"dur":{duration}}}"#)
    };
    let timeline = read(format!("[{}]", [on(2, 1, 9), on(2, 2, 1), on(5, 3, 1), on(5, 4, 9)].join(",")));
    assert_eq!(calls(&timeline), ["0.0 t2 0-1000", "0.1 t1 0-9000", "1.0 t4 0-9000", "1.1 t3 0-1000"]);
}
