mission:
  key: KEY
  name: A first mission
  version: 1.0.0

inputs:
  - name: who
    default: world
    description: Who is greeted?

steps:
  - id: greet
    title: Say hello
    # Values reach a shell only through `env`, so they can never be run as commands.
    env: {WHO: "${{ inputs.who }}"}
    run: echo "Hello, $WHO"
    ensures: output.starts_with("Hello")

  - id: count
    title: Count the letters
    depends_on: [greet]
    # `tone` is a decision in .kittify/policy/tone.kitty.
    when: tone(steps.greet.output) == polite
    env: {GREETING: "${{ steps.greet.output }}"}
    run: printf %s "$GREETING" | wc -c

  # For a step that an agent does, write `agent_profile: implementer-ivan` and a `prompt` in place of `run`.

  - id: retrospective
    title: Retrospective
    depends_on: [count]
