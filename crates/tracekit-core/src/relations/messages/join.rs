//! From message ends to messages.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::end::{Channel, End};
use super::{Envelope, Message, ReceiveEnd, SendEnd};
use crate::spool::{Reader, Sorted};
use crate::{Code, Findings, Position, Result, Timeline, ordered};

/// What became of a message end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Matched(Message),
    UnmatchedSend(Envelope, SendEnd),
    UnmatchedReceive(Envelope, ReceiveEnd),
}

/// Every message end of a trace, by receiving rank. Clones are cheap.
#[derive(Clone)]
pub struct Ends {
    timeline: Timeline,
    sorted: Sorted<End>,
}

impl Ends {
    pub(crate) fn new(timeline: Timeline, sorted: Sorted<End>) -> Self {
        Self { timeline, sorted }
    }

    /// Starts to join the messages to one rank. The order of the outcomes depends on the trace alone.
    pub fn join(&self, receiver: u32) -> Join {
        Join {
            reader: self.sorted.reader(receiver as usize),
            matching: Matching::new(receiver),
            findings: Findings::default(),
            ended: false,
        }
    }

    /// Visits the outcomes for consecutive receiving ranks, and returns what was irregular.
    #[inline]
    pub fn for_each(&self, receivers: Range<u32>, mut visit: impl FnMut(Outcome) -> Result<()>) -> Result<Findings> {
        let mut findings = Findings::default();
        for receiver in receivers {
            let mut join = self.join(receiver);
            while join.step(&mut visit)? {}
            findings.merge(join.findings);
        }
        Ok(findings)
    }

    /// Runs `work` on ranges of receiving ranks in parallel, and returns the results in order. The ranges depend on
    /// the number of threads.
    pub fn map_receivers<T: Send>(&self, work: impl Fn(Range<u32>) -> Result<T> + Sync) -> Result<Vec<T>> {
        let (ranks, progress) = (self.sorted.partitions(), self.timeline.context().progress());
        progress.begin("matching messages", ranks as u64);
        ordered::map(&ordered::ranges(ranks), |range| {
            let result = work(range.start as u32..range.end as u32)?;
            progress.advance(range.len() as u64).map(|()| result)
        })
    }
}

/// The join of one receiving rank, a slab at a time.
pub struct Join {
    reader: Reader<End>,
    matching: Matching,
    /// Unmatched ends and receives before their sends, so far.
    pub findings: Findings,
    ended: bool,
}

impl Join {
    /// Visits the next outcomes, and says whether more may follow. Unmatched ends come last.
    #[inline]
    pub fn step(&mut self, visit: &mut impl FnMut(Outcome) -> Result<()>) -> Result<bool> {
        if let Some(ends) = self.reader.next_slab()? {
            self.matching.take(ends, &mut self.findings, visit)?;
            return Ok(true);
        }
        if !std::mem::replace(&mut self.ended, true) {
            self.matching.finish(&mut self.findings, visit)?;
        }
        Ok(false)
    }
}

/// Pairs the ends of one receiving rank, which come in the order of their posts.
pub(super) struct Matching {
    /// Receives posted at one instant. They were recorded as they completed, and must match as they were posted.
    ties: Vec<End>,
    queues: Queues,
}

impl Matching {
    pub(super) fn new(receiver: u32) -> Self {
        Self { ties: Vec::new(), queues: Queues { receiver, ..Queues::default() } }
    }

    #[inline(always)]
    pub(super) fn take(
        &mut self,
        ends: impl Iterator<Item = End>,
        findings: &mut Findings,
        visit: &mut impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        for end in ends {
            if self.ties.first().is_some_and(|first| first.posted != end.posted) {
                self.release_ties(findings, visit)?;
            }
            if end.is_send { offer(&mut self.queues, &end, findings, visit)? } else { self.ties.push(end) }
        }
        Ok(())
    }

