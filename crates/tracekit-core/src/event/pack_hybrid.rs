//! The packed form of the events in [`super::hybrid`]: a number for the case, and a few words.

use super::hybrid::{
    Attribute, AttributeValue, CopyDirection, DeviceEvent, FileAccess, FileOperation, OneSidedEvent, Peers,
    RemoteOperation, RemoteTransfer, ThreadEvent,
};
use crate::spool::{Fields, Words, optional, optional_id, word_of};
use crate::{GroupId, TextId, Value, WindowId};

pub(super) trait PackedFields<const WORDS: usize>: Sized {
    fn to_fields(self) -> (u32, [u64; WORDS]);

    fn from_fields(case: u32, fields: [u64; WORDS]) -> Self;

    #[inline(never)]
    fn pack(self, time: u64, kind: u8, words: &mut Words) {
        let (small, fields) = self.to_fields();
        Fields { key: time, kind, small, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { small, words, .. } = Fields::read(record);
        Self::from_fields(small, words)
    }
}

impl PackedFields<2> for ThreadEvent {
    fn to_fields(self) -> (u32, [u64; 2]) {
        match self {
            Self::Fork { threads } => (0, [threads.into(), 0]),
            Self::Join => (1, [0, 0]),
            Self::TeamBegin(team) => (2, [team, 0]),
            Self::TeamEnd(team) => (3, [team, 0]),
            Self::Acquire { lock, order } => (4, [lock, word_of(order)]),
            Self::Release { lock, order } => (5, [lock, word_of(order)]),
            Self::TaskCreate(task) => (6, [task, 0]),
            Self::TaskBegin(task) => (7, [task, 0]),
            Self::TaskEnd(task) => (8, [task, 0]),
            Self::TaskSuspend { task, calls } => (9, [task, calls.into()]),
            Self::TaskResume { task, calls } => (10, [task, calls.into()]),
            Self::Create(thread) => (11, [thread, 0]),
            Self::Begin(thread) => (12, [thread, 0]),
            Self::End(thread) => (13, [thread, 0]),
            Self::Joined(thread) => (14, [thread, 0]),
        }
    }

    fn from_fields(case: u32, [id, second]: [u64; 2]) -> Self {
        match case {
            0 => Self::Fork { threads: id as u32 },
            1 => Self::Join,
            2 => Self::TeamBegin(id),
            3 => Self::TeamEnd(id),
            4 => Self::Acquire { lock: id, order: optional_id(second) },
            5 => Self::Release { lock: id, order: optional_id(second) },
            6 => Self::TaskCreate(id),
            7 => Self::TaskBegin(id),
            8 => Self::TaskEnd(id),
            9 => Self::TaskSuspend { task: id, calls: second as u32 },
            10 => Self::TaskResume { task: id, calls: second as u32 },
            11 => Self::Create(id),
            12 => Self::Begin(id),
            13 => Self::End(id),
            _ => Self::Joined(id),
        }
    }
}

impl PackedFields<2> for DeviceEvent {
    fn to_fields(self) -> (u32, [u64; 2]) {
        match self {
            Self::Launch { id, stream } => (0, [word_of(id), word_of(stream)]),
            Self::Launched(id) => (1, [id, 0]),
            Self::Copy { direction, bytes } => (2, [direction as u64, bytes]),
            Self::Awaits { stream } => (3, [stream.into(), 0]),
        }
    }

    fn from_fields(case: u32, [first, second]: [u64; 2]) -> Self {
        match case {
            0 => Self::Launch { id: optional(first), stream: optional_id(second) },
            1 => Self::Launched(first),
            2 => Self::Copy { direction: CopyDirection::ALL[first as usize], bytes: second },
            _ => Self::Awaits { stream: first as u32 },
        }
    }
}

impl PackedFields<6> for OneSidedEvent {
    fn to_fields(self) -> (u32, [u64; 6]) {
        match self {
            Self::Transfer(RemoteTransfer { window, operation, target, sent, received, request }) => {
                (0, [window.0.into(), target.into(), operation as u64, sent, received, word_of(request)])
            }
            Self::Completed { window, request } => (1, [window.0.into(), 0, 0, 0, 0, request]),
            Self::Synchronise { window, peers, exclusive } => {
                let (case, peer) = match peers {
                    Peers::All => (2, 0),
                    Peers::Rank(rank) => (3, rank),
                    Peers::Group(group) => (4, group.0),
                };
                (case, [window.0.into(), peer.into(), exclusive.into(), 0, 0, 0])
            }
        }
    }

    fn from_fields(case: u32, [window, peer, mode, sent, received, request]: [u64; 6]) -> Self {
        let (window, peer) = (WindowId(window as u32), peer as u32);
        let synchronise = |peers| Self::Synchronise { window, peers, exclusive: mode != 0 };
        match case {
            0 => {
                let (operation, request) = (RemoteOperation::ALL[mode as usize], optional(request));
                Self::Transfer(RemoteTransfer { window, operation, target: peer, sent, received, request })
            }
            1 => Self::Completed { window, request },
            2 => synchronise(Peers::All),
            3 => synchronise(Peers::Rank(peer)),
            _ => synchronise(Peers::Group(GroupId(peer))),
        }
    }
}

impl PackedFields<5> for FileAccess {
    fn to_fields(self) -> (u32, [u64; 5]) {
        let file = word_of(self.file.map(|file| file.0));
        (self.operation as u32, [file, word_of(self.handle), self.bytes, word_of(self.offset), word_of(self.request)])
    }

    fn from_fields(case: u32, [file, handle, bytes, offset, request]: [u64; 5]) -> Self {
        Self {
            operation: FileOperation::ALL[case as usize],
            file: optional_id(file).map(TextId),
            handle: optional(handle),
            bytes,
            offset: optional(offset),
            request: optional(request),
        }
    }
}

impl PackedFields<2> for Attribute {
    fn to_fields(self) -> (u32, [u64; 2]) {
        let (case, bits) = match self.value {
            AttributeValue::Number(number @ Value::Unsigned(_)) => (0, number.bits()),
            AttributeValue::Number(number @ Value::Signed(_)) => (1, number.bits()),
            AttributeValue::Number(number @ Value::Float(_)) => (2, number.bits()),
            AttributeValue::Text(text) => (3, text.0.into()),
        };
        (case, [self.name.0.into(), bits])
    }

    fn from_fields(case: u32, [name, bits]: [u64; 2]) -> Self {
        let value = match case {
            0 => AttributeValue::Number(Value::Unsigned(bits)),
            1 => AttributeValue::Number(Value::Signed(bits as i64)),
            2 => AttributeValue::Number(Value::Float(f64::from_bits(bits))),
            _ => AttributeValue::Text(TextId(bits as u32)),
        };
        Self { name: TextId(name as u32), value }
    }
}
