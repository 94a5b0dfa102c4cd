//! `kitty-specs/<slug>/`: one mission's folder and its identity.

use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic, Files, limits};
use kittyc_engine::event::{Event, Recorded};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::raw_json::Raw;
use crate::{Disk, Error, Project, Result, clock, encoding, files};

pub(crate) const MISSIONS: &str = "kitty-specs";
const META_FILE: &str = "meta.json";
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

pub(crate) struct Logs {
    /// The one that is written.
    pub live: PathBuf,
    /// The main checkout's, while a coordination worktree has taken over.
    pub superseded: Option<PathBuf>,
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
        if !is_valid {
            return Err(Error::new(
                Code::UsageInvalid,
                format!("`{slug}` cannot be a mission's slug"),
                "use ASCII letters, digits, `-`, `_` and `.`, and start with a letter or digit",
            ));
        }
        Ok(Self::at(project, slug.to_owned()))
    }

    pub(crate) fn at(project: &Project, slug: String) -> MissionFolder {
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

    /// Whether it is a folder that a linked worktree has logged by itself.
    pub(crate) fn is_in_linked_worktree(&self, project: &Project) -> bool {
        project.root != project.home && self.path.starts_with(project.root.join(MISSIONS))
    }

    /// A coordination worktree takes over from the main checkout until the mission is merged.
    pub(crate) fn logs(&self, project: &Project) -> Logs {
        let own = self.log();
        let coordinated = self
            .coordination_worktree(project)
            .join(MISSIONS)
            .join(&self.slug)
            .join(LOG_FILE);
        if coordinated.exists() && !self.is_merged() {
            Logs {
                live: coordinated,
                superseded: Some(own),
            }
        } else {
            Logs {
                live: own,
                superseded: None,
            }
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
            && self.logs(project).superseded.is_none()
            && !self.is_merged()
    }

    /// The mission's documents, which in a linked worktree are that worktree's own.
    pub fn documents(&self, project: &Project) -> PathBuf {
        let own = project.root.join(MISSIONS).join(&self.slug);
        if own.is_dir() { own } else { self.path.clone() }
    }

    fn meta_bytes(&self) -> std::io::Result<Vec<u8>> {
        files::read_within(files::open(&self.path.join(META_FILE))?, limits::MIB)
    }

    pub(crate) fn meta(&self) -> Result<Map<String, Value>> {
        let path = self.path.join(META_FILE);
        let bytes = match self.meta_bytes() {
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

    /// The missions that have a run, by when it started.
    pub(crate) fn with_runs_latest_first(project: &Project) -> Vec<MissionFolder> {
        let mut runs: Vec<(String, MissionFolder)> = MissionFolder::all(project)
            .into_iter()
            .filter_map(|folder| Some((folder.meta_text("run_id")?, folder)))
            .collect();
        // A run's id starts with its time.
        runs.sort_by(|(a, _), (b, _)| b.cmp(a));
        runs.into_iter().map(|(_, folder)| folder).collect()
    }

    pub fn meta_text(&self, key: &str) -> Option<String> {
        let bytes = self.meta_bytes().ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // `status` asks this of every mission, so the other values stay unparsed.
        let fields: FxHashMap<String, Raw> =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        fields.get(key)?.string()
    }

    /// Adds what Spec Kitty needs to open the folder, and keeps every key that is there. `start` is the run's first event.
    pub(crate) fn record_identity(&self, project: &Project, start: &Recorded) -> Result<()> {
        let Event::MissionRunStarted(run) = &start.event else {
            return Ok(());
        };
        let run_id = start.run_id.as_str();
        let mut meta = self.meta()?;
        if meta.get("run_id").and_then(Value::as_str) == Some(run_id) {
            return Ok(());
        }
        let defaults = json!({
            "created_at": clock::format(start.at),
            "friendly_name": run.name,
            "mission_id": run.mission_id,
            "mission_key": run.mission_type,
            "mission_number": null,
            "mission_slug": self.slug,
            "mission_type": run.mission_type,
            "slug": self.slug,
            "target_branch": project.branch(),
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
        files::write_atomically(
            &self.path.join(META_FILE),
            format!("{:#}\n", Value::Object(meta)),
        )
    }

    /// The lock that a kittyc holds while it drives the run. It is the same however the path is spelt.
    pub(crate) fn driver_lock(&self, project: &Project) -> PathBuf {
        // Projects that share a repository may share a slug.
        let place = encoding::sha256(files::real_path(&self.path).as_os_str().as_encoded_bytes());
        project.own_lock(&format!("{}-{}", self.slug, &place[..8]))
    }

    /// Whether a kittyc is driving the run at this moment.
    pub(crate) fn is_driven(&self, project: &Project) -> bool {
        files::is_locked(&self.driver_lock(project))
    }
}
