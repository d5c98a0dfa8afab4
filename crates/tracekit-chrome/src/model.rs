//! What each event of a file means.

use std::path::Path;

use rustc_hash::FxHashMap;
use tracekit_core::spool::{Spool, Writer};
use tracekit_core::{Code, Context, CopyDirection, Error, Place, Position, Result};
use tracekit_spans::{Fact, Placement, Point, Process, Recorder, Span, StreamWait, TrackKind};

use crate::document::{self, Visitor};
use crate::json::Raw;
use crate::kineto::{self, Category, Groups, Purpose};
use crate::pairs::{self, Half, Role};
use crate::record::Record;
use crate::text::Text;
use crate::tracks::{Producer, Tracks};

pub(crate) fn decode(path: &Path, context: &Context, recorder: &mut Recorder<'_>) -> Result<()> {
    let halves = Spool::new(context, 1);
    let mut text = Text::open(path, context)?;
    let mut decoder = Decoder::new(path, context, recorder, halves.writer(0));
    let outcome = document::read(&mut text, &mut decoder).and_then(|()| text.peek());
    let last_time = decoder.finish()?;
    let findings = &mut recorder.part.findings;
    match outcome {
        Ok(None) => {}
        Ok(Some(_)) => findings.note(Code::TrailingData, "", Position::at(path, text.place())),
        Err(error) => context.tolerate(error, findings)?,
    }
    if text.was_mended {
        findings.note(Code::NameChanged, "control characters became spaces", Position::file(path));
    }
    pairs::join(&halves.finish()?, last_time, path, recorder)
}

#[derive(Clone, Copy)]
struct Name {
    id: u32,
    purpose: Purpose,
}

struct Decoder<'a, 'b> {
    path: &'a Path,
    context: &'a Context,
    recorder: &'a mut Recorder<'b>,
    halves: Writer<'a, Half>,
    producer: Producer,
    host: String,
    /// By their text in the file.
    names: FxHashMap<Vec<u8>, Name>,
    tracks: Tracks,
    groups: Groups,
    last_time: i64,
    with_arguments: u64,
}

