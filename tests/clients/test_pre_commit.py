"""The hooks, under the real pre-commit."""

import pytest

MISSION = """key: ship
steps:
  - {id: a, title: A, run: make, when: READY, depends_on: [%s]}
  - {id: retrospective, title: Retrospective, depends_on: [a]}
"""
COMMIT = "git add . && git commit -qm Change"


@pytest.fixture(autouse=True)
def hooks(project):
    """Installs the published hooks, with the binary that is already built in place of a new one."""
    hooks = (project.repository / ".pre-commit-hooks.yaml").read_text()
    project.write("../hooks/.pre-commit-hooks.yaml", hooks.replace("language: rust", "language: system"))
    identity = "-c user.name=tester -c user.email=tester@example.com"
    revision = project.sh(
        f"cd ../hooks; git init -q; git add .; git {identity} commit -qm Hooks; git rev-parse HEAD"
    )
    chosen = "[{id: kittyc-check}, {id: kittyc-fmt}, {id: kittyc-glossary}]"
    project.write(
        ".pre-commit-config.yaml", f"repos: [{{repo: ../hooks, rev: '{revision.strip()}', hooks: {chosen}}}]"
    )
    project.sh("pre-commit install")


def test_hooks_stop_what_is_broken(project):
    project.write(".kittify/policy/ready.kitty", "let READY = true\n")
    project.write(".kittify/missions/ship/mission.yaml", MISSION % "retrospective")
    assert "MISSION_DEPENDENCY_CYCLE" in project.sh(COMMIT, status=1)
    project.write(".kittify/missions/ship/mission.yaml", MISSION % "")
    project.sh(COMMIT)

    project.write(".kittify/policy/ready.kitty", "let READY = 1\n")
    assert "ship/mission.yaml:3" in project.sh(COMMIT, status=1)
    policy = project.write(".kittify/policy/ready.kitty", "let   READY=false")
    project.sh(COMMIT, status=1)
    assert policy.read_text() == "let READY = false\n"
    project.sh(COMMIT)

    policy.unlink()
    assert "POLICY_NAME_UNKNOWN" in project.sh(COMMIT, status=1)


def test_hooks_reach_a_project_in_a_subfolder(project):
    project.write("apps/shop/.kittify/missions/ship/mission.yaml", MISSION % "")
    assert "apps/shop/.kittify/missions/ship/mission.yaml:3" in project.sh(COMMIT, status=1)
    project.write("apps/shop/.kittify/policy/ready.kitty", "let READY = true\n")
    project.write(
        "apps/shop/.kittify/glossaries/team_domain.yaml",
        "terms: [{surface: basket, definition: The old word for a cart, status: deprecated}]",
    )
    project.sh(COMMIT)

    project.write("apps/shop/kitty-specs/cart/spec.md", "Empty the basket.\n")
    assert "`basket` is deprecated" in project.sh(COMMIT, status=1)
