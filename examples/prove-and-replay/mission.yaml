key: merge
name: Merge a change

inputs:
  - {name: lines, type: integer, default: 250, description: "How many lines does it change?"}

steps:
  - id: second-review
    title: Ask for a second review
    when: reviewers(inputs.lines, false) > 1
    run: echo "asking a second reviewer"

  - id: retrospective
    title: Retrospective
    depends_on: [second-review]
