//! Changes to the program that a replay can try: a faster region, or a balanced one.
//!
//! A scan finds the calls of those regions and gives each a factor. A [`Pacer`] then tells the compiler, at each step,
//! how long computation takes there.

use tracekit_core::observer::{Observer, scan};
use tracekit_core::spool::{Fields, Reader, Record, Sorted, Spool, Words, Writer};
use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, Batch, Code, Definitions, Error, EventKind, Findings, LocationId, LocationKind, NativeRole, Position,
    RegionId, RegionRole, Result, Timeline,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub target: Target,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Named(String),
    /// As Dimemas' `modules information` names it.
    Paraver {
        event_type: u32,
        value: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// Divides the computation inside each call.
    SpeedUp(f64),
    /// Gives each location's n-th call the mean computation of all n-th calls.
    Balance,
}

impl Change {
    fn region(&self, definitions: &Definitions) -> Result<RegionId> {
        if matches!(self.effect, Effect::SpeedUp(factor) if factor.is_nan() || factor < 1e-9) {
            return Err(Error::invalid("a speed-up must be a positive number"));
        }
        match self.target {
            Target::Named(ref name) => definitions.region_called(name),
            Target::Paraver { event_type, value } => {
                let native = Some(NativeRole::Paraver { event_type, value });
                let found = definitions.regions.iter().position(|region| region.native == native);
                found.map(|index| RegionId(index as u32)).ok_or_else(|| {
                    Error::unsupported(format!(
                        "the configuration's \"modules information\" names Paraver type {event_type} with value \
                         {value}, which is no region of this trace"
                    ))
                })
            }
        }
    }
}

/// An outermost call of a changed region, keyed by how many its location made before.
#[derive(Clone, Copy)]
struct Call {
    nth: u64,
    location: LocationId,
    begin: u64,
    end: u64,
    computing_ns: u64,
    /// Whether it is made outside any team, so that the teams which it forks are inside it.
    is_serial: bool,
}

impl Record for Call {
    fn pack(&self, words: &mut Words) {
        let Self { nth, location, begin, end, computing_ns, is_serial } = *self;
        Fields { key: nth, kind: is_serial.into(), small: location.0, words: [begin, end, computing_ns] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [begin, end, computing_ns] } = Fields::read(record);
        Self { nth: key, location: LocationId(small), begin, end, computing_ns, is_serial: kind != 0 }
    }
}

/// What a change does to one call, keyed by the call's beginning.
#[derive(Clone, Copy)]
struct Span {
    change: u32,
    begin: u64,
    end: u64,
    factor: f64,
    /// For a call that has no computation to multiply.
    extra_ns: u64,
    is_serial: bool,
}

impl Record for Span {
    fn pack(&self, words: &mut Words) {
        let Self { change, begin, end, factor, extra_ns, is_serial } = *self;
        Fields { key: begin, kind: is_serial.into(), small: change, words: [end, factor.to_bits(), extra_ns] }
            .write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [end, factor, extra_ns] } = Fields::read(record);
        Self { change: small, begin: key, end, factor: f64::from_bits(factor), extra_ns, is_serial: kind != 0 }
    }
}

/// Every changed call, by location.
pub(crate) struct Paces {
    spans: Sorted<Span>,
    pub findings: Findings,
}

impl Paces {
    pub fn find(timeline: &Timeline, changes: &[Change]) -> Result<Self> {
        let definitions = timeline.definitions();
        let regions = changes.iter().map(|change| change.region(definitions)).collect::<Result<Vec<_>>>()?;
        let calls = Spool::new(timeline.context(), changes.len());
        let finder = |task: &tracekit_core::Task| Finder::new(definitions, &regions, calls.writer(task.order()));
        scan(&timeline.calls_only(), "finding the changed regions", |_| true, finder)?;
        let calls = calls.finish()?;

        let spans = Spool::new(timeline.context(), definitions.locations.len());
        let mut writer = spans.writer(0);
        let mut findings = Findings::default();
        for (index, (change, region)) in changes.iter().zip(&regions).enumerate() {
            if !write_spans(index as u32, change.effect, calls.reader(index), &mut writer)? {
                let name = &definitions.regions[region.index()].name;
                let detail = format!("{name} holds no computation here, so changing it changes nothing");
                findings.note(Code::Assumption, &detail, Position::Trace);
            }
        }
        writer.finish()?;
        Ok(Self { spans: spans.finish()?, findings })
    }

    pub fn pacer(&self, definitions: &Definitions, id: LocationId) -> Pacer {
        let location = &definitions.locations[id.index()];
        let master = definitions.processes[location.rank as usize].master();
        let is_worker = location.kind == LocationKind::Thread && id != master;
        let open = |location: LocationId| OpenSpans { ahead: self.spans.reader(location.index()), open: Vec::new() };
        Pacer { own: open(id), of_master: is_worker.then(|| open(master)), factor: 1.0, since: 0, added_ns: 0.0 }
    }
}

