//! What each GPU runs, over all its streams. The profile and the device efficiencies both come from it.
//!
//! Streams run side by side, so a device's times are the lengths of unions. Each stream's changes are spooled by
//! device, and swept in time order.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::observer::{Observer, scan};
use crate::spool::{Fields, Record, Sorted, Spool, Words, Writer};
use crate::walker::CallStack;
use crate::{Activity, Batch, Definitions, EventKind, LocationId, RegionRole, Result, Timeline, ordered};

/// One GPU, as one rank uses it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Device {
    pub rank: u32,
    /// Its [`crate::Location::device`].
    pub number: u32,
    pub streams: Vec<LocationId>,
}

impl Device {
    /// The devices of the selected ranks, by rank and then number.
    pub fn all(definitions: &Definitions) -> Vec<Self> {
        let mut streams: BTreeMap<(u32, u32), Vec<LocationId>> = BTreeMap::new();
        for (id, location) in (0..).zip(&definitions.locations) {
            if let Some(number) = location.device
                && definitions.processes[location.rank as usize].selected
            {
                streams.entry((location.rank, number)).or_default().push(LocationId(id));
            }
        }
        streams.into_iter().map(|((rank, number), streams)| Self { rank, number, streams }).collect()
    }

    /// The same in every format.
    pub fn name(&self) -> String {
        format!("GPU {}", self.number)
    }
}

/// How many of a device's streams run each kind of work.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Running {
    /// Kernels other than collectives.
    pub computations: u32,
    pub collectives: u32,
    /// Copies and fills.
    pub copies: u32,
}

/// A device's totals. Each time is the length of a union over its streams.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct DeviceTime {
    /// How many kernels began, collectives included.
    pub kernels: u64,
    /// In any kernel, collectives included.
    pub kernel_ns: u64,
    /// In a kernel that is not a collective: the useful time.
    pub computing_ns: u64,
    pub collective_ns: u64,
    /// In a collective while another kernel computes.
    pub overlap_ns: u64,
    pub copy_ns: u64,
    /// In any kernel, copy or fill.
    pub busy_ns: u64,
}

impl DeviceTime {
    /// Counts a stretch of time.
    pub fn add(&mut self, running: Running, duration: u64) {
        let computes = running.computations > 0;
        let communicates = running.collectives > 0;
        let copies = running.copies > 0;
        let time_if = |holds: bool| if holds { duration } else { 0 };
        self.kernel_ns += time_if(computes || communicates);
        self.computing_ns += time_if(computes);
        self.collective_ns += time_if(communicates);
        self.overlap_ns += time_if(computes && communicates);
        self.copy_ns += time_if(copies);
        self.busy_ns += time_if(computes || communicates || copies);
    }
}

/// The work of every device, in time order. It holds part of the memory budget.
pub struct DeviceWork {
    devices: Vec<Device>,
    changes: Sorted<Change>,
}

impl DeviceWork {
    /// Reads the calls of the streams, and of no other location. A trace without any costs nothing.
    pub fn collect(timeline: &Timeline) -> Result<Self> {
        let definitions = timeline.definitions();
        let devices = Device::all(definitions);
        let spool = Spool::new(timeline.context(), devices.len().max(1));
        let mut device_of = BTreeMap::new();
        for (index, device) in devices.iter().enumerate() {
            device_of.extend(device.streams.iter().map(|&stream| (stream, index)));
        }
        if !devices.is_empty() {
            let is_stream = |location| device_of.contains_key(&location);
            scan(&timeline.calls_only(), "reading devices", is_stream, |task| Recorder {
                definitions,
                device_of: &device_of,
                changes: spool.writer(task.order()),
                device: 0,
                stack: CallStack::new(definitions, LocationId(0)),
                work: Work::Nothing,
                latest: 0,
            })?;
        }
        Ok(Self { devices, changes: spool.finish()? })
    }

    /// Also those that ran nothing.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The totals of each of [`DeviceWork::devices`] within `window`, which may be `0..u64::MAX`.
    pub fn totals(&self, window: Range<u64>) -> Result<Vec<DeviceTime>> {
        let indices: Vec<_> = (0..self.devices.len()).collect();
        ordered::map(&indices, |&device| {
            let mut total = DeviceTime::default();
            self.sweep(device, |stretch, running, change| {
                let begin = stretch.start.max(window.start);
                let end = stretch.end.min(window.end);
                total.add(running, end.saturating_sub(begin));
                total.kernels += u64::from(change.begins_kernel && window.contains(&change.time));
            })?;
            Ok(total)
        })
    }

