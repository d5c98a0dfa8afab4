//! From rows to record batches.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type, Int64Type, UInt64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, Int32Array, LargeStringArray, PrimitiveArray,
    RecordBatch,
};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Schema, SchemaRef};
use tracekit_core::Definitions;

use crate::names::{Dictionary, Names};

/// The entry in every schema's metadata. The version changes only if a column changes its meaning.
pub(crate) const VERSION: (&str, &str) = ("tracekit.schema", "1");

/// Rows in every batch but the last, so that where input happens to be cut never shows.
pub(crate) const BATCH_ROWS: usize = 1 << 14;

/// A row of a table.
pub(crate) trait Row: Sized + Send + 'static {
    /// The one place that says which columns the table has.
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self>;

    fn schema() -> SchemaRef {
        let names = Names::new(&Definitions::default()).expect("an empty trace is within the limits");
        Self::columns(Columns::of(&[]), &names).into_batch().schema()
    }
}

/// Rows on their way to becoming batches.
pub(crate) struct Rows<R> {
    names: Arc<Names>,
    rows: Vec<R>,
    ready: VecDeque<RecordBatch>,
}

impl<R: Row> Rows<R> {
    pub(crate) fn new(names: &Arc<Names>) -> Self {
        Self { names: Arc::clone(names), rows: Vec::new(), ready: VecDeque::new() }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: R) {
        self.rows.push(row);
        if self.rows.len() == BATCH_ROWS {
            self.seal();
        }
    }

    #[inline(never)]
    fn seal(&mut self) {
        let batch = self.take_rest();
        self.ready.push_back(batch);
    }
}

/// [`Rows`] of any table.
pub(crate) trait PendingRows {
    /// The oldest full batch.
    fn take_full(&mut self) -> Option<RecordBatch>;

    /// The rows that have not filled a batch, if need be none.
    fn take_rest(&mut self) -> RecordBatch;
}

impl<R: Row> PendingRows for Rows<R> {
    fn take_full(&mut self) -> Option<RecordBatch> {
        self.ready.pop_front()
    }

    fn take_rest(&mut self) -> RecordBatch {
        let batch = R::columns(Columns::of(&self.rows), &self.names).into_batch();
        self.rows.clear();
        batch
    }
}

/// Builds a batch column by column, each from a function of the row.
pub(crate) struct Columns<'a, R> {
    rows: &'a [R],
    fields: Vec<Field>,
    arrays: Vec<ArrayRef>,
}

impl<'a, R> Columns<'a, R> {
    pub(crate) fn of(rows: &'a [R]) -> Self {
        Self { rows, fields: Vec::new(), arrays: Vec::new() }
    }

    /// A rank, an id or a depth, which the limits keep below 2^31.
    pub(crate) fn id(self, name: &str, value: impl Fn(&R) -> u32) -> Self {
        self.number(name, |row| value(row) as i32)
    }

    pub(crate) fn optional_id(self, name: &str, value: impl Fn(&R) -> Option<u32>) -> Self {
        self.optional_number(name, |row| value(row).map(|id| id as i32))
    }

    /// Nanoseconds, which the limits keep below 2^62.
    pub(crate) fn time(self, name: &str, value: impl Fn(&R) -> u64) -> Self {
        self.number(name, |row| value(row) as i64)
    }

    pub(crate) fn flag(self, name: &str, value: impl Fn(&R) -> bool) -> Self {
        let bits = BooleanBuffer::collect_bool(self.rows.len(), |row| value(&self.rows[row]));
        self.with(name, Arc::new(BooleanArray::new(bits, None)), false)
    }

    pub(crate) fn number<N: Number>(self, name: &str, value: impl Fn(&R) -> N) -> Self {
        let array = PrimitiveArray::<N::Arrow>::new(Vec::from_iter(self.rows.iter().map(value)).into(), None);
        self.with(name, Arc::new(array), false)
    }

    pub(crate) fn optional_number<N: Number>(self, name: &str, value: impl Fn(&R) -> Option<N>) -> Self {
        let array = self.optional_array(value);
        self.with(name, Arc::new(array), true)
    }

    /// A text that no dictionary holds, since it is made while reading.
    pub(crate) fn optional_text(self, name: &str, text: impl Fn(&R) -> Option<&str>) -> Self {
        let array = if self.rows.iter().all(|row| text(row).is_none()) {
            LargeStringArray::new_null(self.rows.len())
        } else {
            self.rows.iter().map(text).collect()
        };
        self.with(name, Arc::new(array), true)
    }

    /// The columns `file` and `line`, from a position among [`Names::places`].
    pub(crate) fn place(self, names: &Names, position: impl Fn(&R) -> Option<usize>) -> Self {
        self.optional_name("file", &names.places.files, &position)
            .optional_number("line", |row| position(row).map(|at| i64::from(names.places.line(at))))
    }

    /// The name at a position of the list that `dictionary` was made from.
    pub(crate) fn name(self, name: &str, dictionary: &Dictionary, position: impl Fn(&R) -> usize) -> Self {
        let keys = Int32Array::from(Vec::from_iter(self.rows.iter().map(|row| dictionary.key(position(row)))));
        self.with(name, Arc::new(DictionaryArray::new(keys, Arc::clone(&dictionary.values))), false)
    }

    pub(crate) fn optional_name(
        self,
        name: &str,
        dictionary: &Dictionary,
        position: impl Fn(&R) -> Option<usize>,
    ) -> Self {
        let keys = self.optional_array(|row| position(row).map(|at| dictionary.key(at)));
        self.with(name, Arc::new(DictionaryArray::new(keys, Arc::clone(&dictionary.values))), true)
    }

    /// Most traces leave many columns empty, and finding that out is cheaper than building them row by row.
    fn optional_array<N: Number>(&self, value: impl Fn(&R) -> Option<N>) -> PrimitiveArray<N::Arrow> {
        if self.rows.iter().all(|row| value(row).is_none()) {
            return PrimitiveArray::new_null(self.rows.len());
        }
        self.rows.iter().map(value).collect()
    }

    fn with(mut self, name: &str, array: ArrayRef, nullable: bool) -> Self {
        self.fields.push(Field::new(name, array.data_type().clone(), nullable));
        self.arrays.push(array);
        self
    }

    pub(crate) fn into_batch(self) -> RecordBatch {
        let metadata = HashMap::from([(VERSION.0.to_owned(), VERSION.1.to_owned())]);
        RecordBatch::try_new(Arc::new(Schema::new_with_metadata(self.fields, metadata)), self.arrays)
            .expect("each field describes its array, and each array has a value for every row")
    }
}

/// A Rust number that a column can hold.
pub(crate) trait Number: arrow_array::ArrowNativeTypeOp {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

impl Number for i32 {
    type Arrow = Int32Type;
}

impl Number for i64 {
    type Arrow = Int64Type;
}

impl Number for u64 {
    type Arrow = UInt64Type;
}

impl Number for f64 {
    type Arrow = Float64Type;
}
