//! What each target changes, and what it then does.
//!
//! Inputs choose files and steps by their index, so add new ones at the end of a list. The traces are small, since a
//! fuzzer's worth is its number of runs.

use tracekit::Format;

pub struct Target {
    pub name: &'static str,
    pub subjects: &'static [Subject],
    pub steps: &'static [Step],
}

/// A trace under `testdata/`, its form, and the files of it to change.
pub type Subject = (&'static str, Form, &'static [&'static str]);

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    AsIs,
    /// Saved under this name first.
    Saved(&'static str),
    /// Saved as a merged trace in the folder `x.tau`.
    MergedTau,
    /// As it is, and too large to be an input. Each four bytes of one give an offset and the byte to put there.
    Patched,
}

#[derive(Clone, Copy)]
pub enum Step {
    Check,
    Profile,
    /// To the trace's own format, through its native records.
    Copy,
    /// Through the model.
    Convert(Format),
    /// Part of the trace, with its clocks synchronised.
    ConvertCut(Format),
    Waits,
    Iterations,
    Replay,
    Report,
    /// `info` on the file without the rest of its trace.
    InfoAlone,
    /// A replay on the network that the trace's `contention.cfg` describes.
    ReplayConfigured,
}

use Form::{AsIs, MergedTau, Patched, Saved};

const READING: &[Step] = &[Step::Check, Step::Profile, Step::Copy];
const READING_ONLY: &[Step] = &[Step::Check, Step::Profile];
const EVERYTHING: &[Step] = &[
    Step::Convert(Format::Otf2),
    Step::Convert(Format::Paraver),
    Step::Convert(Format::Tau),
    Step::Convert(Format::Stf),
    Step::Convert(Format::Cube),
    Step::ConvertCut(Format::Otf2),
    Step::ConvertCut(Format::Paraver),
    Step::ConvertCut(Format::Perfetto),
    Step::Waits,
    Step::Iterations,
    Step::Replay,
    Step::Report,
];

const RING: &str = "otf2/made-ring";
const INTERCOMM: &str = "paraver/extrae-intercomm";
const CUDA_EXTRAE: &str = "small/cuda-extrae";
const CUDA_SCOREP: &str = "small/cuda-scorep";
const SIZES: &str = "small/sizes-scorep";
const GPUS: &str = "chrome/made-gpu";

const EVENTS: &[&str] = &["traces/0.evt"];
const DEFINITIONS: &[&str] = &["traces.def"];
const PRV: &[&str] = &["x.prv"];
const PCF: &[&str] = &["x.pcf"];

pub const TARGETS: &[Target] = &[
    Target { name: "otf2_anchor", subjects: &[(SIZES, AsIs, &["traces.otf2"])], steps: READING },
    Target {
        name: "otf2_definitions",
        subjects: &[
            (RING, AsIs, &["traces.def", "traces/0.def"]),
            (CUDA_SCOREP, AsIs, DEFINITIONS),
            ("small/lock-queue", AsIs, DEFINITIONS),
            ("small/posix-write", AsIs, DEFINITIONS),
            ("small/metric-scope", AsIs, DEFINITIONS),
            ("otf2/scorep-sampled", AsIs, &["traces.def", "traces/0.def"]),
            (INTERCOMM, Saved("x.otf2"), &["x.def"]),
        ],
        steps: READING,
    },
    Target {
        name: "otf2_events",
        subjects: &[
            (RING, AsIs, EVENTS),
            (CUDA_SCOREP, AsIs, &["traces/1.evt"]),
            ("small/task-switch", AsIs, EVENTS),
            ("small/posix-write", AsIs, EVENTS),
            ("otf2/scorep-rma-pscw-lock", AsIs, EVENTS),
            ("otf2/scorep-sampled", AsIs, EVENTS),
            ("paraver/extrae-nbcoll-waitall", Saved("x.otf2"), &["x/0.evt"]),
        ],
        steps: READING,
    },
    Target {
        name: "prv",
        subjects: &[
            (INTERCOMM, AsIs, &["intercomm.prv"]),
            (CUDA_EXTRAE, AsIs, PRV),
            ("small/newomp", AsIs, PRV),
            ("small/task-lines", AsIs, PRV),
            ("small/nsys2prv", AsIs, PRV),
            ("small/ovni", AsIs, PRV),
            ("small/barriers", Saved("x.prv.gz"), &["x.prv.gz"]),
        ],
        steps: READING,
    },
    Target {
        name: "pcf",
        subjects: &[
            (INTERCOMM, AsIs, &["intercomm.pcf"]),
            (CUDA_EXTRAE, AsIs, PCF),
            ("small/ompss", AsIs, PCF),
            ("small/ovni", AsIs, PCF),
        ],
        steps: READING,
    },
    Target { name: "row", subjects: &[(CUDA_SCOREP, Saved("x.prv"), &["x.row"])], steps: READING },
    Target {
        name: "trc",
        subjects: &[
            (SIZES, Saved("x.tau"), &["x.tau/tautrace.0.0.0.trc"]),
            ("tau/tau-threads-merged", AsIs, &["tau.trc"]),
            (CUDA_EXTRAE, MergedTau, &["x.tau/tau.trc"]),
            (RING, MergedTau, &["x.tau/tau.trc"]),
            ("small/tau-gpu", AsIs, &["tautrace.0.0.2.trc"]),
            ("small/tau-merged-no-edf", AsIs, &["tau.trc"]),
        ],
        steps: READING,
    },
    Target {
        name: "edf",
        subjects: &[
            ("tau/tau-counters", AsIs, &["events.0.edf"]),
            (CUDA_EXTRAE, MergedTau, &["x.tau/tau.edf"]),
            ("small/posix-write", Saved("x.tau"), &["x.tau/events.0.edf"]),
        ],
        steps: READING,
    },
    Target {
        name: "stf",
        subjects: &[
            (RING, Saved("x.stf"), &["x.stf.msg"]),
            (SIZES, Saved("x.stf"), &["x.stf", "x.stf.dcl", "x.stf.sts", "x.stf.cop", "x.stf.f.0"]),
        ],
        steps: READING,
    },
    Target { name: "prot", subjects: &[(RING, Saved("x.stf"), &["x.prot"])], steps: &[Step::InfoAlone] },
    Target {
        name: "chrome",
        subjects: &[(GPUS, AsIs, &["rank1.json"]), ("chrome/jax-pmap", Patched, &["localhost.trace.json.gz"])],
        steps: READING_ONLY,
    },
    Target { name: "nsys", subjects: &[("nsys/nsys-annotated", Patched, &["annotated.sqlite"])], steps: READING_ONLY },
    Target {
        name: "dimemas_cfg",
        subjects: &[("paraver/extrae-ireduce", AsIs, &["contention.cfg", "collectives.txt"])],
        steps: &[Step::ReplayConfigured],
    },
    Target {
        name: "pipeline",
        subjects: &[
            (RING, AsIs, &["traces/1.evt", "traces.def"]),
            (SIZES, AsIs, EVENTS),
            (CUDA_SCOREP, AsIs, &["traces/1.evt", "traces.def"]),
            ("small/task-switch", AsIs, EVENTS),
            ("small/lock-queue", AsIs, EVENTS),
            ("small/fence-imbalance", AsIs, EVENTS),
            ("small/posix-write", AsIs, EVENTS),
            ("small/barriers", AsIs, PRV),
            ("small/task-lines", AsIs, PRV),
            (CUDA_EXTRAE, AsIs, PRV),
            (SIZES, MergedTau, &["x.tau/tau.trc"]),
            (RING, Saved("x.stf"), &["x.stf.msg", "x.stf.f.0"]),
            (GPUS, AsIs, &["rank1.json"]),
        ],
        steps: EVERYTHING,
    },
];
