//! Which agents are hooked, and what becomes of a step whose hook is missing.

use std::path::Path;

use indexmap::IndexMap;
use kittyc_compiler::{Action, AgentSetup, Code, Diagnostic, Program, StreamFormat, counted};
use kittyc_engine::{Attempt, Failure};

use super::agents::AgentChoice;
use super::commands::Worker;
use crate::exec::agent::hook::{self, GEMINI_SETTINGS, HOW_TO_HOOK_GEMINI, HookFlags};
use crate::exec::agent::{Transcript, missing_program};
use crate::threads::locked;
use crate::tool_calls::SeenCalls;
use crate::{Context, Result};

fn needs_set_up(agent: &AgentSetup, folder: &Path) -> bool {
    agent.stream == StreamFormat::Gemini
        && agent.preset.is_some()
        && !hook::is_set_up_for_gemini(folder)
}

/// Refuses a run whose gemini would escape the project's `tool_call` rules, and warns of the agents that kittyc cannot
/// hook at all. `chosen` is `--agent`.
pub fn check_agents(
    context: &Context,
    program: &Program,
    chosen: Option<&str>,
    hands_out: bool,
) -> Result<()> {
    if !program.policy.governs_tool_calls() {
        return Ok(());
    }
    let choice = AgentChoice::new(&context.settings, program, chosen)?;
    let mut unhooked = IndexMap::new();
    for (step, declared) in program.mission.steps.iter().enumerate() {
        let agent = choice
            .invocation(step)
            .filter(|_| !hands_out)
            .map(|invocation| invocation.agent);
        match agent {
            Some(agent) if needs_set_up(agent, &context.project.root) => {
                let message = format!(
                    "the project has `tool_call` rules, and the agent `{}` has no hook to ask them",
                    agent.name
                );
                return Err(Diagnostic::new(Code::HookMissing, message)
                    .help(HOW_TO_HOOK_GEMINI)
                    .detail("agent", &agent.name)
                    .into());
            }
            Some(agent) if agent.preset.is_none() => {
                unhooked.insert(
                    Some(&agent.name),
                    format!("the agent `{}`, which is a plain command", agent.name),
                );
            }
            None if matches!(declared.action, Action::Agent(_)) => {
                unhooked.insert(None, "a step that is handed out".to_owned());
            }
            _ => {}
        }
    }
    for (agent, who) in unhooked {
        let warning = Diagnostic::new(
            Code::AgentSettingUnenforced,
            format!("the `tool_call` rules cannot be enforced on {who}"),
        );
        context.warn(
            &warning
                .help("use a preset, or have the agent put each call to `kittyc hook`")
                .detail("agent", agent),
        );
    }
    Ok(())
}

impl Worker<'_, '_> {
    /// None if the agent runs without the hook. `folder` is where it works.
    ///
    /// With no rules but `writes`, an agent that cannot be hooked still runs, since its changes are judged afterwards.
    pub fn hook_flags(
        &self,
        attempt: &Attempt,
        agent: &AgentSetup,
        folder: &Path,
    ) -> Result<Option<HookFlags>, Box<Failure>> {
        let is_required = self.workbench.program.policy.governs_tool_calls();
        if !is_required && attempt.writes.is_none() {
            return Ok(None);
        }
        let (cause, advice) = if needs_set_up(agent, folder) {
            let cause = format!("`{GEMINI_SETTINGS}` lacks the hook in the folder where it works");
            let advice = "run `kittyc hook --install gemini` in that folder, and commit the file if the step is isolated";
            (cause, advice.to_owned())
        } else {
            match self.flags_of(agent) {
                Ok(flags) => return Ok(Some(flags)),
                // Starting it will fail, and say how to install it.
                Err(_) if missing_program(&self.outer.site(), agent).is_some() => return Ok(None),
                Err(cause) => (
                    cause,
                    "update the agent, or choose another with `--agent`".to_owned(),
                ),
            }
        };
        if !is_required {
            return Ok(None);
        }
        let cause = format!(
            "cannot run, as the agent `{}` cannot be held to the `tool_call` rules: {cause}",
            agent.name
        );
        Err(Box::new(Failure::of_setup(cause, advice)))
    }

    /// Those of codex are worked out only once, since that takes a process. The others' files may have been cleaned away.
    fn flags_of(&self, agent: &AgentSetup) -> Result<HookFlags, String> {
        let mut known = locked(&self.workbench.hook_flags);
        if let Some(flags) = known
            .get(&agent.name)
            .filter(|_| agent.stream == StreamFormat::Codex)
        {
            return Ok(flags.clone());
        }
        let folder = self.workbench.attempts.run_folder.join(".hook");
        std::fs::create_dir_all(&folder).map_err(|error| error.to_string())?;
        let flags = hook::flags(&self.outer.site(), agent, &folder)?;
        known.insert(agent.name.clone(), flags.clone());
        Ok(flags)
    }
}

/// The failure of an attempt whose agent has made calls that the hook never let through.
pub fn failure_if_bypassed(
    agent: &AgentSetup,
    transcript: &Transcript,
    seen: &SeenCalls,
    has_finished: bool,
) -> Option<Failure> {
    // A plain command was never given the hook.
    agent.preset.as_ref()?;
    let made = transcript.calls_past_a_hook().count();
    let has_hook_never_run = seen.allowed + seen.refused == 0;
    let is_bypassed = if has_finished {
        made > seen.allowed || (has_hook_never_run && transcript.has_run_a_command())
    } else {
        // An agent that is stopped may not have made its last calls. It has if it said something after them.
        has_hook_never_run && made > 0 && !transcript.message.trim().is_empty()
    };
    if !is_bypassed {
        return None;
    }
    let unseen = counted(made.saturating_sub(seen.allowed).max(1), "tool call");
    let cause = format!(
        "has escaped the `tool_call` rules: the agent `{}` made {unseen} that the hook never saw",
        agent.name
    );
    let advice = "look at what it has done, and take away whatever switches hooks off in the agent's settings".to_owned();
    Some(Failure {
        failed_midway: true,
        ..Failure::of_setup(cause, advice)
    })
}
