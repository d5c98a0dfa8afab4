//! From rows to the text of the `.prv`.

use tracekit_core::Definitions;
use tracekit_core::spool::raw::{self, InOrder};

use super::numbering::Numbering;
use super::rows::{self, Head};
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
        let texts = numbering.texts.iter().map(|text| Snippet::new(text)).collect();
        let states = std::array::from_fn(|state| Snippet::new(&format!(":{state}\n")));
        Self { threads: threads.collect(), texts, states }
    }

    /// Puts the lines into `buffer` from `at`, and returns where they end.
    #[inline(never)]
    pub(super) fn format(&self, rows: InOrder<'_>, buffer: &mut Vec<u8>, mut at: usize) -> usize {
        let mut era = Era::default();
        for row in rows {
            let mut text = Text::at(buffer, at);
            era.follow(row[0]);
            let pairs = self.format_row(row, &era, &mut text);
            // Each part ends with a newline, which the next part overwrites.
            at += text.byte(b'\n').length();
            for &[event_type, bits] in pairs {
                let mut text = Text::at(buffer, at - 1);
                text.field(event_type & u64::from(u32::MAX)).signed(event_type >> 32 != 0, bits);
                at += text.byte(b'\n').length() - 1;
            }
        }
        at
    }

    /// Returns the pairs that are still to be written.
    #[inline(always)]
    fn format_row<'r>(&self, row: &'r [u64], era: &Era, text: &mut Text<'_>) -> &'r [[u64; 2]] {
        let (thread, time) = (&self.threads[raw::small(row[1]) as usize], row[0]);
        match raw::kind(row[1]) {
            rows::EVENTS => {
                let head = Head(row[2]);
                if head.state_length() > 0 {
                    text.byte(b'1').snippet(thread).time(era, time).byte(b':');
                    text.time(era, time + head.state_length()).snippet(&self.states[head.state()]);
                }
                text.byte(b'2').snippet(thread).time(era, time).snippet(&self.texts[head.text() as usize]);
                return row[3..].as_chunks().0;
            }
            rows::STATE => {
                text.byte(b'1').snippet(thread).time(era, time).byte(b':').time(era, row[2]).field(row[3]);
            }
            _ => {
                text.byte(b'3').snippet(thread).time(era, time).byte(b':').time(era, row[2]);
                text.snippet(&self.threads[row[3] as usize]).time(era, row[4]).byte(b':').time(era, row[5]);
                text.field(row[6]).signed((row[7] as i64) < 0, row[7]);
            }
        }
        &[]
    }
}
