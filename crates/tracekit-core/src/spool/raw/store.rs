//! Where pages live: in memory while the budget lasts, then in a scratch file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use memmap2::MmapMut;

use crate::ordered::lock;
use crate::{Context, Error, ErrorKind, Result};

/// Where a page begins: in memory a segment and a byte within it, on disk a byte of the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address(u64);

impl Address {
    const IN_MEMORY: u64 = 1 << 63;

    pub(super) fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }

    fn is_on_disk(self) -> bool {
        self.0 & Self::IN_MEMORY == 0
    }
}

/// Most of a page fault's cost is per fault, so memory comes in segments that the kernel can give huge pages.
const SEGMENT_BYTES: usize = 16 << 20;
/// Up to this size a store would save only milliseconds by huge pages, while each is cleared whole however little of
/// it is used, and a virtual machine often has to fetch it from its host first.
const SMALL_STORE_BYTES: usize = 64 << 20;
const SMALL_SEGMENT_BYTES: usize = 2 << 20;
/// A large segment holds up to this much more than is in use, and each thread may be filling one.
const HUGE_PAGE_BYTES: usize = 2 << 20;

pub(super) struct Store {
    memory: Memory,
    /// The segments that no thread is filling at the moment.
    segments: Mutex<Segments>,
    file: OnceLock<std::io::Result<File>>,
    file_bytes: AtomicU64,
}

/// What a store holds of the budget, which it gives back when dropped.
struct Memory {
    context: Context,
    bytes: AtomicUsize,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.context.release(self.bytes.load(Relaxed));
    }
}

#[derive(Default)]
struct Segments {
    open: Vec<Segment>,
    full: Vec<Segment>,
    count: u64,
}

struct Segment {
    number: u64,
    map: MmapMut,
    used_bytes: usize,
}

fn scratch_error(context: &Context, error: &std::io::Error) -> Error {
    let message = format!("cannot use this folder for scratch data ({error}); choose another with --scratch");
    Error::new(ErrorKind::Io, message).in_file(context.scratch())
}

impl Store {
    pub(super) fn new(context: &Context) -> Self {
        let memory = Memory { context: context.clone(), bytes: AtomicUsize::new(0) };
        Self { memory, segments: Mutex::default(), file: OnceLock::new(), file_bytes: AtomicU64::new(0) }
    }

    pub(super) fn context(&self) -> &Context {
        &self.memory.context
    }

    pub(super) fn bytes_on_disk(&self) -> u64 {
        self.file_bytes.load(Relaxed)
    }

    /// Counts memory against the budget until the store is dropped.
    pub(super) fn charge(&self, bytes: usize) {
        self.context().charge(bytes);
        self.memory.bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn append(&self, bytes: &[u8]) -> Result<Address> {
        if let Some(mut segment) = self.segment_with_room(bytes.len()) {
            let address = Address(Address::IN_MEMORY | segment.number << 32 | segment.used_bytes as u64);
            // Only a hint. Having the pages mapped in one call costs a third less than a fault for each.
            #[cfg(target_os = "linux")]
            let _ = segment.map.advise_range(memmap2::Advice::PopulateWrite, segment.used_bytes, bytes.len());
            segment.map[segment.used_bytes..][..bytes.len()].copy_from_slice(bytes);
            segment.used_bytes += bytes.len();
            lock(&self.segments).open.push(segment);
            return Ok(address);
        }
        let file = self.file.get_or_init(|| tempfile::tempfile_in(self.context().scratch()));
        let file = file.as_ref().map_err(|error| scratch_error(self.context(), error))?;
        let start = self.file_bytes.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(bytes, start).map_err(|e| scratch_error(self.context(), &e))?;
        Ok(Address(start))
    }

    /// `None` once the budget is spent.
    fn segment_with_room(&self, bytes: usize) -> Option<Segment> {
        self.context().reserve(bytes).then_some(())?;
        self.memory.bytes.fetch_add(bytes, Relaxed);
        let mut segments = lock(&self.segments);
        let replaces_one = !segments.open.is_empty();
        while let Some(segment) = segments.open.pop() {
            if segment.map.len() - segment.used_bytes >= bytes {
                return Some(segment);
            }
            segments.full.push(segment);
        }
        let is_small = self.memory.bytes.load(Relaxed) < SMALL_STORE_BYTES;
        let map = MmapMut::map_anon(bytes.max(if is_small { SMALL_SEGMENT_BYTES } else { SEGMENT_BYTES })).ok()?;
        if !is_small && !replaces_one {
            self.charge(HUGE_PAGE_BYTES);
        }
        #[cfg(target_os = "linux")]
        if !is_small {
            // Only a hint.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        segments.count += 1;
        Some(Segment { number: segments.count - 1, map, used_bytes: 0 })
    }

    pub(super) fn seal(self: Arc<Self>) -> Sealed {
        let Segments { open, full: mut segments, .. } = std::mem::take(&mut *lock(&self.segments));
        segments.extend(open);
        segments.sort_unstable_by_key(|segment| segment.number);
        Sealed { segments, store: self }
    }
}

/// A store that is only read, and so needs no lock.
pub(super) struct Sealed {
    segments: Vec<Segment>,
    store: Arc<Store>,
}

impl Sealed {
    pub(super) fn context(&self) -> &Context {
        self.store.context()
    }

    /// The bytes at each address and of each length, through `buffer` if they are on disk.
    pub(super) fn read<'a>(
        &'a self,
        places: impl Iterator<Item = (Address, usize)> + Clone,
        buffer: &'a mut Vec<u8>,
    ) -> Result<impl Iterator<Item = &'a [u8]>> {
        if let Some(Ok(file)) = self.store.file.get() {
            let mut filled = 0;
            for (address, count) in places.clone().filter(|(address, _)| address.is_on_disk()) {
                buffer.resize(buffer.len().max(filled + count), 0);
                let read = file.read_exact_at(&mut buffer[filled..filled + count], address.0);
                read.map_err(|error| scratch_error(self.context(), &error))?;
                filled += count;
            }
        }
        let mut from_disk = buffer.as_slice();
        Ok(places.map(move |(address, count)| {
            if address.is_on_disk() {
                return from_disk.split_off(..count).unwrap_or_default();
            }
            let segment = &self.segments[((address.0 & !Address::IN_MEMORY) >> 32) as usize];
            &segment.map[address.0 as u32 as usize..][..count]
        }))
    }
}
