//! Where pages live: in memory while the budget lasts, then in a scratch file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use crate::ordered::lock;
use crate::{Context, Error, ErrorKind, Result};

/// Where a page begins: in memory a block and a word within it, on disk a word of the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address(u64);

impl Address {
    const IN_MEMORY: u64 = 1 << 63;

    pub(super) fn plus(self, words: usize) -> Self {
        Self(self.0 + words as u64)
    }
}

pub(super) struct Store {
    context: Context,
    blocks: Mutex<Blocks>,
    file: OnceLock<std::io::Result<File>>,
    file_words: AtomicU64,
}

/// Gives its memory back to the budget when dropped.
struct Blocks {
    context: Context,
    blocks: Vec<Box<[u64]>>,
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.context.release(self.blocks.iter().map(|block| size_of_val(&**block)).sum());
    }
}

fn scratch_error(context: &Context, error: &std::io::Error) -> Error {
    let message = format!("cannot use this folder for scratch data ({error}); choose another with --scratch");
    Error::new(ErrorKind::Io, message).in_file(context.scratch())
}

impl Store {
    pub(super) fn new(context: &Context) -> Self {
        let blocks = Mutex::new(Blocks { context: context.clone(), blocks: Vec::new() });
        Self { context: context.clone(), blocks, file: OnceLock::new(), file_words: AtomicU64::new(0) }
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn words_on_disk(&self) -> u64 {
        self.file_words.load(Relaxed)
    }

    /// Stores `parts` one after the other. `joined` is working space.
    pub(super) fn append(&self, parts: &[&[u64]], joined: &mut Vec<u64>) -> Result<Address> {
        let words: usize = parts.iter().map(|part| part.len()).sum();
        if self.context.reserve(words * 8) {
            let block = parts.concat().into_boxed_slice();
            let blocks = &mut lock(&self.blocks).blocks;
            blocks.push(block);
            return Ok(Address(Address::IN_MEMORY | (blocks.len() as u64 - 1) << 32));
        }
        let data = if let [only] = parts {
            only
        } else {
            joined.clear();
            parts.iter().for_each(|part| joined.extend_from_slice(part));
            joined.as_slice()
        };
        let file = self.file.get_or_init(|| tempfile::tempfile_in(self.context.scratch()));
        let file = file.as_ref().map_err(|error| scratch_error(&self.context, error))?;
        let start = self.file_words.fetch_add(words as u64, Relaxed);
        file.write_all_at(bytemuck::cast_slice(data), start * 8).map_err(|e| scratch_error(&self.context, &e))?;
        Ok(Address(start))
    }

    pub(super) fn seal(self) -> Sealed {
        let memory = self.blocks.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        Sealed { memory, file: self.file.into_inner().and_then(Result::ok) }
    }
}

/// A store that is only read, and so needs no lock.
pub(super) struct Sealed {
    memory: Blocks,
    file: Option<File>,
}

impl Sealed {
    pub(super) fn context(&self) -> &Context {
        &self.memory.context
    }

    /// The words at `address`, through `buffer` if they are on disk.
    pub(super) fn read<'a>(&'a self, address: Address, words: usize, buffer: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        match &self.file {
            Some(file) if address.0 & Address::IN_MEMORY == 0 => {
                if buffer.len() < words {
                    buffer.resize(words, 0);
                }
                let read = file.read_exact_at(bytemuck::cast_slice_mut(&mut buffer[..words]), address.0 * 8);
                read.map_err(|error| scratch_error(self.context(), &error))?;
                Ok(&buffer[..words])
            }
            _ => {
                let block = &self.memory.blocks[((address.0 & !Address::IN_MEMORY) >> 32) as usize];
                Ok(&block[address.0 as u32 as usize..][..words])
            }
        }
    }
}
