//! Writes what an agent is told.

use kittyc_compiler::{Access, Action, Brief, Contract, Input, normalize};

use super::Driver;
use super::event::{Event, Issued};
use super::plan::Task;
use crate::{Result, gate, storage};

pub const PROMPT_FILE: &str = "prompt.md";
pub const FAILURE_FILE: &str = "failure.txt";
/// A longer charter is cut, and the agent is told where the rest is.
const CHARTER_BYTES: usize = 64 << 10;

/// Text that stays text in Markdown, whatever it holds.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// A word that a shell takes as it is.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).map_or_else(|_| String::new(), Into::into)
}

pub fn report_command(slug: &str, issued: &Issued) -> String {
    let (agent, step) = (
        issued.agent_id.as_deref().map_or("NAME".to_owned(), quoted),
        quoted(&issued.step_id),
    );
    let separator = if step.starts_with('-') { '=' } else { ' ' };
    format!(
        "kittyc next --mission {slug} --agent {agent} --step{separator}{step} --attempt {} --result success",
        issued.attempt
    )
}

impl Driver<'_> {
    /// Why the task is being done again, if it is.
    pub(super) fn feedback(&self, task: &Task) -> Result<Option<String>> {
        let setback = self.with_run(|run| run.step(&task.id).setback.clone())?;
        let told = setback.map(|setback| {
            let (details, _) = storage::read_tail(
                &self
                    .attempt_folder(&setback.step, setback.attempt)
                    .join(FAILURE_FILE),
                1 << 16,
            );
            let subject = if setback.step == task.id {
                "The last attempt".to_owned()
            } else {
                format!("The work came back, since `{}`", setback.step)
            };
            format!("{subject} {}\n{details}", setback.cause)
                .trim_end()
                .to_owned()
        });
        // The log has it too if a person sent the package back, or if this is another clone.
        let review = task
            .item
            .as_ref()
            .map(|package| self.open_review(package))
            .transpose()?
            .flatten();
        let review =
            review.filter(|review| told.as_ref().is_none_or(|told| !told.contains(review)));
        Ok(told
            .into_iter()
            .chain(review.map(|review| format!("Its last review: {review}")))
            .reduce(|told, review| format!("{told}\n{review}")))
    }

    /// The author's own words: the prompt, or else the title and description.
    fn instructions(&self, task: &Task, brief: &Brief, events: &mut Vec<Event>) -> Result<String> {
        let step = self.step(task);
        let text = brief
            .prompt
            .as_ref()
            .or(step.description.as_ref())
            .map(|text| self.render(task, text, events))
            .transpose()?;
        Ok(match brief.prompt {
            // In Spec Kitty's templates, `$ARGUMENTS` stands for what the user asked for.
            Some(_) if self.program.options.steps[task.step].has_team_template => {
                let goal = self.with_run(|run| run.inputs.get("goal").cloned())?;
                text.unwrap_or_default()
                    .replace("$ARGUMENTS", &goal.unwrap_or_default())
            }
            Some(_) => text.unwrap_or_default(),
            None => format!("{}\n\n{}", step.title, text.unwrap_or_default()),
        })
    }

    fn charter(&self) -> Option<String> {
        let charter = self.context.settings.charter_text.as_ref()?;
        let path = self.context.project.relative(&charter.path);
        let shown = &charter.body[..charter.body.floor_char_boundary(CHARTER_BYTES)];
        let rest = if shown.len() < charter.body.len() {
            " Only their start is given here, so read the rest there."
        } else {
            ""
        };
        Some(format!(
            "These rules, from `{path}`, hold for all work in this project.{rest}\n\n{}",
            fenced(shown)
        ))
    }

    /// How the review gate runs the tests, in a mission that has one.
    fn test_command(&self, task: &Task) -> Result<Option<String>> {
        let review = &self.context.settings.review;
        let Some(command) = review
            .command
            .as_ref()
            .filter(|_| super::for_each::uses_gate(&self.program.mission))
        else {
            return Ok(None);
        };
        let mut targets = review.targets.clone();
        if let Some(package) = &task.item {
            let own = self.board()?.get(package)?.0.test_scope.clone();
            if !own.is_empty() {
                targets = own;
            }
        }
        let mut text = format!(
            "The project's tests are run with this command before a work package goes to review:\n\n{}",
            fenced(&command.replace("{output_file}", ".kittify/runtime/report.xml"))
        );
        if !targets.is_empty() {
            text += &format!(
                "\n\nIt is given these targets:\n\n{}",
                fenced(&targets.join(" "))
            );
        }
        Ok(Some(text))
    }

    fn gate_section(&self, task: &Task) -> Result<Option<String>> {
        let Some(package) = &task.item else {
            return Ok(None);
        };
        let Some(findings) = self.gate_findings(package)? else {
            return Ok(None);
        };
        let mut text = findings.summary();
        // The messages stay out of the log, so another clone has only the names.
        if let Some(folder) = &findings.output_dir {
            let details =
                normalize(&self.context.project.root.join(folder)).join(gate::DETAILS_FILE);
            // Anyone can edit the log, so it must not lead to a file outside kittyc's own.
            if details.starts_with(self.context.project.scratch()) {
                text += &format!("\n{}", storage::read_tail(&details, 1 << 16).0);
            }
        }
        Ok(Some(fenced(&text)))
    }

    /// Which step this is, and what the agent must know about the run around it.
    fn whereabouts(&self, task: &Task, issued: &Issued) -> String {
        let project = self.context.project;
        let options = &self.program.options.steps[task.step];
        let folder = project.relative(&self.folder.documents(project));
        let mut text = format!(
            "This is the step `{}` of \"{}\". The mission's folder is `{folder}`.",
            task.id, self.program.mission.name
        );
        match options.access.or(self.context.settings.max_access) {
            Some(Access::Read) => text += " You may read files, and must not change any.",
            Some(Access::Edit) => text += " You may read and edit files. Commands may be refused.",
            Some(Access::Shell) | None => {}
        }
        if options.has_team_template && !issued.handed_out {
            text += "\n\nkittyc runs this mission, and nobody is there to answer questions. It has made the folder, and it \
                     moves work packages between lanes itself, so skip any instruction above to create a mission, a \
                     worktree or a commit, or to move a package. Where those instructions differ from \"Expected \
                     output\", follow \"Expected output\".";
        }
        text
    }

    fn doctrine_for(&self, step: &kittyc_compiler::Step, brief: &Brief) -> String {
        let profile = brief.profile.as_ref().map(|profile| profile.id.as_str());
        let scope = self
            .doctrine
            .scope(&self.program.mission.key, &step.id, profile);
        scope
            .keys()
            .map(|urn| format!("### {urn}\n\n{}\n\n", self.doctrine.text(urn).trim()))
            .collect()
    }

    /// None for a shell step.
    pub(super) fn prompt(
        &self,
        task: &Task,
        issued: &Issued,
        events: &mut Vec<Event>,
    ) -> Result<Option<String>> {
        let mission = &self.program.mission;
        let step = self.step(task);
        let Action::Agent(brief) = &step.action else {
            return Ok(None);
        };
        let mut text = self
            .instructions(task, brief, events)?
            .trim_end()
            .to_owned()
            + "\n";
        let mut section = |title: &str, body: Option<String>| {
            text.extend(
                body.filter(|body| !body.trim().is_empty())
                    .map(|body| format!("\n## {title}\n\n{}\n", body.trim_end())),
            );
        };
        section(
            "Steps to follow",
            brief
                .contract
                .as_ref()
                .filter(|contract| !contract.synthesized)
                .map(contract_steps),
        );
        section(
            "Your role",
            brief
                .profile
                .as_ref()
                .map(|profile| format!("Profile `{}`. {}", profile.id, profile.description)),
        );
        let inputs = self.with_run(|run| {
            let given = mission
                .inputs
                .iter()
                .filter(|input| input.name != Input::SLUG);
            given
                .filter_map(|input| {
                    Some(format!(
                        "{}: {}\n",
                        input.name,
                        self.input_text(run, input)?
                    ))
                })
                .collect::<String>()
        })?;
        section("The project's charter", self.charter());
        section("Terms", self.senses_for(task)?);
        section(
            "What this project has learned",
            Some(self.doctrine_for(step, brief)),
        );
        section(
            "Inputs",
            Some(inputs)
                .filter(|inputs| !inputs.is_empty())
                .map(|inputs| fenced(&inputs)),
        );
        section("Tests", self.test_command(task)?);
        section("What the review gate found", self.gate_section(task)?);
        section(
            "Expected output",
            brief
                .expected_output
                .as_ref()
                .map(|expected| self.render(task, expected, events))
                .transpose()?,
        );
        let checks = step
            .ensures
            .iter()
            .map(|ensures| format!("ensures: {}\n", ensures.text));
        let checks: String = checks
            .chain(
                step.verify
                    .iter()
                    .map(|verify| format!("verify: {verify}\n")),
            )
            .collect();
        section(
            "What is checked afterwards",
            Some(checks)
                .filter(|checks| !checks.is_empty())
                .map(|checks| fenced(&checks)),
        );
        section(
            "Why this is being done again",
            self.feedback(task)?.map(|feedback| fenced(&feedback)),
        );
        section("Mission", Some(self.whereabouts(task, issued)));
        let command = fenced(&report_command(&self.folder.slug, issued));
        let otherwise = "Put your own name after `--agent`, and your last message after `--note`. If you could not do it, or \
                         refuse it, give `--result failed` and say why in `--note`.";
        section(
            "When you are done",
            issued
                .handed_out
                .then(|| format!("{command}\n\n{otherwise}")),
        );
        Ok(Some(text))
    }
}

fn contract_steps(contract: &Contract) -> String {
    let mut text = String::new();
    for (number, step) in (1..).zip(&contract.steps) {
        text += &format!("{number}. {}\n", step.description.trim());
        text.extend(
            step.guidance
                .iter()
                .map(|guidance| format!("   {}\n", guidance.trim())),
        );
        text.extend(
            (!step.delegates_to.is_empty())
                .then(|| format!("   Draw on: {}\n", step.delegates_to.join(", "))),
        );
        text.extend(step.command.iter().flat_map(|command| {
            fenced(command)
                .lines()
                .map(|line| format!("   {line}\n"))
                .collect::<Vec<_>>()
        }));
    }
    text
}
