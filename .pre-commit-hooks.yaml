# `kittyc-check` runs on every commit, since deleting a policy or editing a template can break a file that did not change.
- id: kittyc-check
  name: kittyc check
  description: Check missions, policies, glossaries, logs and settings, in every project of the repository.
  entry: kittyc check --recursive
  language: rust
  always_run: true
  pass_filenames: false
- id: kittyc-check-files
  name: kittyc check (changed missions)
  description: Check missions that are kept outside the folders where kittyc looks for them.
  entry: kittyc check
  language: rust
  files: (^|/)mission(-runtime)?\.yaml$
- id: kittyc-fmt
  name: kittyc fmt
  description: Format policies, also those in missions.
  entry: kittyc fmt
  language: rust
  files: (^|/)mission(-runtime)?\.yaml$|\.kitty$
- id: kittyc-glossary
  name: kittyc glossary check
  description: Refuse ambiguous, deprecated and avoided terms in specifications.
  entry: kittyc glossary check
  args: [--strictness, max]
  language: rust
  files: (^|/)kitty-specs/.*\.md$
