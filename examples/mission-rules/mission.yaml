# It keeps the three rules in .kittify/policy/missions.kitty. Take away `limits`, `writes` or the
# `depends_on` of `publish`, and it neither checks nor runs.
key: announce
limits: {agent_calls: 10}

steps:
  - id: notes
    title: Write the announcement
    agent_profile: scribe-sally
    access: shell
    writes: [NOTES.md]
    prompt: Write NOTES.md from the commits since the last tag.
    attempts: 2

  - id: publish
    title: Publish
    depends_on: approval
    run: cp NOTES.md PUBLISHED.md
    once: true

  - {id: retrospective, title: Retrospective, depends_on: publish}

audit_steps:
  - id: approval
    title: Publish this announcement?
    depends_on: notes
    audit: {trigger_mode: manual, enforcement: blocking}

tests:
  - name: a rejection publishes nothing
    answers: {approval: reject}
    expect: [steps.publish.state == pending]
    ends: rejected
