//! Ends a run for good, be it live in another process, paused, or left by a crash.

use kittyc_engine::Trigger;
use kittyc_engine::event::CancelRequest;

use super::driver::{Caller, Driver, DriverLock, host_without_driver_lock};
use super::isolation::Isolate;
use super::resume::Resume;
use super::view::RunView;
use crate::host::{Host, Options};
use crate::notice::Remark;
use crate::store::Journal;
use crate::{MissionFolder, Result, history};

fn open<'a>(caller: &Caller<'a>, folder: &MissionFolder) -> Result<Host<'a>> {
    let journal = Journal::open(caller.project, folder)?;
    let run = history::started_run(&journal)?;
    host_without_driver_lock(caller, journal, run)
}

/// Only records the request. A kittyc that drives the run finds it in the log.
pub fn request_cancel(
    caller: &Caller,
    folder: &MissionFolder,
    mut request: CancelRequest,
) -> Result<()> {
    let mut host = open(caller, folder)?;
    let secrets = &host.workbench.context.secrets;
    request.reason = request
        .reason
        .filter(|reason| !reason.trim().is_empty())
        .map(|reason| secrets.masked(&reason));
    host.handle(Trigger::Cancel(request))
}

/// Waits for any kittyc that drives a canceled run, and then does what that has left undone.
pub fn finish_cancel(caller: &Caller, folder: &MissionFolder) -> Result<RunView> {
    if folder.is_driven(caller.project) {
        caller.observer.remark(&Remark::WaitsForDriver);
    }
    let lock = DriverLock::wait_for(caller.project, folder)?;
    let mut host = open(caller, folder)?;
    if host.state().run().ending.is_some() {
        return Ok(RunView::of(&host, false));
    }
    // With no step to start, nothing that is wrong with the project's agents or settings is in the way.
    let has_no_cleanups_to_run = host.state().has_given_up(&host.workbench.program);
    if has_no_cleanups_to_run {
        host.drive()?;
        host.workbench.workspaces.drop_snapshots(caller.project);
        drop(lock);
        host.notify_of_stop();
        return Ok(RunView::of(&host, false));
    }
    let resume = Resume {
        keeps_failures: true,
        ..Resume::default()
    };
    let journal = Journal::open(caller.project, folder)?;
    let options = Options::default();
    Driver::reopen(
        caller,
        lock,
        journal,
        &resume,
        options,
        Isolate::AsConfigured,
        None,
    )?
    .go_on(None)
}
