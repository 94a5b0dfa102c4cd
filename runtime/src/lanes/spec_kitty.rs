//! The branch that Spec Kitty has made for a work package.

use serde::Deserialize;

use crate::exec::git;
use crate::store::folder;
use crate::{MissionFolder, Project, files};

/// The commit at the tip of the branch that `lanes.json` gives the package. Spec Kitty 4 merges only
/// what an approval has been stamped with.
pub fn lane_head(project: &Project, mission: &MissionFolder, package: &str) -> Option<String> {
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
    let text = files::read_text(&mission.path.join("lanes.json")).ok()?;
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
    let has_mid8 = folder::without_mid8(slug) != slug;
    let name = if has_mid8 {
        folder::without_number(slug)
    } else {
        slug
    };
    git::branch_head(
        &project.home,
        &format!("kitty/mission-{name}-{}", lane.lane_id),
    )
}
