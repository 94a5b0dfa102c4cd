//! What can be asked of the runtime: typed requests that say who makes them, and typed views.
//! It knows no terminal.
//!
//! This is for the `kittyc` command, and not for other programs.

mod answer;
mod change;
mod check;
mod driver;
mod fork;
mod hook;
mod isolation;
mod next;
mod packages;
mod replay;
mod resume;
mod retrospect;
mod select;
mod start;
mod status;
mod view;
mod why;
mod within_run;

pub use self::answer::{AnswerRequest, answer_question};
pub use self::check::check_log;
pub use self::driver::{Caller, Driver};
pub use self::hook::{HookAnswer, install_gemini_hook, judge_call};
pub use self::isolation::Isolate;
pub use self::next::{NextAction, NextKind, NextRequest, NextResponse, next};
pub use self::packages::{move_package, progress, run_gate};
pub use self::replay::{Replay, Replayed, replay};
pub use self::resume::Resume;
pub use self::retrospect::{
    FinderChoice, is_retrospective_out_of_date, lacks_retrospective, latest_run, retrospect,
};
pub use self::select::{all_missions, select_run};
pub use self::start::{Start, dry_run, dry_run_with};
pub use self::status::{
    MissionStatus, OpenWorktree, RunStatus, StepDetails, StepStatus, UsageTotals, status, statuses,
};
pub use self::view::{RunView, view};
pub use self::why::{Explained, Explanation, Finding, LastMove, explain};
pub use self::within_run::{open_context, policy_of_own_run, root_outside_worktree};
pub use crate::host::agents::{Assignment, assignments};
pub use crate::host::report_command;
pub use crate::lanes::Progress;
pub use crate::notice::{Remark, RetrospectiveCounts};
