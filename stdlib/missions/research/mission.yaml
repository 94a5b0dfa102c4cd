mission:
  key: research
  name: Research
  version: 1.0.0
  description: Answer a question from documented sources.

inputs:
  - name: goal
    required: false
    description: What is the question?

steps:
  - id: scoping
    title: Scope the question
    agent_profile: researcher-robbie
    prompt: |
      The question: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Write ${{ mission.dir }}/spec.md: the question, what is outside it, and what would count as an answer.
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: methodology
    title: Choose the method
    depends_on: [scoping]
    agent_profile: researcher-robbie
    prompt: |
      Read ${{ mission.dir }}/spec.md and write ${{ mission.dir }}/plan.md: where you will look, how you will
      judge a source, and what could bias the result.
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: gathering
    title: Gather sources
    depends_on: [methodology]
    agent_profile: researcher-robbie
    prompt: |
      Follow ${{ mission.dir }}/plan.md and find at least three sources. Give each a row in
      ${{ mission.dir }}/source-register.csv with its id, citation, location and reliability, and append this line for it to
      ${{ mission.dir }}/mission-events.jsonl:

      {"type": "source_documented", "name": "ITS ID"}
    ensures:
      - artifact_exists("source-register.csv")
      - event_count("source_documented", 3)
    attempts: 2

  - id: synthesis
    title: Draw the findings
    depends_on: [gathering]
    agent_profile: researcher-robbie
    prompt: |
      Write ${{ mission.dir }}/findings.md from the sources in ${{ mission.dir }}/source-register.csv. Cite a source
      for each finding, and say where sources disagree.
    ensures: artifact_exists("findings.md")
    attempts: 2

  - id: output
    title: Write the report
    depends_on: [synthesis]
    agent_profile: reviewer-renata
    prompt: |
      Check ${{ mission.dir }}/findings.md against its sources and write ${{ mission.dir }}/report.md for the
      reader who asked. Only if it is fit to publish, append this line to ${{ mission.dir }}/mission-events.jsonl:

      {"type": "gate_passed", "name": "publication_approved"}
    ensures:
      - artifact_exists("report.md")
      - gate_passed("publication_approved")
    attempts: 2

  - id: accept
    title: Accept the research
    depends_on: [output]
    agent_profile: reviewer-renata
    prompt: |
      Say whether ${{ mission.dir }}/report.md answers the question in ${{ mission.dir }}/spec.md, and what is still open.

  - id: retrospective
    title: Retrospective
    depends_on: [accept]
