# A step's `prompt` is its brief, which a team's command template replaces. Its `expected_output`
# says what the checks need, and always reaches the agent.
# The glossary checks the project's own words: the inputs, what a step reads and what it writes, but not these prompts.
mission:
  key: software-dev
  name: Software development
  version: 1.3.0
  description: Specify, plan, build and review a change, one work package at a time.

inputs:
  - name: goal
    required: false
    recommended: true
    description: What should be built?
  - name: sign_off
    type: boolean
    default: false
    description: Should a person sign off the specification and the plan?

steps:
  - id: discovery
    title: Understand the goal
    agent_profile: researcher-robbie
    access: edit
    glossary_fields: [inputs, output]
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Before anyone specifies this change, find out what it will meet. The people after you have not seen this
      code, and will rely on your notes instead of searching again.

      Read the README and any notes for contributors, then the code that the goal touches, its callers and its
      tests. Follow one real request or command through that code.

      Write your notes under these headings:

      1. What exists today: the behaviour, and the files and functions that give it.
      2. Conventions: how this project names things, handles errors and writes tests.
      3. Constraints: public interfaces, stored data and anything else that must keep working.
      4. Open questions: what the goal leaves unclear, each with the answer that you would assume.

      Good notes fit on a page or two, and give a path for each claim. Mark what you inferred and did not see.
      Do not design the solution, and do not change any code.
    expected_output: Your notes, in ${{ mission.dir }}/discovery.md.
    produces: discovery.md

  - id: specify
    title: Write the specification
    depends_on: [discovery]
    agent_profile: researcher-robbie
    access: edit
    reads: ${{ mission.dir }}/discovery.md
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Turn this goal into a specification. The change will be planned, built and accepted against your document
      alone, so what it leaves out will not be built. Read ${{ mission.dir }}/discovery.md first, if it is there.

      Give it these sections:

      1. Problem: who needs this, and what they cannot do today.
      2. Scenarios: a few concrete uses, each with its input and the result that the user sees. Include what
         happens when the input is wrong.
      3. Requirements: numbered FR-001, FR-002 and so on. Each is one statement that a test could pass or fail.
      4. Unchanged: the existing behaviour that must stay as it is.
      5. Out of scope: what a reader might expect and will not get.
      6. Assumptions: each choice that you made where the goal was silent.

      "Rejects a quantity below 1, and names the item" is a requirement; "handles errors well" is not. Keep the
      document in proportion: a small goal needs only a few requirements. Do not choose a design, do not add
      features that nobody asked for, and do not change any code. Where you would ask a question, take the most
      likely answer and list it under Assumptions.
    expected_output: |
      The specification, in ${{ mission.dir }}/spec.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: spec.md
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: plan
    title: Plan the change
    depends_on: [specify, spec-sign-off]
    agent_profile: architect-alphonso
    access: edit
    reads: ${{ mission.dir }}/spec.md
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      Decide how to build what ${{ mission.dir }}/spec.md asks for. An engineer who has only your plan and the
      specification should be able to start without making a design decision of their own.

      Read the specification, ${{ mission.dir }}/discovery.md if it is there, and the code that you intend to
      change. Check that each function and file that you name exists, or say that it is new.

      Give the plan these sections:

      1. Approach: the design in a paragraph, and why it suits this codebase.
      2. Changes: for each file, what is added or changed, with the signatures and data shapes that others use.
      3. Alternatives: what else you considered, and why you turned it down.
      4. Risks: what could break, existing users and stored data included, and how that is prevented.
      5. Tests: for each requirement, the test that will show that it is met.

      A good plan is the simplest one that meets every requirement, and reuses what the project already has. Do
      not add a dependency or a layer without saying what it buys. Do not change the specification or any code.
      If a requirement cannot be met, say so under Risks.
    expected_output: |
      The plan, in ${{ mission.dir }}/plan.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: plan.md
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: tasks
    title: Split the work
    depends_on: [plan, plan-sign-off]
    agent_profile: architect-alphonso
    access: edit
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Split ${{ mission.dir }}/plan.md into work packages. Each goes to an engineer who starts fresh, and then to
      a reviewer who judges it alone. Read the plan and ${{ mission.dir }}/spec.md first.

      A good package is one coherent change with its own tests, small enough to review in one sitting, and the
      test suite passes when it is done. Use as few packages as that allows: one is right for a small change.
      Every requirement belongs to some package.

      Under its front matter, each package's file has these sections:

      1. Goal: what works afterwards, and the requirements that this covers.
      2. Changes: the files to touch, and what to do in each.
      3. Tests: the cases to add.
      4. Done when: statements that a reviewer can check one by one.

      List a dependency only where a package needs another's code. Do not make a package of tests alone, do not
      leave the code broken for a later package to repair, and do not start on the code yourself.
    expected_output: |
      A list of the packages, with the requirements that each covers, in ${{ mission.dir }}/tasks.md. If that file
      or any package is there already, follow it, and keep what a person has written.

      A file for each package, named like ${{ mission.dir }}/tasks/WP01-short-title.md, that starts with exactly
      this kind of front matter. `dependencies` lists the ids of other packages, such as `[WP01]`.

      ---
      work_package_id: WP01
      title: Short title
      dependencies: []
      subtasks: []
      ---${{ if mission.change_mode == "bulk_edit" then "\n\nThis is a bulk edit, so also list every occurrence to be changed in " + mission.dir + "/occurrence_map.yaml." else "" }}
    produces: work_packages
    ensures:
      - not work_packages.is_empty()
      - occurrence_map_complete()
    # This is no `ensures`, so that packages which came without a list are kept as they are.
    verify: test -e "$KITTYC_MISSION_DIR/tasks.md" || { echo "tasks.md is missing"; exit 1; }
    attempts: 2

  - id: implement
    title: Implement a work package
    depends_on: [tasks]
    agent_profile: implementer-ivan
    access: shell
    reads:
      - ${{ work_package.file ?? "" }}
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Build ${{ work_package.id }}, as ${{ work_package.file ?? work_package.title }} describes it. Read that
      first, then spec.md and plan.md in ${{ mission.dir }}, then the code that you will change and its tests. The
      packages that this one depends on are already in the working tree.

      Work in this order:

      1. Run the project's tests, so that you know what fails before you start.
      2. Add tests for the new behaviour, its edge cases and its errors.
      3. Write the code, in the style of the code around it.
      4. Run all the tests again, and read your own diff as a reviewer would.

      The work is good when each "done when" statement holds, the new tests would fail without your change, and
      nothing fails that passed before. If the work has come back to you, the reason is given below: deal with
      each point of it, and keep the rest.

      Do not delete, skip or weaken a test to make it pass. Do not leave stubs, work on other packages, tidy
      unrelated code, or edit the specification. Do not commit or push. If the package cannot be built as it is
      written, do the nearest right thing and say so.
    expected_output: |
      The code and tests of ${{ work_package.id }} (${{ work_package.file ?? work_package.title }}), in the
      project's working tree. End with a short message: what you changed, how you tested it, and what you left
      undone.
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    # With `--isolate`, each package has a worktree, which its review shares.
    workspace: auto
    attempts: 3

  - id: review
    title: Review a work package
    depends_on: [implement]
    agent_profile: reviewer-renata
    access: shell
    reads:
      - ${{ work_package.file ?? "" }}
      - ${{ mission.dir }}/spec.md
    glossary_fields: [inputs, output]
    prompt: |
      Review the work on ${{ work_package.id }}. Nobody else reads this code before it is accepted. Read
      ${{ work_package.file ?? work_package.title }} and ${{ mission.dir }}/spec.md, and then the change itself.
      It is in the working tree, and its diff is given below if the project is in git. Run the tests yourself.

      Judge it by these criteria, in this order:

      1. Completeness: each thing that the package asks for is there, and none is a stub.
      2. Correctness: it is right for empty, large and invalid input, and for errors.
      3. Regressions: what worked before still works. A test that newly fails, or that was deleted or skipped
         without good reason, is grounds to reject.
      4. Tests: they check behaviour, and would fail without the change.
      5. Safety: no secret in the code, and no untrusted text reaching a shell, a query or a path.
      6. Fit: it follows the plan and the project's conventions, and changes nothing unrelated.

      Reject for what would hurt a user or the next engineer, and not for matters of taste or for work that
      belongs to another package. For each problem give the file and line, what is wrong, and what would put it
      right. Do not fix anything yourself.
    expected_output: |
      Your review of ${{ work_package.id }} (${{ work_package.file ?? work_package.title }}), as your last
      message. Change no files. End it with a line that holds only the word APPROVED or only the word REJECTED.
      On a rejection the implementer gets your message and nothing else, so list in it all that must change.
    for_each: work_packages
    lanes: {start: in_review, done: approved, failed: planned}
    ensures: review_approves(output)
    rework: implement
    attempts: 3

  - id: accept
    title: Accept the change
    depends_on: [review]
    agent_profile: reviewer-renata
    access: shell
    reads: ${{ mission.dir }}/spec.md
    glossary_fields: [inputs, output]
    prompt: |
      Each work package has passed its own review. Decide whether the change as a whole does what
      ${{ mission.dir }}/spec.md asks, since packages that are each right can still leave a gap between them.

      Read the specification, run the whole test suite, and try its scenarios as a user would. Then go through
      the requirements one by one. For each, say whether it is met and how you know: the test that covers it, or
      the command that you ran and what it printed. Code that merely looks right is not evidence.

      Reject if a requirement is not met, or if something that worked before is broken. Mention smaller matters
      without rejecting for them. Do not review the style again, and do not fix anything.
    expected_output: |
      Your findings on each requirement of ${{ mission.dir }}/spec.md, as your last message. Change no files. End
      it with a line that holds only the word APPROVED or only the word REJECTED. A rejection stops the mission,
      and a person reads your message.
    ensures:
      - not review_refuses(output)
      - work_packages.all(package => is_settled(package))

  - id: retrospective
    title: Retrospective
    depends_on: [accept]

