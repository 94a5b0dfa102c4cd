//! Requests about work packages that are made outside a run: a move, the review gate alone, and progress.

use std::collections::BTreeMap;
use std::sync::Mutex;

use kittyc_compiler::{Code, Diagnostic, WorkPackage};

use super::status::MissionStatus;
use super::within_run::LiveRun;
use crate::gate::{self, Mover, Subject};
use crate::lanes::{self, Board, PackageCache, PackageFiles, Progress};
use crate::moves::{Moved, Moves};
use crate::store::Journal;
use crate::threads::locked;
use crate::{Context, GateReport, GateRequest, Lane, MissionFolder, MoveRequest, Project, Result};

pub fn move_package(
    context: &Context,
    folder: &MissionFolder,
    request: &MoveRequest,
) -> Result<Moved> {
    let journal = Journal::open(context.project, folder)?;
    context.warn_of_all(journal.torn_warning());
    if folder.awaits_coordination(context.project) {
        let message = format!(
            "`{}` has a coordination branch, and no worktree for it here",
            folder.slug
        );
        let unseen = Diagnostic::new(Code::MoveUncoordinated, message)
            .note("once Spec Kitty makes that worktree, moves in this log no longer count")
            .help("make the first move with Spec Kitty, which creates the worktree");
        context.warn(&unseen);
    }
    let packages = PackageCache::new(context.project, folder);
    context.warn_of_all(packages.all()?.diagnostics.clone());
    let files = packages.all()?;
    let board = Board {
        files: &files,
        rows: journal.lanes(),
    };
    let id = board.package(&request.package)?.id;
    let live = LiveRun::in_journal(context.project, &journal)?;
    // A step cannot give itself another name.
    let own_step = context.project.variable("KITTYC_STEP");
    let request = MoveRequest {
        actor: own_step.map(str::to_owned).or(request.actor.clone()),
        ..request.clone()
    };
    let step = own_step.or_else(|| live.as_ref()?.step_held_by(request.actor.as_deref()?, &id));
    let has_built_it = |step: &str| {
        lanes::builders(board.rows, &id).contains(&step)
            || live
                .as_ref()
                .is_some_and(|live| live.builds(step, &id, board))
    };
    let mover = if step.is_some_and(has_built_it) {
        Mover::Builder
    } else {
        Mover::Person
    };
    let workspace = live
        .as_ref()
        .and_then(|live| live.workspace_of(context.project, &id));

    let journal = Mutex::new(journal);
    let moves = Moves {
        folder,
        journal: &journal,
        packages: &packages,
        mover,
        changed_paths: None,
    };
    let moved = moves.make(
        &context.at(workspace.as_ref().unwrap_or(context.project)),
        &request,
    )?;
    context.warn_of_all(locked(&journal).take_write_warnings());
    Ok(moved)
}

/// The gate alone. A work package gives it its targets, its baseline and its worktree.
pub fn run_gate(
    context: &Context,
    mission: Option<&MissionFolder>,
    package: Option<&str>,
    request: &GateRequest,
) -> Result<GateReport> {
    let Some((folder, id)) = mission.zip(package) else {
        return gate::run(
            context,
            Subject {
                folder: mission,
                ..Subject::default()
            },
            request,
            Mover::Person,
        );
    };
    let journal = Journal::open(context.project, folder)?;
    let files = PackageFiles::read(context.project, folder);
    let package = Board {
        files: &files,
        rows: journal.lanes(),
    }
    .package(id)?;
    let baseline = lanes::baseline(journal.lanes(), &package.id);
    let live = LiveRun::in_journal(context.project, &journal)?;
    let workspace = live.and_then(|live| live.workspace_of(context.project, &package.id));
    let subject = Subject {
        folder: mission,
        package: Some(&package),
        baseline: baseline.as_ref(),
        changed_paths: None,
    };
    gate::run(
        &context.at(workspace.as_ref().unwrap_or(context.project)),
        subject,
        request,
        Mover::Person,
    )
}

/// None if the mission has no work packages.
pub fn progress(project: &Project, folder: &MissionFolder) -> Option<Progress> {
    let journal = Journal::open(project, folder).ok()?;
    let files = PackageFiles::read(project, folder);
    Progress::of(Board {
        files: &files,
        rows: journal.lanes(),
    })
}

/// A work package on the board.
#[derive(serde::Serialize)]
pub struct PackageCard {
    pub id: String,
    /// `Genesis` if no row has moved it.
    pub lane: Lane,
    /// Both are empty if it has no file.
    pub title: String,
    pub dependencies: Vec<String>,
    pub force_count: usize,
}

/// The packages that have a lane or a file, in the order of the board.
pub fn package_cards(
    project: &Project,
    folder: &MissionFolder,
    mission: &MissionStatus,
) -> Vec<PackageCard> {
    let files = project.compiler().work_packages(&folder.documents(project));
    let files = files.value.unwrap_or_default();
    let mut by_id: BTreeMap<&str, Option<&WorkPackage>> =
        mission.lanes().map(|(id, _)| (id, None)).collect();
    by_id.extend(files.iter().map(|file| (file.id.as_str(), Some(file))));
    let mut cards = Vec::new();
    for (id, file) in by_id {
        let state = mission.work_packages.get(id).cloned().unwrap_or_default();
        let file = file.cloned().unwrap_or_default();
        cards.push(PackageCard {
            id: id.to_owned(),
            lane: state.lane.unwrap_or(Lane::Genesis),
            title: file.title,
            dependencies: file.dependencies,
            force_count: state.force_count,
        });
    }
    cards.sort_by_key(|card| card.lane);
    cards
}
