//! Gathers what an agent step is told: its prompt, profile and contract.

use std::path::PathBuf;
use std::sync::Arc;

use super::Lowering;
use crate::mission::expression::Expression;
use crate::mission::ir::{Brief, Contract, ContractStep, Profile, StepGlossary};
use crate::mission::resources::Resource;
use crate::mission::scope::{Moment, Position};
use crate::policy::check::Found;
use crate::source::Placement;
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, Label, Mention, Source, Span};

impl<'a> Lowering<'a> {
    pub(super) fn brief(&mut self, at: usize) -> Brief {
        let syntax = self.syntax(at);
        let profile = self.profile(at);
        let prompt = if syntax.prompt.is_set() {
            let own_prompt = self.template(at, syntax.prompt.non_blank());
            self.team_template(at).or(own_prompt)
        } else {
            self.prompt_template(at)
                .or_else(|| self.command_template(at))
        };
        let mut contract = self.contract_ref(at);
        if contract.is_none() && profile.is_some() {
            contract = Some(self.synthesized_contract(at));
        }
        Brief {
            prompt,
            profile,
            contract,
            expected_output: self.template(at, syntax.expected_output.value()),
            glossary: self.glossary(at),
        }
    }

    fn synthesized_contract(&self, at: usize) -> Contract {
        let id = self.id(at);
        let only_step = ContractStep {
            id: format!("{id}.execute"),
            description: self.syntax(at).title.owned().unwrap_or_default(),
            ..ContractStep::default()
        };
        Contract {
            id: format!("custom:{}:{id}", self.document.key),
            synthesized: true,
            steps: vec![only_step],
        }
    }

    fn glossary(&self, at: usize) -> StepGlossary {
        let syntax = self.syntax(at);
        let in_header = self.document.header().glossary;
        let for_mission = if in_header.is_set() {
            in_header.value()
        } else {
            self.document.syntax().glossary.value()
        };
        let is_on = |word: &str| {
            !["false", "disabled", "off", "no"].contains(&word.to_lowercase().as_str())
        };
        let step_setting = syntax.glossary_check.as_str().map(is_on);
        let mission_setting = for_mission.and_then(|glossary| glossary.enabled.value());
        let alias = |(alias, term): (Text, Option<Text>)| {
            let term = term.map_or("", Text::as_str);
            (alias.as_str().to_owned(), term.to_owned())
        };
        StepGlossary {
            enabled: step_setting.or(mission_setting).unwrap_or(true),
            strictness: syntax.glossary_check_strictness.owned(),
            mission_strictness: for_mission.and_then(|glossary| glossary.strictness.owned()),
            critical: syntax.critical_step.value().unwrap_or(false),
            watch_terms: syntax.glossary_watch_terms.strings(),
            aliases: syntax.glossary_aliases.entries().map(alias).collect(),
            exclude_terms: syntax.glossary_exclude_terms.strings(),
            fields: syntax.glossary_fields.strings(),
        }
    }

    fn profile(&mut self, at: usize) -> Option<Profile> {
        let name = self.syntax(at).profile().non_blank()?;
        let id = name.as_str();
        let profiles = self.context.resources.profiles();
        if let Some((profile, definition)) = profiles.get(id) {
            self.note_use(name, Resource::Profile { id }, definition);
            return Some(profile.clone());
        }
        let message = format!("no agent profile is named `{id}`");
        let unknown = self
            .problem(at, Code::ProfileUnknown, message, name.range())
            .suggest(id, profiles.keys().map(String::as_str))
            .help(format!(
                "describe it in `.kittify/profiles/NAME.agent.yaml`, with `profile-id: {id}`"
            ));
        self.report(unknown);
        Some(Profile {
            id: id.to_owned(),
            description: String::new(),
        })
    }

    pub(super) fn contract_ref(&mut self, at: usize) -> Option<Contract> {
        let name = self.syntax(at).contract_ref.non_blank()?;
        let id = name.as_str();
        let contracts = self.context.resources.contracts();
        if let Some((contract, definition)) = contracts.valid.get(id) {
            self.note_use(name, Resource::Contract { id }, definition);
            return Some(contract.clone());
        }
        let message = format!("no valid contract has the id `{id}`");
        let mut unresolved = self
            .problem(at, Code::ContractUnresolved, message, name.range())
            .detail("contract_ref", id);
        if let Some(mistake) = contracts.invalid.get(id) {
            if let Some(span) = mistake.span() {
                unresolved = unresolved.at(span.clone(), &mistake.message);
            }
            unresolved = unresolved.help("correct that contract");
        } else {
            unresolved = unresolved
                .suggest(id, contracts.valid.keys().map(String::as_str))
                .help(
                    "put it in `.kittify/doctrine/mission_step_contracts/NAME.step-contract.yaml`",
                );
        }
        self.report(unresolved);
        None
    }

