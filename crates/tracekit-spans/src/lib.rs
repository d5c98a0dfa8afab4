//! What the readers of Chrome JSON and Nsight Systems share.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! Both formats store a call as one record with a begin and an end, in no order, and declare nothing beforehand.
//! So a trace is read in three steps, each in parallel by file:
//!
//! 1. The format's [`Decode`] function gives a [`Recorder`] the file's spans, which are spooled by their begin.
//! 2. A survey finds which names and tracks are used, and how many lanes each track needs for spans that overlap.
//!    The definitions follow from that, in the order of the files, so no id depends on threads.
//! 3. The spans are laid out again, and spooled by location as events.

mod communicators;
mod emit;
mod files;
mod item;
mod lanes;
mod layout;
pub mod nccl;
mod part;
mod ranks;
mod reader;
mod requests;
mod stream_waits;
mod survey;

pub use files::files_in;
pub use item::{Communication, Fact, Operation, Placement, Point, Request, Span, StreamWait, key_of_time, time_of_key};
pub use part::{Group, Library, Membership, Part, Process, Recorder, Track, TrackKind};
pub use reader::{Decode, Reader};
