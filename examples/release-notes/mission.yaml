mission:
  key: release-notes
  name: Release notes
  version: 1.0.0
  description: Write NOTES.md from the history of the repository that this folder is in.
  max_parallel: 2

inputs:
  - {name: count, type: integer, default: 10, description: "How many commits?"}

steps:
  - id: commits
    title: List the latest commits
    env: {COUNT: "${{ inputs.count }}"}
    run: git log --no-merges --max-count="$COUNT" --format='- %s'
    ensures: output != ""
    timeout: 30s

  - id: areas
    title: Count the changed files by folder
    env: {COUNT: "${{ inputs.count }}"}
    run: git log --max-count="$COUNT" --name-only --format= | grep . | cut -d/ -f1 | sort | uniq -c | sort -rn

  - id: notes
    title: Write NOTES.md
    depends_on: [commits, areas]
    env:
      COMMITS: ${{ steps.commits.output }}
      AREAS: ${{ steps.areas.output }}
    run: |
      printf '# Release notes\n\n%s\n\n## Where the changes are\n\n%s\n' "$COMMITS" "$AREAS" > NOTES.md
    verify: grep -q '^- ' NOTES.md

  - id: retrospective
    title: Retrospective
    depends_on: [notes]
