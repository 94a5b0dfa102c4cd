//! What the runtime tells whoever is watching, and asks them.

use std::path::Path;
use std::time::Duration;

use kittyc_compiler::Diagnostic;

use crate::Question;

pub enum Notice<'a> {
    RunOpened {
        slug: &'a str,
        name: &'a str,
        is_new: bool,
    },
    /// Something that takes time has begun: a step, the review gate or its baseline.
    Started {
        id: &'a str,
        title: &'a str,
        attempt: u32,
    },
    Heartbeat {
        id: &'a str,
        elapsed: Duration,
    },
    Ended {
        id: &'a str,
        elapsed: Duration,
        end: StepEnd<'a>,
        last_output: &'a str,
        folder: &'a Path,
    },
    Skipped {
        id: &'a str,
        why: &'a str,
    },
    /// One line about something that was decided or done.
    Remark(&'a str),
    Warning(&'a Diagnostic),
}

#[derive(Clone, Copy)]
pub enum StepEnd<'a> {
    Done,
    Failed(&'a str),
    Interrupted,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Reply {
    pub answer: String,
    pub note: Option<String>,
}

pub trait Observer: Sync {
    fn notice(&self, notice: Notice);

    /// What a running agent is doing now: its latest tool call or line.
    #[doc(hidden)]
    fn activity(&self, _id: &str, _text: &str) {}

    /// None leaves the question for later. It is asked only while no step runs.
    fn ask(&self, _question: &Question) -> Option<Reply> {
        None
    }
}

pub struct Silent;

impl Observer for Silent {
    fn notice(&self, _: Notice) {}
}
