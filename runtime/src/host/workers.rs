//! The threads that do a run's jobs. They are used again, since starting one costs a tenth of a short step.

use std::io;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::Scope;

use crate::platform;
use crate::threads::locked;

/// The most files that a job has open while its process runs.
const FILES_PER_JOB: u64 = 10;
const FILES_OF_THE_LOOP: u64 = 64;

type Work<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// The threads end when this is dropped.
pub struct Workers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    sender: mpsc::Sender<Work<'scope>>,
    receiver: Arc<Mutex<mpsc::Receiver<Work<'scope>>>>,
    threads: u64,
    busy: u64,
}

impl<'scope, 'env> Workers<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        let (sender, receiver) = mpsc::channel();
        Workers {
            scope,
            sender,
            receiver: Arc::new(Mutex::new(receiver)),
            threads: 0,
            busy: 0,
        }
    }

    /// Starts the work at once, on a new thread if none is free.
    pub fn start(&mut self, work: impl FnOnce() + Send + 'scope) -> io::Result<()> {
        if self.busy == self.threads {
            self.add_thread()?;
        }
        self.busy += 1;
        // The receiver lives as long as the sender.
        let _ = self.sender.send(Box::new(work));
        Ok(())
    }

    /// Call this when a piece of work has reported its end.
    pub fn one_is_free(&mut self) {
        self.busy -= 1;
    }

    fn add_thread(&mut self) -> io::Result<()> {
        platform::allow_open_files(FILES_OF_THE_LOOP + FILES_PER_JOB * (self.threads + 1));
        let receiver = self.receiver.clone();
        // The lock is released before the work runs, so that the other threads can take theirs.
        let next_work = move || locked(&receiver).recv();
        let do_all = move || {
            while let Ok(work) = next_work() {
                work();
            }
        };
        std::thread::Builder::new().spawn_scoped(self.scope, do_all)?;
        self.threads += 1;
        Ok(())
    }
}
