//! Ctrl-C, and the signal by which one job is stopped alone.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::new(AtomicBool::new(false));
    // `nohup` takes the terminal away, and must keep its effect.
    let hangup = std::io::stderr().is_terminal().then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        let _ = signal_hook::flag::register(signal, flag.clone());
    }
    // So that a child's orphans can be reaped here, and seen to be gone.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    flag
});

/// From the first call on, Ctrl-C only raises this flag.
pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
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
    /// In a run each job has its own, which the engine can have raised. Ctrl-C stops the job too, without
    /// waiting for the loop, which may be waiting for the log's lock.
    Job(Arc<AtomicBool>),
}

impl StopSignal {
    pub fn is_raised(&self) -> bool {
        match self {
            StopSignal::CtrlC => is_interrupted(),
            StopSignal::Job(flag) => flag.load(Ordering::Relaxed) || is_interrupted(),
        }
    }
}
