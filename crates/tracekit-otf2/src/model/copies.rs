//! The translation of copies, which Score-P records as one-sided transfers on a GPU stream.

use tracekit_core::{CopyDirection, Detail, DeviceEvent, EventKind, RegionId, RegionRole, Value};

use super::translate::{Stream, Translator};
use super::windows::Window;
use crate::record::Encode;
use crate::record::events::*;

/// A stream has few copies under way. Past this many, the oldest has lost its completion.
const MOST_OPEN: usize = 64;

pub struct OpenCopy {
    window: u32,
    matching_id: u64,
    /// `None` if the copy lies in a region of its own.
    region: Option<RegionId>,
}

impl Translator<'_> {
    pub fn copy_record(&mut self, time: u64, record: Event) {
        match record {
            Event::RmaGet(RmaGet { win, remote, bytes, matching_id }) => {
                let direction = self.direction(win, remote, CopyDirection::ToDevice);
                self.begin_copy(time, win, matching_id, direction, bytes);
            }
            Event::RmaPut(RmaPut { win, remote, bytes, matching_id }) => {
                let direction = self.direction(win, remote, CopyDirection::ToHost);
                self.begin_copy(time, win, matching_id, direction, bytes);
            }
            Event::RmaOpCompleteBlocking(RmaOpCompleteBlocking { win, matching_id })
            | Event::RmaOpCompleteNonBlocking(RmaOpCompleteNonBlocking { win, matching_id }) => {
                // CUDA's copies all have one id, and end in order.
                let copies = &self.carry.copies;
                match copies.iter().position(|copy| (copy.window, copy.matching_id) == (win, matching_id)) {
                    Some(index) => self.end_copy(time, index),
                    None => self.dropped(time, record.id()),
                }
            }
            other => self.dropped(time, other.id()),
        }
    }

    fn direction(&self, window: u32, remote: u32, with_host: CopyDirection) -> CopyDirection {
        let Stream { source, local, .. } = self.stream;
        match source.windows.by_id.get(local.windows.global(window)) {
            Some(Window::Other(streams)) if streams.get(remote as usize) == Some(&true) => CopyDirection::OnDevice,
            _ => with_host,
        }
    }

    fn begin_copy(&mut self, time: u64, window: u32, matching_id: u64, direction: CopyDirection, bytes: u64) {
        let source = &self.stream.source;
        if self.carry.copies.len() == MOST_OPEN {
            self.end_copy(time, 0);
        }
        let has_region =
            self.carry.calls.innermost().is_some_and(|call| source.definitions.role(call) == RegionRole::Copy);
        let region = source.windows.copy_region(direction).filter(|_| !has_region);
        if let Some(region) = region {
            self.batch.push(time, EventKind::Enter(region));
        }
        self.carry.copies.push_back(OpenCopy { window, matching_id, region });
        self.push_for(Detail::DEVICES, time, EventKind::Device(DeviceEvent::Copy { direction, bytes }));
        self.typed_value(time, source.metrics.copy_size, Value::Unsigned(bytes));
    }

    fn end_copy(&mut self, time: u64, index: usize) {
        if let Some(region) = self.carry.copies.remove(index).and_then(|copy| copy.region) {
            self.attributes_of_call(time, region);
            self.batch.push(time, EventKind::Leave(region));
        }
    }
}
