//! The files in which `tracekit place` says which ranks share a node.

use std::path::Path;

use serde::Deserialize;
use tracekit_core::{Error, Place, Result, limits};

use super::config::read_text;

/// What is needed of the command's JSON.
#[derive(Deserialize)]
struct Advice {
    order: Vec<u32>,
    ranks_per_node: std::num::NonZeroU32,
}

/// Each rank's node.
pub(super) fn read(path: &Path) -> Result<Vec<u32>> {
    let text = read_text(path)?;
    let mut nodes = Nodes::default();
    if text.trim_start().starts_with('{') {
        let advice: Advice = serde_json::from_str(&text).map_err(|error| {
            Error::unsupported(format!("not the JSON of tracekit place: {error}"))
                .at(path, Place::Line(error.line() as u64))
        })?;
        for (position, rank) in (0..).zip(advice.order) {
            nodes.put(rank, position / advice.ranks_per_node).map_err(|error| error.in_file(path))?;
        }
    } else {
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let ranks = line.split('#').next().unwrap_or_default();
            nodes.put_all(ranks, number).map_err(|error| error.at(path, Place::Line(number.into())))?;
        }
    }
    let placed = |(rank, node): (usize, Option<u32>)| {
        node.ok_or_else(|| Error::unsupported(format!("rank {rank} is on no node")).in_file(path))
    };
    nodes.by_rank.into_iter().enumerate().map(placed).collect()
}

#[derive(Default)]
struct Nodes {
    by_rank: Vec<Option<u32>>,
}

impl Nodes {
    /// Takes a list such as `0,2,4-7`.
    fn put_all(&mut self, list: &str, node: u32) -> Result<()> {
        for item in list.split([',', ' ', '\t']).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = first.parse::<u32>().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
            let Some((first, last)) = range else {
                return Err(Error::unsupported(format!("expected a rank or a range such as 4-7, not `{item:.40}`")));
            };
            (first..=last).try_for_each(|rank| self.put(rank, node))?;
        }
        Ok(())
    }

    fn put(&mut self, rank: u32, node: u32) -> Result<()> {
        limits::check("ranks", u64::from(rank) + 1, limits::LOCATIONS)?;
        if self.by_rank.len() <= rank as usize {
            self.by_rank.resize(rank as usize + 1, None);
        }
        match self.by_rank[rank as usize].replace(node) {
            Some(_) => Err(Error::unsupported(format!("rank {rank} is placed twice"))),
            None => Ok(()),
        }
    }
}
