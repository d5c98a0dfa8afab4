//! The `.row` file: names of nodes, tasks and threads, by position.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    pub(crate) nodes: Vec<String>,
    pub(crate) tasks: Vec<String>,
    pub(crate) threads: Vec<String>,
}

impl Row {
    pub(crate) fn parse(text: &str) -> Self {
        let mut row = Self::default();
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
        while let Some(line) = lines.next() {
            let Some((level, size)) = block_header(line) else { continue };
            // A block with too few labels ends at the next one.
            let labels = std::iter::from_fn(|| lines.next_if(|line| block_header(line).is_none()));
            let labels = labels.take(size).map(str::to_owned).collect();
            match level.to_ascii_uppercase().as_str() {
                "NODE" => row.nodes = labels,
                "TASK" => row.tasks = labels,
                "THREAD" => row.threads = labels,
                _ => {}
            }
        }
        row
    }
}

fn block_header(line: &str) -> Option<(&str, usize)> {
    let mut words = line.split_whitespace();
    words.next().filter(|word| word.eq_ignore_ascii_case("LEVEL"))?;
    let level = words.next()?;
    words.next().filter(|word| word.eq_ignore_ascii_case("SIZE"))?;
    Some((level, words.next()?.parse().ok()?))
}
