//! Short forms of long region names, which still tell the regions apart.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::text::clip_to;

/// A name of up to this many characters is shown whole.
const MOST_CHARACTERS: usize = 64;
/// What is kept of the beginning, when the part that differs lies further on.
const HEAD_CHARACTERS: usize = 34;
/// How far back from a difference the word that holds it may begin.
const WORD_CHARACTERS: usize = 16;
/// A longer call path loses its outer calls.
const MOST_PATH_NAMES: usize = 8;
/// The whole of a name is cut here.
const FULL_CHARACTERS: usize = 500;

/// A name for a table, which has room for the whole of it on hovering.
#[derive(Serialize)]
pub(crate) struct Name {
    name: String,
    /// `None` unless `name` is a short form.
    full_name: Option<String>,
}

pub(crate) struct Names {
    /// Only of the long ones.
    short: BTreeMap<String, String>,
}

impl Names {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut long: Vec<&str> = names.filter(|name| name.chars().nth(MOST_CHARACTERS).is_some()).collect();
        long.sort_unstable();
        long.dedup();

        let mut short = BTreeMap::new();
        let mut uses = BTreeMap::<String, usize>::new();
        for (index, &name) in long.iter().enumerate() {
            // In sorted order, the names most like this one are next to it.
            let neighbours = [index.checked_sub(1), Some(index + 1)].into_iter().filter_map(|at| long.get(at?));
            let shared = neighbours.map(|other| shared_characters(name, other)).max().unwrap_or(0);
            let text = shorten(name, shared);
            let count = uses.entry(text.clone()).or_default();
            *count += 1;
            short.insert(name.to_owned(), if *count == 1 { text } else { format!("{text} ({count})") });
        }
        Self { short }
    }

    pub(crate) fn short(&self, name: &str) -> String {
        self.short.get(name).cloned().unwrap_or_else(|| clip_to(name, MOST_CHARACTERS))
    }

    pub(crate) fn name(&self, name: &str) -> Name {
        let full_name = self.short.contains_key(name).then(|| clip_to(name, FULL_CHARACTERS));
        Name { name: self.short(name), full_name }
    }

    pub(crate) fn path(&self, path: &[String]) -> Vec<String> {
        let hidden = path.len().saturating_sub(MOST_PATH_NAMES);
        let ellipsis = (hidden > 0).then(|| "…".to_owned());
        ellipsis.into_iter().chain(path[hidden..].iter().map(|name| self.short(name))).collect()
    }
}

fn shared_characters(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count()
}

/// The beginning of `name`, and the word that follows the `shared` characters which another name has too.
fn shorten(name: &str, shared: usize) -> String {
    if shared < MOST_CHARACTERS {
        return clip_to(name, MOST_CHARACTERS);
    }
    let characters: Vec<char> = name.chars().collect();
    let before = characters[..shared].iter().rev().take(WORD_CHARACTERS);
    let word_start = shared - before.take_while(|&&character| character.is_alphanumeric() || character == '_').count();
    let difference: String = characters[word_start..].iter().collect();
    clip_to(name, HEAD_CHARACTERS) + &clip_to(&difference, MOST_CHARACTERS - HEAD_CHARACTERS)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const KERNEL: &str = "void at::native::vectorized_elementwise_kernel<4, at::native::anonymous::detail::";

    #[test]
    fn a_short_form_shows_the_word_that_differs() {
        let long = ["FillFunctor<float>>(int)", "FillFunctor<double>>(int)"].map(|end| format!("{KERNEL}{end}"));
        let names = Names::new(long.iter().map(String::as_str));
        assert_eq!(names.short(&long[1]), "void at::native::vectorized_elemen…double>>(int)");
        assert_eq!(names.short("solve"), "solve");
    }

    #[test]
    fn names_that_differ_in_several_places_stay_distinct() {
        let long = [(1, 1), (1, 2), (2, 1), (2, 2)].map(|(first, second)| format!("{KERNEL}{first}{KERNEL}{second}"));
        let names = Names::new(long.iter().map(String::as_str));
        assert_eq!(long.iter().map(|name| names.short(name)).collect::<BTreeSet<_>>().len(), 4);
    }
}
