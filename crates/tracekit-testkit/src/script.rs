//! Traces written out by hand.

use std::sync::Arc;

use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, Batch, Collective, CommId, Context, Cursor, Definitions, DeviceEvent, EventKind, Findings, LocationId,
    LocationKind, Members, MetricId, MpiCall, Payload, Result, Root, Samples, Source, ThreadEvent, Timeline, Transfer,
    Value, state,
};

/// A trace in memory. Events stay in the order they are given, so irregular traces can be written too.
#[derive(Clone, Debug)]
pub struct Script {
    pub definitions: Definitions,
    events: Vec<Batch>,
}

impl Script {
    pub fn with_ranks(ranks: usize) -> Self {
        Self::with_threads(&vec![1; ranks])
    }

    /// One process for each entry, with that many threads, two to a host.
    pub fn with_threads(threads: &[usize]) -> Self {
        Self::with_streams(threads, 0)
    }

    /// As [`Script::with_threads`], and each process has that many streams of one GPU after its threads.
    pub fn with_streams(threads: &[usize], streams: usize) -> Self {
        let mut definitions = Definitions::default();
        for (rank, &count) in threads.iter().enumerate() {
            let threads = (0..count).map(|thread| (format!("thread {thread}"), LocationKind::Thread));
            let streams = (0..streams).map(|stream| (format!("CUDA[0:{stream}]"), LocationKind::Gpu));
            definitions.add_process(format!("rank {rank}"), &format!("host{}", rank / 2), threads.chain(streams));
        }
        definitions.add_world();
        Self { events: vec![Batch::default(); definitions.locations.len()], definitions }
    }

    /// Adds the next communicator; the first one added is `CommId(1)`.
    pub fn communicator(mut self, ranks: &[u32]) -> Self {
        let name = format!("communicator {}", self.definitions.communicators.len());
        self.definitions.add_communicator(name, Members::Ranks(ranks.to_vec()));
        self
    }

    /// Appends events to a rank's master thread.
    pub fn rank(mut self, rank: u32, write: impl for<'a> FnOnce(Thread<'a>) -> Thread<'a>) -> Self {
        write(self.thread(rank, 0));
        self
    }

    pub fn thread(&mut self, rank: u32, thread: u32) -> Thread<'_> {
        let location = self.definitions.processes[rank as usize].locations.start + thread;
        Thread { definitions: &mut self.definitions, events: &mut self.events[location as usize], on: CommId::WORLD }
    }

    /// The same definitions, to be given other events.
    #[must_use]
    pub fn without_events(&self) -> Self {
        Self { definitions: self.definitions.clone(), events: vec![Batch::default(); self.events.len()] }
    }

    /// The same trace with the states that Extrae would record beside its calls.
    #[must_use]
    pub fn with_derived_states(mut self) -> Self {
        let recorded = std::mem::take(&mut self.events);
        self.events =
            (0..).zip(&recorded).map(|(id, events)| add_states(&self.definitions, LocationId(id), events)).collect();
        let states = Activity::ALL.into_iter().filter_map(state_of).map(|state| (state, format!("state {state}")));
        self.definitions.states.extend(states);
        self
    }

    /// The same events at other times.
    #[must_use]
    pub fn retimed(&self, new_time: impl Fn(LocationId, u64) -> u64) -> Self {
        let retime = |(id, events): (u32, &Batch)| {
            let mut retimed = Batch::default();
            events.iter().for_each(|event| retimed.push(new_time(LocationId(id), event.time), event.kind));
            retimed
        };
        Self { definitions: self.definitions.clone(), events: (0..).zip(&self.events).map(retime).collect() }
    }

    pub fn timeline(&self) -> Timeline {
        self.timeline_in(&Context::default())
    }

    pub fn timeline_in(&self, context: &Context) -> Timeline {
        Timeline::new(self.clone(), context)
    }
}

fn add_states(definitions: &Definitions, location: LocationId, events: &Batch) -> Batch {
    let mut stack = CallStack::new(definitions, location);
    let (mut with_states, mut current) = (Batch::default(), None);
    let mut events = events.iter().peekable();
    while let Some(event) = events.next() {
        stack.observe(&event);
        with_states.push(event.time, event.kind);
        let state = match events.peek() {
            Some(next) if next.time == event.time => continue,
            Some(_) => state_of(stack.activity_by_calls()),
            None => None,
        };
        if std::mem::replace(&mut current, state) != state {
            with_states.push(event.time, EventKind::State(state));
        }
    }
    with_states
}

fn state_of(activity: Activity) -> Option<u32> {
    match activity {
        Activity::Computing => Some(state::RUNNING),
        Activity::Communicating => Some(state::WAIT),
        Activity::ThreadSynchronisation | Activity::DeviceWait => Some(state::SYNCHRONIZATION),
        Activity::ThreadManagement => Some(state::SCHEDULING),
        Activity::Offloading => Some(state::MEMORY_TRANSFER),
        Activity::Io | Activity::Flushing => Some(state::IO),
        Activity::Untraced => Some(state::TRACING_DISABLED),
        Activity::Idle => None,
    }
}

impl Source for Script {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(Whole(self.events[location.index()].clone())))
    }

    fn weight(&self, location: LocationId) -> u64 {
        size_of_val(self.events[location.index()].words()) as u64
    }
}

struct Whole(Batch);

