//! The tar archive, with an index and the values of each metric.

use tracekit_core::paths::{CallTree, PathId};
use tracekit_core::staging::OutputFile;
use tracekit_core::{Error, IoContext, LocationId, Result, Timeline};

use crate::metrics::{Kind, Metric};

const INDEX_MAGIC: &[u8] = b"CUBEX.INDEX";
const DATA_MAGIC: &[u8] = b"CUBEX.DATA";
/// Written in the file's byte order, which it gives.
const BYTE_ORDER_MARK: u32 = 1;
const INDEX_VERSION: u16 = 0;
const LIST_OF_ROWS: u8 = 1;
const VALUE_BYTES: usize = 8;
const BLOCK_BYTES: usize = 512;
/// A ustar header has eleven octal digits for a size.
const MOST_MEMBER_BYTES: u64 = (8 << 30) - 1;

/// A value, at its place in a metric's rows.
#[derive(Clone, Copy)]
struct Cell {
    row: u32,
    column: usize,
    amount: u64,
}

pub(crate) fn write(
    file: OutputFile,
    timeline: &Timeline,
    tree: &CallTree,
    metrics: &[Metric],
    locations: &[LocationId],
    anchor: &str,
) -> Result<()> {
    let mut columns = vec![None; timeline.definitions().locations.len()];
    for (column, location) in locations.iter().enumerate() {
        columns[location.index()] = Some(column);
    }
    let inclusive_rows = inclusive_rows(tree);
    let mut archive = Archive { file, timeline, columns: locations.len() };
    for (id, metric) in metrics.iter().enumerate() {
        let row_of = |path: PathId| match metric.kind {
            Kind::InclusiveTime => inclusive_rows[path.index()],
            Kind::Count | Kind::ExclusiveTime => tree.position(path) as u32,
        };
        let values = metric.values.iter().filter(|value| value.amount > 0);
        let cells = values.filter_map(|value| {
            Some(Cell { row: row_of(value.path), column: columns[value.location.index()]?, amount: value.amount })
        });
        archive.add_metric(id, metric.kind, cells.collect())?;
    }
    archive.add("anchor.xml", anchor.as_bytes())?;
    archive.file.append(&[0; 2 * BLOCK_BYTES])?;
    archive.file.finish()
}

/// By [`PathId::index`]. An inclusive metric has the root, and then the children of each path, taken depth first.
fn inclusive_rows(tree: &CallTree) -> Vec<u32> {
    let mut rows = vec![0; tree.paths().len()];
    for (row, path) in (1..).zip(tree.paths().iter().flat_map(|&path| tree.children(path))) {
        rows[path.index()] = row;
    }
    rows
}

struct Archive<'a> {
    file: OutputFile,
    timeline: &'a Timeline,
    columns: usize,
}

impl Archive<'_> {
    /// A metric that is all zero has no members, since pycubexr fails on an index without rows.
    fn add_metric(&mut self, id: usize, kind: Kind, mut cells: Vec<Cell>) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        cells.sort_unstable_by_key(|cell| cell.row);
        let rows: Vec<_> = cells.chunk_by(|first, second| first.row == second.row).collect();

        let bytes = DATA_MAGIC.len() as u64 + rows.len() as u64 * (self.columns * VALUE_BYTES) as u64;
        self.begin_member(&format!("{id}.data"), bytes)?;
        self.file.append(DATA_MAGIC)?;
        for row in &rows {
            self.timeline.context().progress().advance(0)?;
            self.file.append(&encode(row, kind, self.columns))?;
        }
        self.end_member(bytes)?;

        let mut index = INDEX_MAGIC.to_vec();
        index.extend(BYTE_ORDER_MARK.to_le_bytes());
        index.extend(INDEX_VERSION.to_le_bytes());
        index.push(LIST_OF_ROWS);
        index.extend((rows.len() as u32).to_le_bytes());
        index.extend(rows.iter().flat_map(|row| row[0].row.to_le_bytes()));
        self.add(&format!("{id}.index"), &index)
    }

    fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.begin_member(name, content.len() as u64)?;
        self.file.append(content)?;
        self.end_member(content.len() as u64)
    }

    fn begin_member(&mut self, name: &str, bytes: u64) -> Result<()> {
        if bytes > MOST_MEMBER_BYTES {
            return Err(Error::limit("one metric would take 8 GiB, which Cube cannot read; select fewer ranks"));
        }
        let mut header = tar::Header::new_ustar();
        header.set_path(name).in_file(self.file.path())?;
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(bytes);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_cksum();
        self.file.append(header.as_bytes())
    }

    fn end_member(&mut self, bytes: u64) -> Result<()> {
        let padding = bytes.next_multiple_of(BLOCK_BYTES as u64) - bytes;
        self.file.append(&[0; BLOCK_BYTES][..padding as usize])
    }
}

/// A value for each location. Times are in seconds.
fn encode(row: &[Cell], kind: Kind, columns: usize) -> Vec<u8> {
    let mut amounts = vec![0_u64; columns];
    for cell in row {
        amounts[cell.column] = amounts[cell.column].saturating_add(cell.amount);
    }
    let encode = |amount: u64| match kind {
        Kind::Count => amount.to_le_bytes(),
        Kind::ExclusiveTime | Kind::InclusiveTime => (amount as f64 / 1e9).to_le_bytes(),
    };
    amounts.into_iter().flat_map(encode).collect()
}
