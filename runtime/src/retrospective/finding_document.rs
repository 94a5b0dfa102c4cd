//! The Markdown that a class of findings is filed as. A later finding is folded in, and the rest stays as it is, since
//! a person may have written there.

use std::collections::BTreeMap;

use kittyc_compiler::counted;
use serde_json::Value;

use super::signals::Signal;
use crate::encoding::{fenced, one_line, sha256};

/// The line with the total starts so, and a line for each mission follows it.
const SEEN: &str = "Seen ";

/// One finding, ready to be filed.
pub struct Draft {
    pub title: String,
    /// The first line of its class's document.
    pub marker: String,
    signature: String,
    /// How often each mission had its signal, by the mission's name as the document spells it.
    counts: BTreeMap<String, usize>,
    /// By this it is known again.
    finding_marker: String,
    section: String,
}

pub struct Folded {
    pub text: String,
    /// What has changed, for a comment on an issue.
    pub news: String,
}

/// One line in which Markdown finds no link, mention or markup.
fn inline(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'"))
}

impl Draft {
    /// `slug` is the mission whose retrospective has made the finding.
    pub fn new(class_key: &str, slug: &str, finding: &Value, signal: &Signal) -> Draft {
        let text = |key: &str| finding[key].as_str().unwrap_or_default();
        let title: String = one_line(text("title"))
            .chars()
            .filter(|c| !c.is_control())
            .take(200)
            .collect();
        // Its other fields change from run to run, with the count and the finder's words.
        let identity = ["kind", "title", "guard_path", "repro_file", "repro_command"].map(text);
        let finding_marker = format!(
            "<!-- kittyc-finding: {} -->",
            &sha256(identity.join("\n"))[..12]
        );
        let site = inline(finding["guard_path"].as_str().unwrap_or(text("repro_file")));
        let fields: String = (finding.as_object().into_iter().flatten())
            .filter_map(|(name, value)| Some(format!("{name}: {}\n", value.as_str()?)))
            .collect();
        let evidence = Vec::from_iter(signal.evidence.iter().map(|excerpt| fenced(excerpt)));
        let section = format!(
            "{finding_marker}\n\n## {} (site: {site})\n\n{}\n\nEvidence:\n\n{}\n",
            inline(&title),
            fenced(&fields),
            evidence.join("\n\n"),
        );
        let earlier = signal.earlier_counts.iter();
        let mut counts: BTreeMap<_, _> = earlier
            .map(|(slug, count)| (inline(slug), *count))
            .collect();
        counts.insert(inline(slug), signal.own_count());
        Draft {
            title,
            marker: format!("<!-- kittyc-class: {class_key} -->"),
            signature: inline(&signal.signature),
            counts,
            finding_marker,
            section,
        }
    }

    pub fn new_document(&self) -> String {
        format!(
            "{}\n\n# {}\n\n{}\n\n{}",
            self.marker,
            inline(&self.title),
            self.seen(&self.counts),
            self.section
        )
    }

    fn seen(&self, counts: &BTreeMap<String, usize>) -> String {
        let missions = Vec::from_iter(counts.keys().map(String::as_str)).join(", ");
        let total = counted(counts.values().sum(), "time");
        let mut text = format!("{SEEN}{total} in {missions}: {}\n", self.signature);
        for (mission, count) in counts {
            text += &format!("\n- {mission}: {}", counted(*count, "time"));
        }
        text
    }

    /// None if the document has this finding and these counts already.
    pub fn folded_into(&self, existing: &str) -> Option<Folded> {
        let lines: Vec<&str> = existing.trim_end().lines().collect();
        let block = SeenBlock::in_lines(&lines);
        let mut counts = block.counts.clone();
        for (mission, count) in &self.counts {
            // Two signals may be of one class, and a run that is looked back on twice counts once.
            let known = counts.entry(mission.clone()).or_default();
            *known = (*known).max(*count);
        }
        let is_new = !existing.contains(&self.finding_marker);
        if !is_new && counts == block.counts {
            return None;
        }
        let seen = self.seen(&counts);
        let parts = [
            lines[..block.start].join("\n"),
            seen.clone(),
            lines[block.end..].join("\n"),
        ];
        let mut text =
            Vec::from_iter(parts.iter().map(|part| part.trim_matches('\n'))).join("\n\n") + "\n";
        let mut news = seen;
        if is_new {
            text += &format!("\n{}", self.section);
            news += &format!("\n\nAnother finding of this class: {}", inline(&self.title));
        }
        Some(Folded { text, news })
    }
}

/// The lines that hold the counts. A line with a total alone, as an older document has, is not among them, so it stays.
struct SeenBlock {
    start: usize,
    end: usize,
    counts: BTreeMap<String, usize>,
}

impl SeenBlock {
    fn in_lines(lines: &[&str]) -> SeenBlock {
        // Only what comes before the first quotation is kittyc's own.
        let mut own = lines.iter().take_while(|line| !line.starts_with("```"));
        let start = own
            .position(|line| line.starts_with(SEEN))
            .unwrap_or(lines.len());
        let mut block = SeenBlock {
            start,
            end: start,
            counts: BTreeMap::new(),
        };
        for (at, line) in lines.iter().enumerate().skip(start + 1) {
            match count_in(line) {
                Some((mission, count)) => {
                    block.counts.insert(mission.to_owned(), count);
                    block.end = at + 1;
                }
                None if line.trim().is_empty() => {}
                None => break,
            }
        }
        block
    }
}

/// Reads a line such as "- `login`: 3 times".
fn count_in(line: &str) -> Option<(&str, usize)> {
    let (mission, times) = line.strip_prefix("- ")?.rsplit_once(": ")?;
    let (count, _) = times.split_once(" time")?;
    Some((mission, count.parse().ok()?))
}
