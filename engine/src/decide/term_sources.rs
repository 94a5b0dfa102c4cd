//! Which texts the glossary reads before an agent's step, and which after it.

use kittyc_compiler::{Action, Brief, Product, StepGlossary};

use super::changed_files::workers_in;
use super::turn::Turn;
use super::{expression, values};
use crate::{Output, Passage, Result, Task, TermSources};

/// What the step builds on: its own text, its `reads`, and the output of the steps before it.
/// None if the glossary is off for this step.
pub fn before(turn: &mut Turn, task: &Task) -> Result<Option<TermSources>> {
    let Some(brief) = checked_brief(turn, task) else {
        return Ok(None);
    };
    let mut sources = TermSources {
        passages: own_passages(turn, task, brief)?,
        reads: reads(turn, task)?,
        ..no_texts(turn, task)
    };
    for earlier in agents_before(turn, task) {
        if has_checked_output(turn, earlier) {
            sources.documents.extend(documents_of(turn, earlier));
        }
        if let Some(checked) = turn.run.output_terms.get(&earlier.id) {
            sources.carried.extend(checked.in_message.iter().cloned());
        }
    }
    Ok(Some(sources))
}

/// What the step has said and written. None if that is not checked.
pub fn after(turn: &Turn, task: &Task, output: &Output) -> Option<TermSources> {
    // The gate before the step has announced each glossary that there is.
    if turn.run.glossary_versions.is_empty() || !has_checked_output(turn, task) {
        return None;
    }
    let message = Passage {
        name: format!("the last message of `{}`", task.id),
        text: output.message.clone(),
        span: None,
    };
    let mut documents = documents_of(turn, task);
    if products_of(turn, task).contains(&Product::WorkPackages) {
        documents.push("tasks".to_owned());
    }
    Some(TermSources {
        passages: vec![message],
        documents,
        ..no_texts(turn, task)
    })
}

/// The step's `reads`, filled in.
pub fn reads(turn: &mut Turn, task: &Task) -> Result<Vec<String>> {
    let globs = turn.flow(task).reads.iter();
    globs
        .map(|glob| expression::render_glob(turn, task, glob))
        .collect()
}

fn no_texts(turn: &Turn, task: &Task) -> TermSources {
    let workspace = turn.workspace_of(task);
    TermSources {
        step: task.step,
        workspace: workspace.map(|workspace| workspace.opened.clone()),
        mission_senses: turn.run.mission_senses.clone(),
        ..TermSources::default()
    }
}

/// None unless an agent does the task, with the glossary switched on.
fn checked_brief<'a>(turn: &Turn<'a>, task: &Task) -> Option<&'a Brief> {
    match &turn.step(task).action {
        Action::Agent(brief) if brief.glossary.enabled && task.is_done_by_agent(turn.program) => {
            Some(brief)
        }
        _ => None,
    }
}

fn is_checked(glossary: &StepGlossary, field: &str) -> bool {
    glossary.fields.is_empty() || glossary.fields.iter().any(|named| named == field)
}

fn has_checked_output(turn: &Turn, task: &Task) -> bool {
    checked_brief(turn, task).is_some_and(|brief| is_checked(&brief.glossary, "output"))
}

/// The parts of the step that `glossary_fields` names, or all of them.
fn own_passages(turn: &mut Turn, task: &Task, brief: &Brief) -> Result<Vec<Passage>> {
    let step = turn.step(task);
    let mut passages = Vec::new();
    if is_checked(&brief.glossary, "title") {
        passages.push(Passage {
            name: "the step's `title`".to_owned(),
            text: step.title.clone(),
            span: None,
        });
    }
    let templates = [
        ("description", &step.description),
        ("prompt", &brief.prompt),
        ("expected_output", &brief.expected_output),
    ];
    for (field, template) in templates {
        if let Some(template) = template
            && is_checked(&brief.glossary, field)
        {
            passages.push(Passage {
                name: format!("the step's `{field}`"),
                text: expression::render(turn, task, template)?,
                span: Some(template.span.clone()),
            });
        }
    }
    for (input, text) in values::inputs_of(turn, Some(task))? {
        if is_checked(&brief.glossary, "inputs") || is_checked(&brief.glossary, &input) {
            passages.push(Passage {
                name: format!("the input `{input}`"),
                text,
                span: None,
            });
        }
    }
    Ok(passages)
}

fn products_of<'a>(turn: &Turn<'a>, task: &Task) -> &'a [Product] {
    &turn.program.options.steps[task.step].produces
}

/// The work packages are not among them, since each is for one later task alone.
fn documents_of(turn: &Turn, task: &Task) -> Vec<String> {
    let name = |product: &Product| match product {
        Product::Document(name) => Some(name.clone()),
        Product::WorkPackages => None,
    };
    products_of(turn, task).iter().filter_map(name).collect()
}

/// The tasks that this one depends on, directly or through an approval, and the tasks in those. The first steps of
/// a group follow what the group depends on.
fn agents_before<'t>(turn: &Turn<'t>, task: &Task) -> Vec<&'t Task> {
    let steps = &turn.program.mission.steps;
    let mut before = turn
        .with_parents(task)
        .map(|around| steps[around.step].depends_on.clone())
        .find(|needed| !needed.is_empty())
        .unwrap_or_default();
    let mut at = 0;
    while let Some(step) = before.get(at).map(|step| &steps[*step]) {
        if matches!(step.action, Action::Approval { .. }) {
            for needed in &step.depends_on {
                if !before.contains(needed) {
                    before.push(*needed);
                }
            }
        }
        at += 1;
    }
    before
        .into_iter()
        .filter_map(|step| values::seen_from(turn, Some(task), step).ok())
        .flat_map(|earlier| workers_in(turn, earlier))
        .collect()
}
