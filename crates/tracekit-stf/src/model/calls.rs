//! The records that belong to one location: enters, leaves, counter values and whatever else marks its time.

use std::path::{Path, PathBuf};

use tracekit_core::spool::{self, Fields, Reader, Words};
use tracekit_core::{
    Code, Detail, Error, Findings, LocationId, Place, Position, RegionId, Result, Sample, Samples, Value, ValueType,
};

use super::StfSource;
use crate::read::{Declarations, StoredCounts};
use crate::record::{Field, Kind, Record, Stream, remark};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// `None` for a function that is not defined.
    Enter(Option<RegionId>),
    /// It names no function, and ends the innermost call.
    Leave,
    /// They are in [`Decoder::samples`].
    Samples,
    Mark,
    /// The location's `MPI_Irecv` of this number gets no receive.
    NoPost(u32),
}

/// An enter or a leave from a file that several locations share.
pub(super) struct SpooledCall {
    pub(super) ticks: u64,
    pub(super) step: Step,
}

const LEAVE: u8 = 0;
const ENTER: u8 = 1;
const ENTER_UNDEFINED: u8 = 2;
const NO_POST: u8 = 3;

impl spool::Record for SpooledCall {
    #[inline]
    fn pack(&self, words: &mut Words) {
        let (kind, small) = match self.step {
            Step::Enter(Some(region)) => (ENTER, region.0),
            Step::Enter(None) => (ENTER_UNDEFINED, 0),
            Step::NoPost(call) => (NO_POST, call),
            Step::Leave | Step::Samples | Step::Mark => (LEAVE, 0),
        };
        Fields { key: self.ticks, kind, small, words: [] }.write(words);
    }

    #[inline]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [] } = Fields::read(record);
        let step = match kind {
            ENTER => Step::Enter(Some(RegionId(small))),
            ENTER_UNDEFINED => Step::Enter(None),
            NO_POST => Step::NoPost(small),
            _ => Step::Leave,
        };
        Self { ticks: key, step }
    }
}

/// Turns the records of one file into steps, and counts what has no counterpart.
pub(super) struct Decoder<'a> {
    pub(super) declarations: &'a Declarations,
    pub(super) path: &'a Path,
    pub(super) detail: Detail,
    pub(super) samples: &'a mut Vec<Sample>,
}

impl Decoder<'_> {
    #[inline(always)]
    pub(super) fn step(&mut self, record: &Record<'_>, findings: &mut Findings) -> Option<(LocationId, Step)> {
        let step = match record.kind() {
            Kind::AddTime | Kind::SubTime | Kind::Definition => return None,
            Kind::Leave => Step::Leave,
            Kind::Enter => {
                let region = self.declarations.ids.functions.get(&record.get(Field::Function)).copied();
                Step::Enter(region.or_else(|| self.undefined("function", record, findings)))
            }
            Kind::CounterValue if self.detail.contains(Detail::COUNTERS) => self.read_samples(record, findings),
            Kind::CounterValue => Step::Mark,
            Kind::Comment if record.text(Field::Text).is_empty() => Step::Mark,
            Kind::Comment if let Some(call) = call_without_post(record) => Step::NoPost(call),
            _ => {
                self.dropped(record.name(), record, findings);
                let willy = record.find(Field::Time).and(record.find(Field::Willy));
                return Some((self.declarations.location(willy?)?, Step::Mark));
            }
        };
        self.location(record, Field::Willy, findings).map(|location| (location, step))
    }

    fn read_samples(&mut self, record: &Record<'_>, findings: &mut Findings) -> Step {
        self.samples.clear();
        for (counter, bits) in record.column(Field::Counters).zip(record.column(Field::Values)) {
            let metric = self.declarations.ids.counters.get(&counter).copied();
            let Some(metric) = metric.or_else(|| self.undefined("counter", record, findings)) else { continue };
            let value = match self.declarations.definitions.metrics[metric.index()].value_type {
                ValueType::Unsigned => Value::Unsigned(bits),
                ValueType::Signed => Value::Signed(bits as i64),
                ValueType::Float => Value::Float(f64::from_bits(bits)),
            };
            self.samples.push(Samples::pack(metric, value));
        }
        if self.samples.is_empty() { Step::Mark } else { Step::Samples }
    }

    #[inline(always)]
    pub(super) fn location(&self, record: &Record<'_>, field: Field, findings: &mut Findings) -> Option<LocationId> {
        self.declarations.location(record.get(field)).or_else(|| self.undefined("process or thread", record, findings))
    }

    /// Counts a reference that leads nowhere, and returns `None`.
    #[cold]
    pub(super) fn undefined<T>(&self, what: &str, record: &Record<'_>, findings: &mut Findings) -> Option<T> {
        findings.note(Code::UndefinedReference, what, self.position(record));
        None
    }

    #[cold]
    pub(super) fn dropped(&self, what: &str, record: &Record<'_>, findings: &mut Findings) {
        if record.lacks_fields() {
            findings.note(Code::UnknownRecord, &format!("{what} with other fields"), self.position(record));
        } else if self.detail == Detail::EVERYTHING {
            findings.note(Code::RecordDropped, what, self.position(record));
        }
    }

    pub(super) fn position(&self, record: &Record<'_>) -> Position {
        Position::at(self.path, Place::Byte(record.offset))
    }
}

fn call_without_post(comment: &Record<'_>) -> Option<u32> {
    str::from_utf8(comment.text(Field::Text)).ok()?.strip_prefix(remark::NO_POST)?.parse().ok()
}

/// The steps of one location, in the order they were recorded.
pub(super) enum Steps {
    OwnFile { stream: Stream, path: PathBuf, enters: u64 },
    Spooled(Reader<SpooledCall>),
}

impl Steps {
    pub(super) fn open(source: &StfSource, location: LocationId, findings: &mut Findings) -> Result<Self> {
        if let Some(file) = source.own_files.of(location, &source.trace).filter(|file| file.bytes.is_some())
            && let Some(stream) = source.trace.index.open(file, findings)?
        {
            return Ok(Self::OwnFile { stream, path: file.path.clone(), enters: 0 });
        }
        Ok(Self::Spooled(source.scattered.calls.reader(location.index())))
    }

    /// The next step, with its ticks.
    #[inline(always)]
    pub(super) fn next(
        &mut self,
        source: &StfSource,
        location: LocationId,
        samples: &mut Vec<Sample>,
        findings: &mut Findings,
    ) -> Result<Option<(u64, Step)>> {
        let (stream, path, enters) = match self {
            Self::Spooled(reader) => return Ok(reader.next_record()?.map(|call| (call.ticks, call.step))),
            Self::OwnFile { stream, path, enters } => (stream, path, enters),
        };
        let mut decoder = Decoder { declarations: &source.trace.declarations, path, detail: source.detail, samples };
        while let Some(record) = stream.next(findings)? {
            let ticks = record.ticks;
            *enters += u64::from(record.kind() == Kind::Enter);
            match decoder.step(&record, findings) {
                Some((owner, step)) if owner == location => return Ok(Some((ticks, step))),
                Some(_) => {
                    stream.tolerate(Error::malformed("the index gives this file to another thread"), findings)?
                }
                None => {}
            }
        }
        let stored = source.stored.calls[location.index()];
        if *enters < stored && !stream.was_cut_short() {
            stream.tolerate(StoredCounts::shortfall("calls", *enters, stored), findings)?;
        }
        Ok(None)
    }
}
