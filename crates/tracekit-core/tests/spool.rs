use proptest::prelude::*;
use tracekit_core::Context;
use tracekit_core::spool::{self, Spool};
use tracekit_testkit::{proptest_config, tiny_context};

/// Pushes (partition, key, extra words) through one writer for each list, and checks against a stable sort.
fn assert_sorts(context: &Context, partitions: usize, writers: &[Vec<(usize, u64, usize)>]) {
    let spool = Spool::new(context, partitions);
    let mut expected = vec![Vec::new(); partitions];
    let mut serial = 0;
    for (order, records) in writers.iter().enumerate() {
        let mut writer = spool.writer(order as u64);
        for &(partition, key, extra) in records {
            serial += 1;
            let mut record = vec![key, spool::header(7, 2 + extra, serial)];
            record.extend((0..extra).map(|index| [serial.into(), key ^ 300, 0, u64::MAX >> (serial % 64)][index % 4]));
            writer.push(partition, &record).unwrap();
            expected[partition].push(record);
        }
        writer.finish().unwrap();
    }
    let sorted = spool.finish().unwrap();
    for (partition, mut expected) in expected.into_iter().enumerate() {
        expected.sort_by_key(|record| record[0]);
        let (mut reader, mut found) = (sorted.reader_of_size(partition, 1), Vec::new());
        while let Some(record) = reader.next_record().unwrap() {
            found.push(record.to_vec());
        }
        assert!(found == expected, "partition {partition} differs");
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
    (0..100_000).for_each(|serial| writer.push(0, &[5, spool::header(0, 2, serial)]).unwrap());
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
