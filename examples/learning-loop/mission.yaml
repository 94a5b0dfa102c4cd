mission:
  key: shop
  name: Build a shop
  version: 1.0.0
  description: The agent makes the same mistakes again and again, until the project has learned to warn it.

steps:
  - id: plan
    title: Write the work packages
    run: sh plan.sh

  - id: implement
    title: Build a work package
    depends_on: [plan]
    agent_profile: implementer-ivan
    prompt: Build ${{ work_package.title }}, with its migration.
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}

  - id: review
    title: Review a work package
    depends_on: [implement]
    agent_profile: reviewer-renata
    prompt: Review ${{ work_package.title }}. End with APPROVED or REJECTED.
    for_each: work_packages
    lanes: {start: in_review, done: approved, failed: planned}
    ensures: review_approves(output)
    rework: implement
    attempts: 3

  - id: retrospective
    title: Retrospective
    depends_on: [review]
