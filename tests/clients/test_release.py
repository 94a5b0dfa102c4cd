"""The latest release, built from git history, beside today's kittyc."""

import json
import subprocess

import pytest
from conftest import REPOSITORY, Project

MISSION = """\
key: ship
steps:
  - {id: prepare, title: Prepare, once: true, run: echo prepare >> ran}
  - {id: draft, title: Draft, depends_on: prepare, agent_profile: scribe-sally}
  - id: build
    title: Build
    depends_on: draft
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    run: test ! -f broken-$KITTYC_WORK_PACKAGE && echo $KITTYC_WORK_PACKAGE >> ran
  - {id: publish, title: Publish, depends_on: sign-off, requires_inputs: channel, run: echo publish >> ran}
  - {id: retrospective, title: Retrospective, depends_on: publish}
audit_steps:
  - {id: sign-off, title: Ship?, depends_on: build, audit: {trigger_mode: manual, enforcement: blocking}}
"""
GLOSSARY = """\
terms:
  - {surface: lane, definition: A column of the board, status: active, confidence: 1.0}
  - {surface: lane, definition: A branch with its worktree, status: active, confidence: 1.0}
"""
POLICY = 'test "planned work is claimed" {\n  lane_edge(planned, claimed) == allow\n}\n'

# A whole run, from its start to its end. WP02 fails until it is repaired.
STEPS = {
    "hand out": "kittyc run mission.yaml --mission demo --json",
    "fail in a package": "kittyc next --agent one --result success --json",
    "ask for approval": "rm broken-WP02 && kittyc resume --json",
    "approve": "kittyc answer approve --json",
    "ask for input": "kittyc resume --json",
    "complete": "kittyc resume --input channel=beta --json",
}

# What is asked after each step of the run. None of these changes it.
QUERIES = [
    "status",
    "status --mission demo",
    "next --mission demo",
    "next --mission demo --agent two",
    "why --mission demo",
    "why build --mission demo",
    "why WP01 --mission demo",
    "replay",
    "check",
]

OTHER_COMMANDS = [
    "check broken.yaml",
    "check --fix",
    "compile mission.yaml",
    "graph mission.yaml",
    "run mission.yaml --dry-run",
    "explain",
    "explain STEP_FAILED",
    "schema",
    "completions bash",
    "test",
    "fmt --check",
    "eval lane_edge --input edge.json --trace",
    "move WP01 --to in_review --mission demo",
    "move WP01 --to done --mission demo",
    "gate tests --mission demo",
    "gate --wp WP02 --mission demo --dry-run",
    "glossary list",
    "glossary list --drafts",
    "glossary check text.md --candidates",
    "glossary resolve lane 1",
    "retrospect summary",
    "retrospect show",
    "retrospect accept --all",
    "retrospect reject --all",
    "retrospect synthesize",
    "retrospect calibrate",
    "resume --mission nothing",
    "frobnicate",
    "init",
]


@pytest.fixture(scope="module")
def released_bin():
    folder = subprocess.check_output([REPOSITORY / ".ci/released"], text=True).strip()
    return f"{folder}/target/debug"


def with_mission(folder):
    project = Project(folder)
    project.write("mission.yaml", MISSION)
    project.write(".kittify/charter/charter.md", "---\nmode: autonomous\n---\n")
    # A command of two parts gives `gate` a warning to print.
    project.write(".kittify/kittyc.yaml", "review: {command: 'true && true'}\n")
    project.write("broken-WP02", "")
    for package in ("WP01", "WP02"):
        project.write(f"kitty-specs/demo/tasks/{package}.md", f"---\nwork_package_id: {package}\n---\n")
    return project


def printed(project, script):
    return json.loads(project.start(script).communicate(timeout=300)[0])


def without_budget_warnings(said):
    """The release warns of every gate whose budget is unknown. That is no fault, so today's kittyc does not."""
    if "warnings" in said:
        said["warnings"] = [each for each in said["warnings"] if "budget is unknown" not in each["message"]]
    return said


def is_promised(path):
    """A JSON Schema must go on naming each key. How it judges their values follows `check`, and has its own test."""
    return not path.startswith(".schema.") or path.split(".")[-2] == "properties"


def fields(value, path=""):
    """The path of each field. The items of a list share one."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


@pytest.mark.parametrize("last_released_step", list(STEPS)[:-1])
def test_today_finishes_a_run_that_the_release_started(tmp_path, released_bin, last_released_step):
    project = with_mission(tmp_path.resolve())
    is_released = True
    for step, script in STEPS.items():
        if is_released:
            script = f"export PATH={released_bin}:$PATH; {script}"
        said = printed(project, script)
        if step == "fail in a package":
            assert said["kind"] == "blocked"
            assert "WP02" in said["reason"]
        is_released = is_released and step != last_released_step

    assert said["next"]["kind"] == "terminal"
    assert (project.root / "ran").read_text().split() == ["prepare", "WP01", "WP02", "publish"]
    assert project.json("replay --check")["changed"] == []


def test_every_json_field_of_the_release_is_still_printed(tmp_path, released_bin):
    released = with_mission(tmp_path.resolve() / "released")
    released.env["PATH"] = f"{released_bin}:{released.env['PATH']}"
    today = with_mission(tmp_path.resolve() / "today")
    scripts = []
    for step in STEPS.values():
        scripts += [step, *(f"kittyc {query} --json" for query in QUERIES)]
    scripts += [f"kittyc {command} --json" for command in OTHER_COMMANDS]
    for project in (released, today):
        project.write(".kittify/glossaries/team_domain.yaml", GLOSSARY)
        project.write(".kittify/policy/team.kitty", POLICY)
        project.write("broken.yaml", "key: broken\nsteps:\n  - {id: a, depends_on: b}\n  - {id: a}\n")
        project.write("edge.json", '{"from": "planned", "to": "claimed"}')
        project.write("text.md", 'Each lane has a "merge queue".\n')

    missing = {}
    for script in scripts:
        promised = set(filter(is_promised, fields(without_budget_warnings(printed(released, script)))))
        lost = promised - set(fields(printed(today, script)))
        if lost:
            missing[script] = sorted(lost)
    assert missing == {}


def test_the_release_refuses_a_run_that_it_would_misread_and_opens_the_others(tmp_path, released_bin):
    project = with_mission(tmp_path.resolve())
    project.write("loop.yaml", MISSION.replace("once: true", "until: round == 2, rounds: 2"))
    project.sh("kittyc run mission.yaml --mission demo", 3)
    project.sh("kittyc run loop.yaml --mission looping", 3)

    released = f"{released_bin}/kittyc"
    assert printed(project, f"{released} next --mission demo --json")["step_id"] == "draft"
    assert printed(project, f"{released} resume --mission looping --json")["result"] == "error"
    assert (project.root / "ran").read_text().split() == ["prepare"] * 3


def test_a_run_of_the_release_goes_on_without_keys_that_it_ignored(tmp_path, released_bin):
    project = with_mission(tmp_path.resolve())
    project.write("mission.yaml", MISSION.replace("scribe-sally", "scribe-sally, returns: Int, until: done"))
    project.sh(f"{released_bin}/kittyc run mission.yaml --mission demo", 3)

    said = printed(project, "rm broken-WP02; kittyc next --agent one --result success --note Prose --json")

    assert said["decision_id"] == "audit:sign-off"
