# A step's `prompt` is its brief, which a team's command template replaces. Its `expected_output`
# says what the checks need, and always reaches the agent.
# The glossary checks the project's own words: the inputs, what a step reads and what it writes, but not these prompts.
mission:
  key: documentation
  name: Documentation
  version: 1.2.0
  description: Find the gaps in a project's documentation and fill them.

inputs:
  - name: goal
    required: false
    recommended: true
    description: What should be documented, and for whom?
  - name: sign_off
    type: boolean
    default: false
    description: Should a person sign off the readers' needs and the plan of the pages?

steps:
  - id: discover
    title: Find the readers' needs
    agent_profile: researcher-robbie
    access: edit
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Find out who will read this documentation and what they come to it for. The pages will be planned and
      accepted against your list. Read the README, the project's public commands or interfaces, and its examples.

      Give the document these sections:

      1. Readers: each kind, and what they know already.
      2. Needs: numbered, the most common first. Each is a task to get done or a question to get answered.
      3. Out of scope: the readers and subjects that are left out.
      4. Assumptions: each choice that you made where the goal was silent.

      "Install it and get a first result" is a need; "an overview of the architecture" is a page. Do not plan or
      write pages yet.
    expected_output: |
      The needs, in ${{ mission.dir }}/spec.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: spec.md
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: audit
    title: Find the gaps
    depends_on: [discover, spec-sign-off]
    agent_profile: researcher-robbie
    access: edit
    reads: ${{ mission.dir }}/spec.md
    glossary_fields: [inputs, output]
    prompt: |
      Find where today's documentation fails the readers in ${{ mission.dir }}/spec.md. Take each need in turn,
      look for its answer as that reader would, and compare what you find with the code.

      Give the document these sections:

      1. Inventory: the pages that exist, each with a line on what it covers.
      2. Gaps: the worst first. For each, give the need, the page, and whether the answer is missing, wrong,
         outdated or hard to find.
      3. Worth keeping: what already serves its reader.

      A wrong page is worse than a missing one. For each claim that a page is wrong, point to the code that shows
      it. Do not fix any page yet.
    expected_output: The gaps, in ${{ mission.dir }}/gap-analysis.md.
    produces: gap-analysis.md
    ensures: artifact_exists("gap-analysis.md")
    attempts: 2

  - id: design
    title: Design the pages
    depends_on: [audit]
    agent_profile: architect-alphonso
    access: edit
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/gap-analysis.md
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      Plan the fewest pages that close the gaps in ${{ mission.dir }}/gap-analysis.md, for the readers in
      ${{ mission.dir }}/spec.md. Read both first.

      For each page, give:

      1. Its title and file name, and the page that it replaces, if any.
      2. Its reader, and the needs that it meets.
      3. Its kind: a lesson, steps for a task, a reference or an explanation. A page is only one of these.
      4. Its headings, its examples, and the code that its facts come from.
      5. How a reader gets to it.

      In a good plan each fact has one home. Do not plan a page that meets no need, and do not write the pages.
    expected_output: |
      The plan, in ${{ mission.dir }}/plan.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: plan.md
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: generate
    title: Write the pages
    depends_on: [design, plan-sign-off]
    agent_profile: implementer-ivan
    access: shell
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Write the pages of ${{ mission.dir }}/plan.md. Read that file, ${{ mission.dir }}/spec.md for the readers,
      and the code that each page describes.

      Start each page with what the reader will get from it. Put the common case before the exceptions, show an
      example before you explain it, and keep to one word for each thing. Run every command and example, and
      show the output that it really gives.

      A page is good when its reader can finish their task from it alone. Do not describe behaviour that you have
      not seen in the code or tried, do not leave placeholders, and do not change the product to fit a page.
    expected_output: |
      The pages, as Markdown files under ${{ mission.dir }}/docs/. Keep what a person has written there.
    produces: docs
    ensures: artifact_exists("docs")
    attempts: 2
    verify: find "$KITTYC_MISSION_DIR/docs" -name '*.md' | grep -q .

  - id: validate
    title: Check the pages
    depends_on: [generate]
    agent_profile: reviewer-renata
    access: shell
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/docs
    glossary_fields: [inputs, output]
    prompt: |
      Test the pages in ${{ mission.dir }}/docs/ as one of the readers in ${{ mission.dir }}/spec.md would meet
      them. Follow each page to the letter, using only what it tells you. Run its commands and follow its links.

      For each page, record:

      1. What you tried, and what happened.
      2. Each statement that is wrong, step that is missing, and term that is used before it is explained.
      3. For each problem, whether it stops the reader or only slows them.

      Quote the command and its output for each failure. Do not pass an example that you have not run, and do not
      edit the pages.
    expected_output: Your record, in ${{ mission.dir }}/audit-report.md.
    produces: audit-report.md
    ensures: artifact_exists("audit-report.md")
    attempts: 2

  - id: publish
    title: Prepare the release
    depends_on: [validate]
    agent_profile: reviewer-renata
    access: edit
    reads:
      - ${{ mission.dir }}/plan.md
      - ${{ mission.dir }}/audit-report.md
    glossary_fields: [inputs, output]
    prompt: |
      Write the note from which a maintainer will publish the pages in ${{ mission.dir }}/docs/. Read
      ${{ mission.dir }}/plan.md and ${{ mission.dir }}/audit-report.md first.

      Give it these sections:

      1. Pages: each one, where it should go in the project, and what it replaces.
      2. Links: the indexes and other pages that must point to them.
      3. Known problems: those of the audit that remain, with the ones that stop a reader first.

      The maintainer should be able to follow it without opening another file. Do not move or publish the pages
      yourself, and do not play a problem down.
    expected_output: The note, in ${{ mission.dir }}/release.md.
    produces: release.md
    ensures: artifact_exists("release.md")
    attempts: 2

  - id: accept
    title: Accept the documentation
    depends_on: [publish]
    agent_profile: reviewer-renata
    access: read
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/audit-report.md
    glossary_fields: [inputs, output]
    prompt: |
      Decide whether the pages in ${{ mission.dir }}/docs/ meet the needs in ${{ mission.dir }}/spec.md. Read
      those, and ${{ mission.dir }}/audit-report.md for what happened when the pages were tried.

      For each need, say whether it is met, and by which page and section. Reject if a need is not met, or if a
      page would lead its reader wrong. Mention smaller matters without rejecting for them. Do not edit the pages.
    expected_output: |
      Your findings, as your last message. End it with a line that holds only the word APPROVED or only the word
      REJECTED. A rejection stops the mission, and a person reads your message.
    ensures: not review_refuses(output)

  - id: retrospective
    title: Retrospective
    depends_on: [accept]

audit_steps:
  - id: spec-sign-off
    title: Are the readers' needs right?
    description: Read ${{ mission.dir }}/spec.md. If you reject it, your note goes to its author.
    depends_on: [discover]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: discover
    attempts: 5

  - id: plan-sign-off
    title: Is the plan of the pages right?
    description: Read ${{ mission.dir }}/plan.md. If you reject it, your note goes to its author.
    depends_on: [design]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: design
    attempts: 5

invariants:
  - name: signed_off_first
    before: generate
    holds: not inputs.sign_off or (steps["spec-sign-off"].state == done and steps["plan-sign-off"].state == done)

tests:
  - name: nobody is asked to sign off by default
    expect: ['steps["spec-sign-off"].state == skipped', 'steps["plan-sign-off"].state == skipped']
  - name: a rejected plan is written again
    inputs: {sign_off: true}
    answers:
      plan-sign-off: {each: [reject, approve]}
    expect: [steps.design.attempts == 2]
  - name: a refusal at the end fails the run
    answers: {accept: REJECTED}
    ends: failed
