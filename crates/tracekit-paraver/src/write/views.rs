//! Ready Paraver views (`.cfg`) of what a trace has.

use std::path::PathBuf;

use tracekit_core::staging::OutputFile;
use tracekit_core::text::single_line;
use tracekit_core::{Findings, MetricKind, Result};

use crate::extrae;

/// What follows the trace's name, in the order that [`write()`] takes them.
pub(crate) const NAMES: [&str; 7] =
    ["user-functions.cfg", "mpi-calls.cfg", "counters.cfg", "threads.cfg", "gpus.cfg", "files.cfg", "stacks.cfg"];

/// The windows of the last four views, each with its type.
const THREADS: &[(&str, u32)] = &[
    ("Parallel constructs", extrae::OPENMP_PARALLEL),
    ("Parallel functions", extrae::OPENMP_FUNCTION),
    ("Parallel functions", extrae::NEW_OPENMP_FUNCTION),
    ("Barriers", extrae::OPENMP_BARRIER),
    ("Tasks", extrae::OPENMP_TASK_FUNCTION),
    ("Tasks", extrae::NEW_OPENMP_TASK_FUNCTION),
    ("Locks", extrae::OPENMP_LOCK),
    ("pthread calls", extrae::PTHREAD_CALL),
];
const GPUS: &[(&str, u32)] = &[
    ("CUDA calls", extrae::CUDA_CALL),
    ("CUDA kernels", extrae::CUDA_KERNEL),
    ("CUDA copies", extrae::CUDA_COPY),
    ("HIP calls", extrae::HIP_CALL),
    ("HIP kernels", extrae::HIP_KERNEL),
    ("HIP copies", extrae::HIP_COPY),
    ("OpenCL calls", extrae::OPENCL_CALL),
    ("OpenCL kernels", extrae::OPENCL_KERNEL),
    ("OpenACC calls", extrae::OPENACC_CALL),
];
const FILES: &[(&str, u32)] = &[("I/O calls", extrae::IO_CALL), ("MPI I/O calls", extrae::MPI_IO)];
const STACKS: &[(&str, u32)] = &[("Callers", extrae::CALLER + 1), ("Sampled functions", extrae::SAMPLED)];

/// Each counter opens a window, and more than these would bury the screen.
const MOST_COUNTERS: usize = 8;

pub(crate) fn shows(kind: MetricKind) -> bool {
    kind != MetricKind::Typed
}

struct Window {
    name: String,
    types: (u32, u32),
    /// How a thread's events become its value.
    semantic: &'static str,
    compose: &'static str,
    is_quantity: bool,
}

/// Writes nothing if `paths` is empty, and no view that would be empty.
pub(crate) fn write<'a>(
    paths: &[PathBuf],
    has_type: impl Fn(u32) -> bool,
    counters: impl Iterator<Item = (u32, &'a str)>,
) -> Result<()> {
    let those_in_use = |windows: &[(&str, u32)]| -> Vec<Window> {
        let in_use = windows.iter().filter(|&&(_, event_type)| has_type(event_type));
        let window = |&(name, event_type): &(&str, u32)| {
            let nests = matches!(event_type, extrae::OPENMP_TASK_FUNCTION | extrae::NEW_OPENMP_TASK_FUNCTION);
            Window {
                name: name.to_owned(),
                types: (event_type, event_type),
                semantic: "Last Evt Val",
                compose: if nests { "Stacked Val" } else { "As Is" },
                is_quantity: false,
            }
        };
        in_use.map(window).collect()
    };
    let calls = |name: &str, types: (u32, u32)| {
        if !(types.0..=types.1).any(&has_type) {
            return Vec::new();
        }
        // A closing 0 returns to the caller only with a stack.
        vec![Window {
            name: name.to_owned(),
            types,
            semantic: "Last Evt Val",
            compose: "Stacked Val",
            is_quantity: false,
        }]
    };
    let counters = counters.take(MOST_COUNTERS).map(|(event_type, name)| Window {
        name: single_line(name, &mut Findings::default()).into_owned(),
        types: (event_type, event_type),
        // An increase is stamped at the end of the interval that it describes.
        semantic: if extrae::metric_kind(event_type) == MetricKind::Increment {
            "Next Evt Val"
        } else {
            "Last Evt Val"
        },
        compose: "As Is",
        is_quantity: true,
    });
    let views = [
        calls("User functions", (extrae::USER_FUNCTION, extrae::USER_FUNCTION)),
        calls("MPI calls", (extrae::MPI_POINT_TO_POINT, extrae::MPI_IO)),
        counters.collect(),
        those_in_use(THREADS),
        those_in_use(GPUS),
        those_in_use(FILES),
        those_in_use(STACKS),
    ];
    for (path, windows) in paths.iter().zip(views).filter(|(_, windows)| !windows.is_empty()) {
        let mut text = format!("#ParaverCFG\nConfigFile.Version: 3.4\nConfigFile.NumWindows: {}\n", windows.len());
        text.extend(windows.iter().zip(1..).map(|(window, id)| window.text(id)));
        OutputFile::write(path, text.as_bytes())?;
    }
    Ok(())
}

impl Window {
    fn text(&self, id: usize) -> String {
        let Self { name, types: (first, last), semantic, compose, is_quantity } = self;
        let (colours, is_mpi) = (if *is_quantity { "null_gradient" } else { "code" }, extrae::is_mpi(*first));
        let top = 40 * id;
        format!(
            "
< NEW DISPLAYING WINDOW {id} >
window_name {name}
window_type single
window_id {id}
window_position_x 400
window_position_y {top}
window_width 800
window_height 200
window_comm_lines_enabled {is_mpi}
window_flags_enabled false
window_color_mode window_in_{colours}_mode
window_units Microseconds
window_compute_y_max {is_quantity}
window_level thread
window_scale_relative 1.0
window_end_time_relative 1.0
window_begin_time_relative 0.0
window_object appl {{ 1, {{ All }} }}
window_open true
window_selected_functions {{ 14, {{ {{cpu, Active Thd}}, {{appl, Adding}}, {{task, Adding}}, {{thread, {semantic}}}, \
{{node, Adding}}, {{system, Adding}}, {{workload, Adding}}, {{from_obj, All}}, {{to_obj, All}}, {{tag_msg, All}}, \
{{size_msg, All}}, {{bw_msg, All}}, {{evt_type, [x,y]}}, {{evt_value, All}} }} }}
window_compose_functions {{ 9, {{ {{compose_cpu, As Is}}, {{compose_appl, As Is}}, {{compose_task, As Is}}, \
{{compose_thread, {compose}}}, {{compose_node, As Is}}, {{compose_system, As Is}}, {{compose_workload, As Is}}, \
{{topcompose1, As Is}}, {{topcompose2, As Is}} }} }}
window_filter_module evt_type 2 {first} {last}
"
        )
    }
}
