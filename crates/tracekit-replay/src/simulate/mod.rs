//! Runs the tapes on a machine. A thread here is any location, a GPU's stream too.
//!
//! Every simulated time is a `max` and a `+` of earlier ones, so threads run in any order, each until it blocks. Only
//! the use of links and buses must be decided in time order. That goes on an agenda, which advances when no thread
//! can run: whatever a thread does after that follows from something on the agenda, and so is not earlier.

mod agenda;
mod collective;
mod fabric;
mod stall;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tracekit_core::spool::Writer;
use tracekit_core::spool::raw::Slab;
use tracekit_core::{Findings, RegionId, Result, Timeline};

use self::agenda::{Agenda, Happening};
use self::collective::Meetings;
use self::fabric::{Delivery, Fabric};
use self::stall::Stalls;
use crate::compile::Compiled;
use crate::network::Machine;
use crate::op::{Edge, Op};
use crate::predict::Anchor;
use crate::tape::TapeReader;

/// With this many messages and parts of collectives outstanding, beyond a few for each thread, a thread that adds one
/// lets the others catch up. That bounds memory where a sender never has to wait.
const BACKLOG: usize = 1 << 16;

pub(crate) struct Outcome {
    /// By location, from the run's origin.
    pub ends_ns: Vec<f64>,
    pub findings: Findings,
}

/// Gets the anchors of each location.
type Log<'a, 'b> = Option<&'a mut Writer<'b, Anchor>>;

pub(crate) fn simulate(
    timeline: &Timeline,
    program: &Compiled,
    machine: &Machine<'_>,
    log: Log<'_, '_>,
) -> Result<Outcome> {
    let count = timeline.definitions().locations.len() as u32;
    let mut simulation = Simulation {
        program,
        machine,
        threads: (0..count).map(|_| Thread::new()).collect(),
        ready: (0..count).collect(),
        meetings: Meetings::new(timeline.definitions()),
        agenda: Agenda::default(),
        fabric: machine.has_contention().then(|| Fabric::new(machine)),
        stalls: Stalls::new(count),
        headroom: (BACKLOG + 4 * count as usize) as i64,
        unfinished: count,
    };
    simulation.run(timeline, log)?;
    Ok(Outcome {
        ends_ns: simulation.threads.iter().map(|thread| thread.clock).collect(),
        findings: simulation.stalls.findings(),
    })
}

/// Names something that one thread can wait for: the ordinal of a receive, a [`collective::key`] or a [`signal_key`].
type Key = u64;

fn signal_key(id: u64) -> Key {
    1 << 62 | id
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Running, or due to.
    Active,
    /// Waiting for `key` to be delivered.
    Awaiting {
        key: Key,
        cause: Cause,
    },
    /// In a blocking send, until `peer` posts the receive `id`.
    Offering {
        peer: u32,
        id: Key,
    },
    Finished,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Message {
        sender: u32,
    },
    /// `certain` if the real run must have waited for every member here.
    Collective {
        meeting: u64,
        certain: bool,
    },
    Signal {
        sender: u32,
    },
}

/// A rendezvous send whose receive has not been posted.
#[derive(Clone, Copy)]
struct Offer {
    sender: u32,
    time: f64,
    bytes: u64,
}

/// What has happened so far to something that a thread will wait for.
#[derive(Clone, Copy)]
enum Slot {
    Posted(f64),
    Offered(Offer),
    /// A rendezvous send went ahead without waiting for the post.
    Forced,
    Arrived(f64),
}

struct Thread {
    clock: f64,
    state: State,
    /// The last call that it began and its measured time, if the tape has anchors.
    call: (Option<RegionId>, u64),
    inbox: FxHashMap<Key, Slot>,
}

impl Thread {
    fn new() -> Self {
        Self { clock: 0.0, state: State::Active, call: (None, 0), inbox: FxHashMap::default() }
    }

    /// Returns whether the thread can go on.
    #[inline(always)]
    fn wait_for(&mut self, key: Key, cause: Cause) -> bool {
        match self.inbox.remove(&key) {
            Some(Slot::Arrived(time)) => {
                self.clock = later(self.clock, time);
                return true;
            }
            Some(posted @ Slot::Posted(_)) => drop(self.inbox.insert(key, posted)),
            _ => {}
        }
        self.state = State::Awaiting { key, cause };
        false
    }
}

