mission:
  key: deploy
  name: Deploy
  version: 1.0.0
  description: A person is asked only when the project's own policy finds the change risky.

inputs:
  - {name: changed, default: docs/index.md, description: "Which files changed, separated by spaces?"}

steps:
  - id: deploy
    title: Deploy
    depends_on: [sign-off]
    env:
      RISK: ${{ risk(inputs.changed.split(" ")) }}
    run: echo "deploying a change whose risk is $RISK"
    once: true

  - id: retrospective
    title: Retrospective
    depends_on: [deploy]

audit_steps:
  - id: sign-off
    title: This change is risky. Deploy it?
    description: It touches ${{ inputs.changed }}.
    when: risk(inputs.changed.split(" ")) == risky
    audit: {trigger_mode: manual, enforcement: blocking}
