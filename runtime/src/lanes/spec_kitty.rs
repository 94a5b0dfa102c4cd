//! What Spec Kitty expects to find in the log beside a move.

use kittyc_compiler::WorkPackage;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::exec::git;
use crate::{MissionFolder, Project, mission_folder};

/// The annotation for a move back to `planned`. The subtasks are open again, nobody holds the
/// package, and an earlier review no longer counts.
pub fn rollback_delta(package: &WorkPackage) -> Value {
    let mut delta = json!({"release_runtime_claim": true, "review": {"actor": "", "at": "", "reason": "", "wp_id": ""}});
    if !package.subtasks.is_empty() {
        delta["subtasks"] = package
            .subtasks
            .iter()
            .map(|subtask| (subtask, "planned"))
            .collect();
    }
    delta
}

/// The commit at the tip of the branch that `lanes.json` gives the package. Spec Kitty 4 merges only
/// what an approval has been stamped with.
pub fn lane_head(project: &Project, folder: &MissionFolder, package: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Manifest {
        mission_slug: String,
        lanes: Vec<ExecutionLane>,
    }
    #[derive(Deserialize)]
    struct ExecutionLane {
        lane_id: String,
        wp_ids: Vec<String>,
    }
    let text = std::fs::read_to_string(folder.path.join("lanes.json")).ok()?;
    let manifest: Manifest = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let lane = manifest
        .lanes
        .iter()
        .find(|lane| lane.wp_ids.iter().any(|id| id == package))?;
    // The planning lane works on the target branch, and has none of its own.
    if lane.lane_id == "lane-planning" {
        return None;
    }
    let slug = manifest.mission_slug.as_str();
    let has_mid8 = mission_folder::without_mid8(slug) != slug;
    let name = if has_mid8 {
        mission_folder::without_number(slug)
    } else {
        slug
    };
    git::branch_head(
        &project.home,
        &format!("kitty/mission-{name}-{}", lane.lane_id),
    )
}
