//! Stopping cleanly on a signal.

use std::ffi::c_int;
use std::time::Duration;

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use tracekit::Progress;

use crate::failure::INTERRUPTED;

/// What terminals, batch systems and resource limits send, and what would otherwise end the process at once.
const CAUGHT: [c_int; 8] = [SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ];

/// How long cancelled work may take to stop. Removing thousands of files from a busy file system is slow.
const GRACE: Duration = Duration::from_secs(5);
const GRACE_WITH_OUTPUT: Duration = Duration::from_secs(120);

/// The first signal lets the work remove its partial output. A second Ctrl-C, or work that does not stop, ends it.
pub(crate) fn cancel_on_signal(progress: &Progress, has_output: bool) {
    let ignored = ignored_signals();
    // Without the handlers a signal still leaves no output that looks complete, so their failure is harmless.
    let Ok(mut signals) = Signals::new(CAUGHT.into_iter().filter(|&signal| ignored & bit(signal) == 0)) else { return };
    let progress = progress.clone();
    std::thread::spawn(move || {
        // Past the limit on file sizes the write fails too, and its error names the file.
        let mut requests = signals.forever().filter(|&signal| signal != SIGXFSZ);
        requests.next();
        progress.cancel();
        std::thread::spawn(move || {
            std::thread::sleep(if has_output { GRACE_WITH_OUTPUT } else { GRACE });
            std::process::exit(INTERRUPTED.into());
        });
        // Batch systems repeat their signals, which must not cut the cleaning short.
        if requests.any(|signal| signal == SIGINT) {
            std::process::exit(INTERRUPTED.into());
        }
    });
}

/// The signals that the parent process asked to be ignored, as `nohup` does. Only Linux tells them without unsafe
/// code, so elsewhere a hangup is left alone.
fn ignored_signals() -> u128 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(bit(SIGHUP))
}

fn bit(signal: c_int) -> u128 {
    1 << (signal - 1)
}
