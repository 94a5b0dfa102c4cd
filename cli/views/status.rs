//! What `status` says of one mission, and of all of them.

use std::time::Duration;

use kittyc_compiler::{Diagnostic, counted};
use kittyc_engine::policy::word;
use kittyc_runtime::retrospective::{RetrospectiveState, RetrospectiveStatus};
use kittyc_runtime::service::{
    Attention, Holder, MissionStatus, PackageCard, StepDetails, StepStatus, Urgency, brief_statuses,
};
use kittyc_runtime::{Lane, MissionFolder, Project};
use serde_json::{Value, json};

use super::{stops, usage, worktrees};
use crate::console::Console;
use crate::render::{one_line, table, times};

/// One mission in the list of all. The terminal and the page show the same.
#[derive(serde::Serialize)]
pub struct MissionRow {
    pub slug: String,
    /// None if it has no run.
    pub key: Option<String>,
    pub state: Option<&'static str>,
    pub urgency: Urgency,
    /// What it waits for, or nothing.
    pub needs: String,
    pub finished_steps: usize,
    pub steps: usize,
    pub packages: String,
    pub retrospective: String,
    pub usd: f64,
    pub updated_at: Option<jiff::Timestamp>,
}

/// A row for each mission, and what is wrong with any. One damaged mission never hides the others.
/// The most urgent come first, and among those the latest.
pub fn mission_rows(
    project: &Project,
    folders: &[MissionFolder],
) -> (Vec<MissionRow>, Vec<Diagnostic>) {
    let mut rows = Vec::new();
    let mut diagnostics = Vec::new();
    for (folder, status) in folders.iter().zip(brief_statuses(project, folders)) {
        match status {
            Ok(mission) => {
                rows.push(MissionRow::of(&mission));
                diagnostics.extend(mission.diagnostics);
            }
            Err(error) => {
                rows.push(MissionRow::damaged(&folder.slug));
                diagnostics.extend(error.0);
            }
        }
    }
    rows.sort_by_key(|row| (row.urgency, std::cmp::Reverse(row.updated_at)));
    (rows, diagnostics)
}

impl MissionRow {
    pub fn of(mission: &MissionStatus) -> MissionRow {
        let is_damaged = matches!(mission.attention, Some(Attention::Damaged));
        let is_finished = |step: &&StepStatus| matches!(step.state.as_str(), "done" | "skipped");
        MissionRow {
            slug: mission.mission_slug.clone(),
            key: mission.run.as_ref().map(|run| run.mission_key.clone()),
            state: mission
                .run
                .as_ref()
                .map(|run| run.state)
                .or(is_damaged.then_some("damaged")),
            urgency: mission.urgency(),
            needs: mission.attention.as_ref().map(needs).unwrap_or_default(),
            finished_steps: mission.steps.values().filter(is_finished).count(),
            steps: mission.steps.len(),
            packages: lane_counts(mission),
            retrospective: retrospective(&mission.retrospective),
            usd: mission.run_usage.usd,
            updated_at: mission.run_details.as_ref().map(|run| run.updated_at),
        }
    }

    /// For a mission whose log cannot be opened.
    fn damaged(slug: &str) -> MissionRow {
        MissionRow {
            slug: slug.to_owned(),
            key: None,
            state: Some("damaged"),
            urgency: Urgency::Broken,
            needs: needs(&Attention::Damaged),
            finished_steps: 0,
            steps: 0,
            packages: String::new(),
            retrospective: String::new(),
            usd: 0.0,
            updated_at: None,
        }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.slug.clone(),
            self.state.unwrap_or("-").to_owned(),
            match self.key {
                Some(_) => format!("{}/{}", self.finished_steps, self.steps),
                None => "-".to_owned(),
            },
            self.updated_at.map(times::ago).unwrap_or_default(),
            if self.usd > 0.0 {
                usage::dollars(self.usd)
            } else {
                String::new()
            },
            self.packages.clone(),
            self.retrospective.clone(),
            self.needs.clone(),
        ]
    }
}

fn needs(attention: &Attention) -> String {
    match attention {
        Attention::Question { decision_id, .. } => format!("an answer to `{decision_id}`"),
        Attention::Merge { step_id } => format!("a fix for the blocked merge of `{step_id}`"),
        Attention::Failure {
            step_id: Some(step_id),
        } => format!("a fix for `{step_id}`"),
        Attention::Failure { step_id: None } => "a fix for a broken invariant".to_owned(),
        Attention::Crash => "`resume`, after a crash".to_owned(),
        Attention::Damaged => "a repair of its log".to_owned(),
        Attention::HandOut { step_id, agent } => format!(
            "a report on `{step_id}` from {}",
            stops::holder(agent.as_deref())
        ),
        Attention::UnfinishedCancel => "its clean-up, after `cancel`".to_owned(),
        Attention::Resume => "`resume`".to_owned(),
        Attention::Proposals { count } => format!("a decision on {}", counted(*count, "proposal")),
    }
}

