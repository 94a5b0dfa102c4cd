# The contract ids that Spec Kitty missions use in `contract_ref`.
- id: specify
  steps:
    - id: specify
      description: Say what is needed and why, as requirements that can be tested. Leave the design open.
- id: plan
  steps:
    - id: plan
      description: Choose a design that meets the specification, and record the alternatives and risks.
- id: tasks
  steps:
    - id: tasks
      description: Split the plan into work packages that can each be built and reviewed alone.
- id: implement
  steps:
    - id: implement
      description: Build what the work package asks for, with tests, and run them.
- id: review
  steps:
    - id: review
      description: Compare the work with its requirements, run its tests, and give a verdict with reasons.
- id: research-scoping
  steps:
    - id: scoping
      description: State the question, its limits, and what would count as an answer.
- id: research-methodology
  steps:
    - id: methodology
      description: Say how evidence will be found and judged, so that another could repeat it.
- id: research-gathering
  steps:
    - id: gathering
      description: Collect sources, and record for each where it is from and how far it can be trusted.
- id: research-synthesis
  steps:
    - id: synthesis
      description: Draw findings from the sources, and tie each finding to its evidence.
- id: research-output
  steps:
    - id: output
      description: Write the findings up for their readers, with citations and limits.
- id: documentation-discover
  steps:
    - id: discover
      description: Find out who will read the documentation and what they need to do.
- id: documentation-audit
  steps:
    - id: audit
      description: Compare the present documentation with those needs, and rank the gaps.
- id: documentation-design
  steps:
    - id: design
      description: Decide which pages to write, of what kind, and how readers will find them.
- id: documentation-generate
  steps:
    - id: generate
      description: Write the pages, and try every example in them.
- id: documentation-validate
  steps:
    - id: validate
      description: Check the pages against the product and the design, and list what is wrong.
- id: documentation-publish
  steps:
    - id: publish
      description: Prepare the release of the pages, and say what changed.
- id: documentation-accept
  steps:
    - id: accept
      description: Confirm that the readers' needs are met, and list what remains.
