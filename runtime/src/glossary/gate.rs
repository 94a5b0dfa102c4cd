//! The pipeline before each agent step: extract, check, gate, clarify, resume.

use std::sync::Arc;

use kittyc_compiler::{Action, Brief, Code, Diagnostic, Status, listed};

use super::event::{
    Blocked, Checkpoint, Clarification, ConflictRef, DECISION_PREFIX, Evaluated, Observed, ScopeRef,
};
use super::{Assessment, Conflict, Hints, Lexicon, assess};
use crate::context::accept;
use crate::decisions::{ConflictType, Severity};
use crate::parallel::locked;
use crate::run::event::{Event, Question};
use crate::run::plan::{Planner, Task};
use crate::{Driver, Error, Result, clock, encoding};

/// So that neither the log nor the prompt is flooded.
const MOST_DRAFTS: usize = 10;
const MOST_TERMS_IN_PROMPT: usize = 40;

struct Reading {
    lexicon: Arc<Lexicon>,
    assessment: Assessment,
    input_hash: String,
}

impl Driver<'_> {
    fn lexicon(&self, must_be_fresh: bool) -> Result<Arc<Lexicon>> {
        let mut held = locked(&self.lexicon);
        if let Some(lexicon) = held.as_ref().filter(|_| !must_be_fresh) {
            return Ok(lexicon.clone());
        }
        let observer = if held.is_some() {
            &crate::Silent
        } else {
            self.context.observer
        };
        let glossary = accept(observer, self.context.project.compiler().glossary())?;
        Ok(held.insert(Arc::new(Lexicon::new(glossary))).clone())
    }

    fn scanned_text(&self, task: &Task, brief: &Brief) -> Result<String> {
        let (step, fields) = (self.step(task), &brief.glossary.fields);
        let is_read = |name: &str| fields.is_empty() || fields.iter().any(|field| field == name);
        let mut parts = Vec::from_iter(is_read("title").then(|| step.title.clone()));
        for (name, text) in [
            ("description", &step.description),
            ("prompt", &brief.prompt),
            ("expected_output", &brief.expected_output),
        ] {
            parts.extend(
                text.as_ref()
                    .filter(|_| is_read(name))
                    .map(|text| self.render(task, text, &mut vec![]))
                    .transpose()?,
            );
        }
        let inputs = self.program.mission.inputs.iter().filter(|input| {
            input.name != kittyc_compiler::Input::SLUG
                && (is_read("inputs") || is_read(&input.name))
        });
        parts.extend(self.with_run(|run| {
            inputs
                .filter_map(|input| self.input_text(run, input))
                .collect::<Vec<_>>()
        })?);
        Ok(parts.join("\n\n"))
    }

    /// None if the gate has nothing to do with this step.
    fn read_terms(&self, task: &Task, must_be_fresh: bool) -> Result<Option<Reading>> {
        let Action::Agent(brief) = &self.step(task).action else {
            return Ok(None);
        };
        let lexicon = brief
            .glossary
            .enabled
            .then(|| self.lexicon(must_be_fresh))
            .transpose()?;
        let Some(lexicon) = lexicon.filter(|lexicon| {
            !lexicon.entries.is_empty() || !brief.glossary.watch_terms.is_empty()
        }) else {
            return Ok(None);
        };
        let text = self.scanned_text(task, brief)?;
        let hints = Hints {
            step: Some(&brief.glossary),
            strictness: self.options.strictness.as_deref(),
            critical: false,
            wants_candidates: true,
        };
        let assessment = assess(&self.context, &lexicon, &text, &hints)?;
        Ok(Some(Reading {
            lexicon,
            assessment,
            input_hash: encoding::sha256(text),
        }))
    }

    /// Whether the step may start. If not, the questions that hold it back have been recorded.
    pub(crate) fn passes_glossary(&self, task: &Task, events: &mut Vec<Event>) -> Result<bool> {
        let (blocked_on, is_confirmed) = self.with_run(|run| {
            (
                run.step(&task.id).blocked_on.clone(),
                run.step(&task.id).reply.is_some(),
            )
        })?;
        let mut reading = self.read_terms(task, blocked_on.is_some())?;
        // Another process may have settled the term since the glossary was read.
        if blocked_on.is_none()
            && reading
                .as_ref()
                .is_some_and(|reading| reading.assessment.blocked)
        {
            reading = self.read_terms(task, true)?;
        }
        let Some(reading) = reading else {
            return Ok(true);
        };
        if blocked_on.is_some_and(|hash| hash != reading.input_hash) && !is_confirmed {
            let question = format!(
                "The text of `{}` has changed since the glossary gate stopped it. Go on with the new text?",
                task.id
            );
            let (decision_id, step_id, options) = (
                format!("checkpoint:{}", task.id),
                task.id.clone(),
                vec!["continue".to_owned()],
            );
            return self
                .record([Event::DecisionInputRequested(Question {
                    decision_id,
                    step_id,
                    question,
                    options,
                    ..Question::default()
                })])
                .map(|()| false);
        }
        let drafts = self.note_reading(task, &reading, events)?;
        let Reading {
            lexicon,
            assessment,
            input_hash,
        } = reading;
        if !assessment.blocked {
            let tolerated = assessment
                .conflicts
                .iter()
                .map(|conflict| conflict.describe(&lexicon));
            let summary: Vec<String> = tolerated
                .take(3)
                .chain(
                    (!drafts.is_empty()).then(|| format!("new drafts: {}", listed(&drafts, "and"))),
                )
                .collect();
            summary.first().inspect(|_| {
                self.context.remark(&format!(
                    "glossary, in `{}`: {}",
                    task.id,
                    summary.join("; ")
                ))
            });
            return Ok(true);
        }
        let culprits: Vec<&Conflict> = assessment
            .conflicts
            .iter()
            .filter(|conflict| conflict.blocks)
            .collect();
        events.extend(culprits.iter().map(|conflict| {
            Event::GlossaryClarificationRequested(clarification(task, conflict, &lexicon))
        }));
        let conflicts = culprits.iter().copied().map(reference).collect();
        events.push(Event::GenerationBlockedBySemanticConflict(Blocked {
            step_id: task.id.clone(),
            conflicts,
            blocking_policy_mode: assessment.strictness,
            input_hash,
        }));
        self.record(std::mem::take(events))?;
        if culprits.is_empty() {
            let unanswerable = Diagnostic::new(
                Code::GlossaryBlocked,
                format!(
                    "the `glossary_gate` policy blocks `{}`, which has no conflict to settle",
                    task.id
                ),
            );
            return Err(Error::from(
                unanswerable.help("`kittyc why glossary_gate` shows the rule"),
            ));
        }
        Ok(false)
    }

    /// Adds the events of one check, leaving out what the log already has. Returns the new drafts.
    fn note_reading(
        &self,
        task: &Task,
        reading: &Reading,
        events: &mut Vec<Event>,
    ) -> Result<Vec<String>> {
        let (assessment, step_id) = (&reading.assessment, &task.id);
        let version = |(scope, source): &(&str, Arc<kittyc_compiler::Source>)| ScopeRef {
            scope: (*scope).to_owned(),
            version_id: encoding::sha256(source.text())[..16].to_owned(),
        };
        let scope_refs: Vec<ScopeRef> = reading
            .lexicon
            .glossary
            .scopes
            .iter()
            .map(version)
            .collect();
        let uncertain = assessment
            .conflicts
            .iter()
            .map(|conflict| (&conflict.term, "glossary_match", 1.0));
        let unknown = assessment
            .candidates
            .iter()
            .map(|candidate| (&candidate.term, candidate.method, candidate.confidence));
        let mut drafts = Vec::new();
        let mission_id = self.with_run(|run| {
            for ScopeRef { scope, version_id } in scope_refs
                .iter()
                .filter(|scope| run.glossary_versions.get(&scope.scope) != Some(&scope.version_id))
            {
                events.push(Event::GlossaryScopeActivated {
                    scope_id: scope.clone(),
                    glossary_version_id: version_id.clone(),
                });
            }
            for (term, method, confidence) in uncertain
                .chain(unknown)
                .take(MOST_DRAFTS)
                .filter(|(term, ..)| !run.observed_terms.contains(*term))
            {
                drafts.extend(reading.lexicon.lookup(term).is_none().then(|| term.clone()));
                let (actor_id, extraction_method, status) = (
                    "kittyc".to_owned(),
                    method.to_owned(),
                    crate::decisions::word(Status::Draft),
                );
                events.push(Event::TermCandidateObserved(Observed {
                    term: term.clone(),
                    source_step: step_id.clone(),
                    actor_id,
                    confidence,
                    extraction_method,
                    status,
                }));
            }
            run.started.mission_id.clone()
        })?;
        events.push(Event::StepCheckpointed(Checkpoint {
            mission_id,
            step_id: step_id.clone(),
            strictness: assessment.strictness,
            scope_refs,
            input_hash: reading.input_hash.clone(),
            cursor: "pre_generation_gate".to_owned(),
            retry_token: uuid::Uuid::new_v4().to_string(),
            timestamp: clock::timestamp(),
        }));
        let has_conflicts = !assessment.conflicts.is_empty();
        let decisions = &assessment.decisions[if has_conflicts {
            0
        } else {
            assessment.decisions.len() - 1
        }..];
        events.extend(
            decisions
                .iter()
                .map(|verdict| Event::decided(Some(step_id), verdict.clone())),
        );
        events.push(Event::SemanticCheckEvaluated(Evaluated {
            step_id: step_id.clone(),
            severity: assessment
                .conflicts
                .first()
                .map_or(Severity::Low, |worst| worst.severity),
            confidence: 1.0,
            conflict_list: assessment.conflicts.iter().map(reference).collect(),
            recommended_action: if assessment.blocked {
                "block"
            } else if has_conflicts {
                "warn"
            } else {
                "proceed"
            }
            .to_owned(),
            effective_strictness: assessment.strictness,
            blocked: assessment.blocked,
        }));
        Ok(drafts)
    }

    /// Takes back questions that no longer block: the glossary was edited, or the strictness lowered.
    pub(crate) fn withdraw_settled_questions(&self, planner: &Planner) -> Result<()> {
        for question in self.with_run(|run| run.questions.values().cloned().collect::<Vec<_>>())? {
            let Some((term, task)) = question.term().zip(planner.task(&question.step_id)) else {
                continue;
            };
            let conflicts = self
                .read_terms(task, false)?
                .map_or(vec![], |reading| reading.assessment.conflicts);
            if !conflicts
                .iter()
                .any(|conflict| conflict.blocks && conflict.term == term)
            {
                self.record([Event::DecisionInputWithdrawn {
                    decision_id: question.decision_id.clone(),
                }])?;
            }
        }
        Ok(())
    }

    /// The senses that apply to a step, for its prompt.
    pub(crate) fn senses_for(&self, task: &Task) -> Result<Option<String>> {
        let Some(Reading {
            lexicon,
            assessment,
            ..
        }) = self.read_terms(task, false)?
        else {
            return Ok(None);
        };
        let sense_line = |term: &String| {
            let senses = lexicon.senses(term).iter().map(|sense| {
                sense
                    .definition
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            format!("- {term}: {}\n", senses.collect::<Vec<_>>().join(" OR "))
        };
        let cautions = assessment
            .conflicts
            .iter()
            .map(|conflict| format!("- Take care: {}.\n", conflict.describe(&lexicon)));
        Ok(Some(
            assessment
                .terms
                .iter()
                .take(MOST_TERMS_IN_PROMPT)
                .map(sense_line)
                .chain(cautions.take(MOST_TERMS_IN_PROMPT))
                .collect(),
        ))
    }
}

fn reference(conflict: &Conflict) -> ConflictRef {
    ConflictRef {
        term: conflict.term.clone(),
        conflict_type: conflict.kind,
        severity: conflict.severity,
    }
}

/// For a word that another should replace, the senses on offer are that other's.
fn clarification(task: &Task, conflict: &Conflict, lexicon: &Lexicon) -> Clarification {
    let (term, id) = (&conflict.term, &task.id);
    let (ask, meant) = match conflict.kind {
        ConflictType::Ambiguous | ConflictType::Unknown => {
            (format!("What does it mean in the step `{id}`?"), None)
        }
        _ => (
            format!("Reword the step `{id}`, or allow the word from now on: what does it mean?"),
            lexicon.preferred.get(term),
        ),
    };
    let senses = meant
        .into_iter()
        .flatten()
        .chain([term])
        .flat_map(|term| lexicon.senses(term));
    Clarification {
        conflict_id: format!("{DECISION_PREFIX}{term}"),
        step_id: id.clone(),
        question: format!("{}. {ask}", conflict.describe(lexicon)),
        term: term.clone(),
        options: senses.map(|sense| sense.definition.clone()).collect(),
        urgency: conflict.severity,
    }
}
