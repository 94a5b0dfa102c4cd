//! The learning loop: evidence from a run becomes anchored findings, and accepted proposals change the next run.

mod analysis;
mod apply;
mod calibrate;
mod change;
mod companion;
pub(crate) mod decisions;
mod drafts;
mod emit;
mod entries;
mod evidence;
mod finder;
mod finding_document;
mod findings;
mod github;
mod lessons;
mod lifecycle;
mod observations;
mod package_moves;
mod proposals;
mod record;
mod recurrence;
mod refusals;
mod remedies;
mod rows;
mod signals;
mod signature;
mod sites;
mod status;
mod stored;
mod summary;
mod synthesize;
mod transaction;
mod trends;

pub(crate) use analysis::Subject;
pub use calibrate::{Miscalibration, calibrate};
pub use change::Change;
pub(crate) use finder::ID as FINDER;
pub(crate) use lifecycle::run_or_skip;
pub use proposals::{show, with_records};
pub(crate) use stored::find as find_record;
pub use summary::{Ranked, Summary, summarize};
pub use synthesize::Synthesis;
pub use transaction::finish_applying;
#[doc(hidden)]
pub use {
    proposals::{Ruling, RulingRequest, rule_on_proposals},
    status::{RetrospectiveState, RetrospectiveStatus},
    stored::all_records,
    summary::{FullSummary, summarize_fully},
    synthesize::{SynthesisRequest, synthesize_proposals},
    trends::{Period, Trend, TrendVerdict},
};

use crate::{Context, MissionFolder, Project, Result};

/// Accepts or rejects, as whoever gave the command, the proposals named by the end or start of their ids.
/// With none named, it takes all that are pending. Returns their ids.
pub fn decide(
    project: &Project,
    folders: &[MissionFolder],
    named: &[String],
    accepts: bool,
    note: Option<&str>,
) -> Result<Vec<String>> {
    let ruling = if accepts {
        Ruling::Accept
    } else {
        Ruling::Reject
    };
    let request = RulingRequest {
        actor: &project.actor(None),
        ruling,
        names: named,
        note,
    };
    rule_on_proposals(project, folders, &request)
}

/// Plans the accepted proposals, and applies them if `applies` is set, as whoever gave the command.
pub fn synthesize(
    context: &Context,
    folders: &[MissionFolder],
    only: &[String],
    applies: bool,
) -> Result<Synthesis> {
    let request = SynthesisRequest {
        actor: &context.project.actor(None),
        only,
        applies,
    };
    synthesize_proposals(context, folders, &request)
}
