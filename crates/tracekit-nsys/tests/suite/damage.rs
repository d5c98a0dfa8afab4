//! Cut and malformed files.

use std::fs;

use tracekit_core::{Code, Context, ErrorKind, Place};
use tracekit_testkit::{Facts, salvaging_context, testdata};

use crate::support::{THREAD, calls, open, read, read_in, table};

const PAGE_BYTES: usize = 4096;

fn recorded() -> Vec<u8> {
    fs::read(testdata("nsys/nsys-halo/halo.sqlite")).unwrap()
}

#[test]
fn a_cut_file_is_reported_at_its_end_and_salvaged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.sqlite");
    let whole = recorded();
    let mut most_calls = 0;
    for length in (0..whole.len()).step_by(3 * PAGE_BYTES + 50).chain([whole.len() - PAGE_BYTES]) {
        fs::write(&path, &whole[..length]).unwrap();
        let error = open(&path, &Context::default()).err().unwrap();
        assert_eq!((error.damage(), error.place()), (Some(Code::TruncatedFile), Some(Place::Byte(length as u64))));
        let salvaged = open(&path, &salvaging_context()).unwrap();
        assert_eq!(salvaged.findings().count(Code::TruncatedFile), 1);
        most_calls = most_calls.max(Facts::of(&salvaged).calls.len());
    }
    assert!(most_calls > 0);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "nothing is written beside the input");
}

#[test]
fn a_page_of_zeros_is_harmless_or_reported() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.sqlite");
    let whole = Facts::of(&open(&testdata("nsys/nsys-halo"), &Context::default()).unwrap());
    for page in 0..recorded().len() / PAGE_BYTES {
        let mut bytes = recorded();
        bytes[page * PAGE_BYTES..][..PAGE_BYTES].fill(0);
        fs::write(&path, bytes).unwrap();
        match open(&path, &Context::default()) {
            Ok(timeline) => assert!(Facts::of(&timeline) == whole, "page {page}"),
            Err(error) => assert_eq!((error.kind(), error.path()), (ErrorKind::Damaged, Some(path.as_path()))),
        }
        open(&path, &salvaging_context()).unwrap();
    }
}

#[test]
fn a_bad_row_is_named_and_salvaging_skips_it() {
    let rows = format!("(0, 1, 59, {THREAD}, 'a'), ('soon', 3, 59, {THREAD}, 'b'), (4, 5, 59, {THREAD}, 'c')");
    let statements = table("NVTX_EVENTS", "start, end, eventType, globalTid, text", &rows);
    let error = read_in(&[], &statements, &Context::default()).err().unwrap();
    assert_eq!(error.message(), "row 2 of NVTX_EVENTS: `start` is not an integer");
    assert_eq!(calls(&read_in(&[], &statements, &salvaging_context()).unwrap()), ["0.0 a 0-1", "0.0 c 4-5"]);
}

#[test]
fn a_view_in_the_place_of_a_table_is_not_run() {
    let endless = "CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start FROM n)
        SELECT max(start) AS start FROM n";
    assert!(calls(&read(&[], endless)).is_empty());
}

#[test]
fn another_database_is_not_a_trace() {
    let error = read_in(&[], "DROP TABLE StringIds; CREATE TABLE runs(start)", &Context::default()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
