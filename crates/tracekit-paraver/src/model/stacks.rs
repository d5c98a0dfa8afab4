//! From the values of callers and samples to the entries of stacks.

use rustc_hash::FxHashMap;
use tracekit_core::{Definitions, RegionId, SourceId, StackEntry};

use crate::record::pcf::Pcf;
use crate::vocabulary::Fact;
use crate::{extrae, labels};

/// A value of a fact, at a level.
pub(super) type StackValue = (Fact, u8, u64);

#[derive(Default)]
pub(super) struct StackNames {
    /// With whether Extrae could not resolve the function.
    functions: FxHashMap<StackValue, (RegionId, bool)>,
    sources: FxHashMap<StackValue, SourceId>,
}

impl StackNames {
    /// Comes after every other region, whose ids are then the same with stacks as without.
    pub(super) fn define(definitions: &mut Definitions, pcf: &Pcf, seen: impl Iterator<Item = StackValue>) -> Self {
        let mut names = Self::default();
        for (fact, level, value) in seen {
            let first_type = match fact {
                Fact::Caller => extrae::CALLER,
                Fact::CallerLine => extrae::CALLER_LINE,
                Fact::Sampled => extrae::SAMPLED,
                _ => extrae::SAMPLED_LINE,
            };
            let label = pcf.label(first_type + u32::from(level), value);
            if matches!(fact, Fact::Caller | Fact::Sampled) {
                let name = label.map_or_else(|| format!("function {value}"), |label| labels::in_full(label).to_owned());
                let is_unresolved = matches!(name.as_str(), "Unresolved" | "_NOT_Found");
                names.functions.insert((fact, level, value), (definitions.region(&name), is_unresolved));
            } else if let Some((file, line)) = label.and_then(labels::source) {
                names.sources.insert((fact, level, value), definitions.source(file, line));
            }
        }
        names
    }

    /// Packs the stack that `values` describe, the innermost entry first. What is unresolved at its outer end is left
    /// out.
    pub(super) fn pack(&self, values: &mut [StackValue], entries: &mut Vec<u64>) {
        // Each level's function comes before its line.
        values.sort_by_key(|&(fact, level, _)| (level, fact));
        entries.clear();
        let mut resolved = 1;
        for level in values.chunk_by(|one, other| one.1 == other.1) {
            let Some(&(function, is_unresolved)) = level.iter().find_map(|value| self.functions.get(value)) else {
                continue;
            };
            let source = level.iter().rev().find_map(|value| self.sources.get(value)).copied();
            entries.push(StackEntry { function, source }.pack());
            if !is_unresolved {
                resolved = entries.len();
            }
        }
        entries.truncate(resolved);
    }
}