impl Cursor for Whole {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        std::mem::swap(batch, &mut self.0);
        Ok(false)
    }
}

/// Appends to one location. A `span` is the (begin, end) of a call.
pub struct Thread<'a> {
    definitions: &'a mut Definitions,
    events: &'a mut Batch,
    on: CommId,
}

impl Thread<'_> {
    /// The communicator of the calls that follow.
    pub fn on(self, on: CommId) -> Self {
        Self { on, ..self }
    }

    pub fn event(self, time: u64, kind: EventKind<'_>) -> Self {
        self.events.push(time, kind);
        self
    }

    pub fn mark(self, time: u64) -> Self {
        self.event(time, EventKind::Mark)
    }

    pub fn enter(self, time: u64, name: &str) -> Self {
        let region = self.definitions.region(name);
        self.event(time, EventKind::Enter(region))
    }

    pub fn leave(self, time: u64, name: &str) -> Self {
        let region = self.definitions.region(name);
        self.event(time, EventKind::Leave(region))
    }

    pub fn call(self, span: (u64, u64), name: &str) -> Self {
        self.enter(span.0, name).leave(span.1, name)
    }

    pub fn state(self, time: u64, state: Option<u32>) -> Self {
        self.definitions.states.extend(state.map(|state| (state, format!("state {state}"))));
        self.event(time, EventKind::State(state))
    }

    pub fn sample(self, time: u64, metric: MetricId, value: Value) -> Self {
        self.event(time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])))
    }

    pub fn transfer(&self, peer: u32, tag: i64, bytes: u64, request: Option<u64>) -> Transfer {
        Transfer { peer, communicator: self.on, tag, bytes, request, link: None }
    }

    pub fn send(self, span: (u64, u64), peer: u32, tag: i64, bytes: u64) -> Self {
        let send = EventKind::Send(self.transfer(peer, tag, bytes, None));
        self.enter(span.0, "MPI_Send").event(span.0, send).leave(span.1, "MPI_Send")
    }

    pub fn isend(self, span: (u64, u64), peer: u32, tag: i64, bytes: u64, request: u64) -> Self {
        let send = EventKind::Send(self.transfer(peer, tag, bytes, Some(request)));
        self.enter(span.0, "MPI_Isend").event(span.0, send).leave(span.1, "MPI_Isend")
    }

    pub fn recv(self, span: (u64, u64), peer: u32, tag: i64, bytes: u64) -> Self {
        let receive = EventKind::Receive(self.transfer(peer, tag, bytes, None));
        self.enter(span.0, "MPI_Recv").event(span.1, receive).leave(span.1, "MPI_Recv")
    }

    pub fn sendrecv(self, span: (u64, u64), peer: u32, tag: i64, bytes: u64) -> Self {
        let transfer = self.transfer(peer, tag, bytes, None);
        let sent = self.enter(span.0, "MPI_Sendrecv").event(span.0, EventKind::Send(transfer));
        sent.event(span.1, EventKind::Receive(transfer)).leave(span.1, "MPI_Sendrecv")
    }

    pub fn threading(self, time: u64, event: ThreadEvent) -> Self {
        self.event(time, EventKind::Thread(event))
    }

    /// A host call that starts the work with this id.
    pub fn launch(self, span: (u64, u64), name: &str, id: u64) -> Self {
        let launch = EventKind::Device(DeviceEvent::Launch { id: Some(id), stream: None });
        self.enter(span.0, name).event(span.0, launch).leave(span.1, name)
    }

    pub fn kernel(self, span: (u64, u64), name: &str, id: u64) -> Self {
        self.enter(span.0, name).event(span.0, EventKind::Device(DeviceEvent::Launched(id))).leave(span.1, name)
    }

    pub fn irecv(self, span: (u64, u64), request: u64) -> Self {
        self.enter(span.0, "MPI_Irecv").event(span.0, EventKind::ReceivePosted(request)).leave(span.1, "MPI_Irecv")
    }

    /// An `MPI_Wait` that completes a receive.
    pub fn wait_receive(self, span: (u64, u64), request: u64, peer: u32, tag: i64, bytes: u64) -> Self {
        let receive = EventKind::Receive(self.transfer(peer, tag, bytes, Some(request)));
        self.enter(span.0, "MPI_Wait").event(span.1, receive).leave(span.1, "MPI_Wait")
    }

    /// An `MPI_Wait` that completes a send or a collective.
    pub fn wait(self, span: (u64, u64), request: u64) -> Self {
        self.enter(span.0, "MPI_Wait").event(span.1, EventKind::RequestCompleted(request)).leave(span.1, "MPI_Wait")
    }

    /// A call such as `MPI_Bcast`, in which this rank sends and receives `bytes`. `MPI_Ibcast` needs a `request`.
    pub fn collective(self, span: (u64, u64), name: &str, root: Option<u32>, bytes: u64, request: Option<u64>) -> Self {
        let Some(MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation)) = MpiCall::from_name(name)
        else {
            panic!("{name} is not a collective");
        };
        let root = root.map_or(Root::None, Root::Rank);
        let collective = Collective {
            operation,
            communicator: self.on,
            root,
            sent: bytes,
            received: bytes,
            request,
            payload: Payload { sent: bytes, received: bytes },
        };
        self.enter(span.0, name).event(span.0, EventKind::Collective(collective)).leave(span.1, name)
    }
}
