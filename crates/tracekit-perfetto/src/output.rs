//! The file, a packet at a time.

use std::path::Path;

use prost::Message;
use tracekit_core::Result;
use tracekit_core::staging::OutputFile;

use crate::proto::{Trace, TracePacket};

const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct Output {
    file: OutputFile,
    /// A trace of one packet, kept for its allocation.
    wrapper: Trace,
    buffer: Vec<u8>,
    written: u64,
}

impl Output {
    pub(crate) fn create(staged: &Path) -> Result<Self> {
        Ok(Self { file: OutputFile::create(staged)?, wrapper: Trace::default(), buffer: Vec::new(), written: 0 })
    }

    pub(crate) fn push(&mut self, packet: TracePacket) -> Result<()> {
        self.wrapper.packet.clear();
        self.wrapper.packet.push(packet);
        self.wrapper.encode(&mut self.buffer).expect("a vector grows as needed");
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// Returns the file's size.
    pub(crate) fn finish(mut self) -> Result<u64> {
        self.flush()?;
        self.file.finish().map(|()| self.written)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.append(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
