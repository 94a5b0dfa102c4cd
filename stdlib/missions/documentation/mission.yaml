mission:
  key: documentation
  name: Documentation
  version: 1.0.0
  description: Find the gaps in a project's documentation and fill them.

inputs:
  - name: goal
    required: false
    description: What should be documented, and for whom?

steps:
  - id: discover
    title: Find the readers' needs
    agent_profile: researcher-robbie
    prompt: |
      The goal: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Write ${{ mission.dir }}/spec.md: who will read the documentation, and what each of them needs to get done.
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: audit
    title: Find the gaps
    depends_on: [discover]
    agent_profile: researcher-robbie
    prompt: |
      Compare the project's documentation with ${{ mission.dir }}/spec.md. Write what is missing, wrong or
      outdated to ${{ mission.dir }}/gap-analysis.md, worst first.
    ensures: artifact_exists("gap-analysis.md")
    attempts: 2

  - id: design
    title: Design the pages
    depends_on: [audit]
    agent_profile: architect-alphonso
    prompt: |
      Write ${{ mission.dir }}/plan.md: the pages that close the gaps in ${{ mission.dir }}/gap-analysis.md, what
      each is for, and how a reader finds it.
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: generate
    title: Write the pages
    depends_on: [design]
    agent_profile: implementer-ivan
    prompt: |
      Write the pages of ${{ mission.dir }}/plan.md as Markdown files under ${{ mission.dir }}/docs/. Try every
      example that you put in them.
    ensures: artifact_exists("docs")
    attempts: 2
    verify: find "$KITTYC_MISSION_DIR/docs" -name '*.md' | grep -q .

  - id: validate
    title: Check the pages
    depends_on: [generate]
    agent_profile: reviewer-renata
    prompt: |
      Follow the pages in ${{ mission.dir }}/docs/ as a new reader would. Write what you tried and what was wrong
      to ${{ mission.dir }}/audit-report.md.
    ensures: artifact_exists("audit-report.md")
    attempts: 2

  - id: publish
    title: Prepare the release
    depends_on: [validate]
    agent_profile: reviewer-renata
    prompt: |
      Write ${{ mission.dir }}/release.md: which pages are new or changed, where each should go, and the problems
      of ${{ mission.dir }}/audit-report.md that remain.
    ensures: artifact_exists("release.md")
    attempts: 2

  - id: accept
    title: Accept the documentation
    depends_on: [publish]
    agent_profile: reviewer-renata
    prompt: |
      Say which of the needs in ${{ mission.dir }}/spec.md are now met, and which are not.

  - id: retrospective
    title: Retrospective
    depends_on: [accept]