    /// Visits in order the stretches in which a device, given by its index, runs anything.
    pub fn for_each_stretch(&self, device: usize, mut visit: impl FnMut(Range<u64>, Running)) -> Result<()> {
        self.sweep(device, |stretch, running, _| {
            if !stretch.is_empty() && running != Running::default() {
                visit(stretch, running);
            }
        })
    }

    /// Visits each change, with the stretch that it ends and what ran in that.
    fn sweep(&self, device: usize, mut visit: impl FnMut(Range<u64>, Running, &Change)) -> Result<()> {
        let mut streams_by_work = [0_u32; Work::ALL.len()];
        streams_by_work[Work::Nothing as usize] = self.devices[device].streams.len() as u32;
        let mut since = 0;
        self.changes.for_each(device, |change| {
            let [_, computations, collectives, copies] = streams_by_work;
            visit(since..change.time, Running { computations, collectives, copies }, &change);
            streams_by_work[change.from as usize] -= 1;
            streams_by_work[change.to as usize] += 1;
            since = change.time;
            Ok(())
        })
    }
}

/// What one stream runs.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Work {
    Nothing,
    Computation,
    Collective,
    Copy,
}

impl Work {
    /// In the order of the discriminants.
    const ALL: [Self; 4] = [Self::Nothing, Self::Computation, Self::Collective, Self::Copy];

    fn of(stack: &CallStack<'_>) -> Self {
        // A collective's kernel may have any state, so its call decides.
        if stack.communicating_call().is_some() {
            return Self::Collective;
        }
        match stack.activity() {
            Activity::Computing => Self::Computation,
            Activity::Offloading => Self::Copy,
            _ => Self::Nothing,
        }
    }
}

/// One stream turns from one kind of work to another, or begins a kernel.
struct Change {
    time: u64,
    from: Work,
    to: Work,
    begins_kernel: bool,
}

impl Record for Change {
    fn pack(&self, words: &mut Words) {
        let small = u32::from_le_bytes([self.from as u8, self.to as u8, 0, 0]);
        Fields { key: self.time, kind: self.begins_kernel.into(), small, words: [] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [] } = Fields::read(record);
        let [from, to, ..] = small.to_le_bytes().map(usize::from);
        Self { time: key, from: Work::ALL[from], to: Work::ALL[to], begins_kernel: kind != 0 }
    }
}

struct Recorder<'a> {
    definitions: &'a Definitions,
    device_of: &'a BTreeMap<LocationId, usize>,
    changes: Writer<'a, Change>,
    device: usize,
    stack: CallStack<'a>,
    work: Work,
    latest: u64,
}

impl Recorder<'_> {
    fn change(&mut self, to: Work, begins_kernel: bool) -> Result<()> {
        let from = std::mem::replace(&mut self.work, to);
        if from == to && !begins_kernel {
            return Ok(());
        }
        self.changes.push(self.device, &Change { time: self.latest, from, to, begins_kernel })
    }

    /// Whether the innermost call is a kernel, and not a part of another one.
    fn is_at_outermost_kernel(&self) -> bool {
        let is_kernel = |role| matches!(role, RegionRole::Kernel | RegionRole::Function | RegionRole::Collective);
        match self.stack.frames() {
            [callers @ .., call] => is_kernel(call.role) && !callers.iter().rev().any(|caller| is_kernel(caller.role)),
            [] => false,
        }
    }
}

impl Observer for Recorder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        self.device = self.device_of[&location];
        self.stack = CallStack::new(self.definitions, location);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            self.stack.observe(&event);
            self.latest = event.time;
            let begins_kernel = matches!(event.kind, EventKind::Enter(_)) && self.is_at_outermost_kernel();
            self.change(Work::of(&self.stack), begins_kernel)?;
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        self.change(Work::Nothing, false)
    }

    fn finish(self) -> Result<()> {
        self.changes.finish()
    }
}
