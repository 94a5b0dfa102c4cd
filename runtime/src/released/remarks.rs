//! A `Remark` as the text of a `Notice::Remark`, for an observer that has no words of its own.

use std::fmt::{self, Display, Formatter};

use kittyc_compiler::{counted, listed};
use kittyc_engine::policy::word;

use crate::encoding::quoted;
use crate::notice::Remark::{self, *};

impl Display for Remark<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            NoItems { task } => write!(out, "`{task}` has no items"),
            Tolerated { task } => write!(out, "the run goes on without `{task}`"),
            Stopped { task, reason } => write!(out, "`{task}` stops the mission: {reason}"),
            Waiting { task, wait } => write!(out, "`{task}` is tried again in {wait:?}"),
            Mending { task, mismatch } => {
                write!(out, "`{task}` is asked to mend its answer: {mismatch}")
            }
            Canceling { by } => write!(out, "{by} has canceled the run"),
            WaitsForDriver => write!(out, "waiting for the run to stop"),
            Redoing { task } => write!(out, "`{task}` is done again"),
            KeepsItsItems { task } => write!(out, "`{task}` keeps the items that it began with"),
            SentBack { by, to } => {
                write!(out, "`{by}` sends the work back to {}", listed(*to, "and"))
            }
            AuditPassedUnasked { audit, band } => {
                write!(
                    out,
                    "the audit `{audit}` passes unasked, as its significance is {}",
                    word(band)
                )
            }
            TermsTolerated {
                task,
                conflicts,
                drafts,
            } => {
                let new =
                    (!drafts.is_empty()).then(|| format!("new drafts: {}", listed(*drafts, "and")));
                write!(
                    out,
                    "glossary, in `{task}`: {}",
                    [conflicts, new.as_slice()].concat().join("; ")
                )
            }
            Refused { reason } => write!(out, "{reason}"),
            QuestionOpen { slug, question } => {
                let id = quoted(question.id.as_str());
                write!(
                    out,
                    "`kittyc answer --mission {slug} {id} VALUE` answers: {}",
                    question.text
                )
            }
            AccessGranted { agent, access, .. } => {
                write!(out, "`{agent}` gets `{}` access", access.name())
            }
            KeepsEarlierBuiltIn { key } => write!(out, "this run goes on with an earlier `{key}`"),
            StoppingRemains { task, attempt } => {
                write!(out, "stopping what is left of `{task}`, attempt {attempt}")
            }
            CallRefused {
                task,
                call,
                because,
            } => write!(out, "`{task}` was refused `{call}`: {because}"),
            WorktreeMade { task, path } => write!(out, "`{task}` works in `{path}`"),
            WorktreeRestored { task } => write!(out, "the worktree of `{task}` has been restored"),
            Merged { task, .. } => write!(out, "the work of `{task}` is merged"),
            NotMerged { task, why } => write!(out, "the work of `{task}` is not merged: {why}"),
            ScopeDerived { rule, .. } => write!(out, "the rule `{rule}` gives the scope"),
            ScopeBounded { rule, seconds } => write!(
                out,
                "the scope is bounded, by the rule `{rule}`; it has {seconds}s"
            ),
            WaitsForReport { who, report } => {
                write!(out, "the {who} waits for another that writes `{report}`")
            }
            GatePassed { summary } => write!(out, "review gate: {summary}"),
            FindingNotFiled { cause } => write!(out, "a finding could not be filed: {cause}"),
            TermSettled { term, definition } => write!(out, "`{term}` now means: {definition}"),
            RecordSetAside { path } => write!(out, "the malformed record is now `{path}`"),
            RetrospectiveSkipped => write!(out, "the retrospective was skipped"),
            RetrospectiveFoundNothing => {
                write!(out, "the retrospective found nothing that went wrong")
            }
            RetrospectiveFinished { slug, counts } => write!(
                out,
                "retrospective: {}, {} kept and {} dropped, {}; see `kittyc retrospect show --mission {slug}`",
                counted(counts.signals, "signal"),
                counted(counts.kept, "finding"),
                counts.dropped,
                counted(counts.proposals, "proposal"),
            ),
        }
    }
}