audit_steps:
  - id: spec-sign-off
    title: Is the specification right?
    description: Read ${{ mission.dir }}/spec.md. If you reject it, your note goes to its author.
    depends_on: [specify]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: specify
    attempts: 5

  - id: plan-sign-off
    title: Is the plan right?
    description: Read ${{ mission.dir }}/plan.md. If you reject it, your note goes to its author.
    depends_on: [plan]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: plan
    attempts: 5

# A package that someone has moved on by hand, or whose gate they have skipped, counts as having passed.
invariants:
  # A package is merged only when it is approved, so this covers merges too.
  - name: approved_only_after_gate_and_review
    before: accept
    holds: >
      work_packages.all(package => package.lane not in [approved, done]
      or (package.passed_gate == true and package.reached_review == true))
  - name: signed_off_first
    before: tasks
    holds: not inputs.sign_off or (steps["spec-sign-off"].state == done and steps["plan-sign-off"].state == done)

tests:
  - name: a package that the review refuses is built again
    work_packages: [WP01, {id: WP02, dependencies: [WP01]}]
    answers:
      review: {each: [REJECTED, APPROVED, APPROVED]}
    expect: ['all_wp_status("approved")', steps.accept.state == done]
  - name: nothing is accepted while a review refuses
    work_packages: [WP01]
    answers: {review: REJECTED}
    expect: [steps.accept.state == pending]
    ends: failed
  - name: a rejected specification is written again before the plan
    inputs: {sign_off: true}
    work_packages: [WP01]
    answers:
      spec-sign-off: {each: [reject, approve]}
      review: APPROVED
    expect: [steps.specify.attempts == 2, steps.plan.attempts == 1]
