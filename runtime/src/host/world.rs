//! Answers the engine's questions from the disk.

use kittyc_compiler::{Product, Program, Tree};
use kittyc_engine::event::workspace::WorkspaceOpened;
use kittyc_engine::event::{Issued, Usage};
use kittyc_engine::facts::{LoggedRow, WorkPackage};
use kittyc_engine::{
    ChangeSource, ItemKey, MissionPlace, PackageLane, Packages, ProductState, Remains, Result,
    Task, TaskId, VariableLimits, World,
};

use super::products;
use super::workbench::{Options, Workbench};
use crate::exec::agent::{StreamReader, usage_of_call};
use crate::exec::supervisor;
use crate::lanes::{Board, PackageFiles};
use crate::raw_json::lenient;
use crate::store::Journal;
use crate::store::attempt_files::{PROMPT_FILE, call_name};
use crate::store::row::{self, Class, Row};
use crate::threads::locked;
use crate::{Context, Project, platform};

pub struct DiskWorld<'w, 'a> {
    workbench: &'w Workbench<'a>,
    journal: &'w Journal<'w>,
}

impl<'a> Workbench<'a> {
    /// `journal` is the workbench's own, which the caller has locked.
    pub(super) fn world<'w>(&'w self, journal: &'w Journal) -> DiskWorld<'w, 'a> {
        DiskWorld {
            workbench: self,
            journal,
        }
    }
}

/// The step that a new run in the journal's folder would start with.
pub fn first_needed_step<'a>(
    context: Context<'a>,
    program: Program,
    journal: Journal<'a>,
) -> Result<Option<TaskId>> {
    let actor = context.project.actor(None);
    let workbench = Workbench::new(context, actor, program, Options::default(), journal, "");
    let journal = locked(&workbench.journal);
    let first = kittyc_engine::first_needed_step(&workbench.program, &workbench.world(&journal))?;
    Ok(first.map(|step| workbench.program.mission.steps[step].id.as_str().into()))
}

impl DiskWorld<'_, '_> {
    fn project(&self) -> &Project {
        self.workbench.context.project
    }

    fn board<'b>(&'b self, files: &'b PackageFiles) -> Board<'b> {
        Board {
            files,
            rows: self.journal.lanes(),
        }
    }
}

impl Tree for DiskWorld<'_, '_> {
    fn exists(&self, path: &str) -> bool {
        self.project().exists(path)
    }

    fn is_file(&self, path: &str) -> bool {
        self.project().is_file(path)
    }
}

impl World for DiskWorld<'_, '_> {
    fn mission_place(&self) -> MissionPlace {
        let folder = &self.workbench.folder;
        MissionPlace {
            dir: self.project().relative(&folder.documents(self.project())),
            change_mode: folder.meta_text("change_mode"),
        }
    }

    fn packages(&self) -> Result<Packages> {
        let files = self.workbench.packages.all()?;
        let board = self.board(&files);
        let all = board
            .ids()
            .into_iter()
            .map(|id| board.facts(self.project(), id));
        Ok(Packages {
            all: all.collect::<crate::Result<_>>()?,
            warnings: files.diagnostics.clone(),
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        let files = self.workbench.packages.for_package(id.as_str())?;
        Ok(self.board(&files).facts(self.project(), id.as_str())?)
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        let id = id.as_str();
        let files = self.workbench.packages.for_package(id)?;
        let board = self.board(&files);
        Ok(PackageLane {
            lane: board.lane(id).into(),
            moves_from: board.lane_before_move(id).into(),
            last_move: board.state(id).last_event_id,
        })
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        let mut rows = Vec::new();
        self.journal.rows(|row| rows.push(logged_row(row)))?;
        let own_events = self
            .workbench
            .folder
            .documents(self.project())
            .join("mission-events.jsonl");
        row::scan_file(&own_events, |row| {
            rows.push(logged_row(row));
            Ok(())
        })?;
        Ok(rows)
    }

    fn product(&self, product: &Product) -> Result<ProductState> {
        let documents = self.workbench.folder.documents(self.project());
        Ok(products::state_of(
            self.project(),
            &self.workbench.program,
            &documents,
            product,
        )?)
    }

    fn agent_for(&self, step: usize, chosen: Option<&str>) -> Result<Option<String>> {
        if self.workbench.options.hands_out {
            return Ok(None);
        }
        let invocation = self.workbench.invocation(step, chosen)?;
        Ok(invocation.map(|invocation| invocation.agent.name.clone()))
    }

    fn price_of_call(&self, step: usize, chosen: Option<&str>) -> f64 {
        let invocation = self.workbench.invocation(step, chosen).ok().flatten();
        let price = invocation.and_then(|invocation| invocation.agent.price);
        price.map_or(0.0, |price| price.call)
    }

    fn variable_limits(&self) -> VariableLimits {
        platform::VARIABLE_LIMITS
    }

    fn remains_of(&self, task: &TaskId, attempt: u32) -> Remains {
        let folder = self.workbench.attempts.folder(task, attempt);
        if supervisor::is_alive(&folder) {
            Remains::Alive
        } else if folder.exists() {
            Remains::Gone
        } else {
            Remains::Elsewhere
        }
    }

    fn has_prompt(&self, task: &TaskId, attempt: u32) -> bool {
        self.workbench
            .attempts
            .folder(task, attempt)
            .join(PROMPT_FILE)
            .exists()
    }

    fn change_source(&self, _: &Task) -> ChangeSource {
        match self.workbench.workspaces.checkout(self.project()) {
            Some(_) => ChangeSource::Available,
            None => ChangeSource::Missing,
        }
    }

    fn tree_of(&self, workspace: &WorkspaceOpened) -> Option<Box<dyn Tree>> {
        Some(Box::new(self.project().in_workspace(workspace)))
    }

    fn usage_left_by(&self, step: usize, issued: &Issued, chosen: Option<&str>) -> Option<Usage> {
        let invocation = self.workbench.invocation(step, chosen).ok()?;
        let agent = invocation.filter(|_| !issued.handed_out)?.agent;
        let folder = self
            .workbench
            .attempts
            .folder(&issued.step_id, issued.attempt);
        let outputs = (0..).map(|call| folder.join(format!("{}.stdout", call_name(call))));
        let mut reported: Vec<Option<Usage>> = outputs
            .take_while(|output| output.exists())
            .map(|output| StreamReader::new(agent.stream).finish(&output).usage)
            .collect();
        // The log has the calls before the last already.
        let last = reported.pop().flatten();
        usage_of_call(agent, last, reported.pop().flatten())
    }
}

lenient!(StepPayload { step_id });

fn logged_row(row: &Row) -> LoggedRow {
    let (r#type, name) = if row.class() == Class::Lane {
        (None, row.to_lane.string())
    } else {
        let type_fields = [row.event_type, row.event_name, row.r#type, row.kind];
        (
            type_fields.into_iter().find_map(|field| field.string()),
            row.name.string(),
        )
    };
    let payload: StepPayload = row.payload.parse().unwrap_or_default();
    LoggedRow {
        r#type: r#type.unwrap_or_else(|| "lane".to_owned()),
        name,
        at: row.time(),
        step: payload.step_id.string(),
        work_package: row.wp_id.string(),
    }
}
