# Write release notes, ask a person, and publish. A rejection takes another way.
# `kittyc check` proves that nothing is published before a person approves.
key: release

steps:
  - id: notes
    title: Write the release notes
    agent_profile: scribe-sally
    access: edit
    prompt: Write NOTES.md from the commits since the last tag.
    verify: test -s NOTES.md

  - id: publish
    title: Publish
    depends_on: approval
    run: cp NOTES.md PUBLISHED.md
    once: true

  - id: postpone
    title: Keep the objection for next time
    depends_on: approval
    always: true
    when: steps.approval.state == failed
    stdin: "Postponed: ${{ steps.approval.output ?? 'no reason was given' }}\n"
    run: cat >> NOTES.md

  - {id: retrospective, title: Retrospective, depends_on: [publish, postpone]}

audit_steps:
  - id: approval
    title: Publish with these notes?
    depends_on: notes
    audit: {trigger_mode: manual, enforcement: blocking}

invariants:
  - name: approved_first
    before: publish
    holds: steps.approval.approved

tests:
  - name: an approval publishes
    answers: {approval: approve}
    expect: [steps.publish.state == done, steps.postpone.state == skipped]
  - name: a rejection publishes nothing
    answers: {approval: reject}
    expect: [steps.publish.state == pending, steps.postpone.state == done]
    ends: rejected
  - name: nobody is asked about notes that were not written
    fails: [notes]
    expect: [steps.approval.state == pending, steps.publish.state == pending]
    ends: failed
