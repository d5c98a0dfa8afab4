//! Counts of everything irregular, dropped, changed or invented.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Code, Definitions, Error, LocationId, Place, Severity};

const POSITIONS_KEPT: usize = 3;
const DETAILS_KEPT: usize = 128;
const DETAILS_IN_MESSAGE: usize = 6;

/// Where a finding arose.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Position {
    /// The trace as a whole.
    Trace,
    File(PathBuf, Option<Place>),
    Event(LocationId, u64),
}

impl Position {
    pub fn file(path: &Path) -> Self {
        Self::File(path.to_owned(), None)
    }

    pub fn at(path: &Path, place: Place) -> Self {
        Self::File(path.to_owned(), Some(place))
    }

    fn describe(&self, definitions: &Definitions) -> Option<String> {
        match self {
            Self::Trace => None,
            Self::File(path, None) => Some(path.display().to_string()),
            Self::File(path, Some(place)) => Some(format!("{}{place}", path.display())),
            Self::Event(location, time) => (definitions.locations.get(location.index()))
                .map(|location| format!("rank {} thread {} at {time} ns", location.rank, location.thread)),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Tally {
    count: u64,
    details: BTreeMap<String, u64>,
    positions: Vec<Position>,
}

// Keeping the smallest details and positions makes the result independent of the order of merging.
impl Tally {
    fn add_detail(&mut self, detail: &str, count: u64) {
        if let Some(total) = self.details.get_mut(detail) {
            *total = total.saturating_add(count);
        } else if !detail.is_empty() {
            self.details.insert(detail.to_owned(), count);
            if self.details.len() > DETAILS_KEPT {
                self.details.pop_last();
            }
        }
    }

    fn add_position(&mut self, position: Position) {
        if let Err(index @ ..POSITIONS_KEPT) = self.positions.binary_search(&position) {
            self.positions.insert(index, position);
            self.positions.truncate(POSITIONS_KEPT);
        }
    }
}

/// Findings being collected, in bounded memory.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    tallies: BTreeMap<Code, Tally>,
    /// Whatever is noted at a later event is ignored.
    last_time: Option<u64>,
}

impl Findings {
    /// Counts one occurrence. `detail` says which case of `code` it is, and may be empty.
    #[cold]
    pub fn note(&mut self, code: Code, detail: &str, position: Position) {
        self.note_many(code, detail, 1, position);
    }

    /// Counts `count` occurrences, the first of them at `position`. A count of 0 records nothing.
    pub fn note_many(&mut self, code: Code, detail: &str, count: u64, position: Position) {
        let is_ignored = matches!(position, Position::Event(_, time) if self.last_time.is_some_and(|last| time > last));
        if count > 0 && !is_ignored {
            let tally = self.tallies.entry(code).or_default();
            tally.count = tally.count.saturating_add(count);
            tally.add_detail(detail, count);
            if position != Position::Trace {
                tally.add_position(position);
            }
        }
    }

    /// Records `error` if it is damage, and hands it back otherwise.
    pub fn note_damage(&mut self, error: Error) -> Result<(), Error> {
        let Some(code) = error.damage() else { return Err(error) };
        self.note(code, error.message(), error.position());
        Ok(())
    }

    pub fn merge(&mut self, other: Findings) {
        for (code, theirs) in other.tallies {
            let ours = self.tallies.entry(code).or_default();
            ours.count = ours.count.saturating_add(theirs.count);
            theirs.details.iter().for_each(|(detail, &count)| ours.add_detail(detail, count));
            theirs.positions.into_iter().for_each(|position| ours.add_position(position));
        }
    }

    pub(crate) fn ignore_events_after(&mut self, time: u64) {
        self.last_time = Some(time);
    }

    /// Hands over what has been noted, and goes on from nothing.
    pub(crate) fn take(&mut self) -> Self {
        Self { tallies: std::mem::take(&mut self.tallies), last_time: None }
    }

    /// Gives each event's position its place in a derived trace, or forgets it if it has none there.
    pub(crate) fn move_positions(&mut self, moved: impl Fn(LocationId, u64) -> Option<(LocationId, u64)>) {
        for tally in self.tallies.values_mut() {
            tally.positions.retain_mut(|position| {
                let Position::Event(location, time) = position else { return true };
                moved(*location, *time).map(|new| (*location, *time) = new).is_some()
            });
        }
    }

    /// Turns line numbers counted within a block into line numbers of the file.
    pub fn shift_lines(&mut self, lines_before: u64) {
        for position in self.tallies.values_mut().flat_map(|tally| &mut tally.positions) {
            if let Position::File(_, Some(Place::Line(line))) = position {
                *line += lines_before;
            }
        }
    }

    pub fn count(&self, code: Code) -> u64 {
        self.tallies.get(&code).map_or(0, |tally| tally.count)
    }

    /// Whether part of the trace was unreadable.
    pub fn has_damage(&self) -> bool {
        self.tallies.keys().any(|code| code.severity() == Severity::Error)
    }

    pub fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    /// The findings as users see them, the most severe first.
    pub fn list(&self, definitions: &Definitions) -> Vec<Finding> {
        let describe = |(&code, tally): (&Code, &Tally)| {
            let mut details: Vec<_> =
                tally.details.iter().map(|(what, &count)| FindingDetail { what: what.clone(), count }).collect();
            details.sort_by_key(|detail| std::cmp::Reverse(detail.count));
            Finding {
                code: code.name(),
                severity: code.severity(),
                count: tally.count,
                message: message(code, &details),
                advice: code.advice(),
                details,
                positions: tally.positions.iter().filter_map(|position| position.describe(definitions)).collect(),
            }
        };
        self.tallies.iter().map(describe).collect()
    }
}

impl FromIterator<Findings> for Findings {
    fn from_iter<I: IntoIterator<Item = Findings>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.merge(part));
        all
    }
}

fn message(code: Code, details: &[FindingDetail]) -> String {
    let mut cases: Vec<String> = match details {
        [] => return code.meaning().to_owned(),
        [only] => vec![only.what.clone()],
        _ => details.iter().take(DETAILS_IN_MESSAGE).map(|case| format!("{} ({})", case.what, case.count)).collect(),
    };
    if details.len() > DETAILS_IN_MESSAGE {
        cases.push(format!("and {} more", details.len() - DETAILS_IN_MESSAGE));
    }
    format!("{}: {}", code.meaning(), cases.join("; "))
}

/// Something that was irregular in a trace, or that was dropped, changed or invented on the way.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, such as `unmatched-send`.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// How often it occurred.
    pub count: u64,
    /// What happened, in a sentence.
    pub message: String,
    /// What was done about it, or what the user can do.
    pub advice: &'static str,
    /// The count by case, the most frequent first.
    pub details: Vec<FindingDetail>,
    /// The first few places where it occurred.
    pub positions: Vec<String>,
}

/// One case of a [`Finding`], such as one kind of dropped record.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FindingDetail {
    /// Which case it is.
    pub what: String,
    /// How often it occurred.
    pub count: u64,
}
