//! The `transfers` table: copies of GPUs, and one-sided transfers.

use tracekit_core::{DeviceEvent, EventKind, OneSidedEvent, WindowId};

use super::in_call::{Content, InCall};
use crate::columns::Columns;
use crate::names::{Names, Operation};

pub(crate) struct Transfer {
    operation: Operation,
    bytes: u64,
    target: Option<u32>,
    window: Option<WindowId>,
}

impl Content for Transfer {
    #[inline(always)]
    fn of(kind: &EventKind<'_>) -> Option<Self> {
        match *kind {
            EventKind::Device(DeviceEvent::Copy { direction, bytes }) => {
                Some(Self { operation: Operation::Copy(direction), bytes, target: None, window: None })
            }
            EventKind::OneSided(OneSidedEvent::Transfer(remote)) => Some(Self {
                operation: Operation::Remote(remote.operation),
                bytes: remote.sent.saturating_add(remote.received),
                target: Some(remote.target),
                window: Some(remote.window),
            }),
            _ => None,
        }
    }

    fn columns<'a>(columns: Columns<'a, InCall<Self>>, names: &Names) -> Columns<'a, InCall<Self>> {
        columns
            .name("operation", &names.any_operations, |row| row.content.operation.position())
            .number("bytes", |row| row.content.bytes)
            .optional_id("target", |row| row.content.target)
            .optional_id("window", |row| row.content.window.map(|window| window.0))
            .optional_name("window_name", &names.windows, |row| row.content.window.map(WindowId::index))
    }
}
