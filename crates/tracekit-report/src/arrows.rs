//! Messages and launches, as lines between the timeline's rows.

use serde::Serialize;
use tracekit_core::relations::Relations;
use tracekit_core::relations::links::LinkKind;
use tracekit_core::relations::messages::Outcome;
use tracekit_core::{LocationId, LocationKind, Result};

use crate::numbers::Numbers;
use crate::paint::Canvas;

/// Of each kind. A sample would look like a pattern that the run does not have, so a trace with more gets none.
const MOST_ARROWS: u64 = 20_000;

#[derive(Serialize)]
pub(crate) struct Arrows {
    messages: ArrowList,
    launches: ArrowList,
}

#[derive(Default, Serialize)]
struct ArrowList {
    count: u64,
    /// Each arrow's first row and time, and its second row and time. `None` if there are too many.
    ends: Option<Numbers>,
}

impl ArrowList {
    fn add(&mut self, canvas: Canvas<'_>, from: (LocationId, u64), to: (LocationId, u64)) {
        let place = |(location, time): (LocationId, u64)| {
            Some([canvas.rows.position(location)? as u64, time.saturating_sub(canvas.span.start_ns)])
        };
        let (Some(from), Some(to)) = (place(from), place(to)) else { return };
        self.count += 1;
        if self.count <= MOST_ARROWS {
            self.ends.get_or_insert_default().extend(from.into_iter().chain(to));
        } else {
            self.ends = None;
        }
    }
}

impl Arrows {
    /// Knowing the `message_count` saves joining the messages of a long trace once more.
    pub(crate) fn new(relations: &Relations, message_count: u64, canvas: Canvas<'_>) -> Result<Self> {
        let definitions = canvas.definitions;
        let ranks = definitions.processes.len();

        let mut messages = ArrowList::default();
        if message_count > MOST_ARROWS {
            messages.count = message_count;
        } else {
            relations.messages.for_each(0..ranks as u32, |outcome| {
                if let Outcome::Matched(message) = outcome {
                    let (send, receive) = (message.send, message.receive);
                    messages.add(canvas, (send.location, send.begin), (receive.location, receive.end));
                }
                Ok(())
            })?;
        }

        let mut launches = ArrowList::default();
        if definitions.locations.iter().any(|location| location.kind == LocationKind::Gpu) {
            relations.links.for_each_link(0..ranks, |link| {
                if link.kind == LinkKind::Launch {
                    launches.add(canvas, (link.from.location, link.from.begin), (link.to.location, link.to.begin));
                }
                Ok(())
            })?;
        }
        Ok(Self { messages, launches })
    }
}
