//! Goes through one rank's moments in time order, and decides what each pause waited for.
//!
//! Links say it where the trace has them. What they leave of a pause is taken to wait for the last thing that stopped
//! elsewhere in the process meanwhile: a condition's signaller, say, or the stream whose event a kernel needs. An idle
//! worker or stream that no link wakes is taken to be woken by its master.

use tracekit_core::spool::Writer;
use tracekit_core::{Activity, Definitions, LocationId, Result};

use super::cue::{Action, Cue};
use super::moment::{Cause, Doing, Moment, Need, What};
use super::teams::{TeamLosses, Teams};
use crate::measure::Run;

/// A silent thread waited for a collective if it had been silent this many times longer before its end than after.
const SILENCE_RATIO: u64 = 4;

#[derive(Clone, Copy)]
struct State {
    doing: Doing,
    began: u64,
    /// In a pause, the time that no cue accounts for yet begins here.
    unexplained_since: u64,
    /// Whether a link has started it out of this pause.
    is_started: bool,
    hidden_wait_ns: u64,
}

#[derive(Clone, Copy)]
struct Stop {
    location: LocationId,
    time: u64,
    /// When what stopped had begun.
    began: u64,
}

pub(super) struct Sweep<'a, 'b> {
    cues: &'a mut Writer<'b, Cue>,
    master: LocationId,
    /// By thread.
    states: Vec<State>,
    /// The latest stop, and the latest on any other location.
    stops: [Option<Stop>; 2],
    /// The latest return from a call on a thread that only communicates.
    helper_return: Option<Stop>,
    is_helper: Vec<bool>,
    signals: u64,
    teams: Teams,
}

impl<'a, 'b> Sweep<'a, 'b> {
    pub fn new(
        definitions: &Definitions,
        run: &Run,
        rank: usize,
        has_teams: bool,
        cues: &'a mut Writer<'b, Cue>,
    ) -> Self {
        let process = &definitions.processes[rank];
        let threads = run.of(process);
        let locations = &definitions.locations[process.master().index()..];
        let state = State {
            doing: Doing::NOTHING,
            began: run.origin_ns,
            unexplained_since: run.origin_ns,
            is_started: false,
            hidden_wait_ns: 0,
        };
        Self {
            cues,
            master: process.master(),
            states: vec![state; threads.len()],
            stops: [None; 2],
            helper_return: None,
            is_helper: threads.iter().zip(locations).map(|(thread, it)| thread.participation().is_helper(it)).collect(),
            signals: 0,
            teams: Teams::new(threads, has_teams),
        }
    }

    pub fn take(&mut self, Moment { time, location, what }: Moment) -> Result<()> {
        match what {
            What::Needs(need) => return self.need(location, time, need),
            What::BreaksSilence(since) => return self.break_silence(location, time, since),
            What::Stops(doing) => {
                self.stop(location, time);
                self.turn(location, time, doing);
            }
            What::Turns(doing) => {
                if self.state(location).doing.is_paused() {
                    self.end_pause(location, time, doing)?;
                }
                self.turn(location, time, doing);
            }
            What::IsNeeded => self.state(location).unexplained_since = time,
            What::BarrierOpens => self.teams.pass_barrier(time),
            What::TeamBegins => self.teams.begin(time),
            What::TeamEnds => self.teams.end(time),
        }
        Ok(())
    }

    /// Also gives the threads that waited while they seemed to compute, and for how long.
    pub fn finish(self) -> (TeamLosses, Vec<(LocationId, u64)>) {
        let waits = (self.master.0..).map(LocationId).zip(self.states.iter().map(|state| state.hidden_wait_ns));
        (self.teams.finish(), waits.filter(|&(_, waited_ns)| waited_ns > 0).collect())
    }

    fn thread(&self, location: LocationId) -> usize {
        location.index() - self.master.index()
    }

    fn state(&mut self, location: LocationId) -> &mut State {
        let thread = self.thread(location);
        &mut self.states[thread]
    }

    fn turn(&mut self, location: LocationId, time: u64, doing: Doing) {
        let state = self.state(location);
        *state = State { doing, began: time, unexplained_since: time, is_started: false, ..*state };
        self.teams.turn(self.thread(location), time, doing.activity);
    }

    fn stop(&mut self, location: LocationId, time: u64) {
        let state = *self.state(location);
        let stop = Stop { location, time, began: state.began };
        if state.doing.is_in_call && self.is_helper[self.thread(location)] {
            self.helper_return = Some(stop);
        }
        let [latest, elsewhere] = self.stops;
        self.stops = [Some(stop), latest.filter(|latest| latest.location != location).or(elsewhere)];
    }

    fn need(&mut self, location: LocationId, time: u64, need: Need) -> Result<()> {
        // The lone thread of a rank leaves no moments of its own, and only needs others inside calls.
        let is_alone = self.states.len() == 1;
        let state = self.state(location);
        let paused_since = if state.doing.is_paused() && !is_alone { state.unexplained_since.min(time) } else { time };
        let since = need.waits_since.map_or(paused_since, |since| since.min(paused_since));
        let until = need.ready.clamp(since, time);
        state.unexplained_since = state.unexplained_since.max(until);
        state.is_started |= need.cause == Cause::Start;
        self.wait(location, since, until, need)
    }

    /// Replaces the time from `since` to `until` with a wait for the peer.
    fn wait(&mut self, location: LocationId, since: u64, until: u64, need: Need) -> Result<()> {
        let Need { peer, ready, cause, .. } = need;
        let id = self.signals;
        self.signals += 1;
        if since < until {
            self.cues.push(location.index(), &Cue { time: since, action: Action::Wait { until }, cause })?;
        }
        self.cues.push(peer.index(), &Cue { time: ready, action: Action::Signal { peer: location.0, id }, cause })?;
        self.cues.push(location.index(), &Cue { time: until, action: Action::Await { peer: peer.0, id }, cause })
    }

    fn end_pause(&mut self, location: LocationId, time: u64, next: Doing) -> Result<()> {
        let state = *self.state(location);
        let elsewhere = self.stops.into_iter().flatten().find(|stop| stop.location != location);
        if let Some(stop) = elsewhere.filter(|stop| stop.time > state.unexplained_since) {
            let need = Need { peer: stop.location, ready: stop.time, cause: Cause::Finish, waits_since: None };
            self.need(location, time, need)?;
        }

        let master = *self.state(self.master);
        let is_woken = state.doing.activity == Activity::Idle && next.activity != Activity::Idle;
        if !is_woken || state.is_started || location == self.master || master.doing.is_paused() {
            return Ok(());
        }
        // A call may be waiting for this very location, so its beginning must do.
        let ready = if master.doing.is_in_call { master.began } else { time };
        let since = self.state(location).unexplained_since.min(time);
        self.wait(location, since, time, Need { peer: self.master, ready, cause: Cause::Start, waits_since: None })
    }

    fn break_silence(&mut self, location: LocationId, time: u64, silent_since: u64) -> Result<()> {
        let Some(stop) = self.helper_return.filter(|stop| stop.location != location) else { return Ok(()) };
        let waited_ns = stop.time.saturating_sub(silent_since);
        if waited_ns <= (time - stop.time).saturating_mul(SILENCE_RATIO) {
            return Ok(());
        }
        // It is not waiting before the call begins, and may have started it.
        let since = silent_since.max(stop.began);
        self.state(location).hidden_wait_ns += stop.time - since;
        let need = Need { peer: stop.location, ready: stop.time, cause: Cause::Finish, waits_since: None };
        self.wait(location, since, stop.time, need)
    }
}
