//! Files a finding, or folds it into the one that its class already has: as Markdown in the project, or on GitHub.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use sha1::{Digest, Sha1};

use super::finding_document::Draft;
use super::github::Issues;
use super::signals::Signal;
use crate::{Context, Error, Result, files};

const FOLDER: &str = ".kittify/findings";
const STOP_WORDS: &str = "the are and for with still same sibling siblings issue issues src test tests from that this these those new old";

#[derive(Serialize)]
pub struct Filed {
    pub class_key: String,
    pub action: FilingAction,
    /// A path, an issue, or why it failed.
    pub place: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FilingAction {
    Filed,
    /// Its class had a document already.
    Folded,
    Failed,
}

/// From the signal and never from the title, so a finding in other words is still the same finding.
fn class_digest(signature: &str) -> String {
    let lowered = signature.to_lowercase();
    let is_telling = |word: &&str| {
        word.len() >= 3
            && !word.bytes().all(|byte| byte.is_ascii_digit())
            && !STOP_WORDS.split(' ').any(|stop| stop == *word)
    };
    let words: BTreeSet<&str> = lowered
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(is_telling)
        .collect();
    base16ct::lower::encode_string(&Sha1::digest(
        words.into_iter().collect::<Vec<_>>().join(" "),
    ))[..12]
        .to_owned()
}

/// A failure here is reported, and does not stop the retrospective.
pub fn file(
    context: &Context,
    slug: &str,
    scratch: &Path,
    finding: &Value,
    signal: &Signal,
) -> Filed {
    let digest = class_digest(&signal.signature);
    let class_key = format!("findclass:retrospective:{digest}");
    let draft = Draft::new(&class_key, slug, finding, signal);
    let filed = if context.settings.files_to_github {
        on_github(context, scratch, &draft)
    } else {
        in_project(context, &digest, &draft)
    };
    let (action, place) = filed.unwrap_or_else(|error| (FilingAction::Failed, error.summary()));
    Filed {
        class_key,
        action,
        place,
    }
}

fn in_project(context: &Context, digest: &str, draft: &Draft) -> Result<(FilingAction, String)> {
    let name = format!("{FOLDER}/{digest}.md");
    let path = context.project.root.join(&name);
    match files::read_text(&path) {
        Ok(existing) => {
            if let Some(folded) = draft.folded_into(&existing) {
                files::write_atomically(&path, folded.text)?;
            }
            Ok((FilingAction::Folded, name))
        }
        Err(error) if path.exists() => Err(Error::io("read", &path, &error)),
        Err(_) => files::write_atomically(&path, draft.new_document())
            .map(|()| (FilingAction::Filed, name)),
    }
}

fn on_github(context: &Context, folder: &Path, draft: &Draft) -> Result<(FilingAction, String)> {
    let issues = Issues::of(context, folder);
    let Some(issue) = issues.find(&draft.marker)? else {
        let address = issues.create(&draft.title, &draft.new_document())?;
        return Ok((FilingAction::Filed, address));
    };
    if let Some(folded) = draft.folded_into(&issue.body) {
        issues.edit(&issue, &folded.text)?;
        issues.comment(&issue, &folded.news)?;
    }
    Ok((FilingAction::Folded, format!("#{}", issue.number)))
}
