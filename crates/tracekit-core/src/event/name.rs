//! What each kind of event is called in the `events` table.

use super::{DeviceEvent, EventKind, OneSidedEvent, ThreadEvent};

macro_rules! event_names {
    ($($case:ident $text:literal,)*) => {
        /// A kind of event, without what it carries.
        #[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
        pub enum EventName {
            $($case,)*
        }

        impl EventName {
            /// The stable names that users see, in the order of the discriminants.
            pub const TEXTS: &[&str] = &[$($text,)*];
        }
    };
}

event_names! {
    Mark "mark",
    Enter "enter",
    Leave "leave",
    State "state",
    Send "send",
    ReceivePosted "receive_posted",
    Receive "receive",
    RequestCompleted "request_completed",
    RequestCancelled "request_cancelled",
    Collective "collective",
    Sample "sample",
    FlushBegin "flush_begin",
    FlushEnd "flush_end",
    TracingOn "tracing_on",
    TracingOff "tracing_off",
    Fork "fork",
    Join "join",
    TeamBegin "team_begin",
    TeamEnd "team_end",
    LockAcquired "lock_acquired",
    LockReleased "lock_released",
    TaskCreate "task_create",
    TaskBegin "task_begin",
    TaskEnd "task_end",
    TaskSuspend "task_suspend",
    TaskResume "task_resume",
    ThreadCreate "thread_create",
    ThreadBegin "thread_begin",
    ThreadEnd "thread_end",
    ThreadJoined "thread_joined",
    Launch "launch",
    Launched "launched",
    Copy "copy",
    AwaitsStream "awaits_stream",
    RemoteTransfer "remote_transfer",
    RemoteCompleted "remote_completed",
    WindowSynchronise "window_synchronise",
    FileAccess "file_access",
    FlowBegin "flow_begin",
    FlowEnd "flow_end",
    Caller "caller",
    StackSample "stack_sample",
    Attribute "attribute",
}

impl EventKind<'_> {
    #[inline]
    pub fn name(&self) -> EventName {
        match self {
            Self::Mark => EventName::Mark,
            Self::Enter(_) => EventName::Enter,
            Self::Leave(_) => EventName::Leave,
            Self::State(_) => EventName::State,
            Self::Send(_) => EventName::Send,
            Self::ReceivePosted(_) => EventName::ReceivePosted,
            Self::Receive(_) => EventName::Receive,
            Self::RequestCompleted(_) => EventName::RequestCompleted,
            Self::RequestCancelled(_) => EventName::RequestCancelled,
            Self::Collective(_) => EventName::Collective,
            Self::Samples(_) => EventName::Sample,
            Self::Flush(true) => EventName::FlushBegin,
            Self::Flush(false) => EventName::FlushEnd,
            Self::Tracing(true) => EventName::TracingOn,
            Self::Tracing(false) => EventName::TracingOff,
            Self::Thread(event) => name_of_thread_event(event),
            Self::Device(DeviceEvent::Launch { .. }) => EventName::Launch,
            Self::Device(DeviceEvent::Launched(_)) => EventName::Launched,
            Self::Device(DeviceEvent::Copy { .. }) => EventName::Copy,
            Self::Device(DeviceEvent::Awaits { .. }) => EventName::AwaitsStream,
            Self::OneSided(OneSidedEvent::Transfer(_)) => EventName::RemoteTransfer,
            Self::OneSided(OneSidedEvent::Completed { .. }) => EventName::RemoteCompleted,
            Self::OneSided(OneSidedEvent::Synchronise { .. }) => EventName::WindowSynchronise,
            Self::File(_) => EventName::FileAccess,
            Self::FlowBegin(_) => EventName::FlowBegin,
            Self::FlowEnd(_) => EventName::FlowEnd,
            Self::Callers(_) => EventName::Caller,
            Self::StackSample(_) => EventName::StackSample,
            Self::Attribute(_) => EventName::Attribute,
        }
    }
}

fn name_of_thread_event(event: &ThreadEvent) -> EventName {
    match event {
        ThreadEvent::Fork { .. } => EventName::Fork,
        ThreadEvent::Join => EventName::Join,
        ThreadEvent::TeamBegin(_) => EventName::TeamBegin,
        ThreadEvent::TeamEnd(_) => EventName::TeamEnd,
        ThreadEvent::Acquire { .. } => EventName::LockAcquired,
        ThreadEvent::Release { .. } => EventName::LockReleased,
        ThreadEvent::TaskCreate(_) => EventName::TaskCreate,
        ThreadEvent::TaskBegin(_) => EventName::TaskBegin,
        ThreadEvent::TaskEnd(_) => EventName::TaskEnd,
        ThreadEvent::TaskSuspend { .. } => EventName::TaskSuspend,
        ThreadEvent::TaskResume { .. } => EventName::TaskResume,
        ThreadEvent::Create(_) => EventName::ThreadCreate,
        ThreadEvent::Begin(_) => EventName::ThreadBegin,
        ThreadEvent::End(_) => EventName::ThreadEnd,
        ThreadEvent::Joined(_) => EventName::ThreadJoined,
    }
}
