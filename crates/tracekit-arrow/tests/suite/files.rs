//! The folders that are written. The Python package's tests read them with pyarrow, Polars and DuckDB.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use proptest::prelude::*;
use tempfile::TempDir;
use tracekit_arrow::{Encoding, Table, reader, write};
use tracekit_core::staging::Destination;
use tracekit_core::{Code, ErrorKind, Timeline};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

use crate::support::{pull, rows};

const ENCODINGS: [Encoding; 2] = [Encoding::Ipc, Encoding::Parquet];

fn export(timeline: &Timeline, encoding: Encoding, tables: &[Table]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write(timeline, &Destination::new(folder.path()), encoding, tables).unwrap();
    folder
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    entries.sort();
    entries
}

fn parts(folder: &TempDir, table: Table) -> Vec<PathBuf> {
    entries(&folder.path().join(table.name()))
}

fn load(folder: &TempDir, table: Table) -> Vec<RecordBatch> {
    let load_part = |path: &PathBuf| {
        let file = File::open(path).unwrap();
        let (schema, batches) = if path.extension().unwrap() == "arrow" {
            let reader = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
            (reader.schema(), pull(reader))
        } else {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
            (builder.schema().clone(), pull(builder.build().unwrap()))
        };
        assert_eq!(schema.metadata()["tracekit.schema"], "1");
        batches
    };
    parts(folder, table).iter().flat_map(load_part).collect()
}

fn contents(folder: &TempDir) -> Vec<(PathBuf, Vec<u8>)> {
    let files = entries(folder.path()).into_iter().flat_map(|table| entries(&table));
    files.map(|file| (file.strip_prefix(folder).unwrap().to_owned(), fs::read(&file).unwrap())).collect()
}

proptest! {
    #![proptest_config(proptest_config(12))]

    #[test]
    fn files_hold_the_rows_of_the_readers_in_order(script in valid_trace(Shape::hybrid())) {
        let timeline = script.timeline();
        for encoding in ENCODINGS {
            let folder = export(&timeline, encoding, Table::ALL);
            for &table in Table::ALL {
                let reader = reader(&timeline, table).unwrap();
                let columns = Vec::from_iter(reader.schema().fields().iter().map(|field| field.name().clone())).join(" ");
                prop_assert_eq!(rows(&load(&folder, table), &columns), rows(&pull(reader), &columns));
            }
        }
    }
}

#[test]
fn bytes_do_not_depend_on_threads_or_memory() {
    let mut script = Script::with_ranks(2);
    for step in 0..17_000 {
        let (time, tag) = (step * 10, step as i64 % 3);
        script.thread(0, 0).send((time, time + 1), 1, tag, step);
        script.thread(1, 0).recv((time, time + 2), 0, tag, step);
    }
    for encoding in ENCODINGS {
        let small = with_threads(1, || export(&script.timeline_in(&tiny_context()), encoding, &[]));
        assert!(contents(&small) == contents(&with_threads(3, || export(&script.timeline(), encoding, &[]))));
    }
}

#[test]
fn a_long_location_is_cut_into_row_groups_and_loses_no_call() {
    let mut script = Script::with_ranks(1).rank(0, |r| r.enter(0, "main"));
    for time in 0..140_000 {
        script.thread(0, 0).call((time, time + 1), "f");
    }
    let folder = export(&script.rank(0, |r| r.leave(150_000, "main")).timeline(), Encoding::Parquet, &[Table::Calls]);
    let file = ParquetRecordBatchReaderBuilder::try_new(File::open(&parts(&folder, Table::Calls)[0]).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(file.metadata().row_groups().iter().map(|group| group.num_rows())), [131_072, 8_929]);
    let last = pull(file.with_offset(139_999).build().unwrap());
    assert_eq!(rows(&last, "region start_ns exclusive_ns"), ["f 139999 1", "main 0 10000"]);
}

#[test]
fn many_locations_share_part_files() {
    let mut script = Script::with_ranks(5_000);
    for rank in 0..5_000 {
        script.thread(rank, 0).call((0, 1), "f");
    }
    let folder = export(&script.timeline(), Encoding::Ipc, &[Table::Calls]);
    assert_eq!(parts(&folder, Table::Calls).len(), 250);
    assert_eq!(rows(&load(&folder, Table::Calls), "rank"), Vec::from_iter((0..5_000).map(|rank| rank.to_string())));
}

#[test]
fn by_default_every_table_but_the_events_has_a_part_even_if_empty() {
    for encoding in ENCODINGS {
        let folder = export(&Script::with_ranks(3).timeline(), encoding, &[]);
        let names = Vec::from_iter(contents(&folder).into_iter().map(|(path, _)| path.with_extension("")));
        let tables = [
            "calls",
            "collectives",
            "io",
            "locations",
            "messages",
            "metrics",
            "paths",
            "relations",
            "samples",
            "states",
            "transfers",
        ];
        assert_eq!(names, tables.map(|table| Path::new(table).join("part-000")));
        assert!(load(&folder, Table::Messages).is_empty());
    }
}

#[test]
fn what_matching_and_grouping_find_is_returned() {
    let script =
        Script::with_ranks(2).rank(0, |r| r.send((0, 1), 1, 0, 8).collective((2, 3), "MPI_Barrier", None, 0, None));
    let folder = tempfile::tempdir().unwrap();
    let written = write(&script.timeline(), &Destination::new(folder.path()), Encoding::Ipc, &[]).unwrap();
    assert_eq!([Code::UnmatchedSend, Code::IncompleteCollective].map(|code| written.findings.count(code)), [1, 1]);
}

#[test]
fn force_replaces_earlier_tables_but_never_other_files() {
    let timeline = Script::with_ranks(1).timeline();
    let folder = export(&timeline, Encoding::Ipc, &[]);
    let again = |force| {
        let destination = Destination { force, ..Destination::new(folder.path()) };
        write(&timeline, &destination, Encoding::Parquet, &[Table::Calls]).map(drop).map_err(|error| error.kind())
    };
    assert_eq!([again(false), again(true)], [Err(ErrorKind::OutputExists), Ok(())]);
    assert_eq!(entries(folder.path()), [folder.path().join("calls")]);
    fs::write(folder.path().join("calls/mine.parquet"), "").unwrap();
    assert_eq!(again(true), Err(ErrorKind::OutputExists));
}