/// A column that is empty in every row is left out.
pub fn say_list(console: &Console, rows: &[MissionRow]) {
    let headings = [
        "MISSION",
        "RUN",
        "STEPS",
        "UPDATED",
        "COST",
        "WORK PACKAGES",
        "RETROSPECTIVE",
        "NEEDS",
    ];
    let mut lines = vec![headings.map(str::to_owned).to_vec()];
    lines.extend(rows.iter().map(MissionRow::cells));
    for column in (0..headings.len()).rev() {
        if lines[1..].iter().all(|line| line[column].is_empty()) {
            for line in &mut lines {
                line.remove(column);
            }
        }
    }
    console.say(table(&lines));
    let waiting = rows
        .iter()
        .filter(|row| row.urgency < Urgency::Running)
        .count();
    if waiting > 0 {
        let verb = if waiting == 1 { "needs" } else { "need" };
        console.say(format!(
            "\n{waiting} of {} {verb} attention. To see what to do:",
            rows.len()
        ));
        console.say_command(&format!("kittyc status --mission {}", rows[0].slug));
    }
}

pub fn to_json(mission: &MissionStatus) -> Value {
    let mut json = json!(mission);
    let add = |object: &mut Value, fields: Value| {
        if let (Value::Object(object), Value::Object(fields)) = (object, fields) {
            object.extend(fields);
        }
    };
    add(&mut json["run"], json!({"usage": mission.run_usage}));
    add(&mut json["run"], json!(mission.run_details));
    for (id, details) in mission.steps.keys().zip(&mission.step_details) {
        add(&mut json["steps"][id], json!(details));
    }
    json
}

/// Empty if there has been none.
fn retrospective(status: &RetrospectiveStatus) -> String {
    if status.status == RetrospectiveState::Absent {
        return String::new();
    }
    let proposals = [
        (status.proposals_pending, "pending"),
        (status.proposals_accepted, "accepted"),
        (status.proposals_applied, "applied"),
        (status.proposals_rejected, "rejected"),
    ];
    let mut text = word(status.status);
    for (count, state) in proposals.into_iter().filter(|(count, _)| *count > 0) {
        text += &format!(", {} {state}", counted(count, "proposal"));
    }
    text
}

fn say_retrospective(console: &Console, mission: &MissionStatus) {
    let status = &mission.retrospective;
    let again = format!("`kittyc retrospect run --mission {}`", mission.mission_slug);
    let has_stopped_short = (mission.run.as_ref())
        .is_some_and(|run| ["failed", "rejected", "crashed", "canceled"].contains(&run.state));
    let mut line = match status.status {
        RetrospectiveState::Absent if has_stopped_short => {
            format!("none yet; {again} learns from this run")
        }
        RetrospectiveState::Absent => return,
        _ => retrospective(status),
    };
    if let Some(reason) = &status.reason {
        line += &format!(": {}", one_line(reason));
    }
    if let Some(path) = &status.record_path {
        line += &format!(" ({path})");
    }
    let needs_new_record = matches!(
        status.status,
        RetrospectiveState::Malformed | RetrospectiveState::Missing
    );
    if needs_new_record && mission.run.is_some() {
        line += &format!("; correct it, or have {again} start a new one");
    }
    console.say(console.command(&format!("\nRetrospective: {line}")));
}

fn lane_counts(mission: &MissionStatus) -> String {
    let counts: Vec<String> = mission
        .summary
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(lane, count)| format!("{count} {}", lane.name()))
        .collect();
    if mission.work_packages_without_lane.is_empty() {
        return counts.join(", ");
    }
    let with_lane = mission.lanes().count();
    let all = with_lane + mission.work_packages_without_lane.len();
    if counts.is_empty() {
        format!("{with_lane} of {all} in a lane")
    } else {
        format!("{with_lane} of {all} in a lane: {}", counts.join(", "))
    }
}

