//! Reads tables by the names of their columns, whichever of them a version has.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tracekit_core::{Context, Error, ErrorKind, Findings, IoContext, Place, Result};

const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const ROWS_BETWEEN_CHECKS: u64 = 1 << 14;

pub(crate) struct Database<'a> {
    path: &'a Path,
    context: &'a Context,
    connection: Connection,
    /// The stored columns of each stored table. Views and generated columns are programs, and are never run.
    tables: BTreeMap<String, Vec<String>>,
    pub bytes: u64,
    declared_bytes: u64,
}

impl<'a> Database<'a> {
    pub(crate) fn open(path: &'a Path, context: &'a Context) -> Result<Self> {
        let declared_bytes = declared_bytes(path)?;
        let bytes = path.metadata().in_file(path)?.len();
        let is_cut = bytes < declared_bytes;
        let failure = |error: rusqlite::Error| match is_cut {
            true => cut(path, bytes, declared_bytes),
            false => explain(&error, "the list of tables").in_file(path),
        };
        let connection = connect(&std::path::absolute(path).in_file(path)?, is_cut).map_err(failure)?;
        let tables = list_tables(&connection).map_err(failure)?;
        Ok(Self { path, context, connection, tables, bytes, declared_bytes })
    }

    pub(crate) fn is_export(&self) -> bool {
        self.tables.keys().any(|name| name == "StringIds" || name.starts_with("CUPTI_ACTIVITY_KIND_"))
    }

    pub(crate) fn has_table(&self, name: &str) -> bool {
        self.tables.contains_key(name)
    }

    /// Fails if the file is shorter than its header says.
    pub(crate) fn check_length(&self) -> Result<()> {
        if self.bytes < self.declared_bytes { Err(cut(self.path, self.bytes, self.declared_bytes)) } else { Ok(()) }
    }

    /// The tables whose rows have times.
    pub(crate) fn tables_of_events(&self) -> impl Iterator<Item = &str> {
        let has_times = |columns: &[String]| columns.iter().any(|column| column == "start" || column == "timestamp");
        self.tables.iter().filter(move |(_, columns)| has_times(columns)).map(|(name, _)| name.as_str())
    }

    /// Visits the rows of a table, if there is one. A column that it lacks reads as null. When salvaging, a row that
    /// `visit` finds damaged is skipped, and a damaged page ends the table.
    pub(crate) fn for_each<const COLUMNS: usize>(
        &self,
        table: &str,
        columns: [&str; COLUMNS],
        damage: &mut Findings,
        mut visit: impl FnMut([Cell<'_>; COLUMNS]) -> Result<()>,
    ) -> Result<()> {
        let Some(stored) = self.tables.get(table) else { return Ok(()) };
        let selected = columns.map(|column| match stored.iter().any(|name| name == column) {
            true => quoted(column),
            false => "NULL".to_owned(),
        });
        let selected = if COLUMNS == 0 { "NULL".to_owned() } else { selected.join(", ") };
        let mut tolerate = |error: Error| self.context.tolerate(error.in_file(self.path), damage);
        let query = format!("SELECT {selected} FROM {} NOT INDEXED", quoted(table));
        let mut statement = match self.connection.prepare(&query) {
            Ok(statement) => statement,
            Err(error) => return tolerate(explain(&error, table)),
        };
        let mut rows = statement.raw_query();
        // A row takes several bytes, so only pages that refer to each other in a circle can give this many.
        for number in 1..self.bytes {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => return Ok(()),
                Err(error) => return tolerate(explain(&error, &format!("row {number} of {table}"))),
            };
            let cell = |index| Cell { column: columns[index], value: row.get_ref(index).unwrap_or(ValueRef::Null) };
            match visit(std::array::from_fn(cell)) {
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    tolerate(Error::malformed(format!("row {number} of {table}: {}", error.message())))?;
                }
                other => other?,
            }
            if number % ROWS_BETWEEN_CHECKS == 0 {
                self.context.progress().advance(0)?;
            }
        }
        tolerate(Error::malformed(format!("{table} has more rows than the file can hold")))
    }
}

/// One value of a row.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    column: &'a str,
    value: ValueRef<'a>,
}

impl<'a> Cell<'a> {
    pub(crate) fn integer(self) -> Option<i64> {
        self.value.as_i64().ok()
    }

    /// An integer that the row makes no sense without.
    pub(crate) fn required(self) -> Result<i64> {
        self.integer().ok_or_else(|| Error::malformed(format!("`{}` is not an integer", self.column)))
    }

    /// `None` also for a value outside the type's range.
    pub(crate) fn number<T: TryFrom<i64>>(self) -> Option<T> {
        self.integer()?.try_into().ok()
    }

    pub(crate) fn bytes(self) -> Option<&'a [u8]> {
        self.value.as_bytes().ok()
    }

    pub(crate) fn text(self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

/// The length that the header gives.
fn declared_bytes(path: &Path) -> Result<u64> {
    let mut header = Vec::new();
    File::open(path).and_then(|file| file.take(HEADER_BYTES as u64).read_to_end(&mut header)).in_file(path)?;
    if !header.starts_with(MAGIC) && !MAGIC.starts_with(&header) {
        return Err(Error::malformed("this is not an SQLite database").at(path, Place::Byte(0)));
    }
    if header.len() < HEADER_BYTES {
        return Err(Error::truncated("the file ends in its header").at(path, Place::Byte(header.len() as u64)));
    }
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        bytes => u64::from(bytes),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    Ok(page_bytes * u64::from(pages))
}

fn cut(path: &Path, bytes: u64, declared_bytes: u64) -> Error {
    Error::truncated(format!("the database should have {declared_bytes} bytes")).at(path, Place::Byte(bytes))
}

fn connect(absolute: &Path, is_cut: bool) -> rusqlite::Result<Connection> {
    // `immutable` takes no locks, which cluster file systems often refuse, and creates no file beside the input.
    let name = percent_encode(absolute.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{name}?immutable=1"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    // This makes SQLite read the whole pages of a cut file, but also hides damage to the list of tables.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, is_cut)?;
    connection.pragma_update(None, "cell_size_check", true)?;
    Ok(connection)
}

fn list_tables(connection: &Connection) -> rusqlite::Result<BTreeMap<String, Vec<String>>> {
    let mut statement = connection.prepare(
        "SELECT tables.name, columns.name FROM pragma_table_list AS tables, pragma_table_info(tables.name) AS columns
         WHERE tables.type = 'table'",
    )?;
    let mut tables = BTreeMap::<String, Vec<String>>::new();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        tables.entry(row.get(0)?).or_default().push(row.get(1)?);
    }
    Ok(tables)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// SQLite's own messages may quote the file, so only their kind is passed on.
fn explain(error: &rusqlite::Error, what: &str) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::OutOfMemory) => {
            Error::new(ErrorKind::Io, format!("{what} cannot be read from the disk"))
        }
        _ => Error::malformed(format!("{what} is damaged")),
    }
}
