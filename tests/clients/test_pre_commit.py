"""The hooks, under the real pre-commit."""

MISSION = """key: ship
steps:
  - {id: a, title: A, run: make, when: READY, depends_on: [%s]}
  - {id: retrospective, title: Retrospective, depends_on: [a]}
"""


def test_hooks_stop_what_is_broken(project):
    # The published hooks, with the binary that is already built in place of a new one.
    hooks = (project.repository / ".pre-commit-hooks.yaml").read_text()
    project.write("../hooks/.pre-commit-hooks.yaml", hooks.replace("language: rust", "language: system"))
    identity = "-c user.name=tester -c user.email=tester@example.com"
    revision = project.sh(
        f"cd ../hooks; git init -q; git add .; git {identity} commit -qm Hooks; git rev-parse HEAD"
    )
    chosen = "[{id: kittyc-check}, {id: kittyc-fmt}]"
    project.write(
        ".pre-commit-config.yaml", f"repos: [{{repo: ../hooks, rev: '{revision.strip()}', hooks: {chosen}}}]"
    )
    project.sh("pre-commit install")
    commit = "git add . && git commit -qm Change"

    project.write(".kittify/policy/ready.kitty", "let READY = true\n")
    project.write(".kittify/missions/ship/mission.yaml", MISSION % "retrospective")
    assert "MISSION_DEPENDENCY_CYCLE" in project.sh(commit, status=1)
    project.write(".kittify/missions/ship/mission.yaml", MISSION % "")
    project.sh(commit)

    project.write(".kittify/policy/ready.kitty", "let READY = 1\n")
    assert "ship/mission.yaml:3" in project.sh(commit, status=1)
    policy = project.write(".kittify/policy/ready.kitty", "let   READY=false")
    project.sh(commit, status=1)
    assert policy.read_text() == "let READY = false\n"
    project.sh(commit)
