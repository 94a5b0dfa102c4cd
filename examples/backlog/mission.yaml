# Take stories from a backlog, one a round, until none is left. Inside each is a review loop with a score.
key: backlog
policy: |
  type Review { score: Decimal, advice: Text }

steps:
  - id: stories
    title: Work through the backlog
    until: output == 0
    rounds: 20
    returns: Int
    output: steps.count.output
    steps:
      - {id: pick, title: Pick the next story, run: grep -vxFf done.txt backlog.txt | head -1}

      - id: polish
        title: Build until the review is good
        depends_on: pick
        when: steps.pick.output != ""
        until: output.score >= 0.8
        rounds: 3
        returns: Review
        output: steps.review.output
        steps:
          - id: build
            title: Build the story
            agent_profile: implementer-ivan
            access: edit
            prompt: |
              Build this story: ${{ steps.pick.output }}
              ${{ previous?.advice ?? "" }}
          - id: review
            title: Score the work
            depends_on: build
            agent_profile: reviewer-renata
            access: read
            prompt: "Score the work on this story from 0 to 1, and say how to raise the score: ${{ steps.pick.output }}"
            returns: Review

      - {id: tick, title: Tick it off, depends_on: polish, stdin: "${{ steps.pick.output }}\n", run: cat >> done.txt}
      - {id: count, title: Count what is left, depends_on: tick, run: grep -vxFf done.txt backlog.txt | wc -l, returns: Int}

  - {id: retrospective, title: Retrospective, depends_on: stories}

invariants:
  - name: only_good_work_is_ticked_off
    before: tick
    holds: steps.pick.output == "" or steps.review.output.score >= 0.8

tests:
  - name: each story is polished until its score is good
    answers:
      pick: {each: [Log in, Log out]}
      review: {each: [{score: 0.5, advice: Add a test}, {score: 0.9, advice: ""}, {score: 0.8, advice: ""}]}
      count: {each: [1, 0]}
    expect: [steps.stories.rounds == 2]
  - name: a story that never gets good is not ticked off
    answers:
      pick: Log in
      review: {score: 0.5, advice: Add a test}
    expect: [steps.tick.state == pending]
    ends: failed
