//! Has libotf2 read an archive and write it again as plain files.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use crate::bindings::*;

/// One function for each kind of file. It takes a live set of callbacks, whose user data must then be a [`Sink`].
#[allow(non_snake_case, unused_variables)]
mod forward {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/forward.rs"));
}

/// The first failure that the library has reported. Its error handler is global, so rewrites take turns.
static REPORTED: Mutex<Option<OTF2_ErrorCode>> = Mutex::new(None);
static TURN: Mutex<()> = Mutex::new(());

/// A failure, in libotf2's words.
#[derive(Debug, thiserror::Error)]
#[error("libotf2: {0}")]
pub struct Error(String);

impl From<OTF2_ErrorCode> for Error {
    fn from(code: OTF2_ErrorCode) -> Self {
        // SAFETY: the library returns a static string for any code.
        Self(unsafe { CStr::from_ptr(OTF2_Error_GetDescription(code)) }.to_string_lossy().into_owned())
    }
}

fn check(code: OTF2_ErrorCode) -> Result<(), Error> {
    if code == OTF2_SUCCESS { Ok(()) } else { Err(code.into()) }
}

fn take_reported() -> Option<OTF2_ErrorCode> {
    REPORTED.lock().ok()?.take()
}

/// The library returns null on failure, and gives the cause only to its error handler.
fn created<T>(handle: *mut T) -> Result<*mut T, Error> {
    NonNull::new(handle).map(NonNull::as_ptr).ok_or_else(|| take_reported().unwrap_or(OTF2_ERROR_INVALID).into())
}

/// Whether a file that may be absent could be opened.
fn present<T>(handle: *mut T) -> Result<Option<*mut T>, Error> {
    match take_reported() {
        Some(code) if handle.is_null() && code != OTF2_ERROR_ENOENT => Err(code.into()),
        _ => Ok((!handle.is_null()).then_some(handle)),
    }
}

/// Releases one of the library's objects when dropped.
struct Owned<T, R>(*mut T, unsafe extern "C" fn(*mut T) -> R);

impl<T, R> Owned<T, R> {
    /// # Safety
    ///
    /// `handle` is null, or an object that `release` frees and nothing else does.
    unsafe fn new(handle: *mut T, release: unsafe extern "C" fn(*mut T) -> R) -> Result<Self, Error> {
        created(handle).map(|handle| Self(handle, release))
    }

    fn release(self) -> R {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: as in `drop`, which will not run.
        unsafe { this.1(this.0) }
    }
}

impl<T, R> Drop for Owned<T, R> {
    fn drop(&mut self) {
        // SAFETY: `new` requires it.
        unsafe { self.1(self.0) };
    }
}

/// Where the callbacks send their records.
struct Sink {
    /// The writer for the kind of file being read.
    writer: *mut c_void,
    status: OTF2_ErrorCode,
    locations: Vec<OTF2_LocationRef>,
    unknown: u64,
}

impl Sink {
    /// # Safety
    ///
    /// `data` came from [`Sink::aim`], and the sink is not otherwise in use.
    unsafe fn from_raw<'a>(data: *mut c_void) -> &'a mut Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *data.cast() }
    }

    /// The user data for callbacks that write to `writer`.
    fn aim<W>(&mut self, writer: *mut W) -> *mut c_void {
        self.writer = writer.cast();
        ptr::from_mut(self).cast()
    }

    fn wrote(&mut self, status: OTF2_ErrorCode) -> OTF2_CallbackCode {
        self.status = status;
        if status == OTF2_SUCCESS { OTF2_CALLBACK_SUCCESS } else { OTF2_CALLBACK_INTERRUPT }
    }

    /// A failure to write explains why reading stopped.
    fn outcome(&self, reading: OTF2_ErrorCode) -> Result<(), Error> {
        check(self.status).and(check(reading))
    }
}

/// Keeps the library from printing. `V` is the platform's `va_list`.
extern "C" fn report<V>(
    _: *mut c_void,
    _: *const c_char,
    _: u64,
    _: *const c_char,
    code: OTF2_ErrorCode,
    _: *const c_char,
    _: V,
) -> OTF2_ErrorCode {
    if let (true, Ok(mut reported)) = (code > OTF2_SUCCESS, REPORTED.lock()) {
        reported.get_or_insert(code);
    }
    code
}

