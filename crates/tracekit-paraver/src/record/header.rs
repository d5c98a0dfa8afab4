//! The first line of a `.prv`, and the communicator lines after it.

use std::ops::Range;

use tracekit_core::{Error, LocationId, Result, limits};

use super::flaw::Flaw;

/// A thread, with every index counted from 1. The CPU field is checked for syntax and otherwise unused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Object {
    pub(crate) application: u64,
    pub(crate) task: u64,
    pub(crate) thread: u64,
}

/// The thread that an [`Object`] names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Thread {
    pub(crate) rank: u32,
    pub(crate) location: LocationId,
}

/// Whether the beginning of a header is anywhere in the text.
pub(crate) fn holds_magic(text: &[u8]) -> bool {
    let is_magic =
        |word: &[u8]| word.eq_ignore_ascii_case(b"#Paraver (") || word[..9].eq_ignore_ascii_case(b"#Paraver(");
    text.windows(10).any(is_magic)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Task {
    /// Its threads, numbered across all tasks and applications.
    pub(crate) locations: Range<u32>,
    /// False if it was declared with no threads. It then has one idle location, which the `.row` does not label.
    pub(crate) has_threads: bool,
    /// Counted from 1; 0 where there is no resource model.
    pub(crate) node: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) date: String,
    pub(crate) end: u64,
    pub(crate) nanoseconds_per_unit: u64,
    /// The limit on times, in that unit.
    latest_time: u64,
    /// The ranks of each application.
    pub(crate) applications: Vec<Range<u32>>,
    /// By rank.
    pub(crate) tasks: Vec<Task>,
}

impl Header {
    /// Refuses more than `most_threads`, before allocating for them.
    pub(crate) fn parse(line: &str, most_threads: usize) -> Result<Self> {
        let is_magic = |magic: &str| magic.trim().eq_ignore_ascii_case("#Paraver");
        let Some((_, after_magic)) = line.split_once('(').filter(|(magic, _)| is_magic(magic)) else {
            return Err(Error::unsupported(if line.trim() == "new format" {
                "Paraver's alternative syntax, announced by \"new format\", is not supported"
            } else {
                "not a Paraver trace: the first line does not begin with #Paraver"
            }));
        };
        let (date, rest) = after_magic.split_once(')').ok_or_else(|| expected("a ) after the date"))?;
        let mut text = Scanner(rest.trim());
        text.expect(':')?;
        let end = text.number()?;
        let unit = text.take_while(|character| character != ':').to_ascii_lowercase();
        let nanoseconds_per_unit = match unit.as_str() {
            "_ns" => 1,
            "_ms" => 1_000_000,
            // Paraver takes a missing or unknown unit as microseconds.
            _ => 1000,
        };
        text.expect(':')?;
        text.number()?;
        if text.eat('(') {
            text.take_while(|character| character != ')');
            text.expect(')')?;
        }
        text.expect(':')?;
        let (applications, tasks) = Default::default();
        let latest_time = limits::TIME_NS / nanoseconds_per_unit;
        let mut header = Self { date: date.to_owned(), end, nanoseconds_per_unit, latest_time, applications, tasks };
        for _ in 0..text.number()? {
            header.parse_application(&mut text, most_threads)?;
        }
        if header.tasks.is_empty() { Err(expected("at least one task")) } else { Ok(header) }
    }

    fn parse_application(&mut self, text: &mut Scanner<'_>, most_threads: usize) -> Result<()> {
        // The task count is the last number before the list. A communicator count, or a colon, may come between.
        let before_list = text.take_while(|character| character != '(');
        let declared = before_list.rsplit([':', ',']).find(|field| !field.is_empty()).and_then(|n| n.parse().ok());
        text.expect('(')?;
        let first = self.tasks.len();
        while !text.eat(')') {
            let threads = text.number()?;
            text.expect(':')?;
            let (start, node) = (self.locations(), text.number()?);
            let end = limits::check("threads", threads.max(1).saturating_add(start.into()), most_threads)? as u32;
            self.tasks.push(Task { locations: start..end, has_threads: threads > 0, node });
            text.eat(',');
        }
        if declared != Some(self.tasks.len() - first) {
            return Err(expected("as many tasks in an application's list as the number before it"));
        }
        self.applications.push(first as u32..self.tasks.len() as u32);
        Ok(())
    }

    pub(crate) fn locations(&self) -> u32 {
        self.tasks.last().map_or(0, |task| task.locations.end)
    }

