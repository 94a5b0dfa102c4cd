//! What can be asked of the runtime: typed requests that say who makes them, and typed views.
//! It knows no terminal.
//!
//! This is for the `kittyc` command, and not for other programs.

mod answer;
mod attention;
mod cancel;
mod change;
mod check;
mod details;
mod driver;
mod fork;
mod hook;
mod inspection;
mod isolation;
mod logs;
mod next;
mod packages;
mod prune;
mod replay;
mod resume;
mod retrospect;
mod select;
mod start;
mod status;
mod timeline;
mod view;
mod why;
mod within_run;

pub use self::answer::{AnswerRequest, answer_question};
pub use self::attention::{Attention, Urgency};
pub use self::cancel::{finish_cancel, request_cancel};
pub use self::check::check_log;
pub use self::details::{Holder, RunDetails, StepDetails, TaskProgress, UsageTotals};
pub use self::driver::{Caller, Driver};
pub use self::hook::{HookAnswer, install_gemini_hook, judge_call};
pub use self::inspection::{Inspection, StepDiff, TaskKind, TaskOutline, revision};
pub use self::isolation::Isolate;
pub use self::logs::{AttemptFiles, OutputFile, PageAt, TranscriptPage};
pub use self::next::{NextAction, NextKind, NextRequest, NextResponse, next};
pub use self::packages::{PackageCard, move_package, package_cards, progress, run_gate};
pub use self::prune::{
    PruneMode, Pruning, Removable, RemovableKind, Retention, has_much_to_prune, prune,
};
pub use self::replay::{Replay, Replayed, replay};
pub use self::resume::Resume;
pub use self::retrospect::{
    FinderChoice, is_retrospective_out_of_date, lacks_retrospective, latest_run, retrospect,
};
pub use self::select::{all_missions, how_to_start, select_run, target_name};
pub use self::start::{Start, dry_run, dry_run_with};
pub use self::status::{
    MissionStatus, OpenWorktree, RunStatus, StepStatus, brief_statuses, status, statuses,
};
pub use self::timeline::{AttemptRecord, QuestionRecord, RunAction, TaskHistory, Timeline};
pub use self::view::{RunView, view};
pub use self::why::{Explained, Explanation, Finding, LastMove, decisions_by_task, explain};
pub use self::within_run::{open_context, policy_of_own_run, root_outside_worktree};
pub use crate::exec::agent::entries::{Entry, ToolOutcome};
pub use crate::host::agents::{Assignment, assignments};
pub use crate::host::report_command;
pub use crate::lanes::Progress;
pub use crate::notice::{Approval, Remark, RetrospectiveCounts, StepOutput};
