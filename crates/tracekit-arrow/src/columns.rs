//! From rows to record batches.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type, Int64Type, UInt64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, Int32Array, PrimitiveArray, RecordBatch,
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

    /// The oldest full batch.
    pub(crate) fn take_full(&mut self) -> Option<RecordBatch> {
        self.ready.pop_front()
    }

    /// The rows that have not filled a batch, if need be none.
    pub(crate) fn take_rest(&mut self) -> RecordBatch {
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
        let array: PrimitiveArray<N::Arrow> = self.rows.iter().map(value).collect();
        self.with(name, Arc::new(array), true)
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
        let keys: Int32Array = self.rows.iter().map(|row| position(row).map(|at| dictionary.key(at))).collect();
        self.with(name, Arc::new(DictionaryArray::new(keys, Arc::clone(&dictionary.values))), true)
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
