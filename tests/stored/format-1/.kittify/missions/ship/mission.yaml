key: ship
inputs:
  - {name: channel, options: [stable, beta]}
steps:
  - {id: tidy, title: Tidy the workspace, agent_profile: curator-carla, critical_step: true}
  - {id: preview, title: Preview, when: size(inputs.channel) == 1, run: "true"}
  - id: build
    title: Build
    depends_on: [tidy]
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    run: "true"
  - id: publish
    title: Publish
    depends_on: [tidy, sign-off]
    env: {SAID: "${{ steps.tidy.output }}"}
    run: test "$SAID" = Tidied.
    once: true
  - {id: retrospective, title: Retrospective, depends_on: [preview, publish]}
audit_steps:
  - {id: sign-off, title: Is it good?, depends_on: [build], audit: {trigger_mode: manual, enforcement: blocking}}
