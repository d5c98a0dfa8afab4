//! One part file of a table.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{self, Compression};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use tracekit_core::staging::OutputFile;
use tracekit_core::{Error, ErrorKind, Result};

use crate::columns::{BATCH_ROWS, VERSION};

/// A row group is held in memory, encoded, until it is complete.
const ROW_GROUP_ROWS: usize = 8 * BATCH_ROWS;

/// How tables are stored.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Encoding {
    /// Arrow's IPC file format, uncompressed so that it can be mapped into memory.
    Ipc,
    Parquet,
}

impl Encoding {
    fn extension(self) -> &'static str {
        match self {
            Self::Ipc => "arrow",
            Self::Parquet => "parquet",
        }
    }

    pub(crate) fn part_name(self, number: usize) -> String {
        format!("part-{number:03}.{}", self.extension())
    }
}

/// Whether [`Encoding::part_name`], or an export through Dask, could have given this name.
pub(crate) fn is_part_name(name: &str) -> bool {
    name.strip_prefix("part-").and_then(|rest| rest.split_once('.')).is_some_and(|(number, extension)| {
        number.parse::<usize>().is_ok()
            && [Encoding::Ipc, Encoding::Parquet].map(Encoding::extension).contains(&extension)
    })
}

/// A file that comes into being with its first batch.
pub(crate) struct Part {
    staged: PathBuf,
    encoding: Encoding,
    /// With the path that errors name.
    open: Option<(Writer, PathBuf)>,
}

impl Part {
    pub(crate) fn new(folder: &Path, number: usize, encoding: Encoding) -> Self {
        Self { staged: folder.join(encoding.part_name(number)), encoding, open: None }
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (writer, shown) = match &mut self.open {
            Some(open) => open,
            None => {
                let file = OutputFile::create(&self.staged)?;
                let shown = file.path().to_owned();
                let writer =
                    Writer::new(file, batch.schema(), self.encoding).map_err(|cause| failure(cause, &shown))?;
                self.open.insert((writer, shown))
            }
        };
        writer.write(batch).map_err(|cause| failure(cause, shown))
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Some((writer, shown)) = self.open else { return Ok(()) };
        writer.into_file().map_err(|cause| failure(cause, &shown))?.finish()
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Names the innermost cause, such as a full disk, without the libraries' prefixes.
fn failure(cause: Cause, path: &Path) -> Error {
    let mut innermost: &dyn std::error::Error = &*cause;
    while let Some(inner) = innermost.source() {
        innermost = inner;
    }
    Error::new(ErrorKind::Io, innermost.to_string()).in_file(path)
}

enum Writer {
    Ipc(Box<FileWriter<BufWriter<OutputFile>>>),
    Parquet(Box<ParquetWriter>),
}

impl Writer {
    fn new(file: OutputFile, schema: SchemaRef, encoding: Encoding) -> Result<Self, Cause> {
        Ok(match encoding {
            Encoding::Ipc => Self::Ipc(Box::new(FileWriter::try_new_buffered(file, &schema)?)),
            Encoding::Parquet => Self::Parquet(Box::new(ParquetWriter::new(file, schema)?)),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<(), Cause> {
        match self {
            _ if batch.num_rows() == 0 => {}
            Self::Ipc(writer) => writer.write(batch)?,
            Self::Parquet(writer) => writer.write(batch)?,
        }
        Ok(())
    }

    fn into_file(self) -> Result<OutputFile, Cause> {
        Ok(match self {
            Self::Ipc(writer) => {
                writer.into_inner()?.into_inner().map_err(|error| ArrowError::from(error.into_error()))?
            }
            Self::Parquet(writer) => writer.into_file()?,
        })
    }
}

/// Encodes the columns of each batch in parallel, which is what spreads one huge location over the threads.
struct ParquetWriter {
    file: SerializedFileWriter<OutputFile>,
    factory: ArrowRowGroupWriterFactory,
    /// Empty between row groups.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetWriter {
    fn new(file: OutputFile, schema: SchemaRef) -> Result<Self, ParquetError> {
        let properties = properties(&schema);
        let (file, factory) = ArrowWriter::try_new(file, schema, Some(properties))?.into_serialized_writer()?;
        Ok(Self { file, factory, columns: Vec::new(), rows: 0 })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<(), ParquetError> {
        if self.columns.is_empty() {
            self.columns = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        (&mut self.columns, &batch.schema_ref().fields()[..], batch.columns()).into_par_iter().try_for_each(
            |(column, field, array)| compute_leaves(field, array)?.iter().try_for_each(|leaf| column.write(leaf)),
        )?;
        self.rows += batch.num_rows();
        if self.rows >= ROW_GROUP_ROWS { self.end_row_group() } else { Ok(()) }
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        let chunks: Vec<_> = self.columns.par_drain(..).map(ArrowColumnWriter::close).collect::<Result<_, _>>()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        self.rows = 0;
        group.close().map(drop)
    }

    fn into_file(mut self) -> Result<OutputFile, ParquetError> {
        if self.rows > 0 {
            self.end_row_group()?;
        }
        self.file.into_inner()
    }
}

/// Integers are sorted or nearly constant, so deltas are smaller and faster than the default dictionaries.
fn properties(schema: &SchemaRef) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(BATCH_ROWS)
        .set_key_value_metadata(Some(vec![KeyValue::new(VERSION.0.to_owned(), VERSION.1.to_owned())]));
    for field in schema.fields() {
        let column = || field.name().as_str().into();
        properties = match field.data_type() {
            // The smallest and largest name would cost a comparison of strings for each row, and skip nothing.
            DataType::Dictionary(..) => properties
                .set_column_dictionary_enabled(column(), true)
                .set_column_statistics_enabled(column(), EnabledStatistics::None),
            // Paths are few, and their ids are scattered.
            _ if field.name() == "path" => properties
                .set_column_dictionary_enabled(column(), true)
                .set_column_statistics_enabled(column(), EnabledStatistics::None),
            number if number.is_integer() => {
                properties.set_column_encoding(column(), basic::Encoding::DELTA_BINARY_PACKED)
            }
            _ => properties,
        };
    }
    properties.build()
}
