//! Notices when two clones have moved one package differently. A merge keeps the rows of both, and the
//! later move wins, which could hide a reviewer's rejection behind someone else's approval.

use kittyc_compiler::{Code, Diagnostic, listed};

use crate::Lane;
use crate::store::{Journal, MoveRow};

/// A warning for each package that the clones left in different lanes.
pub fn disagreements(journal: &Journal) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for package in journal.lanes().package_ids() {
        let moves = journal.lanes().moves_of(package);
        let ends = ends_of_histories(&moves);
        let Some((latest, overridden)) = ends.split_last() else {
            continue;
        };
        if overridden.is_empty() {
            continue;
        }
        let slug = &journal.folder.slug;
        let lane = latest.to.name();
        let message = format!(
            "clones of `{slug}` disagree: `{package}` is `{lane}` in one, and {} in another",
            listed(overridden.iter().map(|row| row.to.name()), "or")
        );
        let mut warning = Diagnostic::new(Code::LanesDisagree, message)
            .note(format!("the latest move counts, so it is `{lane}`"))
            .help(format!(
                "say which is right: `kittyc move {package} --mission {slug} --to LANE --force --reason TEXT`"
            ))
            .detail("file", journal.path.to_string_lossy())
            .detail("wp_id", package);
        for review in overridden.iter().filter_map(|row| row.review_ref()) {
            warning = warning.note(format!("the review that does not count: {review}"));
        }
        warnings.push(warning);
    }
    warnings
}

/// The last move of each clone's own history, the latest last. Without a merge there is one.
///
/// A move continues the history that ends in its `from` lane. If none does, and the package has been in that
/// lane before, then its clone had not seen the moves since. A forced move is a person's word on all before it.
fn ends_of_histories<'r>(moves: &[(&str, &'r MoveRow)]) -> Vec<&'r MoveRow> {
    let mut ends: Vec<&MoveRow> = Vec::new();
    let mut visited = vec![Lane::Genesis];
    for (_, row) in moves {
        let continued = ends.iter().rposition(|end| end.to == row.from);
        match continued {
            _ if row.is_forced => ends.clear(),
            Some(at) => _ = ends.remove(at),
            None if visited.contains(&row.from) && is_trustworthy(row, &ends) => {}
            None => ends.clear(),
        }
        // Histories that reach the same lane agree, and go on as one.
        ends.retain(|end| end.to != row.to);
        ends.push(row);
        if !visited.contains(&row.to) {
            visited.push(row.to);
        }
    }
    ends
}

/// Older tools wrote a `from_lane` that was out of date with no merge at all.
fn is_trustworthy(row: &MoveRow, ends: &[&MoveRow]) -> bool {
    row.is_by_kittyc || ends.iter().any(|end| end.is_by_kittyc)
}