extern "C" fn always_flush(_: *mut c_void, _: OTF2_FileType, _: u64, _: *mut c_void, _: bool) -> OTF2_FlushType {
    OTF2_FLUSH as OTF2_FlushType
}

/// With no callback after a flush, the library records no event for it.
static FLUSHING: OTF2_FlushCallbacks =
    OTF2_FlushCallbacks { otf2_pre_flush: Some(always_flush), otf2_post_flush: None };

unsafe extern "C" fn location(
    sink: *mut c_void,
    id: u64,
    name: u32,
    kind: u8,
    events: u64,
    group: u32,
) -> OTF2_CallbackCode {
    // SAFETY: registered with a sink that is aimed at a writer of global definitions.
    unsafe {
        let sink = Sink::from_raw(sink);
        sink.locations.push(id);
        sink.wrote(OTF2_GlobalDefWriter_WriteLocation(sink.writer.cast(), id, name, kind, events, group))
    }
}

/// Writes the definitions, events and markers of the archive at `anchor` as the archive `name` in `folder`.
///
/// Local ids and clock offsets stay as they are, and so do the chunk sizes. A location's file that is absent stays
/// absent. Returns how many records were left out because the library does not know their kind.
///
/// It replaces the library's error handler. libotf2 is not safe against damaged or hostile files.
///
/// # Errors
///
/// If the library cannot read the one archive or write the other.
pub fn rewrite(anchor: &Path, folder: &Path, name: &str) -> Result<u64, Error> {
    let c_string =
        |text: &OsStr| CString::new(text.as_encoded_bytes()).map_err(|_| Error::from(OTF2_ERROR_INVALID_ARGUMENT));
    let (anchor, folder, name) = (c_string(anchor.as_ref())?, c_string(folder.as_ref())?, c_string(name.as_ref())?);
    let _turn = TURN.lock();
    take_reported();
    // SAFETY: the strings outlive the calls, and each object is checked for null and released once.
    unsafe {
        OTF2_Error_RegisterCallback(Some(report), ptr::null_mut());
        let reader = Owned::new(OTF2_Reader_Open(anchor.as_ptr()), OTF2_Reader_Close)?;
        check(OTF2_Reader_SetSerialCollectiveCallbacks(reader.0))?;
        let (mut event_chunk, mut definition_chunk) = (0, 0);
        check(OTF2_Reader_GetChunkSize(reader.0, &mut event_chunk, &mut definition_chunk))?;
        let archive = OTF2_Archive_Open(
            folder.as_ptr(),
            name.as_ptr(),
            OTF2_FILEMODE_WRITE as OTF2_FileMode,
            event_chunk,
            definition_chunk,
            OTF2_SUBSTRATE_POSIX as OTF2_FileSubstrate,
            OTF2_COMPRESSION_NONE as OTF2_Compression,
        );
        let archive = Owned::new(archive, OTF2_Archive_Close)?;
        check(OTF2_Archive_SetFlushCallbacks(archive.0, &FLUSHING, ptr::null_mut()))?;
        check(OTF2_Archive_SetSerialCollectiveCallbacks(archive.0))?;

        let sink = Sink { writer: ptr::null_mut(), status: OTF2_SUCCESS, locations: Vec::new(), unknown: 0 };
        let mut job = Job { reader: reader.0, archive: archive.0, sink };
        let locations = job.global_definitions()?;
        locations.iter().try_for_each(|&location| check(OTF2_Reader_SelectLocation(reader.0, location)))?;
        job.events(&locations)?;
        job.local_definitions(&locations)?;
        job.markers()?;
        check(archive.release()).map(|()| job.sink.unknown)
    }
}

/// `reader` and `archive` are open for as long as this exists, which every method relies on.
struct Job {
    reader: *mut OTF2_Reader,
    archive: *mut OTF2_Archive,
    sink: Sink,
}

