//! Every kind of finding. The table in the manual is generated from this one.

use serde::Serialize;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Part of the trace is unreadable. Work stops unless it is salvaged.
    Error,
    /// The result may differ from the run.
    Warning,
    /// Worth knowing, and expected in healthy traces.
    Note,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

macro_rules! catalogue {
    ($($name:ident $code:literal $severity:ident $meaning:literal $advice:literal;)*) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
        pub enum Code {
            $(#[doc = $meaning] $name,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name),*];

            /// The stable name that scripts match on.
            pub fn name(self) -> &'static str {
                match self { $(Code::$name => $code,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$name => Severity::$severity,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Code::$name => $meaning,)* }
            }

            pub fn advice(self) -> &'static str {
                match self { $(Code::$name => $advice,)* }
            }
        }
    };
}

catalogue! {
    TruncatedFile "truncated-file" Error "A file ends before its data does"
        "Copy the file again, or use `--salvage` to keep what precedes the cut.";
    MissingFile "missing-file" Error "A file that holds part of the trace is missing"
        "Copy the whole trace, or use `--salvage` to go on without it.";
    MalformedRecord "malformed-record" Error "A record cannot be decoded"
        "Use `--salvage` to skip it.";
    StatisticsOnly "statistics-only" Warning "The answer comes from stored statistics, because event files are missing"
        "Copy the whole trace to get results from its events.";
    MissingCompanion "missing-companion" Warning "An optional file is missing, so names or corrections may be absent"
        "Keep the trace's files together.";
    UnmatchedSend "unmatched-send" Warning "A message was sent, but no receive was recorded"
        "It is left out of message totals and arrows. EZTrace and TAU omit some receives.";
    UnmatchedReceive "unmatched-receive" Warning "A message was received, but no send was recorded"
        "It is left out of message totals and arrows. Check that every rank was traced throughout.";
    ReceiveBeforeSend "receive-before-send" Warning "A receive ends before its send begins, so the clocks disagree"
        "Use `--sync-clocks`.";
    ReceiveWithoutPost "receive-without-post" Warning "A receive completes on a thread that did not post it"
        "It counts as posted when the completing call began.";
    UnfinishedRequest "unfinished-request" Warning "A request was started, and its completion was not recorded"
        "It is ignored. EZTrace omits most completions.";
    IncompleteCollective "incomplete-collective" Warning "A collective lacks some members of its communicator"
        "Only the members that are present are used.";
    UnclosedRegion "unclosed-region" Warning "A call was entered and never left"
        "It ends with the last event of its location.";
    MismatchedLeave "mismatched-leave" Warning "A leave does not match the innermost open call"
        "Calls opened inside it end with it; a leave with no enter is skipped. Cut traces begin this way.";
    OverlappingState "overlapping-state" Warning "A state begins before the previous one ends"
        "The later state cuts the earlier one short, as in Paraver.";
    TimeReversal "time-reversal" Warning "An event is earlier than the one before it on its location"
        "It is moved to the time of that event. A state that ends before it begins is left out.";
    UnsetClockOrigin "unset-clock-origin" Warning "The first event lies outside the declared time span"
        "Times count from the first event.";
    PeerOutsideCommunicator "peer-outside-communicator" Warning "A rank is not in the communicator that it is used with"
        "The message, or the collective's root, is left out.";
    UndefinedReference "undefined-reference" Warning "A record refers to something that is not defined"
        "A placeholder stands in for it, or the record is left out.";
    UnknownRecord "unknown-record" Warning "A record is of a kind that this version does not know"
        "It is skipped. A copy in the same format keeps it.";
    InvalidText "invalid-text" Warning "A name is not valid UTF-8"
        "The invalid bytes read as U+FFFD. A copy in the same format keeps them.";
    ValueChanged "value-changed" Warning "The output format cannot hold a value exactly"
        "Keep the original trace if the exact values matter.";
    ForcedEager "forced-eager" Warning "Sends went eager, because as rendezvous they would deadlock"
        "Raise `--eager-limit` to that of the MPI library.";
    Deadlock "deadlock" Warning "The ranks would wait for each other for ever in a replay"
        "`replay` stops at it. Messages or collectives are probably missing from the trace.";
    ApproximateReplay "approximate-replay" Warning "The replay lacks some of the run's dependencies"
        "The simulated time is likely too short; the details say how much is missing.";
    NoMpi "no-mpi" Warning "The trace has no MPI calls, so the network makes no difference"
        "Record MPI calls to study communication.";
    LargeOutput "large-output" Warning "The output is too large for its usual viewer"
        "Select a part with `--start`, `--end` or `--ranks`.";
    EmptySelection "empty-selection" Warning "The selection holds no event"
        "Check `--start`, `--end` and `--ranks` against `tracekit info`.";
    UntracedTime "untraced-time" Warning "Tracing was off, or states are missing"
        "Time in which no rank was traced is not run time. The rest counts as not useful.";
    UncountedLocation "uncounted-location" Warning "A thread or rank has neither calls nor useful time"
        "It is left out of the efficiencies.";
    BurstMode "burst-mode" Warning "Extrae recorded bursts and no MPI calls"
        "Serialisation and transfer are unknown. Record in detail mode to get them.";
    MixedRuns "mixed-runs" Warning "Some ranks end long before others begin"
        "The folder may hold files of an earlier run. Remove them, or choose with `--ranks`.";
    UnknownVocabulary "unknown-vocabulary" Warning "A Paraver trace has no states, and no types that are known as calls"
        "Its events are kept as metrics, but its time cannot be judged.";
    UnknownPeer "unknown-peer" Warning "A message does not say which rank is at its other end"
        "It is left out, so its other end is unmatched.";
    AbsentRanks "absent-ranks" Warning "The run had ranks that the trace does not hold"
        "Nothing is taken to wait for them. Add their files to see the whole run.";
    TrailingData "trailing-data" Warning "A file goes on after the end of its data"
        "The rest is ignored. The file may have been appended to by mistake.";
    CounterDecreased "counter-decreased" Warning "A metric that is declared as a running total goes down"
        "It is probably a level, such as power. Do not read its differences as increases.";
    CounterImplausible "counter-implausible" Warning "A counter rises by more than any hardware can count"
        "The tracer probably failed to read it. Those intervals are left out of the counts.";
    CallTreeFolded "call-tree-folded" Warning "Call paths are deeper or more varied than the limit"
        "The calls beyond it count for the path that leads to them.";
    RecordDropped "record-dropped" Note "Records have no counterpart in the output"
        "Keep the original trace if they matter.";
    NameChanged "name-changed" Note "A name was changed to suit the output format"
        "Nothing to do.";
    ValueInvented "value-invented" Note "The output format needs something that the trace does not record"
        "Do not read meaning into the invented values.";
    Assumption "assumption" Note "Something that the trace does not record was inferred"
        "Check the details against what the program does.";
    NullPeer "null-peer" Note "A message names MPI_PROC_NULL as its peer"
        "Nothing to do: no data moved.";
    DuplicateDefinition "duplicate-definition" Note "An id is defined more than once"
        "The last definition is used.";
    WrongEventCount "wrong-event-count" Note "A declared number of events differs from the files"
        "Nothing to do: every event in the files is read.";
    StaleFile "stale-file" Note "A file in the trace's folder belongs to no declared location"
        "It is ignored. It may be left from an earlier run.";
    CallClipped "call-clipped" Note "A call is open at an edge of the selection"
        "Only its time inside the selection counts.";
    MessageCut "message-cut" Note "One end of a message lies outside the selection"
        "The message is left out. Widen the selection to keep it.";
    RelationCut "relation-cut" Note "Part of a collective, a launch or another relation lies outside the selection"
        "The calls stay, and nothing waits for them. Widen the selection to keep it.";
    ClockShifted "clock-shifted" Note "Clocks were shifted so that receives follow their sends"
        "The details give the offsets.";
}
