terms:
  - {surface: workspace, definition: A git worktree, status: active}
  - {surface: workspace, definition: An editor window, status: active}
  - {surface: work package, definition: A unit of work, status: active, synonyms_to_avoid: [ticket]}
