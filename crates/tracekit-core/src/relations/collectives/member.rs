//! One rank's part in a collective.

use crate::spool::{Fields, Record, Words, optional, optional_id, word_of};
use crate::{
    Collective, CollectiveOp, CommId, Definitions, LocationId, MpiCall, Payload, RegionId, RegionRole, Root, WindowId,
};

/// Among whom collectives are counted.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Scope {
    Communicator(CommId),
    /// Fences and the creation and freeing of a window; `None` if the trace does not say of which.
    Window(Option<WindowId>),
}

impl Scope {
    /// The communicators come first.
    pub(super) fn index(self, definitions: &Definitions) -> usize {
        match self {
            Self::Communicator(communicator) => communicator.index(),
            Self::Window(window) => {
                definitions.communicators.len() + window.map_or(definitions.windows.len(), WindowId::index)
            }
        }
    }

    pub(super) fn count(definitions: &Definitions) -> usize {
        Self::Window(None).index(definitions) + 1
    }

    pub(super) fn at(index: usize, definitions: &Definitions) -> Self {
        match index.checked_sub(definitions.communicators.len()) {
            None => Self::Communicator(CommId(index as u32)),
            Some(window) => Self::Window((window < definitions.windows.len()).then_some(WindowId(window as u32))),
        }
    }

    pub fn communicator(self, definitions: &Definitions) -> CommId {
        match self {
            Self::Communicator(communicator) => communicator,
            Self::Window(Some(window)) => definitions.windows[window.index()].communicator,
            Self::Window(None) => CommId::WORLD,
        }
    }
}

/// One rank's part in an instance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub location: LocationId,
    pub scope: Scope,
    /// The [ordinal](crate::walker::Step::ordinal) of its collective event; on a window, that of its call's leave.
    pub ordinal: u64,
    /// The enclosing call. Score-P also records collectives inside calls such as `MPI_Init`.
    pub call: Option<RegionId>,
    /// The bounds of that call, or the event's time.
    pub begin: u64,
    pub end: u64,
    /// The root is resolved, if any member names it. On a window it is a barrier.
    pub collective: Collective,
}

impl Member {
    /// Whether its call is there to do the collective, unlike `MPI_Init` or `MPI_Comm_split`.
    pub fn is_own_call(&self, definitions: &Definitions) -> bool {
        let call = self.call.and_then(|region| definitions.mpi_call(region));
        self.is_blocking(definitions) || matches!(call, Some(MpiCall::NonBlockingCollective(_)))
    }

    /// Whether its call returns only when its part is done.
    pub fn is_blocking(&self, definitions: &Definitions) -> bool {
        let role = self.call.map(|region| definitions.role(region));
        matches!(self.scope, Scope::Window(_))
            || matches!(role, Some(RegionRole::Mpi(MpiCall::Collective(_)) | RegionRole::Collective))
    }

    /// Whether it cannot have returned before every other member entered.
    pub fn synchronises(&self, definitions: &Definitions) -> bool {
        self.is_blocking(definitions) && self.collective.operation.synchronises()
    }

    #[inline(always)]
    fn pack_with_key(&self, key: u64, words: &mut Words) {
        let Collective { operation, communicator, root, sent, received, payload, request } = self.collective;
        let root = match root {
            Root::None => 0,
            Root::Elsewhere => 1,
            Root::Rank(rank) => 2 + u64::from(rank),
        };
        let scope = match self.scope {
            Scope::Communicator(_) => 0,
            Scope::Window(window) => 1 + word_of(window.map(|window| window.0)),
        };
        let call_and_scope = word_of(self.call.map(|region| region.0)) | scope << 32;
        let root_and_communicator = root | u64::from(communicator.0) << 32;
        let (kind, small, length) = (operation as u8, self.location.0, self.end - self.begin);
        let usual = [self.begin, length, self.ordinal, call_and_scope, root_and_communicator, sent, received];
        if request.is_none() && payload == (Payload { sent, received }) {
            return Fields { key, kind, small, words: usual }.write(words);
        }
        let mut all = [0; USUAL_WORDS + 3];
        all[..USUAL_WORDS].copy_from_slice(&usual);
        all[USUAL_WORDS..].copy_from_slice(&[payload.sent, payload.received, word_of(request)]);
        Fields { key, kind: kind | IS_LONG, small, words: all }.write(words);
    }
}

const USUAL_WORDS: usize = 7;
/// Beside the operation: a payload that differs from the recorded sizes, and a request, follow the usual words.
const IS_LONG: u8 = 0x80;

/// Keyed by when it began.
impl Record for Member {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        self.pack_with_key(self.begin, words);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { kind, small, words, .. } = Fields::<USUAL_WORDS>::read(record);
        let [begin, length, ordinal, call_and_scope, root_and_communicator, sent, received] = words;
        let (payload, request) = match *record {
            [.., sent, received, request] if kind & IS_LONG != 0 => (Payload { sent, received }, optional(request)),
            _ => (Payload { sent, received }, None),
        };
        let communicator = CommId((root_and_communicator >> 32) as u32);
        let root = match root_and_communicator as u32 {
            0 => Root::None,
            1 => Root::Elsewhere,
            rank => Root::Rank(rank - 2),
        };
        let scope = match call_and_scope >> 32 {
            0 => Scope::Communicator(communicator),
            window => Scope::Window(optional_id(window - 1).map(WindowId)),
        };
        let operation = CollectiveOp::ALL[usize::from(kind & !IS_LONG)];
        Self {
            location: LocationId(small),
            scope,
            ordinal,
            call: optional_id(u64::from(call_and_scope as u32)).map(RegionId),
            begin,
            end: begin + length,
            collective: Collective { operation, communicator, root, sent, received, payload, request },
        }
    }
}

/// A member, keyed by how many its rank had before it in the same scope.
pub(super) struct Numbered {
    pub(super) sequence: u64,
    pub(super) member: Member,
}

impl Record for Numbered {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        self.member.pack_with_key(self.sequence, words);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        Self { sequence: Fields::<0>::read(record).key, member: Member::unpack(record) }
    }
}
