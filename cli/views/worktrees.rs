//! The worktrees of a run that have not been merged.

use kittyc_runtime::service::OpenWorktree;

use crate::console::Console;
use crate::render::table;

pub fn say(console: &Console, worktrees: &[OpenWorktree]) {
    if worktrees.is_empty() {
        return;
    }
    let row = |worktree: &OpenWorktree| {
        let place = if worktree.exists {
            console.path(&worktree.path)
        } else {
            "(not in this checkout)".to_owned()
        };
        vec![
            format!("  {}", worktree.step_id),
            place,
            worktree.branch.clone(),
        ]
    };
    console.say(format!(
        "\nWorktrees that are not merged\n{}",
        table(&Vec::from_iter(worktrees.iter().map(row)))
    ));
}
