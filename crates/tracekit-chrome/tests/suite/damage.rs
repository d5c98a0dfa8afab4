//! Cut and malformed files, and the limits.

use tracekit_core::{Code, Context, ErrorKind, Place};
use tracekit_testkit::salvaging_context;

use crate::support::{calls, read_in, span};

fn whole() -> String {
    format!(r#"{{"traceEvents":[{},{}]}}"#, span("a", 0, 1), span("b", 2, 1))
}

#[test]
fn every_cut_is_reported_at_the_end_and_salvages_the_whole_events() {
    let text = whole();
    for length in 0..text.len() {
        let cut = &text[..length];
        let error = read_in(cut, &Context::default()).err().unwrap();
        assert_eq!(
            (error.damage(), error.place()),
            (Some(Code::TruncatedFile), Some(Place::Byte(length as u64))),
            "{cut}"
        );
        assert!(error.path().is_some_and(|path| path.ends_with("rank0.json")));
        assert_eq!(calls(&read_in(cut, &salvaging_context()).unwrap()).len(), cut.matches('}').count(), "{cut}");
    }
}

#[test]
fn bad_syntax_has_its_position_and_salvaging_keeps_what_precedes_it() {
    let text = whole().replace(r#""b""#, "?b?");
    let error = read_in(&text, &Context::default()).err().unwrap();
    assert_eq!(error.place(), Some(Place::Byte(text.find('?').unwrap() as u64)));
    assert_eq!(calls(&read_in(&text, &salvaging_context()).unwrap()), ["0.0 a 0-1000"]);
}

#[test]
fn salvaging_skips_an_event_without_a_time() {
    let text = format!(r#"[{{"ph":"X","name":"a","ts":"soon"}},{}]"#, span("b", 0, 1));
    assert_eq!(read_in(&text, &Context::default()).err().unwrap().place(), Some(Place::Byte(1)));
    let timeline = read_in(&text, &salvaging_context()).unwrap();
    assert_eq!(calls(&timeline), ["0.0 b 0-1000"]);
    assert_eq!(timeline.findings().count(Code::MalformedRecord), 1);
}

#[test]
fn a_second_document_is_reported_and_not_read() {
    let timeline = read_in(whole().repeat(2), &Context::default()).unwrap();
    assert_eq!(calls(&timeline).len(), 2);
    assert_eq!(timeline.findings().count(Code::TrailingData), 1);
}

#[test]
fn deep_nesting_long_names_and_absurd_numbers_are_past_the_limits() {
    let nested = format!(r#"[{{"ph":"X","args":{{"a":{}"#, "[".repeat(100_000));
    let long = format!("[{}]", span(&"x".repeat(2 << 20), 0, 1));
    let far = format!("[{}]", span("a", 9_000_000_000_000_000, 1));
    let rank = r#"{"distributedInfo":{"rank":3000000},"traceEvents":[]}"#.to_owned();
    for text in [nested, long, far, rank] {
        assert_eq!(read_in(text, &salvaging_context()).err().unwrap().kind(), ErrorKind::Limit);
    }
}

#[test]
fn other_json_is_not_a_trace() {
    for text in [r#"{"learning_rate": 0.1}"#, r#"{"rocprofiler-sdk-tool": []}"#, "42"] {
        assert_eq!(read_in(text, &Context::default()).err().unwrap().kind(), ErrorKind::Unsupported, "{text}");
    }
}
