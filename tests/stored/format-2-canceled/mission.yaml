key: serve
steps:
  - {id: work, title: Work, run: "true", requires_inputs: name}
  - {id: tidy, title: Tidy up, depends_on: work, always: true, agent_profile: scribe-sally}
  - {id: retrospective, title: Retrospective, depends_on: tidy}