impl Job {
    /// Returns the locations.
    fn global_definitions(&mut self) -> Result<Vec<OTF2_LocationRef>, Error> {
        // SAFETY: the sink is aimed at the kind of writer that the callbacks expect, and untouched while they run.
        unsafe {
            let callbacks = Owned::new(OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete)?;
            forward::global_definitions(callbacks.0)?;
            check(OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks.0, Some(location)))?;
            let from = created(OTF2_Reader_GetGlobalDefReader(self.reader))?;
            let sink = self.sink.aim(created(OTF2_Archive_GetGlobalDefWriter(self.archive))?);
            check(OTF2_Reader_RegisterGlobalDefCallbacks(self.reader, from, callbacks.0, sink))?;
            let reading = OTF2_Reader_ReadAllGlobalDefinitions(self.reader, from, &mut 0);
            self.sink.outcome(reading)?;
        }
        let mut locations = std::mem::take(&mut self.sink.locations);
        locations.sort_unstable();
        locations.dedup();
        Ok(locations)
    }

    /// Runs before the local definitions are read, so that the library maps no id and corrects no time.
    fn events(&mut self, locations: &[OTF2_LocationRef]) -> Result<(), Error> {
        // SAFETY: as in `global_definitions`. Neither handle is used after it is closed.
        unsafe {
            let callbacks = Owned::new(OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete)?;
            forward::events(callbacks.0)?;
            check(OTF2_Reader_OpenEvtFiles(self.reader))?;
            check(OTF2_Archive_OpenEvtFiles(self.archive))?;
            for &location in locations {
                let Some(from) = present(OTF2_Reader_GetEvtReader(self.reader, location))? else { continue };
                let to = created(OTF2_Archive_GetEvtWriter(self.archive, location))?;
                check(OTF2_Reader_RegisterEvtCallbacks(self.reader, from, callbacks.0, self.sink.aim(to)))?;
                let reading = OTF2_Reader_ReadAllLocalEvents(self.reader, from, &mut 0);
                self.sink.outcome(reading)?;
                check(OTF2_Reader_CloseEvtReader(self.reader, from))?;
                check(OTF2_Archive_CloseEvtWriter(self.archive, to))?;
            }
            check(OTF2_Reader_CloseEvtFiles(self.reader))?;
            check(OTF2_Archive_CloseEvtFiles(self.archive))
        }
    }

    fn local_definitions(&mut self, locations: &[OTF2_LocationRef]) -> Result<(), Error> {
        // SAFETY: as in `events`.
        unsafe {
            let callbacks = Owned::new(OTF2_DefReaderCallbacks_New(), OTF2_DefReaderCallbacks_Delete)?;
            forward::local_definitions(callbacks.0)?;
            // A container of local definitions is optional.
            if OTF2_Reader_OpenDefFiles(self.reader) != OTF2_SUCCESS {
                return present::<()>(ptr::null_mut()).map(drop);
            }
            check(OTF2_Archive_OpenDefFiles(self.archive))?;
            for &location in locations {
                let Some(from) = present(OTF2_Reader_GetDefReader(self.reader, location))? else { continue };
                let to = created(OTF2_Archive_GetDefWriter(self.archive, location))?;
                check(OTF2_Reader_RegisterDefCallbacks(self.reader, from, callbacks.0, self.sink.aim(to)))?;
                let reading = OTF2_Reader_ReadAllLocalDefinitions(self.reader, from, &mut 0);
                self.sink.outcome(reading)?;
                check(OTF2_Reader_CloseDefReader(self.reader, from))?;
                check(OTF2_Archive_CloseDefWriter(self.archive, to))?;
            }
            check(OTF2_Reader_CloseDefFiles(self.reader))?;
            check(OTF2_Archive_CloseDefFiles(self.archive))
        }
    }

    fn markers(&mut self) -> Result<(), Error> {
        // SAFETY: as in `events`.
        unsafe {
            let Some(from) = present(OTF2_Reader_GetMarkerReader(self.reader))? else { return Ok(()) };
            let callbacks = Owned::new(OTF2_MarkerReaderCallbacks_New(), OTF2_MarkerReaderCallbacks_Delete)?;
            forward::markers(callbacks.0)?;
            let to = created(OTF2_Archive_GetMarkerWriter(self.archive))?;
            check(OTF2_Reader_RegisterMarkerCallbacks(self.reader, from, callbacks.0, self.sink.aim(to)))?;
            let reading = OTF2_Reader_ReadAllMarkers(self.reader, from, &mut 0);
            self.sink.outcome(reading)?;
            check(OTF2_Archive_CloseMarkerWriter(self.archive, to))
        }
    }
}
