//! What a user may have meant by a name that does not exist.

const MOST_SUGGESTED: usize = 3;
const LEAST_SIMILARITY: f64 = 0.75;
/// Comparing takes the product of the lengths, and C++ names can be very long.
const COMPARED_CHARACTERS: usize = 200;

/// The end of a sentence that lists the nearest names, or nothing if none is near.
pub(super) fn near_names<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    let comparable = |name: &str| name.chars().take(COMPARED_CHARACTERS).collect::<String>().to_lowercase();
    let typed = comparable(typed.trim());
    let similarity = |name: &str| {
        let name = comparable(name);
        let spelling = strsim::jaro(&typed, &name);
        if name.contains(&typed) { spelling.max(LEAST_SIMILARITY) } else { spelling }
    };
    let mut near: Vec<_> =
        names.map(|name| (similarity(name), name)).filter(|near| near.0 >= LEAST_SIMILARITY).collect();
    near.sort_by(|one, other| other.0.total_cmp(&one.0));
    let quoted: Vec<_> = near.iter().take(MOST_SUGGESTED).map(|(_, name)| format!("{name:?}")).collect();
    if quoted.is_empty() { String::new() } else { format!("; did you mean {}?", quoted.join(" or ")) }
}
