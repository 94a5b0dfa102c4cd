//! Notices when two clones have moved one package differently. A merge keeps the rows of both, and the
//! later move wins, which could hide a reviewer's rejection behind someone else's approval.

use kittyc_compiler::{Code, Diagnostic, listed};

use crate::Lane;
use crate::store::{Journal, LaneRows, MoveRow};

/// The moves that one clone has made of a package, by the last of them.
pub(super) struct History<'r> {
    pub last_event_id: &'r str,
    last_move: &'r MoveRow,
    /// The latest review among its moves.
    review: Option<&'r str>,
}

/// A warning for each package that the clones left in different lanes.
pub fn disagreements(journal: &Journal) -> Vec<Diagnostic> {
    let packages = journal.lanes().package_ids();
    packages
        .filter_map(|package| disagreement(journal, package))
        .collect()
}

pub fn disagreement(journal: &Journal, package: &str) -> Option<Diagnostic> {
    // Other tools' rows alone always form one history, and most logs have only those.
    if !journal.lanes().has_linked_move(package) {
        return None;
    }
    let histories = histories(journal.lanes(), package);
    let (latest, overridden) = histories.split_last()?;
    if overridden.is_empty() {
        return None;
    }
    let slug = &journal.folder.slug;
    let lane = latest.last_move.to.name();
    let message = format!(
        "clones of `{slug}` disagree: `{package}` is `{lane}` in one, and {} in another",
        listed(
            overridden.iter().map(|history| history.last_move.to.name()),
            "or"
        )
    );
    let mut warning = Diagnostic::new(Code::LanesDisagree, message)
        .note(format!("the latest move counts, so it is `{lane}`"))
        .help(format!(
            "say which is right: `kittyc move {package} --mission {slug} --to LANE --force --reason TEXT`"
        ))
        .detail("file", journal.path.to_string_lossy())
        .detail("wp_id", package);
    for review in overridden.iter().filter_map(|history| history.review) {
        warning = warning.note(format!("the review that does not count: {review}"));
    }
    Some(warning)
}

/// The history of each clone, the one with the latest move last. Without a merge there is one.
pub(super) fn histories<'r>(rows: &'r LaneRows, package: &str) -> Vec<History<'r>> {
    let mut histories: Vec<History> = Vec::new();
    let mut visited = vec![Lane::Genesis];
    for (event_id, row) in rows.moves_of(package) {
        let ends_all = row.follows().is_none() && is_word_on_all(row, &histories, &visited);
        let mut review = None;
        histories.retain(|history| {
            let is_continued = ends_all || continues(row, history);
            if is_continued {
                review = history.review;
            }
            // Histories that reach the same lane agree, and go on as one.
            !is_continued && history.last_move.to != row.to
        });
        histories.push(History {
            last_event_id: event_id,
            last_move: row,
            review: row.review_ref().or(review),
        });
        if !visited.contains(&row.to) {
            visited.push(row.to);
        }
    }
    histories
}

/// A row that does not name the moves that it follows is taken to follow the one that led to its `from` lane.
fn continues(row: &MoveRow, history: &History) -> bool {
    match row.follows() {
        Some(followed) => followed.iter().any(|id| id == history.last_event_id),
        None => row.from == history.last_move.to,
    }
}

/// Whether another tool's row must be taken to follow every move before it. Such tools have written a
/// `from_lane` that was out of date with no merge at all, so theirs is trusted only beside kittyc's own rows.
fn is_word_on_all(row: &MoveRow, histories: &[History], visited: &[Lane]) -> bool {
    let is_beside_kittyc = histories
        .iter()
        .any(|history| history.last_move.follows().is_some());
    let continues_one = histories.iter().any(|history| continues(row, history));
    let may_start_another = is_beside_kittyc && visited.contains(&row.from);
    row.is_forced || !(continues_one || may_start_another)
}
