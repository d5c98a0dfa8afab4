use proptest::prelude::*;
use tracekit_analysis::{
    Profile, ProfileOptions, messages, messages_from_statistics, profile, profile_from_statistics, profile_with,
};
use tracekit_core::select::Selection;
use tracekit_core::{Detail, PairStatistics, RegionStatistics, Result, Statistics, Timeline};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

fn profile_by_rank(timeline: &Timeline) -> Result<Profile> {
    profile_with(timeline, &ProfileOptions::new().by_rank(true))
}

fn totals(profile: &Profile) -> Vec<(&str, u64, u64, u64)> {
    profile.regions.iter().map(|row| (&*row.name, row.calls, row.inclusive_ns, row.exclusive_ns)).collect()
}

fn spread(profile: &Profile, name: &str) -> (u64, u64, u64, u32) {
    let row = profile.regions.iter().find(|row| row.name == name).expect("the region was entered");
    (row.min_exclusive_ns, row.mean_exclusive_ns, row.max_exclusive_ns, row.max_rank)
}

#[test]
fn a_recursive_call_counts_but_adds_inclusive_time_once() -> Result<()> {
    let mut script = Script::with_ranks(1).rank(0, |r| {
        r.enter(0, "f").enter(10, "g").call((20, 50), "f").leave(55, "g").leave(100, "f").call((110, 110), "h")
    });
    script.definitions.region("never entered");
    assert_eq!(totals(&profile(&script.timeline())?), [("f", 2, 100, 85), ("g", 1, 45, 15), ("h", 1, 0, 0)]);
    Ok(())
}

#[test]
fn the_spread_sums_threads_and_counts_an_absent_rank_as_zero() -> Result<()> {
    let mut script = Script::with_threads(&[1, 2, 1])
        .rank(0, |r| r.call((0, 40), "all").call((40, 49), "some"))
        .rank(1, |r| r.call((0, 30), "all"))
        .rank(2, |r| r.call((0, 20), "all").call((20, 29), "some"));
    script.thread(1, 1).call((0, 30), "all");
    let profile = profile(&script.timeline())?;
    assert_eq!(spread(&profile, "all"), (20, 40, 60, 1));
    assert_eq!(spread(&profile, "some"), (0, 6, 9, 0));

    let selection = Selection { ranks: Some(vec![0..1, 2..3]), ..Selection::default() };
    let selected = profile_by_rank(&selection.apply(&script.timeline(), Detail::CALLS)?)?;
    assert_eq!(spread(&selected, "some"), (9, 9, 9, 0));
    let rows: Vec<_> = selected.by_rank.iter().map(|row| (row.rank, &*row.name, row.exclusive_ns)).collect();
    assert_eq!(rows, [(0, "all", 40), (0, "some", 9), (2, "all", 20), (2, "some", 9)]);
    Ok(())
}

#[test]
fn a_state_lasts_until_the_next_one_a_gap_or_the_last_event() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.state(0, Some(1)).state(10, Some(900)).state(15, None).state(20, Some(1)).mark(50))
        .rank(1, |r| r.state(60, Some(900)).state(62, None));
    let states: Vec<_> = profile(&script.timeline())?.states.iter().map(|state| (state.value, state.time_ns)).collect();
    assert_eq!(states, [(1, 40), (900, 7)]);
    Ok(())
}

#[test]
fn an_unclosed_call_ends_with_its_location_and_is_reported() -> Result<()> {
    let profile = profile(&Script::with_ranks(1).rank(0, |r| r.enter(5, "main").mark(30)).timeline())?;
    assert_eq!(totals(&profile), [("main", 1, 25, 25)]);
    assert_eq!(profile.findings[0].code, "unclosed-region");
    Ok(())
}

#[test]
fn the_matrix_holds_matched_messages_sized_by_the_send() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((0, 1), 1, 0, 8).send((2, 3), 1, 0, 16).send((4, 5), 1, 7, 99).recv((6, 9), 1, 0, 1))
        .rank(1, |r| r.recv((0, 4), 0, 0, 500).recv((5, 6), 0, 0, 500));
    let matrix = messages(&script.timeline())?;
    let pairs: Vec<_> = matrix.pairs.iter().map(|p| (p.sender, p.receiver, p.messages, p.bytes)).collect();
    assert_eq!((pairs, matrix.unmatched_sends, matrix.unmatched_receives), (vec![(0, 1, 2, 24)], 1, 1));
    let codes: Vec<_> = matrix.findings.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, ["unmatched-send", "unmatched-receive"]);
    Ok(())
}

#[test]
fn stored_statistics_are_summed_like_events() {
    let mut definitions = Script::with_ranks(2).definitions;
    let region = definitions.region("f");
    let row = |rank, exclusive_ns| RegionStatistics { rank, region, calls: 2, inclusive_ns: 50, exclusive_ns };
    let pair = PairStatistics { sender: 1, receiver: 0, messages: 3, bytes: 10 };
    let regions = vec![row(1, 10), row(0, 25), row(1, 20)];
    let statistics = Statistics { definitions, regions, pairs: vec![pair, pair], ..Statistics::default() };
    let profile = profile_from_statistics(&statistics, &ProfileOptions::new());
    assert_eq!((totals(&profile), spread(&profile, "f")), (vec![("f", 6, 150, 55)], (25, 27, 30, 1)));
    let pairs = messages_from_statistics(&statistics).pairs;
    assert_eq!(pairs.iter().map(|p| (p.sender, p.messages, p.bytes)).collect::<Vec<_>>(), [(1, 6, 20)]);
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn exclusive_times_fill_main_whatever_the_threads(script in valid_trace(Shape::default())) {
        let whole = with_threads(1, || profile(&script.timeline()))?;
        let main = whole.regions.iter().find(|row| row.name == "main").map(|row| row.inclusive_ns);
        prop_assert_eq!(Some(whole.regions.iter().map(|row| row.exclusive_ns).sum()), main);
        let by_rank = with_threads(5, || profile_by_rank(&script.timeline_in(&tiny_context())))?;
        prop_assert_eq!(by_rank.regions, whole.regions);
    }

    #[test]
    fn the_paths_of_a_region_add_up_to_its_calls_and_exclusive_time(script in valid_trace(Shape::hybrid())) {
        let profile = profile_with(&script.timeline(), &ProfileOptions::new().paths(true))?;
        for region in &profile.regions {
            let paths = profile.paths.iter().filter(|path| path.region == region.name);
            let sums = paths.fold((0, 0), |(calls, time), path| (calls + path.calls, time + path.exclusive_ns));
            prop_assert_eq!(sums, (region.calls, region.exclusive_ns), "{}", region.name);
        }
    }
}
