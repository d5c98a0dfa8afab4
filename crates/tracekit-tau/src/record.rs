//! The records of a `.trc` file.

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use tracekit_core::limits;

/// The parameter of `EV_INIT`, which begins every thread.
pub(crate) const INIT_PARAMETER: i64 = 3;
pub(crate) const ENTER: i64 = 1;
pub(crate) const LEAVE: i64 = -1;
pub(crate) const NS_PER_TICK: u64 = 1000;

/// The nearest tick.
#[inline]
pub(crate) fn ticks_of(nanoseconds: u64) -> u64 {
    (nanoseconds + NS_PER_TICK / 2) / NS_PER_TICK
}

/// TAU's node is the MPI world rank, not a host.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct ThreadId {
    pub node: u16,
    pub thread: u16,
}

impl ThreadId {
    pub fn master(node: u16) -> Self {
        Self { node, thread: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Record {
    /// An id in the `.edf` file.
    pub event: u32,
    pub thread: ThreadId,
    pub parameter: i64,
    /// Microseconds, usually since 1970.
    pub time: u64,
}

impl Record {
    /// The nanoseconds since the tick `origin`, or why the record is malformed.
    #[inline(always)]
    pub fn time_ns(&self, origin: u64) -> Result<u64, &'static str> {
        match self.time.saturating_sub(origin) {
            ticks if ticks <= limits::TIME_NS / NS_PER_TICK => Ok(ticks * NS_PER_TICK),
            _ => Err("a time more than 146 years after the trace's first"),
        }
    }

    /// For a region's record, whether it enters or leaves, or why it is malformed.
    #[inline(always)]
    pub fn enters(&self) -> Result<bool, &'static str> {
        match self.parameter {
            ENTER => Ok(true),
            LEAVE => Ok(false),
            _ => Err("a region's record that neither enters nor leaves it"),
        }
    }

    /// In the only layout that is written: that of every current TAU build on a little-endian machine.
    #[inline]
    pub fn encode(&self) -> [u8; NARROW] {
        let mut bytes = [0; NARROW];
        LittleEndian::write_u32(&mut bytes[0..], self.event);
        LittleEndian::write_u16(&mut bytes[4..], self.thread.node);
        LittleEndian::write_u16(&mut bytes[6..], self.thread.thread);
        LittleEndian::write_i64(&mut bytes[8..], self.parameter);
        LittleEndian::write_u64(&mut bytes[16..], self.time);
        bytes
    }

    #[inline]
    fn decode<B: ByteOrder, const SIZE: usize>(bytes: &[u8; SIZE]) -> Self {
        let (event, ids) = match SIZE {
            // No `.edf` defines an id this large, so the record counts as undefined.
            WIDE => (u32::try_from(B::read_u64(bytes)).unwrap_or(u32::MAX), &bytes[8..]),
            _ => (B::read_u32(bytes), &bytes[4..]),
        };
        let thread = ThreadId { node: B::read_u16(ids), thread: B::read_u16(&ids[2..]) };
        Self { event, thread, parameter: B::read_i64(&bytes[SIZE - 16..]), time: B::read_u64(&bytes[SIZE - 8..]) }
    }
}

const NARROW: usize = 24;
const WIDE: usize = 32;

/// A record and its position in its file, counted in records.
pub(crate) type Numbered = (u64, Record);

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Layout {
    #[default]
    NarrowLittle,
    NarrowBig,
    WideLittle,
    WideBig,
}

impl Layout {
    /// How much of a file [`Layout::detect`] needs.
    pub const PREFIX: usize = NARROW;

    /// Finds `EV_INIT`'s parameter. Its id is no guide, because merging changes it.
    pub fn detect(prefix: &[u8; Self::PREFIX]) -> Option<Self> {
        let (little, big) = (INIT_PARAMETER.to_le_bytes(), INIT_PARAMETER.to_be_bytes());
        // Wide comes first: there, node 3 looks like the narrow layout's parameter.
        let candidates = [
            (16, little, Self::WideLittle),
            (16, big, Self::WideBig),
            (8, little, Self::NarrowLittle),
            (8, big, Self::NarrowBig),
        ];
        candidates.into_iter().find(|(offset, bytes, _)| prefix[*offset..].starts_with(bytes)).map(|found| found.2)
    }

    /// Whether a first record with this time would make a file in the usual layout look like a wide one.
    pub fn is_hidden_by(time: u64) -> bool {
        let first = Record { parameter: INIT_PARAMETER, time, ..Record::default() };
        Self::detect(&first.encode()) != Some(Self::NarrowLittle)
    }

    pub fn record_size(self) -> u64 {
        match self {
            Self::NarrowLittle | Self::NarrowBig => NARROW as u64,
            Self::WideLittle | Self::WideBig => WIDE as u64,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NarrowLittle => "24 bytes, little-endian",
            Self::NarrowBig => "24 bytes, big-endian",
            Self::WideLittle => "32 bytes, little-endian",
            Self::WideBig => "32 bytes, big-endian",
        }
    }

    /// Appends the whole records in `bytes`, numbered from `first`.
    pub fn decode(self, bytes: &[u8], first: u64, records: &mut Vec<Numbered>) {
        fn all<B: ByteOrder, const SIZE: usize>(bytes: &[u8], first: u64, records: &mut Vec<Numbered>) {
            let whole = bytes.as_chunks().0.iter().enumerate();
            records.extend(whole.map(|(at, bytes)| (first + at as u64, Record::decode::<B, SIZE>(bytes))));
        }
        match self {
            Self::NarrowLittle => all::<LittleEndian, NARROW>(bytes, first, records),
            Self::NarrowBig => all::<BigEndian, NARROW>(bytes, first, records),
            Self::WideLittle => all::<LittleEndian, WIDE>(bytes, first, records),
            Self::WideBig => all::<BigEndian, WIDE>(bytes, first, records),
        }
    }
}

/// The fields packed into the parameter of a send or a receive.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Message {
    pub peer: u16,
    pub tag: u16,
    /// The size, modulo [`Message::SIZE_MODULUS`].
    pub bytes: u64,
}

impl Message {
    pub const SIZE_MODULUS: u64 = 1 << 26;

    #[inline]
    pub fn unpack(parameter: i64) -> Self {
        let [size0, size1, tag0, peer0, size2, size3, tag1, peer1] = parameter.to_le_bytes();
        Self {
            peer: u16::from_le_bytes([peer0, peer1]),
            tag: u16::from_le_bytes([tag0, tag1]),
            bytes: u64::from(u32::from_le_bytes([size0, size1, size2, size3])) % Self::SIZE_MODULUS,
        }
    }

    #[inline]
    pub fn pack(self) -> i64 {
        let [size0, size1, size2, size3, ..] = (self.bytes % Self::SIZE_MODULUS).to_le_bytes();
        let ([tag0, tag1], [peer0, peer1]) = (self.tag.to_le_bytes(), self.peer.to_le_bytes());
        i64::from_le_bytes([size0, size1, tag0, peer0, size2, size3, tag1, peer1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_fields_lie_where_tau_puts_them() {
        let recorded = [
            (17_433_600, Message { peer: 1, tag: 10, bytes: 1024 }),
            (71_776_119_077_928_962, Message { peer: 0, tag: 65535, bytes: 2 }),
            (4_393_751_805_951, Message { peer: 0, tag: 3, bytes: 67_108_863 }),
            (i64::MIN, Message { peer: 32768, tag: 0, bytes: 0 }),
        ];
        for (parameter, message) in recorded {
            assert_eq!(Message::unpack(parameter), message);
            assert_eq!(message.pack(), parameter);
        }
    }
}
