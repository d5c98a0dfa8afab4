//! One stream, shared between threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracekit_core::{
    Batch, Code, Context, Cursor, Definitions, Error, EventKind, Findings, LocationId, RegionId, Result, Source,
    Timeline, ordered,
};
use tracekit_testkit::{Script, salvaging_context, with_threads};

/// Sends `0..500` through a pipeline whose stages fail at the given items. Returns what was committed, and the error.
fn committed(threads: usize, [take, work, commit]: [usize; 3]) -> (Vec<usize>, Option<String>) {
    let fail_at =
        |item: usize, fatal: usize, stage: &str| if item == fatal { Err(Error::invalid(stage)) } else { Ok(()) };
    let (mut items, mut committed) = (0..500, Vec::new());
    let outcome = with_threads(threads, || {
        ordered::pipeline(
            || 0,
            |item| {
                items.next().map_or(Ok(false), |next| fail_at(next, take, "take").map(|()| *item = next).map(|()| true))
            },
            |&mut item| {
                (0..item % 7).for_each(|_| std::thread::yield_now());
                fail_at(item, work, "work")
            },
            |&mut item| fail_at(item, commit, "commit").map(|()| committed.push(item)),
        )
    });
    (committed, outcome.err().map(|error| error.to_string()))
}

#[test]
fn a_pipeline_commits_in_order_up_to_the_first_error() {
    for threads in [1, 2, 5] {
        assert_eq!(committed(threads, [500; 3]), (Vec::from_iter(0..500), None));
        for (fatal, stage) in [([70, 71, 72], "take"), ([72, 70, 71], "work"), ([71, 72, 70], "commit")] {
            assert_eq!(committed(threads, fatal), (Vec::from_iter(0..70), Some(stage.to_owned())));
        }
    }
}

#[test]
fn a_pipeline_keeps_its_bound_and_its_stages_may_use_the_pool() {
    for threads in [1, 2, 8] {
        let (made, mut items, mut sum) = (AtomicUsize::new(0), 0..300_usize, 0);
        let sum_to = |count: usize| ordered::map(&Vec::from_iter(0..count), |&term| Ok(term)).map(|all| all.len());
        let outcome = with_threads(threads, || {
            ordered::bounded_pipeline(
                3,
                || made.fetch_add(1, Relaxed),
                |item| {
                    items.next().map_or(Ok(false), |next| sum_to(next % 10).map(|count| *item = count).map(|()| true))
                },
                |item| sum_to(*item).map(|count| *item = count),
                |item| sum_to(*item).map(|count| sum += count),
            )
        });
        assert_eq!((outcome.is_ok(), sum), (true, 30 * 45));
        assert!(made.into_inner() <= 3);
    }
}

#[test]
#[should_panic(expected = "in a stage")]
fn a_panic_in_a_pipeline_reaches_the_caller() {
    let mut items = 0..;
    let work = |item: &mut u64| if *item == 9 { panic!("in a stage") } else { Ok(()) };
    let take = |item: &mut u64| Ok(items.next().map(|next| *item = next).is_some());
    with_threads(3, || ordered::pipeline(|| 0, take, work, |_| Ok(()))).unwrap();
}

/// Claims to be huge. Each of its batches is an enter, and the last is damaged after its enter.
struct Damaged(Definitions);

struct DamagedCursor(u64);

const BATCHES: u64 = 101;

impl Source for Damaged {
    fn definitions(&self) -> &Definitions {
        &self.0
    }

    fn open(self: Arc<Self>, _: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(DamagedCursor(0)))
    }

    fn weight(&self, _: LocationId) -> u64 {
        1 << 30
    }
}

impl Cursor for DamagedCursor {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        self.0 += 1;
        batch.push(self.0, EventKind::Enter(RegionId(0)));
        if self.0 == BATCHES { Err(Error::malformed("of the cursor")) } else { Ok(true) }
    }
}

fn damaged(context: &Context) -> Timeline {
    Timeline::new(Damaged(Script::with_ranks(1).rank(0, |r| r.enter(0, "main")).definitions), context)
}

#[test]
fn a_location_that_is_read_ahead_is_salvaged_like_any_other() {
    for threads in [1, 3] {
        let (timeline, mut times) = (damaged(&salvaging_context()), Vec::new());
        let keep = |batch: &Batch| {
            times.extend(batch.iter().map(|event| event.time));
            Ok(())
        };
        with_threads(threads, || timeline.scan(LocationId(0), keep)).unwrap();
        assert_eq!(times, Vec::from_iter((1..=BATCHES).chain([BATCHES; BATCHES as usize])));
        let counts = [Code::MalformedRecord, Code::UnclosedRegion].map(|code| timeline.findings().count(code));
        assert_eq!(counts, [1, BATCHES]);
    }
}

#[test]
fn damage_fails_a_scan_unless_salvaged_and_a_consumers_error_always_does() {
    for threads in [1, 3] {
        let strict = with_threads(threads, || damaged(&Context::default()).scan(LocationId(0), |_| Ok(())));
        assert_eq!(strict.unwrap_err().to_string(), "of the cursor");
        let mut errors = [Error::malformed("of the consumer")].into_iter();
        let refuse_once = |_: &Batch| errors.next().map_or(Ok(()), Err);
        let refused = with_threads(threads, || damaged(&salvaging_context()).scan(LocationId(0), refuse_once));
        assert_eq!(refused.unwrap_err().to_string(), "of the consumer");
    }
}
