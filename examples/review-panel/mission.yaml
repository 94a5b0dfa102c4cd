# Choose reviewers from the diff, run them side by side, tolerate one that fails, and merge their findings.
key: review-panel
max_parallel: 3
policy: |
  enum Topic { correctness, security, documentation }
  type Finding { file: Text, problem: NonBlank }

steps:
  # In a repository, this would be `git diff main`.
  - {id: diff, title: Read the change, run: cat change.diff}

  - id: choose
    title: Choose the reviewers
    depends_on: diff
    agent_profile: reviewer-renata
    access: read
    prompt: "Which topics should this change be reviewed for?\n\n${{ steps.diff.output }}"
    returns: "[Topic]"
    ensures: output != []

  - id: review
    title: Review one topic
    depends_on: choose
    for_each: steps.choose.output
    on_failure: continue
    agent_profile: reviewer-renata
    access: read
    prompt: "List the problems of ${{ item }} in this change.\n\n${{ steps.diff.output }}"
    returns: "[Finding]"

  - id: unreviewed
    title: More than one reviewer failed
    depends_on: review
    when: steps.review.output.count(findings => findings == none) > 1
    stop: failed

  - id: merge
    title: Merge the findings
    depends_on: unreviewed
    stdin: ${{ json(steps.review.output.flat_map(findings => findings ?? []).distinct()) }}
    run: cat > findings.json

  - {id: retrospective, title: Retrospective, depends_on: merge}

invariants:
  - name: at_most_one_review_is_missing
    before: merge
    holds: steps.review.output.count(findings => findings == none) <= 1

tests:
  - name: one reviewer may fail
    answers:
      choose: [correctness, security]
      review[correctness]: [{file: login.py, problem: No test}]
    fails: ["review[security]"]
    expect: [steps.review.output.last() == none, steps.merge.state == done]
  - name: two may not
    answers:
      choose: [correctness, security, documentation]
    fails: ["review[correctness]", "review[security]"]
    expect: [steps.merge.state == skipped]
    ends: failed
