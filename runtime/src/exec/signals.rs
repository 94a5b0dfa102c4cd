//! Ctrl-C, and the signal by which one job is stopped alone.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use kittyc_engine::is_stopped_by;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::platform;
use crate::threads::locked;

/// A signal often comes twice at once, to the process and to its group. That is one Ctrl-C.
const SAME_PRESS: Duration = Duration::from_millis(200);

/// It is raised by each signal, and lowered when that has been counted.
static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::new(AtomicBool::new(false));
    // `nohup` takes the terminal away, and must keep its effect.
    let hangup = std::io::stderr().is_terminal().then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        let _ = signal_hook::flag::register(signal, flag.clone());
    }
    platform::adopt_orphans();
    flag
});

/// How often Ctrl-C has been pressed. From the first call on, it does nothing else.
pub fn interrupts() -> u32 {
    static COUNTED: Mutex<(u32, Option<Instant>)> = Mutex::new((0, None));
    let (count, last_press) = &mut *locked(&COUNTED);
    if SIGNALLED.swap(false, Ordering::Relaxed)
        && last_press.is_none_or(|last| last.elapsed() > SAME_PRESS)
    {
        *count += 1;
        *last_press = Some(Instant::now());
    }
    *count
}

/// Undoes what the parent has blocked or ignored. Call it before any thread starts.
pub fn prepare_signals() {
    let _ = nix::sys::signal::SigSet::empty().thread_set_mask();
    // With SIGCHLD ignored, no exit status arrives. With SIGXFSZ unhandled, a write past the size limit is fatal.
    for signal in [SIGCHLD, SIGXFSZ] {
        let _ = signal_hook::flag::register(signal, Arc::default());
    }
}

/// What tells a supervised child that it is no longer wanted.
#[derive(Clone)]
pub enum StopSignal {
    /// Outside a run.
    CtrlC,
    /// For a short command that would do harm if it were cut off.
    Never,
    /// In a run each job has its own, which the engine can have raised. Ctrl-C stops the job too, without
    /// waiting for the loop, which may be waiting for the log's lock.
    Job {
        flag: Arc<AtomicBool>,
        is_cleanup: bool,
    },
}

impl StopSignal {
    pub fn is_raised(&self) -> bool {
        match self {
            StopSignal::CtrlC => interrupts() > 0,
            StopSignal::Never => false,
            StopSignal::Job { flag, is_cleanup } => {
                flag.load(Ordering::Relaxed) || is_stopped_by(interrupts(), *is_cleanup)
            }
        }
    }
}
