//! What a run needs of git, checked before it starts or goes on.

use std::path::Path;

use kittyc_compiler::{Code, Diagnostic, Program, WorkspaceMode, listed, overlapping_writers};
use kittyc_engine::event::workspace::Isolation;
use kittyc_engine::must_know_changes;

use crate::exec::git::{self, Repository};
use crate::store::folder::MISSIONS;
use crate::workspaces::tracking_checkout;
use crate::{Context, Result, files};

/// Whether `--isolate` was given.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolate {
    Yes,
    AsConfigured,
}

fn first_step_with(program: &Program, mode: WorkspaceMode) -> Option<usize> {
    program
        .mission
        .order
        .iter()
        .copied()
        .find(|step| program.options.steps[*step].flow.workspace == mode)
}

/// Refuses a mission that git cannot serve here. Returns how the run is isolated, if any step gets a worktree.
/// `earlier` is how it has been so far.
pub fn check(
    context: &Context,
    program: &Program,
    isolate: Isolate,
    jobs: Option<usize>,
    earlier: Option<&Isolation>,
) -> Result<Option<Isolation>> {
    let is_asked_for = isolate == Isolate::Yes || context.settings.isolate;
    let covers_auto = is_asked_for || earlier.is_some_and(|earlier| earlier.covers_auto);
    let auto_step = first_step_with(program, WorkspaceMode::Auto);
    let isolated_step =
        first_step_with(program, WorkspaceMode::Isolated).or(auto_step.filter(|_| covers_auto));

    let is_parallel = jobs.unwrap_or(program.mission.max_parallel) > 1;
    if is_parallel && program.mission.max_parallel == 1 {
        // `check` has taken the mission to run one step at a time.
        context.warn_of_all(overlapping_writers(&program.mission, &program.options));
    }
    if let Some(step) = auto_step.filter(|_| is_parallel && !covers_auto) {
        let message = format!(
            "several jobs share one working tree in `{}`, and may overwrite each other's work",
            program.options.steps[step].full_id
        );
        context.warn(&warning(
            message,
            "add `--isolate` to give each a worktree; kittyc then commits and merges their work",
        ));
    }
    if isolate == Isolate::Yes && isolated_step.is_none() {
        context.warn(&warning(
            "`--isolate` has no effect on this mission".to_owned(),
            "give its steps `workspace: auto`",
        ));
    }

    let Some(step) = isolated_step else {
        check_changes_can_be_found(context, program)?;
        return Ok(None);
    };
    let checkout = tracking_checkout(context.project)
        .ok_or_else(|| needs_git(program, step, "gets a worktree"))?;
    if git::resolve(&checkout.checkout, "HEAD").is_none() {
        let no_commit = Diagnostic::new(
            Code::GitRequired,
            "a worktree is made from a commit, and this repository has none",
        );
        return Err(no_commit.help("make the first commit").into());
    }
    if earlier.is_none() {
        warn_of_the_checkout(context, &checkout);
    }
    Ok(Some(Isolation {
        branch: checkout.branch(),
        covers_auto,
    }))
}

fn check_changes_can_be_found(context: &Context, program: &Program) -> Result<()> {
    let is_checked = |step: &usize| {
        program.mission.steps[*step].action.is_command_or_agent()
            && program.options.steps[*step].flow.binding.is_none()
            && must_know_changes(program, *step)
    };
    match program.mission.order.iter().copied().find(is_checked) {
        Some(step) if tracking_checkout(context.project).is_none() => {
            Err(needs_git(program, step, "has its changes checked").into())
        }
        _ => Ok(()),
    }
}

/// `what` follows "the step".
fn needs_git(program: &Program, step: usize, what: &str) -> Diagnostic {
    let options = &program.options.steps[step];
    let message = format!(
        "the step `{}` {what}, and git does not track this project",
        options.full_id
    );
    let mut error = Diagnostic::new(Code::GitRequired, message)
        .help("run `git init` here, and commit the project")
        .detail("step_id", &options.full_id);
    if let Some(span) = &options.id_span {
        error = error.at(span.clone(), "");
    }
    error
}

fn warning(message: String, help: &str) -> Diagnostic {
    Diagnostic::new(Code::WorkspaceWarning, message).help(help)
}

/// These are better heard of before the agents have worked for an hour.
fn warn_of_the_checkout(context: &Context, checkout: &Repository) {
    if checkout.branch().is_none() {
        context.warn(&warning(
            "HEAD is detached, so the merged work will be on no branch".to_owned(),
            "`git switch -c NAME` keeps it",
        ));
    }
    if !git::has_identity(&checkout.checkout) {
        let help = "set `git config user.name NAME` and `git config user.email ADDRESS`";
        context.warn(&warning(
            "git has no identity to commit with, so the first merge will pause the run".to_owned(),
            help,
        ));
    }
    let project = context.project.path_in_checkout();
    let is_read_from_here = |path: &Path| {
        [MISSIONS, ".kittify", ".worktrees", ".gemini"]
            .iter()
            .any(|folder| path.starts_with(project.join(folder)))
    };
    let mut uncommitted = git::uncommitted_paths(&checkout.checkout).unwrap_or_default();
    uncommitted.retain(|path| !is_read_from_here(path));
    if !uncommitted.is_empty() {
        let names = listed(
            uncommitted
                .iter()
                .map(|path| files::path_from(&project, path)),
            "and",
        );
        context.warn(&warning(
            format!("the worktrees will not have your uncommitted changes to {names}"),
            "commit what the steps need",
        ));
    }
}
