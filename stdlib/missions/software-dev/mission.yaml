mission:
  key: software-dev
  name: Software development
  version: 1.0.0
  description: Specify, plan, build and review a change, one work package at a time.

inputs:
  - name: goal
    required: false
    description: What should be built?

steps:
  - id: discovery
    title: Understand the goal
    agent_profile: researcher-robbie
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Read the code that this touches. Write what exists today, the constraints and the open questions to
      ${{ mission.dir }}/discovery.md. Change no code.

  - id: specify
    title: Write the specification
    depends_on: [discovery]
    agent_profile: researcher-robbie
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Write ${{ mission.dir }}/spec.md: who needs this and why, numbered requirements that a test could check, and what
      is left out. Do not choose a design.
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: plan
    title: Plan the change
    depends_on: [specify]
    agent_profile: architect-alphonso
    prompt: |
      Read ${{ mission.dir }}/spec.md and write ${{ mission.dir }}/plan.md: the design, the files it touches,
      the alternatives that you rejected, the risks, and how it will be tested.
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: tasks
    title: Split the work
    depends_on: [plan]
    agent_profile: architect-alphonso
    prompt: |
      Split ${{ mission.dir }}/plan.md into work packages that can each be built and reviewed alone, and that
      together cover every requirement. List them in ${{ mission.dir }}/tasks.md, and give each a file such as
      ${{ mission.dir }}/tasks/WP01-short-title.md that says what to build and starts like this:

      ---
      work_package_id: WP01
      title: Short title
      dependencies: []
      subtasks: []
      ---
    ensures:
      - artifact_exists("tasks.md")
      - not work_packages.is_empty()
      - occurrence_map_complete()
    attempts: 2

  - id: implement
    title: Implement a work package
    depends_on: [tasks]
    agent_profile: implementer-ivan
    prompt: |
      Build ${{ work_package.id }}, as ${{ work_package.file ?? work_package.title }} describes it, with tests.
      The specification and the plan are in ${{ mission.dir }}. Run the tests before you finish, and leave the
      other work packages alone.
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    attempts: 3

  - id: review
    title: Review a work package
    depends_on: [implement]
    agent_profile: reviewer-renata
    prompt: |
      Review the work on ${{ work_package.id }} against ${{ work_package.file ?? work_package.title }} and
      ${{ mission.dir }}/spec.md. Run the tests. Change nothing.

      If it is right, end your answer with a line that holds only the word APPROVED. Otherwise list what must
      change: the implementer gets your answer.
    for_each: work_packages
    lanes: {start: in_review, done: approved, failed: planned}
    ensures: review_approves(output)
    rework: implement
    attempts: 3

  - id: accept
    title: Accept the change
    depends_on: [review]
    agent_profile: reviewer-renata
    prompt: |
      Check the whole change against each requirement of ${{ mission.dir }}/spec.md, and say which are met and how
      you know.
    ensures: work_packages.all(package => is_settled(package))

  - id: retrospective
    title: Retrospective
    depends_on: [accept]
