//! Batches as text that a test can state.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type, UInt64Type};
use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::DataType;
use tracekit_arrow::{Table, reader};
use tracekit_core::Timeline;

pub fn table(timeline: &Timeline, table: Table, columns: &str) -> Vec<String> {
    rows(&pull(reader(timeline, table).unwrap()), columns)
}

pub fn pull(reader: impl RecordBatchReader) -> Vec<RecordBatch> {
    reader.map(Result::unwrap).collect()
}

/// Each row's values in these columns, separated by spaces, with `-` for null.
pub fn rows(batches: &[RecordBatch], columns: &str) -> Vec<String> {
    let row =
        |batch: &RecordBatch, row| Vec::from_iter(columns.split(' ').map(|name| cell(&batch[name], row))).join(" ");
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index))).collect()
}

fn cell(array: &dyn Array, row: usize) -> String {
    match array.data_type() {
        _ if array.is_null(row) => "-".to_owned(),
        DataType::Boolean => array.as_boolean().value(row).to_string(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).to_string(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).to_string(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).to_string(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).to_string(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).to_owned(),
        _ => {
            let names = array.as_dictionary::<Int32Type>();
            names.values().as_string::<i32>().value(names.keys().value(row) as usize).to_owned()
        }
    }
}
