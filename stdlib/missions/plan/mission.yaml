mission:
  key: plan
  name: Plan
  version: 1.0.0
  description: Turn a goal into a reviewed plan.

inputs:
  - name: goal
    required: false
    description: What should be planned?

steps:
  - id: specify
    title: State the goal
    agent_profile: planner-priti
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Write ${{ mission.dir }}/spec.md: the outcome that is wanted, the constraints, and how success will be known.
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: research
    title: Research the options
    depends_on: [specify]
    agent_profile: researcher-robbie
    prompt: |
      Write ${{ mission.dir }}/research.md: the ways to reach the goal in ${{ mission.dir }}/spec.md, with the cost,
      risk and evidence for each.
    ensures: artifact_exists("research.md")
    attempts: 2

  - id: plan
    title: Write the plan
    depends_on: [research]
    agent_profile: planner-priti
    prompt: |
      Choose among the options in ${{ mission.dir }}/research.md and write ${{ mission.dir }}/plan.md: the steps in
      order, what each depends on, and what could go wrong.
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: review
    title: Review the plan
    depends_on: [plan]
    agent_profile: reviewer-renata
    prompt: |
      Say whether ${{ mission.dir }}/plan.md reaches the goal in ${{ mission.dir }}/spec.md, and what it overlooks.

  - id: retrospective
    title: Retrospective
    depends_on: [review]