    /// Links a name to its definition for the editor, and has a run keep the file that defines it.
    fn note_use(&mut self, name: Text, resource: Resource, definition: &Span) {
        self.found.mentions.push(Mention {
            at: self.document.span(name.range()),
            definition: definition.clone(),
        });
        if !definition.source.is_builtin() {
            self.keep(resource, &definition.source);
        }
    }

    fn keep(&mut self, resource: Resource, source: &Arc<Source>) {
        self.assembly
            .used
            .insert(self.context.resources.frozen_name(resource), source.clone());
    }

    fn prompt_template(&mut self, at: usize) -> Option<Expression> {
        let written = self.syntax(at).prompt_template.non_blank()?;
        let name = written.as_str();
        let mission = self.document.source.path();
        let paths = self.context.resources.prompt_paths(mission, name);
        let prompt = self.prompt_file(at, &paths, Resource::PromptTemplate { mission, name });
        if prompt.is_none() {
            let message = format!("there is no file `{name}`");
            let missing = self
                .problem(at, Code::TemplateMissing, message, written.range())
                .note("the agent will get the step's title and description")
                .help("put it beside the mission, or name it from the project's root");
            self.report(missing);
        }
        prompt
    }

    /// The files of this name in the `command-templates` folders, strongest first.
    fn command_template_paths(&self, file_name: &str) -> Vec<PathBuf> {
        self.template_folders
            .iter()
            .filter(|folder| folder.file_names.contains(file_name))
            .map(|folder| folder.path.join(file_name))
            .collect()
    }

    fn command_template_resource<'r>(&self, file_name: &'r str) -> Resource<'r>
    where
        'a: 'r,
    {
        let key = self
            .context
            .calls
            .has_calls()
            .then_some(self.document.key.as_str());
        Resource::CommandTemplate { key, file_name }
    }

    fn command_template(&mut self, at: usize) -> Option<Expression> {
        let file_name = &format!("{}.md", self.id(at));
        let paths = self.command_template_paths(file_name);
        self.prompt_file(at, &paths, self.command_template_resource(file_name))
    }

    /// In a built-in mission or a copy of one, a team's template replaces the step's own prompt.
    ///
    /// Teams wrote these files for Spec Kitty, where `${{` means nothing. So a mistake in one is
    /// only a warning, and the agent then gets the text as it stands.
    fn team_template(&mut self, at: usize) -> Option<Expression> {
        if !self.document.is_built_in() && self.document.based_on().is_none() {
            return None;
        }
        let file_name = &format!("{}.md", self.id(at));
        let mut unreadable = Vec::new();
        let source = self
            .command_template_paths(file_name)
            .iter()
            .find_map(|path| self.context.resources.read(path, &mut unreadable));
        for problem in unreadable {
            let ignored = problem.recoded(Code::SettingIgnored);
            self.report(ignored.note("the step keeps its own prompt"));
        }
        let source = source.filter(|source| !source.text().trim().is_empty())?;
        self.keep(self.command_template_resource(file_name), &source);
        self.steps_with_team_template.insert(at);

        let mut found = Found::default();
        let mut compiling = self.compiler_of(&source, Position::Step(at, Moment::Working));
        compiling.found = &mut found;
        let template = compiling.template(source.text(), Placement::identity());
        let Some(mut mistake) = found.diagnostics.into_iter().find(Diagnostic::is_error) else {
            return template;
        };
        mistake.fix = None;
        let note = format!(
            "the step `{}` gets this file as it stands, with no `${{{{ }}}}` filled in",
            self.id(at)
        );
        self.report(mistake.recoded(Code::TemplateVerbatim).note(note));
        Some(Expression::verbatim(source.text(), source.span(0..0)))
    }

    /// Compiles the first of these files that exists as the step's prompt.
    fn prompt_file(
        &mut self,
        at: usize,
        paths: &[PathBuf],
        resource: Resource,
    ) -> Option<Expression> {
        let source = paths.iter().find_map(|path| {
            self.context
                .resources
                .read(path, &mut self.found.diagnostics)
        })?;
        self.keep(resource, &source);
        let reported_before = self.found.diagnostics.len();
        let template = self
            .compiler_of(&source, Position::Step(at, Moment::Working))
            .template(source.text(), Placement::identity());
        for mistake in &mut self.found.diagnostics[reported_before..] {
            mistake.labels.push(Label {
                span: self.resolved.graph.id_span(at),
                text: "it is the prompt of this step".to_owned(),
            });
        }
        template
    }
}