impl Visitor for Decoder<'_, '_> {
    fn property(&mut self, key: &[u8], value: Raw<'_>) -> Result<()> {
        let part = &mut self.recorder.part;
        match key {
            b"schemaVersion" | b"deviceProperties" => self.producer = Producer::Kineto,
            b"distributedInfo" => {
                self.producer = Producer::Kineto;
                self.groups.declare(value);
                for (name, key) in [("backend", "backend"), ("NCCL version", "nccl_version")] {
                    let value = value.get(key);
                    part.properties.extend((!value.is_absent()).then(|| (name.to_owned(), value.text())));
                }
            }
            b"baseTimeNanoseconds" => part.zero_ns = value.number(),
            b"host_name" => self.host = value.text(),
            b"beginningOfTime" => {
                self.producer = Producer::Clang;
                part.zero_ns = value.nanoseconds();
                part.is_written_on_leaving = true;
            }
            b"viztracer_metadata" => part.is_written_on_leaving = true,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn event(&mut self, record: &Record<'_>, place: Place) -> Result<()> {
        let added = self.add(record, place);
        added.or_else(|error| self.context.tolerate(error.at(self.path, place), &mut self.recorder.part.findings))
    }
}

impl<'a, 'b> Decoder<'a, 'b> {
    fn new(path: &'a Path, context: &'a Context, recorder: &'a mut Recorder<'b>, halves: Writer<'a, Half>) -> Self {
        Self {
            path,
            context,
            recorder,
            halves,
            producer: Producer::Other,
            host: String::new(),
            names: FxHashMap::default(),
            tracks: Tracks::default(),
            groups: Groups::default(),
            last_time: i64::MIN,
            with_arguments: 0,
        }
    }

    /// Returns the file's last time.
    fn finish(self) -> Result<i64> {
        let whole = Process { rank: self.groups.rank, host: self.host, ..Process::default() };
        self.tracks.finish(self.producer, whole, self.recorder);
        self.groups.finish(self.recorder);
        self.recorder.part.world_size = self.groups.world_size;
        self.recorder.count_dropped("arguments of spans", self.with_arguments);
        if self.producer == Producer::Kineto {
            self.recorder.part.properties.push(("producer".to_owned(), "PyTorch profiler".to_owned()));
        }
        self.halves.finish()?;
        Ok(self.last_time)
    }

    fn add(&mut self, record: &Record<'_>, place: Place) -> Result<()> {
        match record.phase.bare() {
            b"X" => self.complete(record),
            b"B" => self.half(record, Role::Begin),
            b"E" => self.half(record, Role::End),
            b"b" | b"S" => self.half(record, Role::AsyncBegin),
            b"e" | b"F" => self.half(record, Role::AsyncEnd),
            b"s" | b"t" | b"f" if self.is_kineto(record) && kineto::is_launch_flow(record.category.bare()) => Ok(()),
            b"s" => self.half(record, Role::FlowStart),
            b"t" => self.half(record, Role::FlowStep),
            b"f" => self.half(record, Role::FlowEnd),
            b"i" | b"I" | b"n" | b"R" => self.instant(record),
            b"C" => self.counter(record),
            b"M" => match self.tracks.add_metadata(record)? {
                true => Ok(()),
                false => self.drop("labels and sort indices"),
            },
            // Some producers begin or end with an empty event.
            b"" if record.time.is_absent() && record.name.is_absent() => Ok(()),
            b"" => Err(Error::malformed("an event has no \"ph\"")),
            b"P" | b"N" | b"O" | b"D" | b"V" | b"v" | b"c" | b"(" | b")" | b"T" | b"p" | b"=" => {
                self.drop(&format!("events of phase {}", record.phase.text()))
            }
            _ => {
                let detail = format!("phase {:.8}", record.phase.text());
                self.recorder.part.findings.note(Code::UnknownRecord, &detail, Position::at(self.path, place));
                Ok(())
            }
        }
    }

    fn drop(&mut self, what: &str) -> Result<()> {
        self.recorder.count_dropped(what, 1);
        Ok(())
    }

    /// Other producers have categories such as `kernel` too, but no `correlation`.
    fn is_kineto(&self, record: &Record<'_>) -> bool {
        self.producer == Producer::Kineto || !record.correlation.is_absent()
    }

    fn time(&mut self, record: &Record<'_>) -> Result<i64> {
        let time = record.time.nanoseconds().ok_or_else(|| Error::malformed("an event has no valid \"ts\""))?;
        self.last_time = self.last_time.max(time);
        Ok(time)
    }

    #[inline]
    fn name(&mut self, raw: Raw<'_>) -> Result<Name> {
        match self.names.get(raw.0) {
            Some(&name) => Ok(name),
            None => self.add_name(raw.0, || raw.text()),
        }
    }

    #[cold]
    fn add_name(&mut self, key: &[u8], text: impl FnOnce() -> String) -> Result<Name> {
        if str::from_utf8(key).is_err() {
            self.recorder.part.findings.note(Code::InvalidText, "", Position::file(self.path));
        }
        let text = text();
        let name = Name { purpose: Purpose::of(&text), id: self.recorder.add_name(text)? };
        self.names.insert(key.to_vec(), name);
        Ok(name)
    }

    fn complete(&mut self, record: &Record<'_>) -> Result<()> {
        let category = if self.is_kineto(record) { Category::named(record.category.bare()) } else { Category::Host };
        let kind = match category {
            Category::Host => TrackKind::Thread,
            Category::Kernel | Category::Copy | Category::Fill => TrackKind::Stream,
            Category::Overhead => TrackKind::Overhead,
            Category::Synchronisation => return self.synchronisation(record),
            Category::DeviceAnnotation => return self.drop("copies of ranges on GPU streams"),
            Category::Window => return self.drop("the profiler's recording window"),
        };
        let begin = self.time(record)?;
        let length = if record.duration.is_absent() { Some(0) } else { record.duration.nanoseconds() };
        let end = begin.saturating_add(length.ok_or_else(|| Error::malformed("an event has no valid \"dur\""))?);
        self.last_time = self.last_time.max(end);

        let name = self.name(record.name)?;
        let track = self.tracks.of(record, kind, self.recorder)?;
        let identity = &mut self.tracks.identities[track as usize];
        identity.spans += 1;
        identity.totals += u64::from(begin == 0 && record.name.bare().starts_with(b"Total "));
        self.with_arguments += u64::from(!record.arguments.is_absent());
        if kind == TrackKind::Stream {
            self.producer = Producer::Kineto;
        }
        let fact = self.fact(record.arguments, category, name.purpose, track)?;
        let correlation = record.correlation.number();
        self.recorder.span(Span { track, name: name.id, begin, end, placement: Placement::Nested, correlation }, fact)
    }

    fn fact(&mut self, arguments: Raw<'_>, category: Category, purpose: Purpose, track: u32) -> Result<Option<Fact>> {
        let copy = |direction| Fact::Copy { direction, bytes: arguments.get("bytes").number().unwrap_or(0) };
        Ok(Some(match (category, purpose) {
            (Category::Fill, _) => copy(CopyDirection::Fill),
            (Category::Copy, Purpose::Copy(direction)) => copy(direction),
            (Category::Copy, _) => copy(CopyDirection::Unknown),
            (Category::Kernel, Purpose::NcclKernel(operation)) => {
                self.groups.of_kernel(operation, arguments, track, self.recorder)?
            }
            (Category::Host, Purpose::NcclRange(operation)) => {
                Fact::Announces { operation, bytes: kineto::input_bytes(arguments) }
            }
            (Category::Host, Purpose::Gloo(operation)) => {
                self.producer = Producer::Kineto;
                self.groups.of_gloo(operation, arguments, track, self.recorder)?
            }
            _ => return Ok(None),
        }))
    }

    /// Tells a host's call which stream it waits for. Without that, it waits for all.
    fn synchronisation(&mut self, record: &Record<'_>) -> Result<()> {
        let stream = match record.name.bare() {
            b"Stream Sync" => record.arguments.get("stream"),
            b"Event Sync" => record.arguments.get("wait_on_stream"),
            b"Context Sync" => return Ok(()),
            b"Stream Wait Event" => return self.stream_wait(record),
            _ => return self.drop("synchronisation of an unknown kind"),
        };
        let (Some(_), Some(correlation)) = (stream.number::<u32>(), record.correlation.number()) else { return Ok(()) };
        let time = self.time(record)?;
        let track = self.tracks.find(record.process, stream, TrackKind::Stream, self.recorder)?;
        self.recorder.point(track, time, Point::Awaited(correlation))
    }

    fn stream_wait(&mut self, record: &Record<'_>) -> Result<()> {
        let source = record.arguments.get("wait_on_stream");
        let recorded = record.arguments.get("wait_on_cuda_event_record_corr_id").number();
        let (Some(_), Some(recorded), Some(correlation)) =
            (source.number::<u32>(), recorded, record.correlation.number())
        else {
            return self.drop("waits of a stream for an unknown event");
        };
        let time = self.time(record)?;
        let source = self.tracks.find(record.process, source, TrackKind::Stream, self.recorder)?;
        let track = self.tracks.of(record, TrackKind::Stream, self.recorder)?;
        self.recorder.point(track, time, Point::StreamWait(StreamWait { correlation, source, recorded }))
    }

    fn half(&mut self, record: &Record<'_>, role: Role) -> Result<()> {
        let time = self.time(record)?;
        let track = self.tracks.of(record, TrackKind::Thread, self.recorder)?;
        let mut name = 0;
        if matches!(role, Role::Begin | Role::AsyncBegin) {
            name = self.name(record.name)?.id;
            self.tracks.identities[track as usize].spans += 1;
            self.with_arguments += u64::from(!record.arguments.is_absent());
        }
        let key = match role {
            Role::Begin | Role::End => track.into(),
            Role::AsyncBegin | Role::AsyncEnd => {
                pairs::key_of((record.process.bare(), record.category.bare(), record.id.bare()))
            }
            Role::FlowStart | Role::FlowStep | Role::FlowEnd => {
                pairs::key_of((record.category.bare(), record.id.bare()))
            }
        };
        self.halves.push(0, &Half { role, time, track, name, key, order: self.recorder.next_order() })
    }

    fn instant(&mut self, record: &Record<'_>) -> Result<()> {
        if self.producer == Producer::Kineto && record.process.number::<i64>().is_none() {
            return self.drop("the profiler's recording window");
        }
        let time = self.time(record)?;
        let name = self.name(record.name)?;
        let track = self.tracks.of(record, TrackKind::Thread, self.recorder)?;
        self.recorder.point(track, time, Point::Instant(name.id))
    }

    /// Each argument is a series of its own.
    fn counter(&mut self, record: &Record<'_>) -> Result<()> {
        let time = self.time(record)?;
        let track = self.tracks.find(record.process, Raw::default(), TrackKind::Counters, self.recorder)?;
        for (series, value) in record.arguments.members() {
            let Some(value) = value.number() else {
                self.drop("values of counters that are not numbers")?;
                continue;
            };
            let parts = [record.name, record.id, series];
            let key = parts.map(|part| part.0).join(&0);
            let text =
                || parts.map(Raw::text).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
            let name = self.names.get(&key).copied().map_or_else(|| self.add_name(&key, text), Ok)?;
            self.recorder.point(track, time, Point::Counter { name: name.id, value })?;
        }
        Ok(())
    }
}
