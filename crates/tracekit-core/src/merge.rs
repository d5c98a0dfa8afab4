//! All locations' events in one time order. Ties go by location, then keep their sequence.

use crate::spool::raw::{self, Reader, Records, Sorted, Spool};
use crate::{Event, LocationId, Result, Timeline};

/// Reads the whole timeline into a spool with one partition, whose records [`unpack`] takes.
pub fn by_time(timeline: &Timeline) -> Result<Sorted> {
    let merged = Spool::new(timeline.context(), 1);
    timeline.map_tasks("reading", |task| {
        let mut writer = merged.writer(task.order());
        for location in task.locations() {
            timeline.scan(location, |batch| {
                Records::new(batch.words()).try_for_each(|record| {
                    writer.push_with(0, |words| {
                        words.extend_from_slice(&[record[0], record[1] + raw::header(0, 1, 0)]);
                        words.extend_from_slice(&record[2..]);
                        words.push([location.0.into()]);
                    })
                })
            })?;
        }
        writer.finish()
    })?;
    merged.finish()
}

#[inline]
pub fn unpack(record: &[u64]) -> (LocationId, Event<'_>) {
    (LocationId(record[record.len() - 1] as u32), Event::unpack(record))
}

/// The next event of a reader of [`by_time`]'s result.
pub fn next(reader: &mut Reader) -> Result<Option<(LocationId, Event<'_>)>> {
    Ok(reader.next_record()?.map(unpack))
}
