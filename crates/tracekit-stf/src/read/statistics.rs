//! The totals that the collector stored (`.sts`).

use std::collections::BTreeMap;

use tracekit_core::{Code, Error, Findings, PairStatistics, Place, Position, RegionStatistics, Result, Statistics};

use super::{Content, Trace};
use crate::record::{Field, Kind};

/// The numbers of records that the trace should have. Files have no end mark, so only these show that one was cut
/// between two records. They may have wrapped at 32 bits, which makes them lower bounds.
#[derive(Debug)]
pub(crate) struct StoredCounts {
    pub(crate) messages: u64,
    pub(crate) collectives: u64,
    /// By location.
    pub(crate) calls: Vec<u64>,
}

impl StoredCounts {
    /// All zero if the trace has no summary.
    pub(crate) fn read(Trace { index, declarations, .. }: &Trace, findings: &mut Findings) -> Result<Self> {
        let (mut summary, mut calls) = (None, vec![0_u64; declarations.definitions.locations.len()]);
        for component in index.present(Content::Statistics) {
            let Some(mut stream) = index.open(component, findings)? else { continue };
            while let Some(record) = stream.next(findings)? {
                match (record.kind(), declarations.location(record.get(Field::Willy))) {
                    (Kind::Summary, _) => summary = Some((record.get(Field::Messages), record.get(Field::Collectives))),
                    (Kind::FunctionProfile, Some(location)) => {
                        calls[location.index()] = calls[location.index()].saturating_add(record.get(Field::Count));
                    }
                    _ => {}
                }
            }
        }
        if summary.is_none() {
            calls.fill(0);
        }
        let (messages, collectives) = summary.unwrap_or_default();
        Ok(Self { messages, collectives, calls })
    }

    pub(crate) fn shortfall(what: &str, read: u64, stored: u64) -> Error {
        Error::truncated(format!("it ends after {read} {what}, but the trace's statistics count {stored}"))
    }
}

/// The statistics, if there are any and event files are missing.
pub(super) fn in_place_of_events(trace: &Trace) -> Result<Option<Statistics>> {
    let index = &trace.index;
    if !index.missing().any(|component| component.holds_events())
        || index.missing().any(|component| component.content == Content::Declarations)
        || index.present(Content::Statistics).next().is_none()
    {
        return Ok(None);
    }
    let mut statistics = stored(trace)?;
    for component in index.missing().filter(|component| component.holds_events()) {
        statistics.findings.note(Code::StatisticsOnly, "", Position::file(&component.path));
    }
    Ok(Some(statistics))
}

fn stored(Trace { index, declarations, findings }: &Trace) -> Result<Statistics> {
    let (mut regions, mut pairs, mut findings) = (BTreeMap::new(), BTreeMap::new(), findings.clone());
    for component in index.present(Content::Statistics) {
        let Some(mut stream) = index.open(component, &mut findings)? else { continue };
        stream.for_each(&mut findings, |record, findings| {
            let (rank, count) = (|field| declarations.rank(record.get(field)), record.get(Field::Count));
            let added = match record.kind() {
                Kind::FunctionProfile => {
                    let region = declarations.ids.functions.get(&record.get(Field::Function)).copied();
                    let totals = [count, record.get(Field::TotalInclusive), record.get(Field::TotalSelf)];
                    rank(Field::Willy).zip(region).map(|key| add(regions.entry(key).or_default(), totals))
                }
                Kind::MessageProfile => {
                    let totals = [count, count.saturating_mul(record.get(Field::Size))];
                    rank(Field::Sender).zip(rank(Field::Receiver)).map(|key| add(pairs.entry(key).or_default(), totals))
                }
                _ => Some(()),
            };
            if added.is_none() {
                let position = Position::at(&component.path, Place::Byte(record.offset));
                findings.note(Code::UndefinedReference, record.name(), position);
            }
            Ok(())
        })?;
    }
    let ns = |ticks| declarations.clock.ns(ticks);
    let region = |((rank, region), [calls, inclusive, exclusive]): (_, [u64; 3])| RegionStatistics {
        rank,
        region,
        calls,
        inclusive_ns: ns(inclusive),
        exclusive_ns: ns(exclusive),
    };
    let pair =
        |((sender, receiver), [messages, bytes]): (_, [u64; 2])| PairStatistics { sender, receiver, messages, bytes };
    let (regions, pairs) = (regions.into_iter().map(region).collect(), pairs.into_iter().map(pair).collect());
    Ok(Statistics { definitions: declarations.definitions.clone(), regions, pairs, findings })
}

fn add<const N: usize>(totals: &mut [u64; N], more: [u64; N]) {
    totals.iter_mut().zip(more).for_each(|(total, more)| *total = total.saturating_add(more));
}
