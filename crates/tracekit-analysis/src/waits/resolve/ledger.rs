//! Books a location's time to call paths, and cuts it into segments.

use tracekit_core::paths::PathId;
use tracekit_core::spool::Reader;
use tracekit_core::spool::raw::Writer;
use tracekit_core::{LocationId, Result};

use crate::waits::delays::{Basis, Boundary, Delay, Group, Wake};
use crate::waits::segment::{Account, Release, SegmentEnd, Usage};

/// A segment with more accounts than this is spooled in parts, which keeps records small.
const MOST_ACCOUNTS_IN_A_RECORD: usize = 1024;

/// The time from one enter or leave to the next.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) end: u64,
    pub(super) path: PathId,
    /// How it is spent, apart from any wait.
    pub(super) usage: Usage,
    /// Whether the location is idle or in a thread runtime, and so ready for new work.
    pub(super) is_available: bool,
}

pub(super) struct Ledger<'a> {
    segments: Writer<'a>,
    location: LocationId,
    /// Everything before it has been booked.
    now: u64,
    boundaries: Option<Reader<Boundary>>,
    /// `u64::MAX` after the last.
    next_boundary: u64,
    /// The latest beginning of work that a link has announced.
    announced_work: Option<u64>,
    /// The open segment's times by [`Account`], and the accounts that have any.
    times: Vec<u64>,
    used: Vec<Account>,
    /// The location's times by [`Account`], over its closed segments, and the accounts that have any.
    totals: Vec<u64>,
    used_in_totals: Vec<Account>,
    /// The waiting since the last release.
    wait_ns: u64,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(segments: Writer<'a>) -> Self {
        Self {
            segments,
            location: LocationId(0),
            now: 0,
            boundaries: None,
            next_boundary: u64::MAX,
            announced_work: None,
            times: Vec::new(),
            used: Vec::new(),
            totals: Vec::new(),
            used_in_totals: Vec::new(),
            wait_ns: 0,
        }
    }

    /// Books `before_first`, the time from `origin` to the location's first event: a late start can make others wait.
    pub(super) fn begin_location(
        &mut self,
        location: LocationId,
        mut boundaries: Reader<Boundary>,
        origin: u64,
        before_first: Slice,
    ) -> Result<()> {
        self.location = location;
        self.now = origin.min(before_first.end);
        self.announced_work = None;
        self.next_boundary = boundaries.next_key()?.unwrap_or(u64::MAX);
        self.boundaries = Some(boundaries);
        self.spend(before_first.end, &before_first)?;
        self.close_segment(None, None)?;
        self.take_totals().for_each(drop);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        self.now
    }

    /// Books the time up to `until`, which lies in the slice.
    #[inline(always)]
    pub(super) fn spend(&mut self, until: u64, slice: &Slice) -> Result<()> {
        if self.next_boundary <= until {
            self.cross_boundaries(until, slice)?;
        }
        self.book(until, slice);
        Ok(())
    }

    #[inline(always)]
    fn book(&mut self, until: u64, slice: &Slice) {
        let time_ns = until.saturating_sub(self.now);
        if time_ns == 0 {
            return;
        }
        self.now = until;
        if slice.usage == Usage::Waiting {
            self.wait_ns += time_ns;
        }
        let account = Account::new(slice.path, slice.usage);
        if account.0 >= self.times.len() {
            self.grow(account);
        }
        let time = &mut self.times[account.0];
        if *time == 0 {
            self.used.push(account);
        }
        *time += time_ns;
    }

    #[cold]
    fn grow(&mut self, account: Account) {
        self.times.resize(account.0 + 1, 0);
        self.totals.resize(account.0 + 1, 0);
    }

    #[inline(never)]
    fn cross_boundaries(&mut self, until: u64, slice: &Slice) -> Result<()> {
        while let Some(boundaries) = self.boundaries.as_mut()
            && let Some(boundary) = boundaries.next_if(|time| time <= until)?
        {
            self.next_boundary = boundaries.next_key()?.unwrap_or(u64::MAX);
            self.book(boundary.time, slice);
            match boundary.wake {
                Some(wake) if self.is_woken(wake, slice) => self.release(wake.cause, boundary.group, true)?,
                Some(_) if boundary.group.is_none() => {}
                _ => self.close_segment(None, boundary.group)?,
            }
        }
        Ok(())
    }

    /// Whether the location had nothing to do until that work came.
    fn is_woken(&mut self, wake: Wake, slice: &Slice) -> bool {
        let is_next = slice.is_available && wake.work_begin <= slice.end;
        match wake.basis {
            Basis::Link => {
                self.announced_work = self.announced_work.max(Some(wake.work_begin));
                is_next
            }
            Basis::Guess => is_next && self.announced_work < Some(wake.work_begin),
            Basis::Finalize => true,
        }
    }

    /// Ends the waiting that has been booked.
    #[inline]
    pub(super) fn end_wait(&mut self, delay: &Delay, was_blocked: bool) -> Result<()> {
        if self.wait_ns == 0 {
            return self.close_segment(None, delay.group);
        }
        self.release(delay.cause, delay.group, was_blocked)
    }

    /// Ends the segment, and any waiting in it, because `cause` lets the location go on.
    #[inline]
    pub(super) fn release(&mut self, cause: LocationId, group: Option<Group>, was_blocked: bool) -> Result<()> {
        let wait_ns = std::mem::take(&mut self.wait_ns);
        self.close_segment(Some(Release { cause, wait_ns, was_blocked }), group)
    }

    pub(super) fn close_segment(&mut self, release: Option<Release>, group: Option<Group>) -> Result<()> {
        let plain = SegmentEnd { time: self.now, location: self.location, release: None, group: None };
        while self.used.len() > MOST_ACCOUNTS_IN_A_RECORD {
            self.write(&plain, self.used.len() - MOST_ACCOUNTS_IN_A_RECORD)?;
        }
        if self.used.is_empty() && release.is_none() && group.is_none() {
            return Ok(());
        }
        self.write(&SegmentEnd { release, group, ..plain }, 0)
    }

    /// Spools the accounts in use from the index `first` on.
    #[inline]
    fn write(&mut self, end: &SegmentEnd, first: usize) -> Result<()> {
        let times = self.used.drain(first..).map(|account| {
            let time_ns = std::mem::take(&mut self.times[account.0]);
            let total = &mut self.totals[account.0];
            if *total == 0 {
                self.used_in_totals.push(account);
            }
            *total += time_ns;
            (account, time_ns)
        });
        self.segments.push_with(0, |words| end.write(times, words))
    }

    /// The times of the closed segments since the last call.
    pub(super) fn take_totals(&mut self) -> impl Iterator<Item = (Account, u64)> {
        self.used_in_totals.drain(..).map(|account| (account, std::mem::take(&mut self.totals[account.0])))
    }

    pub(super) fn finish(self) -> Result<()> {
        self.segments.finish()
    }
}
