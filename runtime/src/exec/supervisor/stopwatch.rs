//! The clock by which children are timed and waited for.

use std::time::{Duration, Instant};

use crate::exec::Site;

/// Time since it was started. Tests speed it up with `KITTYC_CLOCK_SPEED`.
#[derive(Clone, Copy)]
pub struct Stopwatch {
    started: Instant,
    speed: u32,
}

impl Stopwatch {
    pub fn start(site: &Site) -> Stopwatch {
        Stopwatch {
            started: Instant::now(),
            speed: site.clock_speed,
        }
    }

    pub fn elapsed(self) -> Duration {
        self.started.elapsed() * self.speed
    }

    /// A tenth of the time so far, so that short children are seen to end at once and long ones cost nothing.
    pub(super) fn nap(self) {
        let shortest = Duration::from_micros(100);
        std::thread::sleep((self.started.elapsed() / 10).clamp(shortest, self.longest_nap()));
    }

    pub(super) fn longest_nap(self) -> Duration {
        Duration::from_millis(20) / self.speed.min(20)
    }
}

pub(super) fn wait_until(site: &Site, patience: Duration, mut is_gone: impl FnMut() -> bool) {
    let watch = Stopwatch::start(site);
    while !is_gone() && watch.elapsed() < patience {
        watch.nap();
    }
}
