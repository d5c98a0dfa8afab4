//! The `io` table.

use tracekit_core::{EventKind, FileAccess, TextId};

use super::in_call::{Content, InCall};
use crate::columns::Columns;
use crate::names::{Names, Operation};

impl Content for FileAccess {
    #[inline(always)]
    fn of(kind: &EventKind<'_>) -> Option<Self> {
        match *kind {
            EventKind::File(access) => Some(access),
            _ => None,
        }
    }

    fn columns<'a>(columns: Columns<'a, InCall<Self>>, names: &Names) -> Columns<'a, InCall<Self>> {
        columns
            .name("operation", &names.any_operations, |row| Operation::File(row.content.operation).position())
            .optional_name("file", &names.texts, |row| row.content.file.map(TextId::index))
            .optional_number("handle", |row| row.content.handle)
            .number("bytes", |row| row.content.bytes)
            .optional_number("offset", |row| row.content.offset)
            .optional_number("request", |row| row.content.request)
    }
}