/// Returns whether any of the calls computes.
fn write_spans(change: u32, effect: Effect, mut calls: Reader<Call>, spans: &mut Writer<'_, Span>) -> Result<bool> {
    let mut computes = false;
    let mut nth_calls = Vec::new();
    while let Some(nth) = calls.next_key()? {
        while let Some(call) = calls.next_if(|key| key == nth)? {
            nth_calls.push(call);
        }
        let mean_ns = nth_calls.iter().map(|call| call.computing_ns as f64).sum::<f64>() / nth_calls.len() as f64;
        computes |= mean_ns > 0.0;
        for Call { location, begin, end, computing_ns, is_serial, .. } in nth_calls.drain(..) {
            let (factor, extra_ns) = match effect {
                Effect::SpeedUp(speed_up) => (speed_up.recip(), 0),
                Effect::Balance if computing_ns == 0 => (1.0, mean_ns.round() as u64),
                Effect::Balance => (mean_ns / computing_ns as f64, 0),
            };
            spans.push(location.index(), &Span { change, begin, end, factor, extra_ns, is_serial })?;
        }
    }
    Ok(computes)
}

/// Spools the calls of each change's region.
struct Finder<'a> {
    definitions: &'a Definitions,
    regions: &'a [RegionId],
    writer: Writer<'a, Call>,
    stack: CallStack<'a>,
    now: u64,
    activity: Activity,
    computing_ns: u64,
    /// By change: how deep the location is in its region, and the open or next call.
    calls: Vec<(u32, Call)>,
}

impl<'a> Finder<'a> {
    fn new(definitions: &'a Definitions, regions: &'a [RegionId], writer: Writer<'a, Call>) -> Self {
        let stack = CallStack::new(definitions, LocationId(0));
        Self {
            definitions,
            regions,
            writer,
            stack,
            now: 0,
            activity: Activity::Idle,
            computing_ns: 0,
            calls: Vec::new(),
        }
    }
}

impl Observer for Finder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        self.stack = CallStack::new(self.definitions, location);
        self.activity = Activity::Idle;
        self.calls = vec![
            (0, Call { nth: 0, location, begin: 0, end: 0, computing_ns: 0, is_serial: true });
            self.regions.len()
        ];
        self.computing_ns = 0;
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            if self.activity == Activity::Computing {
                self.computing_ns += event.time - self.now;
            }
            self.now = event.time;
            self.stack.observe(&event);
            self.activity = self.stack.activity();
            for (change, (&region, (depth, call))) in self.regions.iter().zip(&mut self.calls).enumerate() {
                if event.kind == EventKind::Enter(region) {
                    *depth += 1;
                    if *depth == 1 {
                        let is_serial = !self.stack.frames().iter().any(|frame| is_teamwork(frame.role));
                        *call = Call { begin: event.time, computing_ns: self.computing_ns, is_serial, ..*call };
                    }
                } else if event.kind == EventKind::Leave(region) {
                    *depth -= 1;
                    if *depth == 0 {
                        let computing_ns = self.computing_ns - call.computing_ns;
                        self.writer.push(change, &Call { end: event.time, computing_ns, ..*call })?;
                        call.nth += 1;
                    }
                }
            }
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}

struct OpenSpans {
    ahead: Reader<Span>,
    open: Vec<Span>,
}

impl OpenSpans {
    /// Returns the extra computation of the spans that have begun meanwhile.
    fn advance(&mut self, time: u64) -> Result<u64> {
        let mut extra_ns = 0_u64;
        self.open.retain(|span| span.end > time);
        while let Some(span) = self.ahead.next_if(|begin| begin <= time)? {
            extra_ns = extra_ns.saturating_add(span.extra_ns);
            self.open.extend((span.end > time).then_some(span));
        }
        Ok(extra_ns)
    }
}

fn is_teamwork(role: RegionRole) -> bool {
    matches!(role, RegionRole::Parallel | RegionRole::Task)
}

/// Whether a worker does work that its master's team was given.
pub(crate) fn is_in_team(stack: &CallStack<'_>) -> bool {
    stack.frames().first().is_some_and(|frame| is_teamwork(frame.role))
}

/// Follows how long computation takes on one location.
pub(crate) struct Pacer {
    own: OpenSpans,
    /// A team's workers are inside whatever their master was in when it forked.
    of_master: Option<OpenSpans>,
    factor: f64,
    since: u64,
    added_ns: f64,
}

impl Pacer {
    /// The factor for what follows and the computation to add at once, if either is news.
    pub fn visit(&mut self, time: u64, stack: &CallStack<'_>) -> Result<Option<(f64, u64)>> {
        let extra_ns = self.own.advance(time)?;
        let mut factor: f64 = self.own.open.iter().map(|span| span.factor).product();
        if let Some(of_master) = self.of_master.as_mut().filter(|_| is_in_team(stack)) {
            of_master.advance(time)?;
            let is_inherited =
                |span: &&Span| span.is_serial && self.own.open.iter().all(|own| own.change != span.change);
            factor *= of_master.open.iter().filter(is_inherited).map(|span| span.factor).product::<f64>();
        }
        if stack.activity() != Activity::Computing {
            factor = 1.0;
        }
        if factor == self.factor && extra_ns == 0 {
            return Ok(None);
        }
        self.added_ns += (self.factor - 1.0) * (time - self.since) as f64 + extra_ns as f64;
        self.factor = factor;
        self.since = time;
        Ok(Some((factor, extra_ns)))
    }

    /// How much longer the location has computed; negative if shorter.
    pub fn added_ns(&self) -> f64 {
        self.added_ns
    }
}
