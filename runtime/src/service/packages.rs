//! Requests about work packages that are made outside a run: a move, the review gate alone, and progress.

use std::sync::Mutex;

use kittyc_compiler::{Code, Diagnostic};

use crate::gate::{self, Mover};
use crate::lanes::{Board, PackageCache, PackageFiles, Progress};
use crate::moves::{Moved, Moves};
use crate::store::Journal;
use crate::threads::locked;
use crate::{Context, GateReport, GateRequest, MissionFolder, MoveRequest, Project, Result};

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
    let journal = Mutex::new(journal);
    let moves = Moves {
        folder,
        journal: &journal,
        packages: &packages,
        mover: Mover::Person,
    };
    let moved = moves.make(context, request)?;
    context.warn_of_all(locked(&journal).take_write_warnings());
    Ok(moved)
}

/// The gate alone. A work package gives it its targets and its baseline.
pub fn run_gate(
    context: &Context,
    mission: Option<&MissionFolder>,
    package: Option<&str>,
    request: &GateRequest,
) -> Result<GateReport> {
    let mut subject = None;
    if let Some((folder, id)) = mission.zip(package) {
        let journal = Journal::open(context.project, folder)?;
        let files = PackageFiles::read(context.project, folder);
        subject = Some(
            Board {
                files: &files,
                rows: journal.lanes(),
            }
            .package(id)?,
        );
    }
    gate::run(context, mission, subject.as_ref(), request, Mover::Person)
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
