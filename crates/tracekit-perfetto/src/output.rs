//! Packets as the bytes of a file.

use prost::Message;

use crate::proto::{Trace, TracePacket};

/// The keys of `Trace.packet` and `TracePacket.timestamp`: each field's number and wire type.
const PACKET_KEY: u8 = 1 << 3 | 2;
const TIMESTAMP_KEY: u8 = 8 << 3;

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    /// A trace of one packet, kept for its allocation.
    wrapper: Trace,
}

impl Output {
    pub(crate) fn push(&mut self, packet: TracePacket) {
        self.wrapper.packet.clear();
        self.wrapper.packet.push(packet);
        self.wrapper.encode(&mut self.bytes).expect("a vector grows as needed");
    }

    /// Appends a packet from the encoding of all but its timestamp. Three packets in four begin or end a call, and
    /// differ from earlier ones only in that.
    #[inline]
    pub(crate) fn push_at(&mut self, time: u64, rest: &[u8]) {
        let length = 1 + prost::length_delimiter_len(time as usize) + rest.len();
        self.push_field(PACKET_KEY, length);
        self.push_field(TIMESTAMP_KEY, time as usize);
        self.bytes.extend_from_slice(rest);
    }

    #[inline]
    fn push_field(&mut self, key: u8, number: usize) {
        self.bytes.push(key);
        prost::encode_length_delimiter(number, &mut self.bytes).expect("a vector grows as needed");
    }
}
