//! From rows to the text of the `.prv`.

use tracekit_core::Definitions;
use tracekit_core::spool::raw::InOrder;

use super::numbering::Numbering;
use super::row::{self, Pair, Row};
use super::text::{Era, Snippet, Text};

pub(super) struct Formatter {
    /// `:cpu:application:task:thread:`, by location.
    threads: Vec<Snippet>,
    texts: Vec<Snippet>,
    /// The end of a state's line, by state.
    states: [Snippet; 256],
}

impl Formatter {
    pub(super) fn new(definitions: &Definitions, numbering: &Numbering) -> Self {
        let threads = (definitions.locations.iter().zip(&numbering.cpus))
            .map(|(location, cpu)| Snippet::new(&format!(":{cpu}:1:{}:{}:", location.rank + 1, location.thread + 1)));
        let texts = numbering.texts.all.iter().map(|text| Snippet::new(text)).collect();
        let states = std::array::from_fn(|state| Snippet::new(&format!(":{state}\n")));
        Self { threads: threads.collect(), texts, states }
    }

    /// Puts the lines into `buffer` from `at`, and returns where they end.
    #[inline(never)]
    pub(super) fn format(&self, rows: InOrder<'_>, buffer: &mut Vec<u8>, mut at: usize) -> usize {
        let mut era = Era::default();
        for row in rows {
            let mut text = Text::at(buffer, at);
            let pairs = self.format_row(row, &mut era, &mut text);
            // Each part ends with a newline, which the next part overwrites.
            at += text.byte(b'\n').length();
            for &pair in pairs {
                let (event_type, is_negative, bits) = row::unpack_pair(pair);
                let mut text = Text::at(buffer, at - 1);
                text.field(event_type.into()).signed(is_negative, bits);
                at += text.byte(b'\n').length() - 1;
            }
        }
        at
    }

    /// Returns the pairs that are still to be written.
    #[inline(always)]
    fn format_row<'r>(&self, words: &'r [u64], era: &mut Era, text: &mut Text<'_>) -> &'r [Pair] {
        let (time, location, row) = Row::unpack(words);
        let thread = &self.threads[location.index()];
        era.follow(time);
        match row {
            Row::Events { head, pairs } => {
                if head.state_length() > 0 {
                    text.byte(b'1').snippet(thread).time(era, time).byte(b':');
                    text.time(era, time + head.state_length()).snippet(&self.states[head.state()]);
                }
                text.byte(b'2').snippet(thread).time(era, time).snippet(&self.texts[head.text() as usize]);
                return pairs;
            }
            Row::State { end, state } => {
                text.byte(b'1').snippet(thread).time(era, time).byte(b':').time(era, end).field(state);
            }
            Row::Line { left, to, size, tag } => {
                text.byte(b'3').snippet(thread).time(era, time).byte(b':').time(era, left);
                text.snippet(&self.threads[to.location.index()])
                    .time(era, to.logical)
                    .byte(b':')
                    .time(era, to.physical);
                text.field(size).signed(tag < 0, tag as u64);
            }
        }
        &[]
    }
}
