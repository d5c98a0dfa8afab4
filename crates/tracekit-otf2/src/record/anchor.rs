//! The anchor file, which says how the archive's other files are stored.

use std::ops::RangeInclusive;

use tracekit_core::{Error, Result};

use super::{ByteOrder, CHUNK_HEADER, Decoded, Decoder, END_OF_BUFFER, END_OF_FILE, Encoder, Field, Text};

const MAGIC: &[u8] = b"OTF2\0";
const TRACE_FORMAT: u8 = 2;
const PLAIN_FILES: u8 = 1;
const SION: u8 = 2;
const UNCOMPRESSED: u8 = 1;
const ZLIB: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Anchor {
    pub order: ByteOrder,
    /// Format 2 added the properties and the trace's id; format 3 snapshots and thumbnails.
    pub anchor_format: u8,
    pub trace_format: u8,
    /// Of the library that wrote the archive.
    pub version: [u8; 3],
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub substrate: u8,
    pub compression: u8,
    pub locations: u64,
    pub global_definitions: u64,
    pub machine: Text,
    pub creator: Text,
    pub description: Text,
    pub properties: Vec<(Text, Text)>,
    pub trace_id: u64,
    pub snapshots: u32,
    pub thumbnails: u32,
    /// The end mark, after any fields of later formats.
    pub tail: Vec<u8>,
}

impl Anchor {
    /// What libotf2 accepts.
    pub const CHUNK_BYTES: RangeInclusive<u64> = 256 << 10..=16 << 20;

    /// An empty archive of plain files, as version 3.0 writes it.
    pub fn new(event_chunk_bytes: u64, definition_chunk_bytes: u64) -> Self {
        Self {
            anchor_format: 3,
            trace_format: TRACE_FORMAT,
            version: [3, 0, 0],
            event_chunk_bytes,
            definition_chunk_bytes,
            substrate: PLAIN_FILES,
            compression: UNCOMPRESSED,
            tail: vec![END_OF_FILE, END_OF_BUFFER, 0],
            ..Self::default()
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let cut = || Error::truncated("the anchor file is cut short").beyond_salvage();
        let (head, fields) = bytes.split_at_checked(2 + MAGIC.len()).ok_or_else(cut)?;
        let order = ByteOrder::from_mark(head[1]).filter(|_| head[0] == CHUNK_HEADER && head.ends_with(MAGIC));
        let order = order.ok_or_else(|| Error::unsupported("not an OTF2 anchor file"))?;
        let anchor = Self::decode_fields(&mut Decoder::new(fields, order), order).map_err(|_| cut())?;
        if anchor.trace_format > TRACE_FORMAT {
            let format = anchor.trace_format;
            return Err(Error::unsupported(format!("trace format {format} is newer than this version can read")));
        }
        match [anchor.event_chunk_bytes, anchor.definition_chunk_bytes]
            .iter()
            .find(|size| !Self::CHUNK_BYTES.contains(size))
        {
            Some(size) => {
                Err(Error::malformed(format!("the chunk size {size} is not from 256 KiB to 16 MiB")).beyond_salvage())
            }
            None => Ok(anchor),
        }
    }

    fn decode_fields(from: &mut Decoder<'_>, order: ByteOrder) -> Decoded<Self> {
        let mut anchor = Self {
            order,
            anchor_format: from.byte()?,
            trace_format: from.byte()?,
            version: [from.byte()?, from.byte()?, from.byte()?],
            event_chunk_bytes: from.fixed(8)?,
            definition_chunk_bytes: from.fixed(8)?,
            substrate: from.byte()?,
            compression: from.byte()?,
            locations: from.fixed(8)?,
            global_definitions: from.fixed(8)?,
            machine: Text::decode(from)?,
            creator: Text::decode(from)?,
            description: Text::decode(from)?,
            ..Self::default()
        };
        if anchor.anchor_format >= 2 {
            anchor.properties = (0..from.fixed(4)?).map(|_| Field::decode(from)).collect::<Decoded<_>>()?;
            anchor.trace_id = from.fixed(8)?;
        }
        if anchor.anchor_format >= 3 {
            (anchor.snapshots, anchor.thumbnails) = (from.fixed(4)? as u32, from.fixed(4)? as u32);
        }
        anchor.tail = from.remaining().to_vec();
        Ok(anchor)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut to = Encoder::new(self.order);
        to.bytes.extend([CHUNK_HEADER, self.order as u8]);
        to.bytes.extend(MAGIC);
        to.bytes.extend([self.anchor_format, self.trace_format]);
        to.bytes.extend(self.version);
        to.fixed(self.event_chunk_bytes, 8);
        to.fixed(self.definition_chunk_bytes, 8);
        to.bytes.extend([self.substrate, self.compression]);
        to.fixed(self.locations, 8);
        to.fixed(self.global_definitions, 8);
        for text in [&self.machine, &self.creator, &self.description] {
            text.encode(&mut to);
        }
        if self.anchor_format >= 2 {
            to.fixed(self.properties.len() as u64, 4);
            self.properties.iter().for_each(|property| property.encode(&mut to));
            to.fixed(self.trace_id, 8);
        }
        if self.anchor_format >= 3 {
            to.fixed(self.snapshots.into(), 4);
            to.fixed(self.thumbnails.into(), 4);
        }
        to.bytes.extend(&self.tail);
        to.bytes
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        let (_, value) = self.properties.iter().find(|(known, _)| known.0 == name.as_bytes())?;
        str::from_utf8(&value.0).ok()
    }

    /// How the archive is stored, unless it is in plain files.
    pub fn special_storage(&self) -> Option<&'static str> {
        match (self.substrate, self.compression) {
            (PLAIN_FILES, ..=UNCOMPRESSED) => None,
            (SION, _) => Some("stored in SION containers"),
            (PLAIN_FILES, ZLIB) => Some("compressed with zlib"),
            _ => Some("not stored in plain files"),
        }
    }
}
