//! The world of a test: its files and work packages, in memory.

use std::cell::{Cell, RefCell};

use kittyc_compiler::{Code, Expression, MissionTest, Product, Program, Tree};

use super::script::Script;
use crate::facts::{LoggedRow, WorkPackage};
use crate::simulated::{self, MISSION_FOLDER, Package};
use crate::{
    ChangeSource, Error, Failure, ItemKey, LaneName, MissionPlace, PackageLane, Packages,
    ProductState, Remains, Result, Role, State, Task, TaskId, World,
};

/// What a test has made up, and what its run has changed of that.
pub struct Setting<'t> {
    test: &'t MissionTest,
    pub script: Script<'t>,
    packages: Vec<Package>,
    /// The engine has asked for something that the test does not give, since it last decided.
    pub has_read_what_is_not_given: Cell<bool>,
    /// An unmet `ensures` has been excused, or an answer has stood in for a group. No real run does either.
    pub has_left_real_runs: Cell<bool>,
    /// What went wrong while the engine asked for a stand-in.
    pub error: RefCell<Option<Error>>,
    /// The documents and work packages that steps have produced.
    pub produced: Vec<Product>,
}

pub struct TestWorld<'w, 't> {
    pub setting: &'w Setting<'t>,
    pub state: &'w State,
}

impl<'t> Setting<'t> {
    pub fn new(program: &'t Program, test: &'t MissionTest) -> Setting<'t> {
        let packages = test.work_packages.iter().map(|given| {
            let mut package = Package::new(&given.id, &given.lane);
            package.facts.title.clone_from(&given.title);
            package.facts.dependencies.clone_from(&given.dependencies);
            package
        });
        Setting {
            test,
            script: Script::new(program, test),
            packages: packages.collect(),
            has_read_what_is_not_given: Cell::new(false),
            has_left_real_runs: Cell::new(false),
            error: RefCell::default(),
            produced: vec![],
        }
    }

    /// A test has no guards and no review gate, so every move is made.
    pub fn move_package(&mut self, id: &ItemKey, to: &LaneName) {
        for package in &mut self.packages {
            if package.facts.id == id.as_str() {
                package.move_to(to);
            }
        }
    }

    fn find(&self, id: &ItemKey) -> Result<&Package> {
        let found = self
            .packages
            .iter()
            .find(|package| package.facts.id == id.as_str());
        found.ok_or_else(|| {
            Error::new(
                Code::WorkPackageNotFound,
                format!("the test has no work package `{id}`"),
                "add it to `work_packages`",
            )
        })
    }

    /// Whether one of the test's files is at this path, as `is_there` judges it. A file stands both in the
    /// project's root and in the mission's folder.
    fn has(&self, path: &str, is_there: fn(&str, &str) -> bool) -> bool {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let in_mission = path
            .strip_prefix(MISSION_FOLDER)
            .and_then(|rest| rest.strip_prefix('/'));
        if self
            .produced
            .iter()
            .any(|product| Some(product.name()) == in_mission)
        {
            return true;
        }
        let Some(files) = &self.test.files else {
            self.has_read_what_is_not_given.set(true);
            return false;
        };
        files
            .iter()
            .any(|file| is_there(file, path) || in_mission.is_some_and(|path| is_there(file, path)))
    }
}

fn is_at_or_under(file: &str, path: &str) -> bool {
    file.strip_prefix(path)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Tree for TestWorld<'_, '_> {
    fn exists(&self, path: &str) -> bool {
        self.setting.has(path, is_at_or_under)
    }

    fn is_file(&self, path: &str) -> bool {
        self.setting.has(path, |file, path| file == path)
    }
}

impl World for TestWorld<'_, '_> {
    fn mission_place(&self) -> MissionPlace {
        simulated::mission_place()
    }

    fn packages(&self) -> Result<Packages> {
        if self.setting.packages.is_empty() {
            self.setting.has_read_what_is_not_given.set(true);
        }
        Ok(Packages {
            all: self
                .setting
                .packages
                .iter()
                .map(|package| package.facts.clone())
                .collect(),
            warnings: vec![],
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        Ok(self.setting.find(id)?.facts.clone())
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        Ok(self.setting.find(id)?.lane())
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        self.setting.has_read_what_is_not_given.set(true);
        Ok(vec![])
    }

    /// A test's work packages are those that the run goes through. They do not make it skip the step that writes them.
    fn product(&self, product: &Product) -> Result<ProductState> {
        let mut files = self.setting.test.files.iter().flatten();
        let is_given = matches!(product, Product::Document(name) if files.any(|file| is_at_or_under(file, name)));
        Ok(if is_given || self.setting.produced.contains(product) {
            ProductState::Present
        } else {
            ProductState::Missing
        })
    }

    fn agent_for(&self, _: usize, _: Option<&str>) -> Result<Option<String>> {
        Ok(Some("test".to_owned()))
    }

    fn remains_of(&self, _: &TaskId, _: u32) -> Remains {
        Remains::Gone
    }

    fn has_prompt(&self, _: &TaskId, _: u32) -> bool {
        true
    }

    fn change_source(&self, task: &Task) -> ChangeSource {
        match self.setting.script.changes(self.state, task) {
            Some(_) => ChangeSource::Available,
            None => ChangeSource::LeftOut,
        }
    }

    fn has_real_approvers(&self) -> bool {
        false
    }

    fn stand_in(&self, task: &Task) -> Option<Result<String, Failure>> {
        let script = &self.setting.script;
        if let Some(failure) = script.next_failure(self.state, task) {
            self.setting.has_left_real_runs.set(true);
            return Some(Err(failure));
        }
        let answer = script
            .take_answer(self.state, task)
            .unwrap_or_else(|error| {
                self.setting.error.replace(Some(error));
                None
            });
        answer
            .map(Ok)
            .inspect(|_| self.setting.has_left_real_runs.set(true))
    }

    fn excuses(&self, task: &Task, unmet: &Expression) -> bool {
        let is_step_of_its_own = task.role == Role::Work;
        let reads_made_up_output = unmet.reads_own_output()
            && is_step_of_its_own
            && !self.setting.script.has_answer(self.state, task);
        let is_excused = self.setting.has_read_what_is_not_given.take() || reads_made_up_output;
        if is_excused {
            self.setting.has_left_real_runs.set(true);
        }
        is_excused
    }
}
