//! Which agent does each step, with what access and model, and what to say about that before it starts.

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{
    Access, Action, AgentSetup, Code, Diagnostic, Limits, Measure, Mission, Program, Settings,
    StepOptions, StreamFormat, listed,
};
use kittyc_engine::Run;
use serde::Serialize;

use crate::exec::agent::{self, Invocation};
use crate::exec::{Site, programs};
use crate::notice::Remark;
use crate::{Context, Error, Lane, Observer, Project, Result};

/// An agent step, as `run --dry-run` shows it.
#[derive(Serialize)]
pub struct Assignment {
    pub step_id: String,
    /// None if the step is handed out.
    pub agent: Option<String>,
    pub access: Option<Access>,
    /// Only a preset can hold its agent to `access`.
    pub access_enforced: bool,
    pub model: Option<String>,
}

/// Matches the steps of one program with a project's agents.
pub(super) struct AgentChoice<'a> {
    settings: &'a Settings,
    program: &'a Program,
    /// The agent of `--agent`, which does every step.
    chosen: Option<&'a AgentSetup>,
}

pub fn named_agent<'s>(settings: &'s Settings, name: &str) -> Result<&'s AgentSetup> {
    settings.agent_setups.get(name).ok_or_else(|| {
        let known = || settings.agents.keys().map(String::as_str);
        Diagnostic::new(Code::AgentUnknown, format!("no agent is named `{name}`"))
            .suggest(name, known())
            .help(format!(
                "name {}, or add it under `agents` in `.kittify/kittyc.yaml`",
                listed(known(), "or")
            ))
            .into()
    })
}

/// Refuses a mission that asks for more than `max_access`.
pub fn check_access(settings: &Settings, program: &Program) -> Result<()> {
    let errors = program
        .options
        .exceeding(&program.mission, settings.max_access);
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Error(errors))
    }
}

/// Refuses a `usd` limit over an agent whose cost cannot be known. `agent` is the run's `--agent`.
pub fn check_prices(settings: &Settings, program: &Program, agent: Option<&str>) -> Result<()> {
    let bounds_cost = |limits: &Limits| limits.get(Measure::Usd).is_some();
    let is_bounded = |step: usize| {
        let mut flows = program
            .options
            .with_parents(step)
            .map(|around| &program.options.steps[around].flow);
        bounds_cost(&settings.limits)
            || bounds_cost(&program.options.limits)
            || flows.any(|flow| flow.stated_limits().any(bounds_cost))
    };
    let mut errors = IndexMap::new();
    for &step in program
        .mission
        .order
        .iter()
        .filter(|step| is_bounded(**step))
    {
        let invocation = AgentChoice::new(settings, program, agent)?.invocation(step);
        if let Some(Invocation { agent, .. }) =
            invocation.filter(|invocation| !invocation.agent.has_known_cost())
        {
            errors
                .entry(&agent.name)
                .or_insert_with(|| price_missing(agent, &program.options.steps[step]));
        }
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Error(errors.into_values().collect()))
    }
}

fn price_missing(agent: &AgentSetup, step: &StepOptions) -> Diagnostic {
    let price = match agent.stream {
        StreamFormat::Text => "`price: {call: DOLLARS}`, since it reports no tokens either",
        _ => "`price: {input: DOLLARS, output: DOLLARS}`, each for a million tokens",
    };
    let message = format!(
        "a `usd` limit cannot be kept, as the agent `{}` reports no cost",
        agent.name
    );
    let mut error = Diagnostic::new(Code::PriceMissing, message)
        .help(format!("give its entry under `agents` in `.kittify/kittyc.yaml` a {price}; `{{call: 0}}` is free"))
        .detail("agent", &agent.name)
        .detail("step_id", &step.full_id);
    if let Some(span) = &step.id_span {
        error = error.at(span.clone(), "it does this step");
    }
    error
}

/// The agent steps in order. The observer is warned of all that would stop or weaken a run.
pub fn assignments(
    project: &Project,
    observer: &dyn Observer,
    program: &Program,
    agent: Option<&str>,
) -> Result<Vec<Assignment>> {
    let context = Context::for_program(project, observer, program, &project.compiler())?;
    let choice = AgentChoice::new(&context.settings, program, agent)?;
    let steps = &program.mission.order;
    context.warn_of_all(choice.missing_agents(&context.site()));
    context.warn_of_all(choice.unenforced(steps));
    context.warn_of_all(choice.missing_test_command(&context.site()));
    let agent_steps = steps
        .iter()
        .filter(|at| matches!(program.mission.steps[**at].action, Action::Agent(_)));
    Ok(agent_steps.map(|at| choice.describe(*at)).collect())
}

