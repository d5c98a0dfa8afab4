//! The `relations` table.

use std::ops::Range;
use std::sync::Arc;

use tracekit_core::relations::links::{Link, LinkKind, Links, Point};
use tracekit_core::spool::{Fields, Reader, Record, Sorted, Spool, Words, optional, optional_id, word_of};
use tracekit_core::{LocationId, RegionId, Result, Timeline};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;
use crate::stream::{self, Stream};

pub(crate) struct LinkRow {
    kind: LinkKind,
    id: Option<u64>,
    from: Point,
    to: Point,
}

impl<R> Columns<'_, R> {
    fn point(self, side: &str, names: &Names, of: impl Fn(&R) -> &Point) -> Self {
        self.id(&format!("{side}_location"), |row| of(row).location.0)
            .id(&format!("{side}_rank"), |row| names.rank_of(of(row).location))
            .optional_name(&format!("{side}_region"), &names.regions, |row| of(row).region.map(RegionId::index))
            .time(&format!("{side}_start_ns"), |row| of(row).begin)
            .time(&format!("{side}_end_ns"), |row| of(row).end)
    }
}

impl Row for LinkRow {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .name("kind", &names.link_kinds, |link| link.kind as usize)
            .optional_number("id", |link| link.id)
            .point("from", names, |link| &link.from)
            .point("to", names, |link| &link.to)
    }
}

/// Keyed by when the side that needs the other began.
impl Record for LinkRow {
    fn pack(&self, words: &mut Words) {
        let Self { kind, id, from, to } = *self;
        let region = |point: Point| word_of(point.region.map(|region| region.0));
        let fields = [to.end, region(to), from.location.0.into(), from.begin, from.end, region(from), word_of(id)];
        Fields { key: to.begin, kind: kind as u8, small: to.location.0, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key: to_begin, kind, small: to_location, words } = Fields::read(record);
        let [to_end, to_region, from_location, from_begin, from_end, from_region, id] = words;
        let point = |location, region, begin, end| Point {
            location: LocationId(location),
            region: optional_id(region).map(RegionId),
            begin,
            end,
            ..Point::default()
        };
        Self {
            kind: LinkKind::ALL[usize::from(kind)],
            id: optional(id),
            from: point(from_location as u32, from_region, from_begin, from_end),
            to: point(to_location, to_region, to_begin, to_end),
        }
    }
}

/// The rows by the rank that needs the other side, and by time.
pub(crate) struct SortedLinks(Sorted<LinkRow>);

impl SortedLinks {
    pub(crate) fn new(timeline: &Timeline, links: &Links) -> Result<Self> {
        let definitions = timeline.definitions();
        let spool = Spool::new(timeline.context(), definitions.processes.len());
        links.map_partitions(|partitions| {
            let mut writer = spool.writer(partitions.start as u64);
            links.for_each_link(partitions, |Link { kind, id, from, to, .. }| {
                writer.push(definitions.rank_of(to.location) as usize, &LinkRow { kind, id, from, to })
            })?;
            writer.finish()
        })?;
        spool.finish().map(Self)
    }

    pub(crate) fn partitions(&self) -> usize {
        self.0.partitions()
    }

    pub(crate) fn stream(&self, mut ranks: Range<u32>, names: &Arc<Names>) -> Box<dyn Stream> {
        let sorted = self.0.clone();
        let mut current = None::<Reader<LinkRow>>;
        stream::from_steps(Rows::new(names), move |rows, _| {
            let Some(reader) = &mut current else {
                current = ranks.next().map(|rank| sorted.reader(rank as usize));
                return Ok(current.is_some());
            };
            match reader.next_record()? {
                Some(link) => rows.push(link),
                None => current = None,
            }
            Ok(true)
        })
    }
}