    /// Says that no more ends of the last instant will come.
    #[inline(always)]
    pub(super) fn release_ties(
        &mut self,
        findings: &mut Findings,
        visit: &mut impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        if self.ties.len() > 1 {
            self.ties.sort_unstable_by_key(|end| (end.location, end.ordinal));
        }
        for end in &self.ties {
            offer(&mut self.queues, end, findings, visit)?;
        }
        self.ties.clear();
        Ok(())
    }

    pub(super) fn finish(
        &mut self,
        findings: &mut Findings,
        visit: &mut impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        self.release_ties(findings, visit)?;
        for end in self.queues.leftovers() {
            let (envelope, position) = (end.envelope(self.queues.receiver), Position::Event(end.location, end.posted));
            if end.is_send {
                findings.note(Code::UnmatchedSend, "", position);
                visit(Outcome::UnmatchedSend(envelope, end.to_send()))?;
            } else {
                findings.note(Code::UnmatchedReceive, "", position);
                visit(Outcome::UnmatchedReceive(envelope, end.to_receive()))?;
            }
        }
        Ok(())
    }

    pub(super) fn oldest_open_send(&self) -> Option<u64> {
        let oldest = self.queues.lists.values().map(|&(first, _)| &self.queues.nodes[first].0);
        oldest.filter(|end| end.is_send).map(|end| end.posted).min()
    }

    pub(super) fn open_ends(&self) -> usize {
        self.queues.nodes.len() - self.queues.free.len()
    }
}

#[inline(always)]
fn offer(
    queues: &mut Queues,
    end: &End,
    findings: &mut Findings,
    visit: &mut impl FnMut(Outcome) -> Result<()>,
) -> Result<()> {
    let Some(message) = queues.offer(end) else { return Ok(()) };
    if message.receive.end < message.send.begin {
        findings.note(Code::ReceiveBeforeSend, "", Position::Event(message.receive.location, message.receive.end));
    }
    visit(Outcome::Matched(message))
}

/// For each channel, the sends or the receives that wait for their other end: linked lists in one arena.
#[derive(Default)]
struct Queues {
    receiver: u32,
    /// The first and last node of each list.
    lists: FxHashMap<Channel, (usize, usize)>,
    nodes: Vec<(End, usize)>,
    free: Vec<usize>,
}

impl Queues {
    #[inline(always)]
    fn offer(&mut self, end: &End) -> Option<Message> {
        let entry = self.lists.entry(end.channel());
        if let Entry::Occupied(mut list) = entry {
            let (first, last) = *list.get();
            let (other, next) = self.nodes[first];
            if other.is_send == end.is_send {
                let node = allocate(&mut self.nodes, &mut self.free, end);
                (self.nodes[last].1, list.get_mut().1) = (node, node);
                return None;
            }
            if first == last {
                list.remove();
            } else {
                list.get_mut().0 = next;
            }
            self.free.push(first);
            let (send, receive) = if end.is_send { (*end, other) } else { (other, *end) };
            let envelope = send.envelope(self.receiver);
            return Some(Message { envelope, send: send.to_send(), receive: receive.to_receive() });
        }
        let node = allocate(&mut self.nodes, &mut self.free, end);
        entry.or_insert((node, node));
        None
    }

    /// The ends that still wait, in an order that does not depend on hashing.
    fn leftovers(&self) -> impl Iterator<Item = End> + '_ {
        let mut lists: Vec<_> = self.lists.iter().map(|(&channel, &list)| (channel, list)).collect();
        lists.sort_unstable();
        lists.into_iter().flat_map(move |(_, (first, last))| {
            let next = move |&node: &usize| (node != last).then(|| self.nodes[node].1);
            std::iter::successors(Some(first), next).map(|node| self.nodes[node].0)
        })
    }
}

#[inline(always)]
fn allocate(nodes: &mut Vec<(End, usize)>, free: &mut Vec<usize>, end: &End) -> usize {
    if let Some(node) = free.pop() {
        nodes[node].0 = *end;
        return node;
    }
    nodes.push((*end, 0));
    nodes.len() - 1
}
