//! `kitty-specs/<slug>/`: one mission's folder, its identity, and how a user names it.

use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic, Files, listed};
use serde_json::{Map, Value, json};

use crate::log::Journal;
use crate::project::Disk;
use crate::{Error, Project, Result, clock, encoding, storage};

const MISSIONS: &str = "kitty-specs";
pub const LOG_FILE: &str = "status.events.jsonl";

/// `shop` of `004-shop`.
pub(crate) fn without_number(slug: &str) -> &str {
    match slug.split_once('-') {
        Some((number, name)) if is_number(number) && !name.is_empty() => name,
        _ => slug,
    }
}

/// `shop` of `shop-01KTXAAA`.
pub(crate) fn without_mid8(slug: &str) -> &str {
    let is_mid8 = |part: &str| {
        part.len() == 8
            && part
                .bytes()
                .all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    match slug.rsplit_once('-') {
        Some((name, mid8)) if is_mid8(mid8) => name,
        _ => slug,
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit())
}

#[derive(Clone)]
pub struct MissionFolder {
    pub slug: String,
    pub path: PathBuf,
}

impl MissionFolder {
    /// It need not exist yet.
    pub(crate) fn named(project: &Project, slug: &str) -> Result<MissionFolder> {
        let is_valid = slug.starts_with(|c: char| c.is_ascii_alphanumeric())
            && slug
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !slug.contains("..")
            && slug.len() <= 200;
        let help = "use ASCII letters, digits, `-`, `_` and `.`, and start with a letter or digit";
        is_valid
            .then(|| Self::at(project, slug.to_owned()))
            .ok_or_else(|| {
                Error::new(
                    Code::UsageInvalid,
                    format!("`{slug}` cannot be a mission's slug"),
                    help,
                )
            })
    }

    fn at(project: &Project, slug: String) -> MissionFolder {
        let mut path = project.home.join(MISSIONS).join(&slug);
        // A mission that a linked worktree has logged by itself stays there.
        if project.root != project.home {
            let own = project.root.join(MISSIONS).join(&slug);
            if own.join(LOG_FILE).exists() && !path.join(LOG_FILE).exists() {
                path = own;
            }
        }
        MissionFolder { slug, path }
    }

    pub fn all(project: &Project) -> Vec<MissionFolder> {
        let mut entries = Disk.list(&project.home.join(MISSIONS)).unwrap_or_default();
        if project.root != project.home {
            entries.extend(Disk.list(&project.root.join(MISSIONS)).unwrap_or_default());
        }
        entries.sort();
        entries.dedup();
        let missions = entries
            .into_iter()
            .filter(|(name, is_folder)| *is_folder && !name.starts_with('.'));
        missions.map(|(slug, _)| Self::at(project, slug)).collect()
    }

    /// By slug, ULID, mid8, number or name; with no selector, the only unfinished run.
    pub fn select(project: &Project, selector: Option<&str>) -> Result<MissionFolder> {
        match Self::select_by(project, selector, Self::answers_to) {
            Err(error) if selector.is_some() && error.is(Code::MissionNotFound) => {
                Self::select_by(project, selector, Self::has_short_name)
            }
            found => found,
        }
    }

    /// By slug, ULID or mid8 alone.
    pub(crate) fn select_exactly(project: &Project, selector: &str) -> Result<MissionFolder> {
        Self::select_by(project, Some(selector), Self::answers_to)
    }

    fn select_by(
        project: &Project,
        selector: Option<&str>,
        is_meant: fn(&MissionFolder, &str) -> bool,
    ) -> Result<MissionFolder> {
        let exact = selector
            .and_then(|slug| Self::named(project, slug).ok())
            .filter(|folder| folder.path.is_dir());
        if let Some(folder) = exact {
            return Ok(folder);
        }
        let all = Self::all(project);
        let mut matching: Vec<&MissionFolder> = match selector {
            Some(selector) => all
                .iter()
                .filter(|folder| is_meant(folder, selector))
                .collect(),
            None => all
                .iter()
                .filter(|folder| folder.has_unfinished_run(project))
                .collect(),
        };
        if matching.is_empty() && selector.is_none() && all.len() == 1 {
            matching = all.iter().collect();
        }
        let slugs = || all.iter().map(|folder| folder.slug.as_str());
        let problem = match (matching.as_slice(), selector) {
            ([only], _) => return Ok((*only).clone()),
            ([], Some(selector)) => Diagnostic::new(
                Code::MissionNotFound,
                format!("there is no mission `{selector}` in `{MISSIONS}/`"),
            )
            .suggest(selector, slugs())
            .help("`kittyc status` lists the missions"),
            ([], None) if all.is_empty() => {
                Diagnostic::new(Code::MissionNotFound, "this project has no run yet")
                    .help("start one with `kittyc run`")
            }
            ([], None) => Diagnostic::new(Code::MissionNotFound, "no run is unfinished")
                .help("name a mission with `--mission`; `kittyc status` lists them"),
            (several, _) => {
                let slugs: Vec<&str> = several.iter().map(|folder| folder.slug.as_str()).collect();
                Diagnostic::new(
                    Code::AmbiguousSelector,
                    format!("that could be {}", listed(&slugs, "or")),
                )
                .help("give `--mission` the whole slug")
                .detail("candidates", slugs)
            }
        };
        Err(problem.detail("handle", selector).into())
    }

    fn answers_to(&self, selector: &str) -> bool {
        let selector = selector.trim_end_matches('/');
        let is_id = |id: String| {
            id.eq_ignore_ascii_case(selector)
                || id
                    .get(..8)
                    .is_some_and(|mid8| mid8.eq_ignore_ascii_case(selector))
        };
        selector.strip_prefix("kitty-specs/") == Some(&self.slug)
            || selector == self.slug
            || self.meta_text("mission_id").is_some_and(is_id)
    }

    /// Whether this is the mission's number, or its slug without its number or mid8.
    fn has_short_name(&self, selector: &str) -> bool {
        let slug = self.slug.as_str();
        if is_number(selector) {
            let prefix = slug.split('-').next().unwrap_or_default();
            let is_same = |number: &str| {
                is_number(number)
                    && number.trim_start_matches('0') == selector.trim_start_matches('0')
            };
            return is_same(prefix) || is_same(&self.number());
        }
        [
            without_number(slug),
            without_mid8(slug),
            without_number(without_mid8(slug)),
        ]
        .contains(&selector)
    }

    /// A run that cannot be read is not known to be finished.
    fn has_unfinished_run(&self, project: &Project) -> bool {
        match Journal::open(project, self) {
            Ok(journal) => journal
                .run()
                .map_or(true, |run| run.is_some_and(|run| run.ending.is_none())),
            Err(_) => self.meta_text("run_id").is_some(),
        }
    }

    /// The logs to read, the live one last. A coordination worktree takes over from the main checkout
    /// until the mission is merged.
    pub(crate) fn logs(&self, project: &Project) -> (Option<PathBuf>, PathBuf) {
        let own = self.log();
        let coordinated = self
            .coordination_worktree(project)
            .join(MISSIONS)
            .join(&self.slug)
            .join(LOG_FILE);
        if coordinated.exists() && !self.is_merged() {
            (Some(own), coordinated)
        } else {
            (None, own)
        }
    }

    pub(crate) fn coordination_worktree(&self, project: &Project) -> PathBuf {
        project.home.join(format!(".worktrees/{}-coord", self.slug))
    }

    fn is_merged(&self) -> bool {
        ["baseline_merge_commit", "merged_at"].iter().any(|key| {
            self.meta_text(key)
                .is_some_and(|value| !value.trim().is_empty())
        })
    }

    pub(crate) fn awaits_coordination(&self, project: &Project) -> bool {
        self.meta_text("coordination_branch").is_some()
            && self.logs(project).0.is_none()
            && !self.is_merged()
    }

    /// The mission's documents, which in a linked worktree are that worktree's own.
    pub fn documents(&self, project: &Project) -> PathBuf {
        Some(project.root.join(MISSIONS).join(&self.slug))
            .filter(|own| own.is_dir())
            .unwrap_or_else(|| self.path.clone())
    }

    pub(crate) fn meta(&self) -> Result<Map<String, Value>> {
        let path = self.path.join("meta.json");
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Map::new()),
            read => read.map_err(|error| Error::io("read", &path, &error))?,
        };
        let source =
            kittyc_compiler::Source::new(path, String::from_utf8_lossy(&bytes).into_owned());
        serde_json::from_str(source.text()).map_err(|error| {
            let invalid = Diagnostic::new(
                Code::ConfigInvalid,
                format!("`meta.json` is not a JSON object: {error}"),
            );
            invalid
                .at(source.at(error.line(), error.column()), "")
                .help("correct it, or restore it from git")
                .into()
        })
    }

    pub fn log(&self) -> PathBuf {
        self.path.join(LOG_FILE)
    }

    /// Spec Kitty's display number, or nothing.
    pub fn number(&self) -> String {
        self.meta()
            .ok()
            .and_then(|meta| {
                // Older versions wrote it as text, such as "004".
                let number = meta.get("mission_number")?;
                number.as_u64().or_else(|| number.as_str()?.parse().ok())
            })
            .map_or(String::new(), |number| number.to_string())
    }

    pub fn meta_text(&self, key: &str) -> Option<String> {
        self.meta().ok()?.get(key)?.as_str().map(str::to_owned)
    }

    /// Adds what Spec Kitty needs to open the folder, and keeps every key that is there.
    pub(crate) fn record_identity(
        &self,
        project: &Project,
        run: &crate::run::event::Started,
        run_id: &str,
    ) -> Result<()> {
        let mut meta = self.meta()?;
        if meta.get("run_id").and_then(Value::as_str) == Some(run_id) {
            return Ok(());
        }
        let defaults = json!({
            "created_at": clock::format(clock::now()), "friendly_name": run.name, "mission_id": run.mission_id,
            "mission_number": null, "mission_slug": self.slug, "slug": self.slug, "mission_type": run.mission_type,
            "mission_key": run.mission_type, "target_branch": project.branch(),
        });
        if meta.is_empty() {
            meta.insert("topology".to_owned(), "single_branch".into());
        }
        for (key, value) in defaults.as_object().into_iter().flatten() {
            if meta.get(key).is_none_or(Value::is_null) {
                meta.insert(key.clone(), value.clone());
            }
        }
        meta.insert("run_id".to_owned(), run_id.into());
        meta.sort_keys();
        storage::write_atomically(
            &self.path.join("meta.json"),
            format!("{:#}\n", Value::Object(meta)),
        )
    }

    pub(crate) fn driver_lock(&self, project: &Project) -> PathBuf {
        // Projects that share a repository may share a slug.
        project.own_lock(&format!(
            "{}-{}",
            self.slug,
            &encoding::sha256(self.path.as_os_str().as_encoded_bytes())[..8]
        ))
    }
}
