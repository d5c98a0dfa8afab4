//! The progress bar, and stopping cleanly on Ctrl-C.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tracekit::Progress;

const STEPS: u64 = 1000;
const REFRESH: Duration = Duration::from_millis(100);

/// Runs `work`, with a bar if stderr is a terminal and the work outlasts a blink.
pub(crate) fn watch<T>(quiet: bool, work: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress::default();
    cancel_on_signal(progress.clone());
    if quiet || !stderr().is_terminal() {
        return work(&progress);
    }
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watched = progress.clone();
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{msg:20} {wide_bar} {percent:>3}% {elapsed}");
            let bar = ProgressBar::new(STEPS).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            while finished.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                bar.set_message(watched.phase());
                bar.set_position((watched.fraction() * STEPS as f64) as u64);
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work(&progress)
    })
}

/// The first signal lets the work remove its partial output. A second one, or work that does not stop, ends it.
fn cancel_on_signal(progress: Progress) {
    const GRACE: Duration = Duration::from_secs(5);
    let mut cancelled = false;
    // Without the handler a signal still leaves no output that looks complete, so its failure is harmless.
    let _ = ctrlc::set_handler(move || {
        if std::mem::replace(&mut cancelled, true) {
            std::process::exit(130);
        }
        progress.cancel();
        std::thread::spawn(|| {
            std::thread::sleep(GRACE);
            std::process::exit(130);
        });
    });
}
