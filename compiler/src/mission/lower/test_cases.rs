//! Checks a mission's `tests` against its steps and inputs.

use super::Lowering;
use super::inputs::checked_value;
use crate::mission::ir::Action;
use crate::mission::scope::Position;
use crate::mission::syntax::TestSyntax;
use crate::mission::test_case::{
    FailureCause, MissionTest, ScriptedAnswers, ScriptedFailure, TaskPattern, TestPackage,
};
use crate::policy::types::Type;
use crate::yaml::Node;
use crate::yaml::syntax::{Syntax, Text};
use crate::{Code, Diagnostic, Mention, listed};

impl Lowering<'_> {
    /// `output` is the type of the mission's own.
    pub(super) fn tests(&mut self, output: Option<&Type>) -> Vec<MissionTest> {
        let written = self.document.syntax().tests.items();
        written.map(|test| self.test(&test, output)).collect()
    }

    fn test(&mut self, syntax: &TestSyntax, output: Option<&Type>) -> MissionTest {
        let span = self.document.span(syntax.name.range());
        let mut compiler = self.compiler_at(Position::Test(output));
        let expect = syntax
            .expect
            .items()
            .filter_map(|condition| compiler.condition(condition))
            .collect();
        MissionTest {
            name: syntax.name.owned().unwrap_or_default(),
            inputs: syntax
                .inputs
                .entries()
                .filter_map(|(name, value)| self.test_input(name, value?))
                .collect(),
            answers: syntax
                .answers
                .entries()
                .filter_map(|(key, value)| self.answers(key, value?))
                .collect(),
            changes: syntax
                .changes
                .entries()
                .filter_map(|(key, paths)| self.test_changes(key, paths?))
                .collect(),
            failures: syntax
                .fails
                .items()
                .filter_map(|failure| self.failure(failure))
                .collect(),
            order: syntax
                .order
                .items()
                .filter_map(|key| self.task_pattern(key))
                .collect(),
            jobs: syntax.jobs.value().map(|jobs| jobs as usize),
            isolates: syntax.isolate.value() == Some(true),
            files: syntax.files.key().map(|_| syntax.files.strings()),
            work_packages: self.test_packages(syntax),
            expect,
            ends: syntax.ends.as_str().unwrap_or("completed").to_owned(),
            ends_span: syntax
                .ends
                .value()
                .map_or(span.clone(), |ends| self.document.span(ends.range())),
            span,
        }
    }

    fn invalid(&self, message: String, node: std::ops::Range<usize>) -> Diagnostic {
        Diagnostic::new(Code::TestInvalid, message).at(self.document.span(node), "")
    }

    /// The input's name, and its value as `--input` would give it.
    fn test_input(&mut self, key: Text, value: &Node) -> Option<(String, String)> {
        let name = key.as_str();
        let Some((input, ty)) = self.assembly.input_named(name) else {
            let names = || self.assembly.input_names();
            let unknown = self
                .invalid(format!("this mission has no input `{name}`"), key.range())
                .suggest(name, names())
                .help(format!("it has {}", listed(names(), "and")));
            self.report(unknown);
            return None;
        };
        if let Some(declared) = self.resolved.inputs.get(name) {
            self.found.mentions.push(Mention {
                at: self.document.span(key.range()),
                definition: declared.declared_at.clone(),
            });
        }
        let mut compiler = self.compiler_at(Position::Start);
        let text = match Text::read(value) {
            Some(text) if ty == input.plain_type() => checked_value(&input, text, &mut compiler)?,
            _ => compiler.literal(value, &ty)?.to_string(),
        };
        Some((name.to_owned(), text))
    }

    fn answers(&mut self, key: Text, value: &Node) -> Option<ScriptedAnswers> {
        let tasks = self.task_pattern(key)?;
        let is_sequence = value.entries().len() == 1
            && value.get("each").is_list()
            && !self.has_field_named_each(&tasks);
        let written = if is_sequence {
            value.get("each").items()
        } else {
            std::slice::from_ref(value)
        };
        let answers: Vec<_> = written
            .iter()
            .map(|answer| self.answer(&tasks, answer))
            .collect();
        Some(ScriptedAnswers {
            answers: answers.into_iter().collect::<Option<_>>()?,
            tasks,
            is_sequence,
        })
    }

    fn test_changes(&mut self, key: Text, paths: &Node) -> Option<(TaskPattern, Vec<String>)> {
        let tasks = self.task_pattern(key)?;
        let (step, options) = self.lowered(tasks.step)?;
        if options.flow.binding.is_some() || !step.action.is_command_or_agent() {
            let wrong = self.invalid(format!("`{}` changes no file itself", step.id), key.range());
            self.report(wrong.help("name a step that a command or an agent does"));
            return None;
        }
        Some((tasks, paths.strings()))
    }

    fn has_field_named_each(&self, tasks: &TaskPattern) -> bool {
        let returns = self
            .lowered(tasks.step)
            .and_then(|(_, options)| options.flow.returns.as_ref());
        let Some(id) = returns.and_then(|returns| returns.ty.present().definition()) else {
            return false;
        };
        let mut fields = self.context.policy.types[id]
            .variants
            .iter()
            .flat_map(|variant| &variant.fields);
        fields.any(|field| field.name.text() == "each")
    }

    /// What the step would print, or the word that an audit would be given.
    fn answer(&mut self, tasks: &TaskPattern, written: &Node) -> Option<String> {
        const AUDIT_ANSWERS: [&str; 2] = ["approve", "reject"];
        let (step, options) = self.lowered(tasks.step)?;
        // Policy says which words a scored audit takes.
        if let Action::Approval { significance: None } = step.action {
            let word = written.string();
            if AUDIT_ANSWERS.contains(&word.as_str()) {
                return Some(word);
            }
            let wrong = self.invalid(
                format!("the audit `{}` takes `approve` or `reject`", step.id),
                written.range.clone(),
            );
            self.report(wrong.suggest(&word, AUDIT_ANSWERS).help("use one of those"));
            return None;
        }
        let returns = options
            .flow
            .returns
            .as_ref()
            .map(|returns| returns.ty.clone());
        let mut compiler = self.compiler_at(Position::Start);
        match returns {
            Some(ty) => compiler.literal(written, &ty).map(|json| json.to_string()),
            None => compiler
                .literal(written, &Type::Text)?
                .as_str()
                .map(str::to_owned),
        }
    }

    fn failure(&mut self, written: &Node) -> Option<ScriptedFailure> {
        let key = Text::read(written).or_else(|| Text::read(written.get("step")))?;
        let is_named = |cause: &FailureCause| written.get("by").text() == Some(cause.name());
        Some(ScriptedFailure {
            cause: FailureCause::ALL
                .into_iter()
                .find(is_named)
                .unwrap_or(FailureCause::Work),
            tasks: self.task_pattern(key)?,
            attempt: written
                .get("attempt")
                .integer()
                .map(|attempt| attempt as u32),
        })
    }

    fn test_packages(&mut self, syntax: &TestSyntax) -> Vec<TestPackage> {
        let mut packages: Vec<TestPackage> = Vec::new();
        for written in syntax.work_packages.items() {
            for needed in written.get("dependencies").items() {
                if !packages
                    .iter()
                    .any(|earlier| Some(earlier.id.as_str()) == needed.text())
                {
                    let unknown = self.invalid(
                        format!("no earlier work package is named `{}`", needed.string()),
                        needed.range.clone(),
                    );
                    self.report(unknown.help("list each package after those that it depends on"));
                }
            }
            packages.push(TestPackage {
                id: written
                    .text()
                    .map_or_else(|| written.get("id").string(), str::to_owned),
                title: written.get("title").string(),
                lane: written.get("lane").text().unwrap_or("planned").to_owned(),
                dependencies: written.get("dependencies").strings(),
            });
        }
        packages
    }
}
