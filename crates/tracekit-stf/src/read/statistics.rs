//! The totals that the collector stored (`.sts`).

use std::collections::BTreeMap;

use tracekit_core::{Code, Findings, PairStatistics, Place, Position, RegionStatistics, Result, Statistics};

use super::{Content, Index, Trace};
use crate::record::{Field, Kind};

/// Numbers of records. Those that a trace stores may have wrapped at 32 bits, so they are lower bounds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summary {
    pub(crate) messages: u64,
    pub(crate) collectives: u64,
}

impl Summary {
    /// Zero where the trace does not say.
    pub(crate) fn stored(index: &Index, findings: &mut Findings) -> Result<Self> {
        for component in index.present(Content::Statistics) {
            let Some(mut stream) = index.open(component, findings)? else { continue };
            while let Some(record) = stream.next(findings)? {
                if record.kind() == Kind::Summary {
                    return Ok(Self {
                        messages: record.get(Field::Messages),
                        collectives: record.get(Field::Collectives),
                    });
                }
            }
        }
        Ok(Self::default())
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