pub fn say_mission(
    console: &Console,
    project: &Project,
    mission: &MissionStatus,
    packages: &[PackageCard],
) {
    let slug = &mission.mission_slug;
    match &mission.run {
        Some(run) => {
            let mode = run.mode.as_deref().unwrap_or("no mode yet");
            console.say(format!(
                "{slug}: {} ({}, {mode})",
                run.state, run.mission_key
            ));
        }
        None => console.say(slug),
    }
    if let Some(run) = &mission.run_details {
        let latest = match run.ended_at {
            Some(end) => format!("ended {}", times::moment(end)),
            None => format!("last event {}", times::ago(run.updated_at)),
        };
        console.say(format!(
            "Started {}, {latest}.",
            times::moment(run.started_at)
        ));
    }
    let sections = [
        ("Steps", step_rows(mission)),
        ("Work packages", package_rows(packages)),
    ];
    for (title, rows) in sections {
        if !rows.is_empty() {
            console.say(format!("\n{title}\n{}", table(&rows)));
        }
    }
    say_output_of_failures(console, project, mission);
    worktrees::say(console, &mission.worktrees);
    if let Some(totals) = usage::totals(&mission.run_usage) {
        console.say(format!("\n{totals}"));
    }
    say_retrospective(console, mission);
}

fn step_rows(mission: &MissionStatus) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for ((id, step), details) in mission.steps.iter().zip(&mission.step_details) {
        let indented = format!("{}{id}", "  ".repeat(details.depth));
        let time = time_at_work(details)
            .map(times::duration)
            .unwrap_or_default();
        rows.push(vec![
            format!("  {}", state_word(mission, step, details)),
            indented,
            time,
            step_notes(step, details).join(", "),
        ]);
    }
    rows
}

/// Work that has begun and is not going on is `pending` in JSON, which would read as if it had not begun.
fn state_word<'s>(mission: &MissionStatus, step: &'s StepStatus, details: &StepDetails) -> &'s str {
    let has_begun = details.output_dir.is_some()
        || details
            .progress
            .as_ref()
            .is_some_and(|progress| progress.finished > 0);
    let has_run_ended = mission
        .run_details
        .as_ref()
        .is_some_and(|run| run.ended_at.is_some());
    match step.state.as_str() {
        "pending" if has_begun && has_run_ended => "stopped",
        "pending" if has_begun && details.progress.is_some() => "started",
        state => state,
    }
}

/// None if it has not run.
fn time_at_work(details: &StepDetails) -> Option<Duration> {
    let earlier = Duration::from_millis(details.usage.time_ms);
    match &details.holder {
        Some(holder) if holder.is_alive == Some(true) => Some(earlier + times::since(holder.since)),
        _ if details.output_dir.is_some() || !earlier.is_zero() => Some(earlier),
        _ => None,
    }
}

fn step_notes(step: &StepStatus, details: &StepDetails) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(progress) = details.progress.as_ref().filter(|_| step.state != "done") {
        notes.push(format!("{} of {} done", progress.finished, progress.total));
    }
    if step.attempts > 1 {
        notes.push(format!("{} attempts", step.attempts));
    }
    // One call with nothing known about it is no news.
    let used = &details.usage;
    if used.input_tokens > 0 || used.usd > 0.0 {
        notes.push(usage::summary(used));
    }
    notes.extend(details.holder.as_ref().map(holder_note));
    notes
}

fn holder_note(holder: &Holder) -> String {
    let since = times::ago(holder.since);
    if holder.is_handed_out {
        return match &holder.agent {
            Some(agent) => format!("held by `{agent}`, handed out {since}"),
            None => format!("free for any agent, handed out {since}"),
        };
    }
    let who = holder
        .agent
        .as_ref()
        .map_or(String::new(), |agent| format!("`{agent}` "));
    let process = match holder.is_alive {
        Some(true) => "its process is alive",
        Some(false) => "its process is gone",
        None => "in another checkout",
    };
    format!("{who}on {}, {process}", holder.host)
}

fn say_output_of_failures(console: &Console, project: &Project, mission: &MissionStatus) {
    let mut rows = Vec::new();
    for ((id, step), details) in mission.steps.iter().zip(&mission.step_details) {
        let folder = details
            .output_dir
            .as_ref()
            .map(|folder| project.root.join(folder));
        if let Some(folder) = folder
            && step.state == "failed"
            && folder.exists()
        {
            let command = stops::step_command("logs", &mission.mission_slug, &id.as_str().into());
            rows.push(format!(
                "  {}\n    {}",
                console.command(&command),
                console.path(&folder)
            ));
        }
    }
    if !rows.is_empty() {
        console.say(format!("\nOutput of failed steps\n{}", rows.join("\n")));
    }
}

fn package_rows(packages: &[PackageCard]) -> Vec<Vec<String>> {
    let row = |package: &PackageCard| {
        let lane = match package.lane {
            Lane::Genesis => "not started".to_owned(),
            lane => lane.name(),
        };
        vec![
            format!("  {lane}"),
            package.id.clone(),
            package.title.clone(),
        ]
    };
    packages.iter().map(row).collect()
}
