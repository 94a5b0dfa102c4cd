# Triage an issue, branch on its kind, fix until the tests pass, and draft the pull request.
key: fix-issue
inputs:
  - {name: issue, default: "greet.sh says Helo"}
policy: |
  enum Kind { bug, question }
  type Triage { kind: Kind, reason: NonBlank }
  type TestRun { failing: Int, report: Text }

steps:
  - id: triage
    title: Classify the issue
    agent_profile: researcher-robbie
    access: read
    prompt: "Does this issue report a bug, or ask a question? ${{ inputs.issue }}"
    returns: Triage

  - id: question
    title: A question needs no fix
    depends_on: triage
    when: steps.triage.output.kind == question
    stop: completed

  - id: fix
    title: Fix until the tests pass
    depends_on: question
    until: output.failing == 0
    rounds: 3
    returns: TestRun
    output: steps.test.output
    steps:
      - id: edit
        title: Change the code
        agent_profile: debugger-debbie
        access: edit
        prompt: |
          Fix this bug: ${{ steps.triage.output.reason }}
          The tests say: ${{ previous?.report ?? "nothing yet" }}
      - {id: test, title: Run the tests, depends_on: edit, run: sh test.sh, returns: TestRun}

  - id: draft
    title: Draft the pull request
    depends_on: fix
    agent_profile: scribe-sally
    access: edit
    prompt: "Describe the fix in PULL_REQUEST.md. The issue was: ${{ inputs.issue }}"
    verify: test -s PULL_REQUEST.md

  - {id: retrospective, title: Retrospective, depends_on: draft}

invariants:
  - name: only_a_fixed_bug_is_drafted
    before: draft
    holds: steps.triage.output.kind == bug and steps.test.output.failing == 0

tests:
  - name: a question needs no fix
    answers:
      triage: {kind: question, reason: It asks how to log in}
    expect: [steps.fix.state == skipped, steps.draft.state == skipped]
  - name: a bug is fixed in the second round
    answers:
      triage: {kind: bug, reason: A typo}
      test: {each: [{failing: 1, report: wrong greeting}, {failing: 0, report: ok}]}
    expect: [steps.fix.rounds == 2, steps.draft.state == done]
  - name: nothing is drafted while a test fails
    answers:
      triage: {kind: bug, reason: A typo}
      test: {failing: 1, report: wrong greeting}
    expect: [steps.draft.state == pending]
    ends: failed
