# A step's `prompt` is its brief, which a team's command template replaces. Its `expected_output`
# says what the checks need, and always reaches the agent.
# The glossary checks the project's own words: the inputs, what a step reads and what it writes, but not these prompts.
mission:
  key: plan
  name: Plan
  version: 1.2.0
  description: Turn a goal into a reviewed plan.

inputs:
  - name: goal
    required: false
    recommended: true
    description: What should be planned?
  - name: sign_off
    type: boolean
    default: false
    description: Should a person sign off the statement of the goal and the plan?

steps:
  - id: specify
    title: State the goal
    agent_profile: planner-priti
    access: edit
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      State this goal so exactly that two people would agree on whether a plan reaches it. Read the project's
      README, and whatever in the project bears on the goal.

      Give the document these sections:

      1. Outcome: what is true afterwards that is not true now, and for whom.
      2. Success: numbered criteria that someone could check.
      3. Constraints: the limits on time, cost, people and technology, and what must not be disturbed.
      4. Out of scope: what a reader might expect and will not get.
      5. Assumptions: each choice that you made where the goal was silent.

      A good statement fits on a page. Do not propose a solution yet, and do not invent deadlines or budgets.
    expected_output: |
      The statement, in ${{ mission.dir }}/spec.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: spec.md
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: research
    title: Research the options
    depends_on: [specify, spec-sign-off]
    agent_profile: researcher-robbie
    access: edit
    reads: ${{ mission.dir }}/spec.md
    glossary_fields: [inputs, output]
    prompt: |
      Find the realistic ways to reach the goal in ${{ mission.dir }}/spec.md, so that a planner can choose among
      them without repeating your work. Read that file, and then look at what the project has and has tried.

      Describe two to four options that really differ, the smallest possible change among them. For each, give:

      1. How it would work.
      2. Which criteria of success it meets, and which it misses.
      3. Its cost, its risks, and how hard it is to undo.
      4. The evidence, with a path or a source for each claim.

      End with a table that compares them, and a list of what is still unknown. Keep what you found apart from
      what you estimate. Do not pad the list with options that nobody would choose, and do not write the plan.
    expected_output: The options, in ${{ mission.dir }}/research.md.
    produces: research.md
    ensures: artifact_exists("research.md")
    attempts: 2

  - id: plan
    title: Write the plan
    depends_on: [research]
    agent_profile: planner-priti
    access: edit
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/research.md
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      Write a plan that a team could start on tomorrow. Read ${{ mission.dir }}/spec.md for the goal, and
      ${{ mission.dir }}/research.md for the options.

      Give it these sections:

      1. Decision: the option that you chose, and why it beats the next best.
      2. Steps: in order, each with its result, what it depends on, and how one knows that it is done.
      3. Risks: what could go wrong, its first sign, and what to do then.
      4. Coverage: for each criterion of success, the steps that meet it.

      A good plan tries its most doubtful assumption early, and says which steps cannot be undone. Do not write
      steps such as "improve" or "look into" that have no end, and do not carry any step out.
    expected_output: |
      The plan, in ${{ mission.dir }}/plan.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: plan.md
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: review
    title: Review the plan
    depends_on: [plan, plan-sign-off]
    agent_profile: reviewer-renata
    access: read
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Decide whether a team that followed ${{ mission.dir }}/plan.md would reach the goal in
      ${{ mission.dir }}/spec.md. Read both, and check the plan's claims about the project against its files.

      Judge it by these criteria:

      1. Each criterion of success is met by some step, and no constraint is broken.
      2. Each step can be started with only what the steps before it give.
      3. Each step has an end that someone could check.
      4. The serious risks are named, and have an answer.

      Reject for a gap that would make the plan fail, and not because you would have chosen otherwise. For each
      problem, name the step and what would put it right. Do not rewrite the plan.
    expected_output: |
      Your review, as your last message. End it with a line that holds only the word APPROVED or only the word
      REJECTED. A rejection stops the mission, and a person reads your message.
    ensures: not review_refuses(output)

  - id: retrospective
    title: Retrospective
    depends_on: [review]

audit_steps:
  - id: spec-sign-off
    title: Is the goal stated rightly?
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

invariants:
  - name: signed_off_first
    before: review
    holds: not inputs.sign_off or (steps["spec-sign-off"].state == done and steps["plan-sign-off"].state == done)

tests:
  - name: nobody is asked to sign off by default
    expect: ['steps["spec-sign-off"].state == skipped', 'steps["plan-sign-off"].state == skipped']
  - name: a rejected plan is written again
    inputs: {sign_off: true}
    answers:
      plan-sign-off: {each: [reject, approve]}
    expect: [steps.plan.attempts == 2]
  - name: a refusal at the end fails the run
    answers: {review: REJECTED}
    ends: failed
