use proptest::prelude::*;
use tracekit_core::spool::raw::{self, Slab, Spool};
use tracekit_core::{Context, ErrorKind, Progress};
use tracekit_testkit::{proptest_config, tiny_context, with_threads};

/// Pushes (partition, key, extra words) through one writer for each list, and checks against a stable sort.
fn assert_sorts(context: &Context, partitions: usize, writers: &[Vec<(usize, u64, usize)>]) {
    let spool = Spool::new(context, partitions);
    let mut expected = vec![Vec::new(); partitions];
    let mut serial = 0;
    for (order, records) in writers.iter().enumerate() {
        let mut writer = spool.writer(order as u64);
        for &(partition, key, extra) in records {
            serial += 1;
            let mut record = vec![key, raw::header(7, 2 + extra, serial)];
            record.extend((0..extra).map(|index| [serial.into(), key ^ 300, 0, u64::MAX >> (serial % 64)][index % 4]));
            writer.push_slice(partition, &record).unwrap();
            expected[partition].push(record);
        }
        writer.finish().unwrap();
    }
    let sorted = spool.finish().unwrap();
    for (partition, mut expected) in expected.into_iter().enumerate() {
        expected.sort_by_key(|record| record[0]);
        let expected = expected.concat();
        for mut reader in [sorted.reader_of_size(partition, 1), sorted.reader(partition)] {
            let mut found = Vec::<u64>::new();
            while let Some(record) = reader.next_record().unwrap() {
                found.extend(record);
            }
            assert!(found == expected, "partition {partition} differs");
        }
        let (mut space, mut visited, mut bytes) = (Slab::default(), Vec::<u64>::new(), 0);
        for plan in sorted.slabs(partition, 1 << 20) {
            bytes += sorted.visit(&plan, &mut space, |records| visited.extend(records.flatten())).unwrap();
        }
        assert!(visited == expected && bytes == sorted.bytes(partition), "partition {partition} differs in windows");
    }
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn records_come_out_as_a_stable_sort_would_give_them(
        writers in prop::collection::vec(
            prop::collection::vec((0..3_usize, prop_oneof![9 => 0..40_u64, 9 => 0..1_u64 << 30], 0..12_usize), 0..2000),
            0..5,
        ),
        spill: bool,
    ) {
        assert_sorts(&if spill { tiny_context() } else { Context::default() }, 3, &writers);
    }
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn records_of_one_length_keep_every_byte(
        extra in 0..10_usize,
        key_bits in 0..36_u32,
        keys in prop::collection::vec(prop::collection::vec(any::<u64>(), 0..1500), 1..4),
        odd_one in 0..3000_usize,
        spill: bool,
    ) {
        let record = |(index, key): (usize, &u64)| (0, (1 << 40) + key % (1 << key_bits), extra + usize::from(index == odd_one));
        let writers: Vec<_> = keys.iter().map(|keys| keys.iter().enumerate().map(record).collect()).collect();
        assert_sorts(&if spill { tiny_context() } else { Context::default() }, 1, &writers);
    }
}

#[test]
fn keys_of_the_whole_range_sort() {
    let records = (0..2000_u64).map(|index| (0, index.wrapping_mul(0x9E37_79B9_7F4A_7C15), 1)).collect();
    assert_sorts(&Context::default(), 1, &[records]);
}

#[test]
fn more_partitions_than_a_writer_buffers_take_a_second_pass() {
    let writer = |seed: usize| (0..20_000).map(|index| (index * seed % 5000, (index * 7 % 13) as u64, 1)).collect();
    assert_sorts(&tiny_context(), 5000, &[writer(31), writer(17)]);
}

#[test]
fn more_runs_than_a_slab_holds_are_merged_in_groups() {
    let writers: Vec<_> =
        (0..1500).map(|run| (0..20).map(|key| (key as usize % 2, key * 9 + run % 7, 0)).collect()).collect();
    assert_sorts(&tiny_context(), 2, &writers);
}

#[test]
fn a_long_run_of_equal_keys_is_cut_into_small_slabs() {
    let spool = Spool::new(&Context::default(), 1);
    let mut writer = spool.writer(0);
    (0..100_000).for_each(|serial| writer.push(0, &[5, raw::header(0, 2, serial)]).unwrap());
    writer.finish().unwrap();
    assert!(spool.finish().unwrap().slabs(0, 16 << 10).count() > 50);
}

#[test]
fn records_longer_than_a_page_keep_their_words() {
    let records = [253, 254, 1, 70_000, 0, 1022, 1023].iter().map(|&extra| (0, u64::MAX - extra as u64 % 3, extra));
    assert_sorts(&tiny_context(), 1, &[records.collect()]);
}

#[test]
fn records_that_are_a_few_places_out_of_order_sort() {
    let records = (0..50_000_u64).map(|index| (0, index / 2 + index * 7 % 5, 1)).collect();
    assert_sorts(&Context::default(), 1, &[records]);
}

#[test]
fn bursts_ties_and_long_gaps_merge_in_windows() {
    let key = |run: u64, index: u64| match index / 1500 {
        0 => index / 400,
        1 => (1 << 40) + index * 3 + run % 3,
        2 => (1 << 41) + (index << 25) + (run << 20),
        _ => u64::MAX - (6000 - index) / 100,
    };
    let writers: Vec<_> = (0..12).map(|run| (0..6000).map(|index| (0, key(run, index), 1)).collect()).collect();
    assert_sorts(&Context::default(), 1, &writers);
}

#[test]
fn a_lone_writer_and_a_lone_reader_get_the_same_records_with_help_from_other_threads() {
    let records: Vec<_> = (0..60_000_u64).map(|index| (0, index / 3 + index * 7 % 900, 12)).collect();
    for context in [Context::default(), tiny_context()] {
        with_threads(3, || assert_sorts(&context, 2, std::slice::from_ref(&records)));
    }
}

#[test]
fn a_failure_to_store_what_was_handed_over_reaches_the_writer() {
    let folder = tempfile::tempdir().unwrap();
    let spool = Spool::new(&Context::new(0, folder.path().join("absent"), false, Progress::default()), 1);
    let outcome = with_threads(3, || {
        let mut writer = spool.writer(0);
        // Exactly one buffer, so that nothing is left for the writer to store itself.
        (0..16 << 10).try_for_each(|key| writer.push(0, &[key, raw::header(0, 2, 0)]))?;
        writer.finish()
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn records_scattered_over_many_partitions_keep_their_order_whatever_the_threads() {
    let writer = |seed: usize| (0..10_000).map(|index| (index * seed % 700, (index / 50) as u64, 1)).collect();
    for threads in [1, 128] {
        with_threads(threads, || assert_sorts(&Context::default(), 700, &[writer(31), writer(17)]));
    }
}

#[test]
fn the_threads_buffers_come_out_of_the_budget() {
    let spills = |threads| {
        let context = Context::new(16 << 20, "/no/such/folder".into(), false, Progress::default());
        with_threads(threads, || {
            let spool = Spool::new(&context, 1);
            let mut writer = spool.writer(0);
            // About 4 MB, once packed.
            let record = [[0, raw::header(0, 1002, 0)].as_slice(), &[u64::MAX; 1000]].concat();
            (0..450).try_for_each(|_| writer.push_slice(0, &record)).and_then(|()| writer.finish()).is_err()
        })
    };
    assert_eq!([1, 32].map(spills), [false, true]);
}
