use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{MessageMatrix, PairTraffic, Trace};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::{csv, more_rows, table};
use crate::units::{count, size};

/// Show who sends how much to whom
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracekit messages app.otf2 --csv > matrix.csv")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Print the pairs as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Pairs to show in the readable table, the heaviest first; JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let matrix = self.common.with_trace(&self.trace, Trace::message_matrix)?;
        self.common.print(&matrix, &matrix.findings, |out| {
            if !self.csv {
                heaviest(&matrix, self.top, out)?;
                return other_traffic(&matrix, out);
            }
            let row = |pair: &PairTraffic| [pair.sender.into(), pair.receiver.into(), pair.messages, pair.bytes];
            let rows = matrix.pairs.iter().map(|pair| row(pair).map(|number| number.to_string()));
            csv(out, ["sender", "receiver", "messages", "bytes"], rows)
        })
    }
}

fn heaviest(matrix: &MessageMatrix, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut pairs: Vec<_> = matrix.pairs.iter().collect();
    pairs.sort_by_key(|pair| Reverse(pair.bytes));
    let rows = pairs.iter().take(top).map(|pair| {
        let mean = size(pair.bytes / pair.messages.max(1));
        [pair.sender.to_string(), pair.receiver.to_string(), count(pair.messages), size(pair.bytes), mean]
    });
    if !pairs.is_empty() {
        table(out, ["sender", "receiver", "messages", "total", "mean size"], rows)?;
    }
    more_rows(out, pairs.len(), top, "pairs")?;
    writeln!(
        out,
        "{} messages, {} in all; {} unmatched sends, {} unmatched receives",
        count(total(&matrix.pairs, |pair| pair.messages)),
        size(total(&matrix.pairs, |pair| pair.bytes)),
        count(matrix.unmatched_sends),
        count(matrix.unmatched_receives),
    )
}

/// A run with few messages may still communicate much.
fn other_traffic(matrix: &MessageMatrix, out: &mut dyn Write) -> io::Result<()> {
    if !matrix.one_sided.is_empty() {
        let transfers = count(total(&matrix.one_sided, |pair| pair.messages));
        let bytes = size(total(&matrix.one_sided, |pair| pair.bytes));
        writeln!(out, "Not among them: {transfers} one-sided transfers, {bytes} in all; --json lists their pairs")?;
    }
    if matrix.collectives.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nCollectives are not among the messages. Summed over the ranks that take part:")?;
    let rows = (matrix.collectives.iter())
        .map(|row| [count(row.calls), size(row.bytes_sent), size(row.bytes_received), row.operation.to_owned()]);
    table(out, ["calls", "sent", "received", "<collective"], rows)
}

fn total(pairs: &[PairTraffic], of: fn(&PairTraffic) -> u64) -> u64 {
    pairs.iter().map(of).fold(0, u64::saturating_add)
}
