//! A world in memory: work packages and their lanes.

use std::collections::BTreeMap;

use kittyc_compiler::{Product, Tree};
use kittyc_engine::facts::{LoggedRow, WorkPackage};
use kittyc_engine::{
    ItemKey, LaneName, MissionPlace, PackageLane, Packages, ProductState, Remains, Result, TaskId,
    World,
};

use crate::missions::RandomMission;

/// Each package's lanes so far, the present one last.
pub type LaneHistory = BTreeMap<String, Vec<LaneName>>;

pub struct Memory<'a> {
    pub mission: &'a RandomMission,
    pub lanes: &'a LaneHistory,
}

impl Memory<'_> {
    pub fn lane(&self, package: &str) -> LaneName {
        let latest = self.lanes.get(package).and_then(|lanes| lanes.last());
        latest.cloned().unwrap_or("planned".into())
    }
}

impl Tree for Memory<'_> {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn is_file(&self, _: &str) -> bool {
        false
    }
}

impl World for Memory<'_> {
    fn mission_place(&self) -> MissionPlace {
        MissionPlace {
            dir: "kitty-specs/demo".to_owned(),
            change_mode: None,
        }
    }

    fn packages(&self) -> Result<Packages> {
        let all = self.mission.packages.iter().map(|package| WorkPackage {
            id: package.id.clone(),
            title: String::new(),
            file: None,
            lane: self.lane(&package.id),
            dependencies: package.dependencies.clone(),
            dropped: false,
            checkpoints: Default::default(),
        });
        Ok(Packages {
            all: all.collect(),
            warnings: vec![],
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        let mut all = self.packages()?.all.into_iter();
        Ok(all
            .find(|package| package.id == id.as_str())
            .expect("a package of the mission"))
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        Ok(PackageLane {
            lane: self.lane(id.as_str()),
            moves_from: self.lane(id.as_str()),
            last_move: self
                .lanes
                .get(id.as_str())
                .map(|lanes| format!("move {}", lanes.len())),
        })
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        Ok(vec![])
    }

    fn product(&self, _: &Product) -> Result<ProductState> {
        Ok(ProductState::Missing)
    }

    /// Every other agent step is handed out.
    fn agent_for(&self, step: usize, _: Option<&str>) -> Result<Option<String>> {
        Ok(step.is_multiple_of(2).then(|| "scripted".to_owned()))
    }

    fn remains_of(&self, _: &TaskId, _: u32) -> Remains {
        Remains::Gone
    }

    fn has_prompt(&self, _: &TaskId, _: u32) -> bool {
        true
    }
}
