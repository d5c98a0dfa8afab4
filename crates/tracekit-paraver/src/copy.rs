//! Paraver to Paraver: every line is checked, and written as it was.

use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{Code, Findings, Position, Result, text};

use crate::read::block::{Block, Line};
use crate::read::body::Body;
use crate::read::opened::{Opened, read_companion};
use crate::record::{Millions, Parser, Record};
use crate::write::{Files, Sink, views};
use crate::{extrae, names};

pub(crate) fn copy(trace: &Opened, destination: &Destination, with_views: bool) -> Result<Written> {
    let (context, path) = (&trace.context, &trace.path);
    let mut files = Files::claim(destination, with_views)?;
    for extension in ["pcf", "row"] {
        let original = names::existing_companion(path, extension);
        // `x.prv.gz` beside `x.prv` shares its companions.
        let target = names::companion(&destination.path, extension).canonicalize();
        if !target.is_ok_and(|target| original.canonicalize().is_ok_and(|original| original == target)) {
            let staged = files.claim_companion(extension)?;
            // Opening the trace has reported any damage.
            if let Some(content) = read_companion(&original, context, &mut Findings::default())? {
                OutputFile::write(&staged, &with_plain_newlines(text::without_bom(&content)))?;
            }
        }
    }
    let (preamble, mut body) = Body::open(path)?;
    let mut tally = body.begin(&preamble, context)?;
    let mut sink = Sink::create(&files.prv, &preamble.text)?;
    let block_bytes = context.buffer_bytes();
    sink.pump(
        |block: &mut Block| body.take(block, block_bytes, context),
        |block, output| {
            output.clear();
            let mut parser = Parser::new(&preamble.header, Millions::default());
            block.for_each_line(path, context, &mut parser, |line| {
                copy_line(line, context.salvage(), output);
                Ok(())
            })?;
            Ok(output.len())
        },
        |block| tally.add(block),
    )?;
    sink.finish()?;
    let counters = trace.pcf.types.iter().filter(|&(&event_type, _)| views::shows(extrae::metric_kind(event_type)));
    let counters = counters.map(|(&event_type, declared)| (event_type, declared.label.as_str()));
    let declared = &trace.pcf.types;
    let may_have =
        |event_type| declared.contains_key(&event_type) || (declared.is_empty() && extrae::is_plain_call(event_type));
    views::write(&files.views, may_have, counters)?;
    let mut findings = tally.findings.always;
    findings.merge(trace.findings.clone());
    Ok(Written { files: files.commit()?, findings })
}

fn copy_line(line: Line<'_>, is_salvaging: bool, output: &mut Vec<u8>) {
    match line.record {
        Record::Blank => {}
        // With the damaged lines before it gone, it could become part of the preamble.
        Record::LateCommunicator if is_salvaging => {
            line.findings.always.note(Code::RecordDropped, "communicator line among the records", Position::Trace);
        }
        _ => {
            output.extend_from_slice(line.text.trim_ascii_end());
            output.push(b'\n');
        }
    }
}

/// Paraver silently loses every name in a `.pcf` with CRLF.
fn with_plain_newlines(content: &[u8]) -> Vec<u8> {
    let lines = content.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.collect::<Vec<_>>().join(&b'\n')
}
