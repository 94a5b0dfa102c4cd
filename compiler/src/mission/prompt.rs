//! Gathers what an agent step is told: its prompt, profile and contract.

use std::path::{Path, PathBuf};

use super::expression::Expression;
use super::ir::{Brief, Contract, ContractStep, Profile, StepGlossary};
use super::lower::Lowering;
use crate::policy::check::Found;
use crate::project::{self, doctrine, normalize};
use crate::yaml::{Node, Placement};
use crate::{Code, Diagnostic, Mention};

pub fn profile_key(step: &Node) -> &'static str {
    if step.get("agent-profile").is_set() {
        "agent-profile"
    } else {
        "agent_profile"
    }
}

impl Lowering<'_> {
    pub fn brief(&mut self, at: usize) -> Brief {
        let entry = self.graph.steps[at];
        let profile = self.profile(at);
        let synthesized = profile.as_ref().map(|_| {
            let (key, id) = (&self.document.key, self.graph.id(at));
            let only = ContractStep {
                id: format!("{id}.execute"),
                description: entry.get("title").string(),
                ..Default::default()
            };
            Contract {
                id: format!("custom:{key}:{id}"),
                synthesized: true,
                steps: vec![only],
            }
        });
        let written = entry
            .get("prompt")
            .non_blank()
            .and_then(|_| self.template(at, entry.get("prompt")));
        let prompt = match entry.get("prompt").is_set() {
            true => self.team_template(at).or(written),
            false => self
                .prompt_template(at)
                .or_else(|| self.command_template(at)),
        };
        Brief {
            prompt,
            profile,
            contract: self.contract_ref(at).or(synthesized),
            expected_output: self.template(at, entry.get("expected_output")),
            glossary: self.glossary(entry),
        }
    }

    fn glossary(&self, entry: &Node) -> StepGlossary {
        let in_header = self.document.header().get("glossary");
        let mission = if in_header.is_set() {
            in_header
        } else {
            self.document.root.get("glossary")
        };
        let is_on = |word: &str| {
            !["false", "disabled", "off", "no"].contains(&word.to_lowercase().as_str())
        };
        let word = |node: &Node| node.text().map(str::to_owned);
        StepGlossary {
            enabled: entry
                .get("glossary_check")
                .text()
                .map(is_on)
                .or(mission.get("enabled").boolean())
                .unwrap_or(true),
            strictness: word(entry.get("glossary_check_strictness")),
            mission_strictness: word(mission.get("strictness")),
            critical: entry.get("critical_step").boolean().unwrap_or(false),
            watch_terms: entry.get("glossary_watch_terms").strings(),
            aliases: entry
                .get("glossary_aliases")
                .entries()
                .iter()
                .map(|(a, term)| (a.string(), term.string()))
                .collect(),
            exclude_terms: entry.get("glossary_exclude_terms").strings(),
            fields: entry.get("glossary_fields").strings(),
        }
    }

    fn profile(&mut self, at: usize) -> Option<Profile> {
        let entry = self.graph.steps[at];
        let node = entry.get(profile_key(entry));
        let id = node.non_blank()?;
        let profiles = doctrine::profiles(self.db);
        let Some((profile, defined)) = profiles.get(id) else {
            let unknown = self.problem(
                at,
                Code::ProfileUnknown,
                format!("no agent profile is named `{id}`"),
                node,
            );
            let help = format!(
                "describe it in `.kittify/profiles/NAME.agent.yaml`, with `profile-id: {id}`"
            );
            self.report(
                unknown
                    .suggest(id, profiles.keys().map(String::as_str))
                    .help(help),
            );
            return Some(Profile {
                id: id.to_owned(),
                description: String::new(),
            });
        };
        self.found.mentions.push(Mention {
            at: self.document.span(node),
            definition: defined.clone(),
        });
        self.uses(
            doctrine::frozen_name(doctrine::PROFILES, id),
            &defined.source,
        );
        Some(profile.clone())
    }

    pub fn contract_ref(&mut self, at: usize) -> Option<Contract> {
        let node = self.graph.steps[at].get("contract_ref");
        let id = node.non_blank()?;
        let contracts = doctrine::contracts(self.db);
        if let Some((contract, defined)) = contracts.valid.get(id) {
            self.found.mentions.push(Mention {
                at: self.document.span(node),
                definition: defined.clone(),
            });
            self.uses(
                doctrine::frozen_name(doctrine::CONTRACTS, id),
                &defined.source,
            );
            return Some(contract.clone());
        }
        let message = format!("no valid contract has the id `{id}`");
        let mut unresolved = self
            .problem(at, Code::ContractUnresolved, message, node)
            .detail("contract_ref", id);
        if let Some(mistake) = contracts.invalid.get(id) {
            unresolved
                .labels
                .extend(mistake.span().map(|span| crate::Label {
                    span: span.clone(),
                    text: mistake.message.clone(),
                }));
            unresolved = unresolved.help("correct that contract");
        } else {
            let help =
                "put it in `.kittify/doctrine/mission_step_contracts/NAME.step-contract.yaml`";
            unresolved = unresolved
                .suggest(id, contracts.valid.keys().map(String::as_str))
                .help(help);
        }
        self.report(unresolved);
        None
    }

    fn uses(&mut self, frozen_name: String, source: &std::sync::Arc<crate::Source>) {
        if !source.is_builtin() {
            self.used.insert(frozen_name, source.clone());
        }
    }

    fn prompt_template(&mut self, at: usize) -> Option<Expression> {
        let node = self.graph.steps[at].get("prompt_template");
        let name = node.non_blank()?;
        let beside = self.document.source.path().parent()?;
        let folders = [
            beside,
            &beside.join("templates"),
            &beside.join("command-templates"),
            &self.db.environment().root,
        ];
        let frozen = Path::new(&project::frozen_entry(self.db, self.document.source.path()))
            .with_file_name(name);
        let prompt = self.first_file(
            at,
            folders.map(|folder| normalize(&folder.join(name))),
            &normalize(&frozen),
        );
        if prompt.is_none() {
            let missing = self.problem(
                at,
                Code::TemplateMissing,
                format!("there is no file `{name}`"),
                node,
            );
            let missing = missing.note("the agent will get the step's title and description");
            self.report(
                missing.help("put it beside the mission, or name it from the project's root"),
            );
        }
        prompt
    }

    /// The step's files in the `command-templates` folders, strongest first, and the name that a run
    /// keeps the chosen one under.
    fn command_template_paths(&self, at: usize) -> (Vec<PathBuf>, PathBuf) {
        let file = format!("{}.md", self.graph.id(at));
        let paths = self
            .template_folders
            .iter()
            .filter(|(_, names)| names.contains(&file))
            .map(|(folder, _)| folder.join(&file))
            .collect();
        (paths, Path::new(".kittify/command-templates").join(&file))
    }

    fn command_template(&mut self, at: usize) -> Option<Expression> {
        let (paths, frozen) = self.command_template_paths(at);
        self.first_file(at, paths, &frozen)
    }

    /// In a built-in mission or a copy of one, a team's template replaces the step's own prompt.
    ///
    /// Teams wrote these files for Spec Kitty, where `${{` means nothing. So a mistake in one is
    /// only a warning, and the agent then gets the text as it stands.
    fn team_template(&mut self, at: usize) -> Option<Expression> {
        if !self.document.is_built_in() && self.document.based_on().is_none() {
            return None;
        }
        let (paths, frozen) = self.command_template_paths(at);
        let mut unreadable = Vec::new();
        let source = paths
            .iter()
            .find_map(|path| project::read(self.db, path, &mut unreadable));
        for problem in unreadable {
            self.report(
                problem
                    .recoded(Code::SettingIgnored)
                    .note("the step keeps its own prompt"),
            );
        }
        let source = source.filter(|source| !source.text().trim().is_empty())?;
        self.used
            .insert(frozen.to_string_lossy().into_owned(), source.clone());
        self.steps_with_team_template.insert(at);

        let mut found = Found::default();
        let mut compiling = self.compiling(&source, at, false);
        compiling.found = &mut found;
        let template = compiling.template(source.text(), Placement::identity());
        let Some(mistake) = found.diagnostics.into_iter().find(Diagnostic::is_error) else {
            return template;
        };
        let note = format!(
            "the step `{}` gets this file as it stands, with no `${{{{ }}}}` filled in",
            self.graph.id(at)
        );
        self.report(
            Diagnostic {
                fix: None,
                ..mistake
            }
            .recoded(Code::TemplateVerbatim)
            .note(note),
        );
        Some(Expression::verbatim(source.text(), source.span(0..0)))
    }

    fn first_file(
        &mut self,
        at: usize,
        paths: impl IntoIterator<Item = PathBuf>,
        frozen: &Path,
    ) -> Option<Expression> {
        let source = paths
            .into_iter()
            .find_map(|path| project::read(self.db, &path, &mut self.found.diagnostics))?;
        self.used
            .insert(frozen.to_string_lossy().into_owned(), source.clone());
        let (reported, user) = (self.found.diagnostics.len(), self.graph.id_span(at));
        let template = self
            .compiling(&source, at, false)
            .template(source.text(), Placement::identity());
        for mistake in &mut self.found.diagnostics[reported..] {
            mistake.labels.push(crate::Label {
                span: user.clone(),
                text: "it is the prompt of this step".to_owned(),
            });
        }
        template
    }
}
