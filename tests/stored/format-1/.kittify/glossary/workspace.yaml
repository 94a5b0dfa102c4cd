term_key: workspace
surface: workspace
definition: A git worktree
resolved_by: tester
resolved_at: "2026-12-26T01:48:35.367907+00:00"
