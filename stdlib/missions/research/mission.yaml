# A step's `prompt` is its brief, which a team's command template replaces. Its `expected_output`
# says what the checks need, and always reaches the agent.
# The glossary checks the project's own words: the inputs, what a step reads and what it writes, but not these prompts.
mission:
  key: research
  name: Research
  version: 1.2.0
  description: Answer a question from documented sources.

inputs:
  - name: goal
    required: false
    recommended: true
    description: What is the question?
  - name: sign_off
    type: boolean
    default: false
    description: Should a person sign off the question and the method?

steps:
  - id: scoping
    title: Scope the question
    agent_profile: researcher-robbie
    access: edit
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      The question: ${{ inputs.goal ?? "not given; take it from the files in the mission's folder, or from its name" }}

      Sharpen this into a question that evidence can settle. Read the project's README, and whatever in the
      project shows why the question has come up.

      Give the document these sections:

      1. Question: one sentence, with its terms defined.
      2. Purpose: who is asking, and what they will decide with the answer.
      3. Parts: the few smaller questions that together settle it.
      4. Out of scope: related questions that will not be answered.
      5. A sufficient answer: the kind and amount of evidence that would be enough.

      A good question could come out either way. Do not start to answer it, and do not word it so that it
      favours an answer.
    expected_output: |
      The scope, in ${{ mission.dir }}/spec.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: spec.md
    ensures: artifact_exists("spec.md")
    attempts: 2

  - id: methodology
    title: Choose the method
    depends_on: [scoping, spec-sign-off]
    agent_profile: researcher-robbie
    access: edit
    reads: ${{ mission.dir }}/spec.md
    critical_step: true
    glossary_fields: [inputs, output]
    prompt: |
      Decide how the question in ${{ mission.dir }}/spec.md will be answered, before any evidence can sway you.
      Read that file first.

      Give the method these sections:

      1. Sources: for each part of the question, where to look and what to search for or measure.
      2. Selection: what makes a source count, and what rules one out.
      3. Weighing: what high, medium and low reliability mean here, and what to do when sources disagree.
      4. Bias: what could skew the result, and how you will look for evidence against the likely answer.
      5. Stopping: when enough has been gathered.

      A good method is one that another person could repeat with the same result. Do not rely on sources that
      cannot be reached from here, and do not gather any yet.
    expected_output: |
      The method, in ${{ mission.dir }}/plan.md. If that file is there already, work from it: replace its
      placeholders, and keep what a person has written.
    produces: plan.md
    ensures: artifact_exists("plan.md")
    attempts: 2

  - id: gathering
    title: Gather sources
    depends_on: [methodology, plan-sign-off]
    agent_profile: researcher-robbie
    access: shell
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Gather the evidence for the question in ${{ mission.dir }}/spec.md, by the method in
      ${{ mission.dir }}/plan.md. Read both first. The person who draws the findings will have only your register
      and the sources that it points to.

      Open each source and read the part that matters. Record where exactly it is, what it says on the question,
      and how far it can be trusted. Prefer a primary source, such as code, data or a standard, to an account of
      it. Cover each part of the question, and include what speaks against the likely answer.

      Do not list a source that you have not opened, and never make up a citation. If you cannot find enough,
      say so and stop. Do not draw conclusions yet.
    expected_output: |
      At least three sources. Each has a row in ${{ mission.dir }}/source-register.csv, with its id, citation,
      location, reliability and what it says. Keep the rows that are there already. For each, also append this
      line to ${{ mission.dir }}/mission-events.jsonl:

      {"type": "source_documented", "name": "ITS ID"}
    produces: [source-register.csv, mission-events.jsonl]
    ensures:
      - artifact_exists("source-register.csv")
      - event_count("source_documented", 3)
    attempts: 2

  - id: synthesis
    title: Draw the findings
    depends_on: [gathering]
    agent_profile: researcher-robbie
    access: edit
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/plan.md
    glossary_fields: [inputs, output]
    prompt: |
      Work out what the sources in ${{ mission.dir }}/source-register.csv say about the question in
      ${{ mission.dir }}/spec.md. Weigh them as ${{ mission.dir }}/plan.md lays down.

      Give the document these sections:

      1. Findings: numbered, each one claim with the ids of its sources and your confidence in it.
      2. Disagreements: where sources conflict, and which you believe and why.
      3. Gaps: the parts of the question that the evidence does not settle.

      Arrange the findings by the parts of the question, and not source by source. Mark an inference as one. Do
      not state anything that no source in the register supports, and do not leave out evidence that is awkward.
    expected_output: The findings, in ${{ mission.dir }}/findings.md.
    produces: findings.md
    ensures: artifact_exists("findings.md")
    attempts: 2

  - id: output
    title: Write the report
    depends_on: [synthesis]
    agent_profile: reviewer-renata
    access: edit
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/findings.md
    glossary_fields: [inputs, output]
    prompt: |
      Write the report for the person who asked the question in ${{ mission.dir }}/spec.md. First check each
      finding of ${{ mission.dir }}/findings.md against ${{ mission.dir }}/source-register.csv, and drop or weaken
      any that its sources do not bear out.

      Give the report these sections:

      1. Answer: a few sentences, with how sure it is.
      2. Evidence: the findings that lead there, each with its citation.
      3. Limits: what is not known, and what would change the answer.
      4. Sources.

      A reader who stops after the first section should not be misled. The report is fit to publish when it
      answers the question and every claim has a source. Do not add claims of your own.
    expected_output: |
      The report, in ${{ mission.dir }}/report.md. Only if it is fit to publish, append this line to
      ${{ mission.dir }}/mission-events.jsonl:

      {"type": "gate_passed", "name": "publication_approved"}
    produces: report.md
    ensures:
      - artifact_exists("report.md")
      - gate_passed("publication_approved")
    attempts: 2

  - id: accept
    title: Accept the research
    depends_on: [output]
    agent_profile: reviewer-renata
    access: read
    reads:
      - ${{ mission.dir }}/spec.md
      - ${{ mission.dir }}/report.md
    glossary_fields: [inputs, output]
    prompt: |
      Decide whether the person who asked the question in ${{ mission.dir }}/spec.md could act on
      ${{ mission.dir }}/report.md. Read both, and follow the claims that the answer rests on back to
      ${{ mission.dir }}/source-register.csv.

      For each part of the question, say whether it is answered, on what evidence, and what is still open.
      Reject if the report answers another question, or if its answer claims more than its sources show. An
      honest "this cannot be settled" is acceptable. Do not reject for style, and do not rewrite the report.
    expected_output: |
      Your findings, as your last message. End it with a line that holds only the word APPROVED or only the word
      REJECTED. A rejection stops the mission, and a person reads your message.
    ensures: not review_refuses(output)

  - id: retrospective
    title: Retrospective
    depends_on: [accept]

audit_steps:
  - id: spec-sign-off
    title: Is the question right?
    description: Read ${{ mission.dir }}/spec.md. If you reject it, your note goes to its author.
    depends_on: [scoping]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: scoping
    attempts: 5

  - id: plan-sign-off
    title: Is the method right?
    description: Read ${{ mission.dir }}/plan.md. If you reject it, your note goes to its author.
    depends_on: [methodology]
    when: inputs.sign_off
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: methodology
    attempts: 5

invariants:
  - name: signed_off_first
    before: gathering
    holds: not inputs.sign_off or (steps["spec-sign-off"].state == done and steps["plan-sign-off"].state == done)

tests:
  - name: nobody is asked to sign off by default
    expect: ['steps["spec-sign-off"].state == skipped', 'steps["plan-sign-off"].state == skipped']
  - name: a rejected method is written again
    inputs: {sign_off: true}
    answers:
      plan-sign-off: {each: [reject, approve]}
    expect: [steps.methodology.attempts == 2]
  - name: a refusal at the end fails the run
    answers: {accept: REJECTED}
    ends: failed