/// Times are never NaN, which spares the checks of [`f64::max`].
#[inline(always)]
fn later(one: f64, other: f64) -> f64 {
    if one > other { one } else { other }
}

struct Simulation<'a> {
    program: &'a Compiled,
    machine: &'a Machine<'a>,
    threads: Vec<Thread>,
    ready: VecDeque<u32>,
    meetings: Meetings<'a>,
    agenda: Agenda,
    /// `None` if nothing ever queues.
    fabric: Option<Fabric<'a>>,
    stalls: Stalls,
    /// What is left of the [`BACKLOG`].
    headroom: i64,
    unfinished: u32,
}

impl Simulation<'_> {
    fn run(&mut self, timeline: &Timeline, mut log: Log<'_, '_>) -> Result<()> {
        let mut readers: Vec<_> =
            (0..self.threads.len() as u32).map(|thread| self.program.tapes.reader(thread)).collect();
        let mut space = Slab::default();
        while self.unfinished > 0 {
            if let Some(me) = self.ready.pop_front() {
                self.stalls.has_run(me);
                self.run_thread(me, &mut readers[me as usize], &mut space, &mut log)?;
            } else if let Some((now, happening)) = self.agenda.next() {
                self.happen(now, happening);
            } else {
                self.resolve_stall(timeline)?;
            }
        }
        Ok(())
    }

    /// Runs a thread until it blocks, yields or ends.
    fn run_thread(&mut self, me: u32, reader: &mut TapeReader, space: &mut Slab, log: &mut Log<'_, '_>) -> Result<()> {
        let tapes = &self.program.tapes;
        while let Some(goes_on) = reader.next(
            tapes,
            space,
            #[inline(always)]
            |burst, op| self.advance(me, burst, op, log),
        )? {
            if !goes_on? {
                return Ok(());
            }
        }
        self.threads[me as usize].state = State::Finished;
        self.unfinished -= 1;
        Ok(())
    }

    /// Returns whether the thread goes on.
    #[inline(always)]
    fn advance(&mut self, me: u32, burst: u64, op: Op, log: &mut Log<'_, '_>) -> Result<bool> {
        let thread = &mut self.threads[me as usize];
        // Times fit in 62 bits, and the signed conversion is one instruction.
        thread.clock += burst as i64 as f64 * self.machine.burst_scale;
        let Op::Anchor { edge, time } = op else { return Ok(self.execute(me, op)) };
        if let Edge::CallBegin(region) = edge {
            thread.call = (region, time);
        }
        if let Some(log) = log {
            log.push(me as usize, &Anchor { edge, time, clock: thread.clock })?;
        }
        Ok(true)
    }

    /// Returns whether the thread goes on.
    #[inline(always)]
    fn execute(&mut self, me: u32, op: Op) -> bool {
        match op {
            Op::Compute | Op::Anchor { .. } | Op::Join { .. } | Op::Complete { .. } | Op::Pace { .. } => true,
            Op::Post { id } => {
                self.post(me, id);
                true
            }
            Op::Unpaired { peer } => {
                self.pay_latency(me, peer);
                true
            }
            Op::Send { peer, id, bytes, blocking, rendezvous } => {
                let offer = Offer { sender: me, time: self.pay_latency(me, peer), bytes };
                self.headroom -= 1;
                if !rendezvous {
                    self.transfer(offer, peer, Delivery::Message { receiver: peer, id });
                } else if !self.offer(offer, peer, id, blocking) {
                    return false;
                }
                self.keeps_turn(me)
            }
            Op::Receive { peer, id, posts } => {
                self.pay_latency(me, peer);
                self.headroom += 1;
                if posts {
                    self.post(me, id);
                }
                self.threads[me as usize].wait_for(id, Cause::Message { sender: peer })
            }
            Op::Collective(membership) => self.join(me, &membership) && self.keeps_turn(me),
            Op::AwaitCollective { meeting, communicator, guessed } => {
                self.await_collective(me, meeting, communicator, guessed)
            }
            Op::Signal { peer, id } => {
                self.headroom -= 1;
                self.deliver(peer, signal_key(id), self.threads[me as usize].clock);
                self.keeps_turn(me)
            }
            Op::AwaitSignal { peer, id } => {
                self.headroom += 1;
                self.threads[me as usize].wait_for(signal_key(id), Cause::Signal { sender: peer })
            }
        }
    }

    /// Returns the thread's clock afterwards.
    #[inline(always)]
    fn pay_latency(&mut self, me: u32, peer: u32) -> f64 {
        let clock = &mut self.threads[me as usize].clock;
        *clock += self.machine.between(me, peer).latency_ns;
        *clock
    }

    #[inline(always)]
    fn keeps_turn(&mut self, me: u32) -> bool {
        if self.headroom < 0 {
            self.agenda.add(self.threads[me as usize].clock, Happening::Resume(me));
        }
        self.headroom >= 0
    }

    /// The sending side of a rendezvous. Returns whether the sender goes on.
    fn offer(&mut self, offer: Offer, receiver: u32, id: Key, blocking: bool) -> bool {
        let inbox = &mut self.threads[receiver as usize].inbox;
        let Some(Slot::Posted(posted)) = inbox.remove(&id) else {
            inbox.insert(id, Slot::Offered(offer));
            if blocking {
                self.threads[offer.sender as usize].state = State::Offering { peer: receiver, id };
            }
            return !blocking;
        };
        let time = later(offer.time, posted);
        if blocking {
            self.threads[offer.sender as usize].clock = time;
        }
        self.transfer(Offer { time, ..offer }, receiver, Delivery::Message { receiver, id });
        true
    }

    /// The receiving side of a rendezvous.
    fn post(&mut self, me: u32, id: Key) {
        let thread = &mut self.threads[me as usize];
        let posted = thread.clock;
        match thread.inbox.entry(id) {
            Entry::Vacant(slot) => drop(slot.insert(Slot::Posted(posted))),
            Entry::Occupied(slot) => {
                if let Slot::Offered(offer) = *slot.get() {
                    slot.remove();
                    self.accept(Offer { time: later(offer.time, posted), ..offer }, me, id);
                }
            }
        }
    }

    /// Starts an offered transfer, and releases the sender if it was waiting for that.
    fn accept(&mut self, offer: Offer, receiver: u32, id: Key) {
        if self.threads[offer.sender as usize].state == (State::Offering { peer: receiver, id }) {
            self.wake(offer.sender, offer.time);
        }
        self.transfer(offer, receiver, Delivery::Message { receiver, id });
    }

    #[inline(always)]
    fn transfer(&mut self, Offer { sender, time, bytes }: Offer, receiver: u32, delivery: Delivery) {
        let duration = bytes as f64 * self.machine.between(sender, receiver).ns_per_byte;
        match &mut self.fabric {
            Some(fabric) => {
                self.agenda.add(time, Happening::Request(fabric.transfer(sender, receiver, duration, delivery)))
            }
            None => self.unload(delivery, time + duration),
        }
    }

    #[inline(always)]
    fn unload(&mut self, delivery: Delivery, time: f64) {
        match delivery {
            Delivery::Message { receiver, id } => self.deliver(receiver, id, time),
            Delivery::Contribution { member, meeting } => self.contribution_arrived(member, meeting, time),
            Delivery::Collective { meeting } => self.conclude(meeting, time),
        }
    }

    #[inline(always)]
    fn deliver(&mut self, receiver: u32, key: Key, time: f64) {
        let thread = &mut self.threads[receiver as usize];
        match thread.state {
            State::Awaiting { key: awaited, .. } if awaited == key => self.wake(receiver, time),
            _ => drop(thread.inbox.insert(key, Slot::Arrived(time))),
        }
    }

    #[inline(always)]
    fn wake(&mut self, sleeper: u32, time: f64) {
        let thread = &mut self.threads[sleeper as usize];
        (thread.clock, thread.state) = (later(thread.clock, time), State::Active);
        self.ready.push_back(sleeper);
    }

    fn happen(&mut self, now: f64, happening: Happening) {
        match (happening, &mut self.fabric) {
            (Happening::Resume(thread), _) => self.ready.push_back(thread),
            (Happening::Request(job), Some(fabric)) => fabric.request(job, now, &mut self.agenda),
            (Happening::Finish(job), Some(fabric)) => {
                let delivery = fabric.finish(job, now, &mut self.agenda);
                self.unload(delivery, now);
            }
            (_, None) => {}
        }
    }
}
