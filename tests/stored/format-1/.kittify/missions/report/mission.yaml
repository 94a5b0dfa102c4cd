mission:
  key: report
  name: Write a report
  version: 1.0.0
  description: The agent makes one mistake three times, until the project has learned to warn it.

steps:
  - id: write
    title: Write the report
    agent_profile: scribe-sally
    prompt: Write out/report.md.
    attempts: 4

  - id: retrospective
    title: Retrospective
    depends_on: [write]
