//! STF to STF, record by record. An intact trace comes out byte for byte.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{
    Code, Context, Detail, Error, ErrorKind, Findings, Input, IoContext, Result, Severity, Timeline, ordered,
};

use super::{Component, Content, Index, Reader, Trace};
use crate::model;
use crate::record::{Field, Kind, Record, Stream};
use crate::write::StagedTrace;

/// What became of a component.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Copied {
    Whole,
    Part,
    Nothing,
}

/// Never passes damage on. If leaving out the unreadable records does not make a salvaged trace whole, what the model
/// can read of it is written instead.
pub(super) fn copy(trace: &Arc<Trace>, protocol: Option<&Path>, destination: &Destination) -> Result<Written> {
    if let Some(declarations) = trace.index.missing().find(|component| component.content == Content::Declarations) {
        return Err(Error::missing(&declarations.path).beyond_salvage());
    }
    let context = &trace.index.context;
    let mut staged = StagedTrace::new(destination)?;
    let of_copying = copy_files(trace, protocol, &mut staged)?;
    // Only the model compares the files with each other.
    let of_reading = read_through(&model::timeline(trace, Detail::COMMUNICATION, context)?)?;
    if !is_damaged(&of_reading) && !is_damaged(&of_copying) {
        return Ok(Written { files: staged.commit()?, findings: of_copying });
    }
    if is_whole(&staged.index, context)? {
        let findings = if is_damaged(&of_reading) { of_reading } else { of_copying };
        return Ok(Written { files: staged.commit()?, findings });
    }
    drop(staged);
    let timeline = model::timeline(trace, Detail::EVERYTHING, context)?;
    let mut written = crate::write(&timeline, destination)?;
    written.findings.merge(timeline.findings());
    Ok(written)
}

fn is_damaged(findings: &Findings) -> bool {
    Code::ALL.iter().any(|&code| code.severity() == Severity::Error && findings.count(code) > 0)
}

fn read_through(timeline: &Timeline) -> Result<Findings> {
    timeline.map_tasks("checking", |task| task.locations().try_for_each(|each| timeline.scan(each, |_| Ok(()))))?;
    Ok(timeline.findings())
}

/// Whether the trace reads without salvaging.
fn is_whole(index: &Path, context: &Context) -> Result<bool> {
    let strict = Context::new(context.memory(), context.scratch().to_owned(), false, context.progress().clone());
    match Reader::open(index, &strict).and_then(|reader| read_through(&reader.timeline(Detail::COMMUNICATION)?)) {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
        Err(_) => Ok(false),
    }
}

fn copy_files(trace: &Trace, protocol: Option<&Path>, staged: &mut StagedTrace) -> Result<Findings> {
    let index = &trace.index;
    let mut findings = trace.findings.clone();
    index.require_components(&mut findings)?;
    let jobs = index.components.iter().map(|component| Ok((component, staged.claim(&component.suffix)?)));
    let jobs = jobs.collect::<Result<Vec<_>>>()?;
    index.context.progress().begin("copying", index.components.iter().filter_map(|each| each.bytes).sum());

    let (events, others): (Vec<_>, Vec<_>) = jobs.iter().partition(|(component, _)| component.holds_events());
    let outcomes = ordered::map(&events, |(component, target)| copy_component(index, component, target, |_| true))?;
    let mut left_out = FxHashSet::default();
    let mut stale_anchors = FxHashSet::default();
    let mut is_whole = true;
    for ((component, _), (copied, found)) in events.iter().zip(outcomes) {
        findings.merge(found);
        if copied != Copied::Whole {
            is_whole = false;
            stale_anchors.extend(component.anchors);
        }
        if copied == Copied::Nothing {
            left_out.extend(component.anchors.into_iter().chain([component.id]));
        }
    }
    for (component, target) in others {
        match component.content {
            Content::Anchors if component.bytes.is_none() || stale_anchors.contains(&component.id) => {}
            Content::Anchors => copy_file(&component.path, target)?,
            content => {
                // The counts of the whole trace would make a salvaged one look cut short.
                let keep = |record: &Record<'_>| is_whole || record.kind() != Kind::Summary;
                let (_, found) = copy_component(index, component, target, keep)?;
                // Opening the trace has reported on the declarations.
                if content == Content::Statistics {
                    findings.merge(found);
                }
            }
        }
    }
    copy_index(index, &staged.index, &left_out)?;
    if let Some(protocol) = protocol {
        copy_file(protocol, &staged.protocol)?;
    }
    Ok(findings)
}

fn copy_component(
    index: &Index,
    component: &Component,
    target: &Path,
    keep: impl Fn(&Record<'_>) -> bool,
) -> Result<(Copied, Findings)> {
    let mut findings = Findings::default();
    let Some(bytes) = component.bytes else { return Ok((Copied::Nothing, findings)) };
    let Some(stream) = index.open(component, &mut findings)? else { return Ok((Copied::Nothing, findings)) };
    let copied = match copy_records(&[], stream, target, keep, &mut findings)? {
        0 => Copied::Nothing,
        _ if is_damaged(&findings) => Copied::Part,
        _ => Copied::Whole,
    };
    if copied == Copied::Nothing {
        std::fs::remove_file(target).in_file(target)?;
    }
    index.context.progress().advance(bytes)?;
    Ok((copied, findings))
}

/// Leaves out the declarations of the files with those ids, and of any whose name was refused.
fn copy_index(index: &Index, target: &Path, left_out: &FxHashSet<u64>) -> Result<()> {
    let kept: FxHashSet<u64> =
        index.components.iter().map(|each| each.id).filter(|id| !left_out.contains(id)).collect();
    let keep = |record: &Record<'_>| match record.kind() {
        Kind::File => kept.contains(&record.get(Field::Id)),
        Kind::FileContent => kept.contains(&record.get(Field::DataFile)),
        _ => true,
    };
    let stream = Stream::open(&index.path, index.header.len() as u64, Arc::default(), &index.context)?;
    // Opening the trace has reported on the index.
    copy_records(&index.header, stream, target, keep, &mut Findings::default()).map(drop)
}

/// Returns the number of records written.
fn copy_records(
    header: &[u8],
    mut stream: Stream,
    target: &Path,
    keep: impl Fn(&Record<'_>) -> bool,
    findings: &mut Findings,
) -> Result<u64> {
    let mut file = OutputFile::create(target)?;
    let (shown, mut records) = (file.path().to_owned(), 0);
    let mut buffered = BufWriter::with_capacity(crate::write::BUFFER_BYTES, &mut file);
    buffered.write_all(header).in_file(&shown)?;
    while let Some(record) = stream.next(findings)? {
        if keep(&record) {
            buffered.write_all(record.bytes()).in_file(&shown)?;
            records += 1;
        }
    }
    buffered.into_inner().map_err(io::IntoInnerError::into_error).in_file(&shown)?;
    file.finish().map(|()| records)
}

fn copy_file(source: &Path, target: &Path) -> Result<()> {
    let (mut source, mut file) = (File::open(source).in_file(source)?, OutputFile::create(target)?);
    io::copy(&mut source, &mut file).in_file(file.path())?;
    file.finish()
}