impl<'a> AgentChoice<'a> {
    pub fn new(
        settings: &'a Settings,
        program: &'a Program,
        agent: Option<&str>,
    ) -> Result<AgentChoice<'a>> {
        let chosen = agent.map(|name| named_agent(settings, name)).transpose()?;
        Ok(AgentChoice {
            settings,
            program,
            chosen,
        })
    }

    fn access(&self, step: usize) -> Option<Access> {
        self.program.options.steps[step]
            .access
            .or(self.settings.max_access)
    }

    /// None if it is no agent step, or no agent is there for it.
    pub fn invocation(&self, step: usize) -> Option<Invocation<'a>> {
        let Action::Agent(brief) = &self.program.mission.steps[step].action else {
            return None;
        };
        let for_profile = brief
            .profile
            .as_ref()
            .and_then(|profile| self.settings.agent_setup_for(&profile.id));
        let agent = self
            .chosen
            .or(for_profile)
            .or(self.settings.agent_setup_for("default"))?;
        let own_model = self.program.options.steps[step].model.as_deref();
        Some(Invocation {
            agent,
            access: self.access(step),
            model: own_model.or(agent.model.as_deref()),
        })
    }

    fn describe(&self, step: usize) -> Assignment {
        let invocation = self.invocation(step);
        let agent = invocation.as_ref().map(|invocation| invocation.agent);
        Assignment {
            step_id: self.program.options.steps[step].full_id.clone(),
            agent: agent.map(|agent| agent.name.clone()),
            access: self.access(step),
            access_enforced: self.access(step).is_some()
                && agent.is_some_and(|agent| agent.preset.is_some()),
            model: invocation
                .and_then(|invocation| invocation.model)
                .map(str::to_owned),
        }
    }

    fn missing_agents(&self, site: &Site) -> Vec<Diagnostic> {
        let invocations = self
            .program
            .mission
            .order
            .iter()
            .filter_map(|step| self.invocation(*step));
        let agents: IndexMap<&str, &AgentSetup> = invocations
            .map(|invocation| (invocation.agent.name.as_str(), invocation.agent))
            .collect();
        let warning = |agent: &AgentSetup| {
            let program = agent::missing_program(site, agent)?;
            let message = format!(
                "the agent `{}` is not installed: there is no program `{program}`",
                agent.name
            );
            Some(
                Diagnostic::new(Code::AgentNotInstalled, message)
                    .help(agent::advice_on_installing(agent))
                    .detail("agent", &agent.name),
            )
        };
        agents.into_values().filter_map(warning).collect()
    }

    /// A warning for each setting that a plain command cannot be held to.
    fn unenforced(&self, steps: &[usize]) -> Vec<Diagnostic> {
        let mut ignored = IndexSet::new();
        for invocation in steps.iter().filter_map(|step| self.invocation(*step)) {
            if invocation.agent.preset.is_some() {
                continue;
            }
            if self.settings.max_access.is_some() {
                ignored.insert((&invocation.agent.name, "max_access", "KITTYC_ACCESS"));
            }
            if invocation.model.is_some() {
                ignored.insert((&invocation.agent.name, "model", "KITTYC_MODEL"));
            }
        }
        let warning = |(agent, key, variable): (&String, &str, &str)| {
            Diagnostic::new(
                Code::AgentSettingUnenforced,
                format!(
                    "`{key}` cannot be enforced on the agent `{agent}`, which is a plain command"
                ),
            )
            .help(format!(
                "give its entry a `preset`, or have the command follow `{variable}`"
            ))
            .detail("agent", agent)
        };
        ignored.into_iter().map(warning).collect()
    }

    fn missing_test_command(&self, site: &Site) -> Option<Diagnostic> {
        if !uses_gate(&self.program.mission) {
            return None;
        }
        let command = self.settings.review.command.as_ref()?;
        // A path may be a script that the mission is yet to write.
        let program = programs::first_program(command).filter(|program| !program.contains('/'))?;
        if programs::is_installed(site, program, &[]) {
            return None;
        }
        let warning = Diagnostic::new(
            Code::GateWarning,
            format!("the review gate cannot run its tests: there is no program `{program}`"),
        )
        .help("install it, or correct `review.command` in `.kittify/kittyc.yaml`");
        Some(warning)
    }

    /// Says once for each agent and level of access which steps get it.
    fn announce_access(&self, context: &Context, steps: &[usize]) {
        let mut groups: IndexMap<(Access, String, bool), Vec<String>> = IndexMap::new();
        for assigned in steps.iter().map(|step| self.describe(*step)) {
            if let (Some(access), Some(agent)) = (assigned.access, assigned.agent) {
                groups
                    .entry((access, agent, assigned.access_enforced))
                    .or_default()
                    .push(assigned.step_id);
            }
        }
        for ((access, agent, is_enforced), steps) in groups {
            context.remark(Remark::AccessGranted {
                agent: &agent,
                access,
                steps: &steps,
                is_enforced,
            });
        }
    }
}

/// Says what the steps that are left may do, and warns of what would stop or weaken them.
pub fn announce(context: &Context, program: &Program, run: &Run) {
    let mut left = program.mission.order.clone();
    left.retain(|step| {
        let outermost = program.options.with_parents(*step).last().unwrap_or(*step);
        !run.is_finished(&program.mission.steps[outermost].id.as_str().into())
    });
    if run.ending.is_some() || left.is_empty() {
        return;
    }
    // An agent that has gone from the settings is reported when a step needs it.
    let Ok(choice) = AgentChoice::new(&context.settings, program, run.agent.as_deref()) else {
        return;
    };
    choice.announce_access(context, &left);
    context.warn_of_all(choice.unenforced(&left));
    context.warn_of_all(choice.missing_test_command(&context.site()));
}

/// Whether any step moves its work package to `for_review`, which runs the review gate.
pub(super) fn uses_gate(mission: &Mission) -> bool {
    let for_each_steps = mission
        .steps
        .iter()
        .filter_map(|step| step.for_each.as_ref());
    for_each_steps
        .flat_map(|for_each| for_each.start.iter().chain(&for_each.done))
        .any(|lane| Lane::parse(lane) == Some(Lane::ForReview))
}
