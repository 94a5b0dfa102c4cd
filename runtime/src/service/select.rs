//! Finds the mission that a user names.

use kittyc_compiler::{Code, Diagnostic, Target, listed};

use crate::store::folder::{MISSIONS, is_number, without_mid8, without_number};
use crate::store::{self, Journal, LostRuns};
use crate::{MissionFolder, Project, Result, history};

impl MissionFolder {
    /// By slug, ULID, mid8, number or name; with no selector, the only unfinished run.
    pub fn select(project: &Project, selector: Option<&str>) -> Result<MissionFolder> {
        let Some(selector) = selector else {
            return only_unfinished(project);
        };
        if let Some(folder) = by_exact_name(project, selector)? {
            return Ok(folder);
        }
        let lost = store::lost_folders(project, LostRuns::All);
        if let Some(folder) = lost.into_iter().find(|folder| folder.slug == selector) {
            return Ok(folder);
        }
        if let Some(folder) = by_short_name(project, selector)? {
            return Ok(folder);
        }
        let all = MissionFolder::all(project);
        let message = format!("there is no mission `{selector}` in `{MISSIONS}/`");
        let unknown = Diagnostic::new(Code::MissionNotFound, message)
            .suggest(selector, all.iter().map(|folder| folder.slug.as_str()))
            .help("`kittyc status` lists the missions")
            .detail("handle", selector);
        Err(unknown.into())
    }
}

/// Advice for a project in which nothing has run. It names the keys that `run` takes.
pub fn how_to_start(project: &Project) -> String {
    let keys = project.compiler().mission_keys();
    format!(
        "`kittyc run KEY` starts one, with {} as KEY, or with the path of a mission file",
        listed(&keys, "or")
    )
}

/// The target as `kittyc run` takes it, from the project's root.
pub fn target_name(target: &Target) -> String {
    match target {
        Target::Key(key) => key.clone(),
        Target::Path(path) if path.as_os_str().is_empty() => ".".to_owned(),
        Target::Path(path) => path.to_string_lossy().into_owned(),
    }
}

/// Every mission, and also each unfinished run whose folder git has removed.
pub fn all_missions(project: &Project) -> Vec<MissionFolder> {
    let mut all = MissionFolder::all(project);
    all.extend(store::lost_folders(project, LostRuns::Unfinished));
    all
}

/// Like `MissionFolder::select`, for a request about a run. The only unfinished one may have lost its folder.
pub fn select_run(project: &Project, selector: Option<&str>) -> Result<MissionFolder> {
    if selector.is_none() {
        let lost = store::lost_folders(project, LostRuns::Unfinished);
        let is_unfinished = |folder: &MissionFolder| has_unfinished_run(project, folder);
        if !lost.is_empty()
            && !MissionFolder::all(project).iter().any(is_unfinished)
            && let Some(folder) = at_most_one(lost, None)?
        {
            return Ok(folder);
        }
    }
    MissionFolder::select(project, selector)
}

/// By slug, ULID or mid8.
pub fn by_exact_name(project: &Project, selector: &str) -> Result<Option<MissionFolder>> {
    if let Ok(folder) = MissionFolder::named(project, selector)
        && folder.path.is_dir()
    {
        return Ok(Some(folder));
    }
    let mut matching = MissionFolder::all(project);
    matching.retain(|folder| has_exact_name(folder, selector));
    at_most_one(matching, Some(selector))
}

/// By its number, or its slug without the number or the mid8.
pub fn by_short_name(project: &Project, selector: &str) -> Result<Option<MissionFolder>> {
    let mut matching = MissionFolder::all(project);
    matching.retain(|folder| has_short_name(folder, selector));
    at_most_one(matching, Some(selector))
}

fn only_unfinished(project: &Project) -> Result<MissionFolder> {
    let mut all = MissionFolder::all(project);
    let unfinished = all
        .iter()
        .filter(|folder| has_unfinished_run(project, folder));
    if let Some(folder) = at_most_one(unfinished.cloned().collect(), None)? {
        return Ok(folder);
    }
    let (message, help) = match all.len() {
        1 => return Ok(all.remove(0)),
        0 => ("this project has no run yet", how_to_start(project)),
        _ => (
            "no run is unfinished",
            "name a mission with `--mission`; `kittyc status` lists them".to_owned(),
        ),
    };
    let none = Diagnostic::new(Code::MissionNotFound, message).help(help);
    Err(none.detail("handle", None::<&str>).into())
}

fn at_most_one(
    mut matching: Vec<MissionFolder>,
    selector: Option<&str>,
) -> Result<Option<MissionFolder>> {
    if matching.len() <= 1 {
        return Ok(matching.pop());
    }
    let slugs: Vec<&str> = matching.iter().map(|folder| folder.slug.as_str()).collect();
    let (message, help) = match selector {
        Some(_) => (
            format!("that could be {}", listed(&slugs, "or")),
            "give `--mission` the whole slug".to_owned(),
        ),
        None => (
            format!("several runs are unfinished: {}", listed(&slugs, "and")),
            format!(
                "name one, as in `--mission {}`; `kittyc cancel --mission {}` ends one that you no longer want",
                slugs[slugs.len() - 1],
                slugs[0]
            ),
        ),
    };
    let ambiguous = Diagnostic::new(Code::AmbiguousSelector, message)
        .help(help)
        .detail("candidates", slugs)
        .detail("handle", selector);
    Err(ambiguous.into())
}

fn has_exact_name(folder: &MissionFolder, selector: &str) -> bool {
    let selector = selector.trim_end_matches('/');
    if selector.strip_prefix("kitty-specs/").unwrap_or(selector) == folder.slug {
        return true;
    }
    let Some(id) = folder.meta_text("mission_id") else {
        return false;
    };
    id.eq_ignore_ascii_case(selector)
        || id
            .get(..8)
            .is_some_and(|mid8| mid8.eq_ignore_ascii_case(selector))
}

fn has_short_name(folder: &MissionFolder, selector: &str) -> bool {
    let slug = folder.slug.as_str();
    if !is_number(selector) {
        return [
            without_number(slug),
            without_mid8(slug),
            without_number(without_mid8(slug)),
        ]
        .contains(&selector);
    }
    let is_that_number = |number: &str| {
        is_number(number) && number.trim_start_matches('0') == selector.trim_start_matches('0')
    };
    is_that_number(slug.split('-').next().unwrap_or_default()) || is_that_number(&folder.number())
}

/// A run that cannot be read is not known to be finished.
fn has_unfinished_run(project: &Project, folder: &MissionFolder) -> bool {
    let Ok(journal) = Journal::open(project, folder) else {
        return folder.meta_text("run_id").is_some();
    };
    match history::run_in(&journal) {
        Ok(Some(run)) => run.ending.is_none(),
        Ok(None) => false,
        Err(_) => true,
    }
}
