//! The `.pcf` file: names of states, event types and values.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Findings, Place, Position, Result, limits};

/// Names by a value's two's-complement bits.
pub(crate) type Labels = BTreeMap<u64, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EventType {
    pub(crate) label: String,
    /// Paraver shows a value times ten to the minus this.
    pub(crate) precision: u8,
    pub(crate) values: Arc<Labels>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pcf {
    pub(crate) states: BTreeMap<u32, String>,
    pub(crate) types: BTreeMap<u32, EventType>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    States,
    Types,
    Values,
    /// Colours and display options.
    Ignored,
}

/// The types of one `EVENT_TYPE` section, which all share its values.
#[derive(Default)]
struct Block {
    types: Vec<u32>,
    /// How many of the types a `PRECISION` line has covered.
    precise: usize,
    values: Labels,
}

impl Pcf {
    /// Like Paraver, skips lines that it cannot read. Unlike Paraver, counts them.
    pub(crate) fn parse(text: &str, path: &Path, findings: &mut Findings) -> Result<Self> {
        let (mut pcf, mut section, mut block) = (Self::default(), Section::Ignored, Block::default());
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            let place = Place::Line(number);
            limits::check("bytes in a name", line.len() as u64, limits::NAME_BYTES).map_err(|e| e.at(path, place))?;
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(next) = keyword(line) {
                if next != Section::Values {
                    pcf.close(std::mem::take(&mut block));
                }
                section = next;
            } else if pcf.add_line(section, line, &mut block).is_none() {
                findings.note(Code::RecordDropped, "unreadable line of the .pcf", Position::at(path, place));
            }
        }
        pcf.close(block);
        Ok(pcf)
    }

    fn add_line(&mut self, section: Section, line: &str, block: &mut Block) -> Option<()> {
        let (first, rest) = split_word(line);
        match section {
            Section::Types | Section::Values if first.eq_ignore_ascii_case("PRECISION") => {
                let precision = rest.parse().ok()?;
                for event_type in &block.types[block.precise..] {
                    self.types.get_mut(event_type)?.precision = precision;
                }
                block.precise = block.types.len();
            }
            Section::States if !rest.is_empty() => drop(self.states.insert(unsigned(first)?, rest.to_owned())),
            Section::Values if !rest.is_empty() => {
                block.values.insert(first.parse::<i128>().ok()? as u64, rest.to_owned());
            }
            Section::Types => {
                let (event_type, label) = split_word(rest);
                let event_type = unsigned(event_type)?;
                label.clone_into(&mut self.types.entry(event_type).or_default().label);
                block.types.push(event_type);
            }
            Section::States | Section::Values => return None,
            Section::Ignored => {}
        }
        Some(())
    }

    /// A type that is declared again keeps its earlier values too. Types that shared theirs go on sharing.
    fn close(&mut self, block: Block) {
        if block.values.is_empty() {
            return;
        }
        let fresh = Arc::new(block.values);
        let mut merged = FxHashMap::<*const Labels, (Arc<Labels>, Arc<Labels>)>::default();
        for event_type in block.types {
            let values = &mut self.types.entry(event_type).or_default().values;
            *values = if values.is_empty() || Arc::ptr_eq(values, &fresh) {
                Arc::clone(&fresh)
            } else if Arc::strong_count(values) == 1 {
                Arc::make_mut(values).extend(Labels::clone(&fresh));
                continue;
            } else {
                let both = || values.iter().chain(fresh.iter()).map(|(&value, label)| (value, label.clone())).collect();
                // The entry holds the earlier labels, so that their address stays theirs.
                let entry = merged.entry(Arc::as_ptr(values)).or_insert_with(|| (Arc::clone(values), Arc::new(both())));
                Arc::clone(&entry.1)
            };
        }
    }

    pub(crate) fn label(&self, event_type: u32, value: u64) -> Option<&str> {
        self.types.get(&event_type)?.values.get(&value).map(String::as_str)
    }
}

fn keyword(line: &str) -> Option<Section> {
    line.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_').then(|| {
        match line.to_ascii_uppercase().as_str() {
            "STATES" => Section::States,
            "EVENT_TYPE" => Section::Types,
            "VALUES" => Section::Values,
            _ => Section::Ignored,
        }
    })
}

/// Extrae prints a type past the signed range as a negative number.
fn unsigned(word: &str) -> Option<u32> {
    word.parse().or_else(|_| word.parse().map(i32::cast_unsigned)).ok()
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_apply_to_their_whole_block_and_merge_when_declared_again() {
        let text = "EVENT_TYPE\r\n0 1 one\n0\t2\ttwo\nPRECISION 3\nVALUES\n-1 minus one\n5 five\n\n\
                    event_type\n0 2 second\nVALUES\n5 FIVE\nnonsense here\nEVENT_TYPE\n0 3 empty\nVALUES\n";
        let mut findings = Findings::default();
        let pcf = Pcf::parse(text, Path::new("x.pcf"), &mut findings).unwrap();
        assert_eq!([pcf.label(1, 5), pcf.label(2, 5)], [Some("five"), Some("FIVE")]);
        assert_eq!([pcf.label(2, u64::MAX), pcf.label(3, 5)], [Some("minus one"), None]);
        assert_eq!((pcf.types[&2].label.as_str(), pcf.types[&2].precision), ("second", 3));
        assert_eq!(findings.count(Code::RecordDropped), 1);
    }
}
