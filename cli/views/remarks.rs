//! The one-line notes that a run prints as it goes.

use kittyc_compiler::{counted, listed, show_millis};
use kittyc_engine::policy::word;
use kittyc_runtime::quoted;
use kittyc_runtime::service::{Remark, RetrospectiveCounts};

use super::questions::answer_command;

pub fn line(remark: &Remark) -> String {
    match remark {
        Remark::NoItems { task } => {
            format!("`{task}` has nothing to go through: its list is empty")
        }
        Remark::Tolerated { task } => {
            format!("`{task}` has failed, and the run goes on, as its `on_failure` says")
        }
        Remark::Stopped { task, reason } => format!("`{task}` stops the mission: {reason}"),
        Remark::Waiting { task, wait } => {
            format!(
                "`{task}` is tried again in {}",
                show_millis(wait.as_millis() as i64)
            )
        }
        Remark::Mending { task, mismatch } => {
            format!("`{task}` is asked to mend its answer: {mismatch}")
        }
        Remark::Redoing { task } => {
            format!("`{task}` is done again first, since a clean-up has undone it")
        }
        Remark::KeepsItsItems { task } => {
            let name = quoted(task.as_str());
            format!(
                "`{task}` keeps the items that it began with; `--rerun {name}` starts it over with the new ones"
            )
        }
        Remark::SentBack { by, to } => {
            format!("`{by}` sends the work back to {}", listed(*to, "and"))
        }
        Remark::AuditPassedUnasked { audit, band } => {
            format!(
                "the audit `{audit}` passes unasked, as its significance is {}",
                word(band)
            )
        }
        Remark::TermsTolerated {
            task,
            conflicts,
            drafts,
        } => {
            let mut parts = conflicts.to_vec();
            if !drafts.is_empty() {
                parts.push(format!("new drafts: {}", listed(*drafts, "and")));
            }
            format!("glossary, in `{task}`: {}", parts.join("; "))
        }
        Remark::Refused { reason } => (*reason).to_owned(),
        Remark::QuestionOpen { slug, question } => {
            format!(
                "`{}` answers: {}",
                answer_command(slug, question.id.as_str()),
                question.text
            )
        }
        Remark::Canceling { by } => {
            format!("{by} has canceled the run, so its steps are being stopped")
        }
        Remark::WaitsForDriver => "waiting for the kittyc that drives the run to stop its steps and clean up; if that is suspended, let it continue".to_owned(),
        Remark::AccessGranted {
            agent,
            access,
            steps,
            is_enforced,
        } => {
            let caveat = if *is_enforced {
                ""
            } else {
                " (a plain command is not held to it)"
            };
            format!(
                "`{agent}` gets `{}` access in {}{caveat}",
                access.name(),
                listed(*steps, "and")
            )
        }
        Remark::KeepsEarlierBuiltIn { key } => format!(
            "this run goes on with the `{key}` of the kittyc that started it; `--accept-changes` adopts today's"
        ),
        Remark::StoppingRemains { task, attempt } => {
            format!("stopping what is left of `{task}`, attempt {attempt}")
        }
        Remark::CallRefused {
            task,
            call,
            because,
        } => format!("`{task}` was refused `{call}`: {because}"),
        Remark::WorktreeMade { task, path } => format!("`{task}` works in {path}"),
        Remark::WorktreeRestored { task } => format!(
            "the worktree of `{task}` was gone, and is restored as its last attempt left it"
        ),
        Remark::Merged { task, target } => format!(
            "the work of `{task}` is merged into `{}`",
            target.unwrap_or("HEAD")
        ),
        Remark::NotMerged { task, why } => {
            format!("the work of `{task}` is not merged, because {why}")
        }
        Remark::ScopeDerived { rule, targets } => format!(
            "the rule `{rule}` picks {} for the package's changes",
            listed(*targets, "and")
        ),
        Remark::ScopeBounded { rule, seconds } => {
            format!("the scope is bounded, by the rule `{rule}`; it has {seconds}s")
        }
        Remark::WaitsForReport { who, report } => {
            format!("the {who} waits for another that writes `{report}`")
        }
        Remark::GatePassed { summary } => format!("review gate: {summary}"),
        Remark::FindingNotFiled { cause } => format!("a finding could not be filed: {cause}"),
        Remark::TermSettled { term, definition } => {
            format!("from now on `{term}` means: {definition}")
        }
        Remark::RecordSetAside { path } => {
            format!(
                "the record was malformed, and is kept as {path}. The new one starts without its proposals and your decisions on them; to keep those, correct the old one and move it back"
            )
        }
        Remark::RetrospectiveSkipped => "the retrospective was skipped".to_owned(),
        Remark::RetrospectiveFoundNothing => {
            "the retrospective found nothing that went wrong".to_owned()
        }
        Remark::RetrospectiveFinished { slug, counts } => retrospective_line(slug, counts),
    }
}

fn retrospective_line(slug: &str, counts: &RetrospectiveCounts) -> String {
    let regressions = match counts.regressions {
        0 => String::new(),
        count => format!("{} at the review gate, ", counted(count, "regression")),
    };
    let mut line = format!(
        "retrospective: {regressions}{}, {} kept and {} dropped, {}",
        counted(counts.signals, "signal"),
        counted(counts.kept, "finding"),
        counts.dropped,
        counted(counts.proposals, "proposal"),
    );
    if counts.waiting_elsewhere > 0 {
        line += &format!(
            " and {} waiting from earlier runs",
            counts.waiting_elsewhere
        );
    }
    line += &format!("; see `kittyc retrospect show --mission {slug}`");
    if counts.lacks_finder && counts.signals > 0 {
        line += ". An agent under `agents.finder` in `.kittify/kittyc.yaml` would find more";
    }
    line
}