    #[inline(always)]
    pub(crate) fn rank(&self, application: u64, task: u64) -> Option<u32> {
        let ranks = self.applications.get(application.wrapping_sub(1) as usize)?;
        (task.wrapping_sub(1) < u64::from(ranks.end - ranks.start)).then(|| ranks.start + task as u32 - 1)
    }

    pub(crate) fn locate(&self, object: Object) -> Result<Thread, Flaw> {
        let rank = self.rank(object.application, object.task).ok_or(Flaw::UnknownThread)?;
        let (locations, thread) = (&self.tasks[rank as usize].locations, object.thread.wrapping_sub(1));
        if thread < u64::from(locations.end - locations.start) {
            Ok(Thread { rank, location: LocationId(locations.start + thread as u32) })
        } else {
            Err(Flaw::UnknownThread)
        }
    }

    #[inline(always)]
    pub(crate) fn nanoseconds(&self, time: u64) -> Result<u64, Flaw> {
        if time <= self.latest_time { Ok(time * self.nanoseconds_per_unit) } else { Err(Flaw::OutOfRange) }
    }
}

fn expected(what: &str) -> Error {
    Error::malformed(format!("the header cannot be read: expected {what}")).beyond_salvage()
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(|character| !wanted(character)).unwrap_or(self.0.len()));
        taken
    }

    fn eat(&mut self, character: char) -> bool {
        self.0.trim_start().strip_prefix(character).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn expect(&mut self, character: char) -> Result<()> {
        if self.eat(character) { Ok(()) } else { Err(self.unexpected(&format!("'{character}'"))) }
    }

    fn number(&mut self) -> Result<u64> {
        self.take_while(|character| character.is_ascii_digit()).parse().map_err(|_| self.unexpected("a number"))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        match self.0.chars().take(20).collect::<String>().as_str() {
            "" => expected(&format!("{wanted} at the end of the line")),
            following => expected(&format!("{wanted} before {following:?}")),
        }
    }
}

/// A `c:` or `i:` line. Task numbers count from 1 within the application.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CommunicatorLine {
    pub(crate) application: u64,
    pub(crate) id: u64,
    pub(crate) kind: CommunicatorKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CommunicatorKind {
    Tasks(Vec<u64>),
    /// Each side's communicator and leader.
    Inter([(u64, u64); 2]),
}

impl CommunicatorLine {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (kind, fields) = line.split_once(':')?;
        let number = |field: &str| field.parse::<i128>().ok().map(|number| number as u64);
        let numbers = fields.split(':').map(number).collect::<Option<Vec<_>>>()?;
        let (application, id, kind) = match (kind, numbers.as_slice()) {
            ("c" | "C", [application, id, count, tasks @ ..]) if *count == tasks.len() as u64 => {
                (*application, *id, CommunicatorKind::Tasks(tasks.to_vec()))
            }
            ("i" | "I", &[application, id, first, first_leader, second, second_leader]) => {
                (application, id, CommunicatorKind::Inter([(first, first_leader), (second, second_leader)]))
            }
            _ => return None,
        };
        Some(Self { application, id, kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variant_of_the_header_is_read() {
        for (line, unit, threads) in [
            ("#Paraver (25/12/2026 at 17:20):99_ns:1(8):1:2(1:1,2:1),9", 1, vec![1, 2]),
            ("#Paraver (26/01/04 at 16:35):99:4:1:2(1:1,1:2),8", 1000, vec![1, 1]),
            ("#PARAVER (x):00000000000000000099_ms:0:1:1(3:0)", 1_000_000, vec![3]),
            ("#Paraver(x):99_us:2(12,12,):2:1(1:1),2(4:2,5:2),0", 1000, vec![1, 4, 5]),
            ("#Paraver (x):99_ns:0:1:2:(1:1,6:1)", 1, vec![1, 6]),
            ("#Paraver (x):99_ns:0:2:1(1:1),3:1(2:1),4", 1, vec![1, 2]),
        ] {
            let header = Header::parse(line, 100).unwrap();
            assert_eq!((header.end, header.nanoseconds_per_unit), (99, unit), "{line}");
            assert_eq!(header.tasks.iter().map(|task| task.locations.len()).collect::<Vec<_>>(), threads, "{line}");
        }
    }

    #[test]
    fn a_huge_thread_count_is_refused_before_allocating() {
        let error = Header::parse("#Paraver (x):1_ns:0:1:1(18446744073709551615:1)", 100).unwrap_err();
        assert_eq!(error.kind(), tracekit_core::ErrorKind::Limit);
    }
}
