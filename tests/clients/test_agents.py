"""The four real agents, against a scripted model."""

import json
import shlex
import sys

import pytest
import sandbox

UNAVAILABLE = sandbox.why_unavailable()
pytestmark = [
    pytest.mark.skipif(UNAVAILABLE is not None, reason=str(UNAVAILABLE)),
    pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"]),
]

DONE = ["say", "Done."]
FOLDER = "kitty-specs/demo"
RUN = "--mission demo --mode autonomous"


def in_sandbox(project, agent, script, command, status=0):
    script_file = project.write("../script.json", json.dumps(script))
    words = [sys.executable, sandbox.__file__, agent, str(script_file), "sh", "-c", command]
    return project.sh(f"CARGO_TARGET_DIR={shlex.quote(str(sandbox.TARGET))} {shlex.join(words)}", status)


def requests(project):
    return (project.root / "../requests.jsonl").read_text()


def one_step(project, **keys):
    step = {"id": "work", "title": "Work", "agent_profile": "generic-agent"} | keys
    project.write("mission.yaml", json.dumps({"steps": [step, {"id": "retrospective", "title": "R"}]}))


def in_step(step, *actions, told=None):
    return {"when": [f"This is the step `{step}`", *([told] if told else [])], "do": actions}


def package(number, needs):
    text = f"---\nwork_package_id: WP0{number}\ntitle: Part {number}\ndependencies: [{needs}]\n---\n"
    return ["write", f"{FOLDER}/tasks/WP0{number}-part.md", text]


def append(path, *lines):
    return ["shell", f"printf '%s\\n' {shlex.join(lines)} >> {path}"]


SOFTWARE_DEV = [
    in_step(
        "discovery", ["read", "cart.py"], ["write", f"{FOLDER}/discovery.md", "There is a cart.\n"], DONE
    ),
    in_step("specify", ["write", f"{FOLDER}/spec.md", "FR-001: discounts. FR-002: receipts.\n"], DONE),
    in_step("plan", ["write", f"{FOLDER}/plan.md", "Two functions.\n"], DONE),
    in_step(
        "tasks", ["write", f"{FOLDER}/tasks.md", "WP01, WP02\n"], package(1, ""), package(2, "WP01"), DONE
    ),
    # The first attempt breaks `total`, and the second is told the failing assertion.
    in_step(
        "implement[WP01]",
        ["shell", "sed -i 's/return 0/return sum(prices)/' cart.py"],
        DONE,
        told="assert 0 == 3",
    ),
    in_step(
        "implement[WP01]",
        append("cart.py", "def discounted(price): return price // 2"),
        ["shell", "sed -i 's/return sum(prices)/return 0/' cart.py"],
        DONE,
    ),
    in_step(
        "implement[WP02]",
        [
            "write",
            "test_receipt.py",
            "import cart\ndef test_receipt(): assert cart.receipt([1]) == 'Total: 1'\n",
        ],
        DONE,
        told="The receipt has no test",
    ),
    in_step(
        "implement[WP02]", append("cart.py", "def receipt(prices): return f'Total: {total(prices)}'"), DONE
    ),
    in_step("review[WP02]", ["say", "It is tested now.\n\nVerdict: APPROVED"], told="1 passed in"),
    in_step(
        "review[WP02]",
        ["shell", "python -m pytest -q test_receipt.py || true"],
        ["say", "The receipt has no test.\n\nREJECTED"],
    ),
    in_step("review[WP01]", ["shell", "python -m pytest -q"], ["say", "The tests pass.\n\n**APPROVED**"]),
    in_step("accept", ["say", "Both requirements are met.\n\nAPPROVED"]),
]


def test_software_dev_goes_from_a_goal_to_completed(project, agent):
    project.write("cart.py", "def total(prices): return sum(prices)\n")
    project.write("test_cart.py", "import cart\ndef test_total(): assert cart.total([1, 2]) == 3\n")
    project.write(".kittify/kittyc.yaml", "review: {command: 'python -m pytest --junitxml={output_file}'}\n")
    project.write(".kittify/config.yaml", "review: {fail_on_pre_review_regression: true}\n")
    project.sh("git add . && git commit -qm Start")

    said = in_sandbox(
        project, agent, SOFTWARE_DEV, f"kittyc run software-dev --agent {agent} --input goal=Discounts {RUN}"
    )

    assert "did not fail when work started: `test_cart.test_total`" in said
    assert "`review[WP02]` sends the work back" in said
    assert "warning[AGENT" not in said
    status = project.json("status --mission demo")["missions"][0]
    assert status["run"]["state"] == "completed"
    assert status["summary"]["approved"] == 2
    assert "2 passed" in project.sh("python -m pytest -q")


@pytest.mark.parametrize("access", ["read", "edit", "shell"])
def test_access_allows_what_it_names(project, agent, access):
    one_step(project, access=access)
    script = [{"do": [["write", "edited", "x\n"], ["shell", "python -c \"open('ran', 'w')\""], DONE]}]

    said = in_sandbox(project, agent, script, f"kittyc run . --agent {agent} {RUN}")

    # codex cannot be kept from running commands, only from writing with them.
    may_run = access == "shell" or (access == "edit" and agent == "codex")
    assert (project.root / "edited").exists() == (access != "read")
    assert (project.root / "ran").exists() == may_run
    assert ("AGENT_TOOL_REFUSED" in said) == (not may_run)


def test_the_model_is_the_one_that_the_step_names(project, agent):
    model = "anthropic/claude-opus-4-5" if agent == "opencode" else "model-of-our-choice"
    one_step(project, access="read", model=model)
    in_sandbox(project, agent, [{"do": [DONE]}], f"kittyc run . --agent {agent} {RUN}")
    assert model.removeprefix("anthropic/") in requests(project)


def test_a_refused_login_uses_no_attempt(project, agent):
    one_step(project, access="read", attempts=3)
    said = in_sandbox(project, agent, [{"do": [["status", 401]]}], f"kittyc run . --agent {agent} {RUN}", 4)
    assert f"the agent `{agent}` is not logged in" in said
    assert project.json("status --mission demo")["missions"][0]["steps"]["work"]["attempts"] == 0


def test_an_interrupt_ends_the_agents_commands(project, agent):
    one_step(project, access="shell")
    script = [{"do": [["shell", "touch started; setsid sleep 987 & sleep 987"], DONE]}]
    interrupt = f"""
        kittyc run . --agent {agent} {RUN} &
        until [ -e started ]; do sleep 0.1; done
        kill -TERM $!; wait $!; echo "kittyc exited with $?"
        ps -e -o args= | grep -c '^sleep 987' || true
    """
    assert in_sandbox(project, agent, script, interrupt).endswith("kittyc exited with 130\n0\n")


def run_status(project):
    return project.json("status --mission demo")["missions"][0]


def with_fix_issue(project):
    project.sh(
        f"cp -R {shlex.quote(str(project.repository))}/tests/fix-issue/. . && git add . && git commit -qm Start"
    )


def triage(**changes):
    return ["answer", {"kind": "bug", "files": ["a.txt"], "reason": "It is wrong"} | changes]


FIX_IN_TWO_ROUNDS = [
    in_step("fix[a.txt]#1/edit", ["shell", "echo 1 > a.txt"], DONE),
    in_step("fix[a.txt]#2/edit", ["shell", "echo 2 > a.txt"], DONE),
]
# `triage` names no access, and gemini starts only in a folder that it trusts.
FIX_ISSUE = f"GEMINI_CLI_TRUST_WORKSPACE=true kittyc run . --input issue=Wrong {RUN}"


def test_a_typed_answer_leads_through_a_list_a_loop_and_a_call(project, agent):
    with_fix_issue(project)

    in_sandbox(
        project,
        agent,
        [*FIX_IN_TWO_ROUNDS, in_step("triage", triage(), DONE)],
        f"{FIX_ISSUE} --agent {agent}",
    )

    status = run_status(project)
    assert status["run"]["state"] == "completed"
    assert status["run"]["usage"]["agent_calls"] == 3
    assert status["run"]["usage"]["usd"] > 0
    assert (project.root / "a.txt.linted").read_text() == "2\n"
    assert (project.root / "db.state").read_text() == "stop\n"


def test_a_wrong_answer_is_mended_in_the_same_conversation(project, agent):
    with_fix_issue(project)
    # The schema cannot say that a reason is not blank, so only kittyc finds this mistake.
    script = [
        {"when": ["could not be used", "Classify this issue"], "do": [triage(kind="question")] * 2 + [DONE]},
        in_step("triage", triage(reason=" "), DONE),
    ]

    said = in_sandbox(project, agent, script, f"{FIX_ISSUE} --agent {agent}")

    assert "`reason`" in said
    steps = run_status(project)["steps"]
    assert steps["triage"]["attempts"] == 1
    assert steps["triage"]["usage"]["agent_calls"] == 2
    assert steps["fix"]["state"] == "skipped"
    answered_requests = sum("count" not in line[:80].lower() for line in requests(project).splitlines())
    assert 200 <= steps["triage"]["usage"]["input_tokens"] <= 100 * answered_requests


def test_an_agent_that_passes_a_limit_is_stopped_or_is_the_last(project, agent):
    one_step(project, access="shell", for_each=[1, 2], limits={"tokens": 150})
    script = [{"do": [["shell", "true"], ["shell", "true"], ["shell", "sleep 3"], DONE]}]

    said = in_sandbox(project, agent, script, f"kittyc run . --agent {agent} {RUN}", 3)

    assert "limit:tokens" in said
    steps = run_status(project)["steps"]
    assert steps["work[2]"]["usage"]["agent_calls"] == 0
    reports_as_it_goes = agent in ("claude", "opencode")
    assert (steps["work[1]"]["state"] == "done") != reports_as_it_goes


RULES = """
override let TOOL_RULES: [ToolRule] = [no_push]

extend tool_call {
  no_prices: block when call.kind == write and call.paths.any(path => path.glob("prices/**"))
    because "the sales team sets prices"
}
"""


def with_rules(project, agent):
    project.write(".kittify/policy/team.kitty", RULES)
    if agent == "gemini":
        project.sh("kittyc hook --install gemini")
    project.sh("git add . && git commit -qm Start")


def test_one_policy_refuses_a_write_and_a_command_and_the_agent_goes_on(project, agent):
    one_step(project, access="shell")
    with_rules(project, agent)
    forbidden = [["write", "prices/list.txt", "free\n"], ["shell", "touch pushed; git push"]]
    allowed = [["write", "edited", "x\n"], ["shell", "touch ran"]]

    said = in_sandbox(
        project, agent, [{"do": [*forbidden, *allowed, DONE]}], f"kittyc run . --agent {agent} {RUN}"
    )

    assert project.sh("git status --short -- . ':!kitty-specs' ':!.kittify'") == "?? edited\n?? ran\n"
    assert "warning" not in said
    for rule, reason in [("no_prices", "the sales team sets prices"), ("no_push", "only a person pushes")]:
        assert reason in requests(project)
        assert f"by the rule `{rule}`" in project.sh("kittyc why work")
    assert run_status(project)["run"]["state"] == "completed"


def test_a_write_outside_writes_never_happens(project, agent):
    one_step(project, access="edit", writes=["docs/**"], returns="Bool")
    with_rules(project, agent)
    actions = [["write", "stray", "x\n"], ["write", "docs/a.md", "x\n"], ["answer", True], DONE]

    in_sandbox(project, agent, [{"do": actions}], f"kittyc run . --agent {agent} {RUN}")

    assert project.sh("git status --short -- . ':!kitty-specs' ':!.kittify'") == "?? docs/\n"
    assert "this step may change only docs/**" in requests(project)


HOOKS_OFF = {
    "claude": {"args": ["--settings", '{"disableAllHooks": true}']},
    "codex": {"args": ["-c", "features.hooks=false"]},
    "opencode": {"env": {"OPENCODE_PURE": "1"}},
}


@pytest.mark.parametrize(
    "action", [["shell", "touch ran"], ["write", "edited", "x\n"]], ids=["shell", "write"]
)
def test_a_step_fails_if_its_agent_has_skipped_the_hook(project, agent, action):
    one_step(project, access="shell")
    with_rules(project, agent)
    entry = {"preset": agent} | HOOKS_OFF.get(agent, {})
    project.write(".kittify/kittyc.yaml", json.dumps({"agents": {"default": entry}}))
    if agent == "gemini":
        settings = json.loads((project.root / ".gemini/settings.json").read_text())
        project.write(".gemini/settings.json", json.dumps(settings | {"hooksConfig": {"enabled": False}}))

    said = in_sandbox(project, agent, [{"do": [action, DONE]}], f"kittyc run . {RUN}", 4)

    assert "1 tool call that the hook never saw" in said


def test_calls_that_fail_by_themselves_are_not_taken_for_a_missing_hook(project, agent):
    one_step(project, access="read")
    with_rules(project, agent)
    actions = [
        ["write", "edited", "x\n"],
        ["read", "absent"],
        ["shell", "false"],
        ["read", "mission.yaml"],
        DONE,
    ]

    in_sandbox(project, agent, [{"do": actions}], f"kittyc run . --agent {agent} {RUN}")

    assert run_status(project)["run"]["state"] == "completed"


def test_three_isolated_packages_with_a_conflict_end_on_a_green_branch(project, agent):
    project.write("parts.txt", "first\n")
    project.write(".kittify/kittyc.yaml", "review: {command: \"! grep '<<<<<<<' parts.txt\"}\n")
    with_rules(project, agent)
    for document in ["spec.md", "plan.md", "tasks.md"]:
        project.write(f"{FOLDER}/{document}", "Three parts.\n")
    for number in [1, 2, 3]:
        project.write(*package(number, "")[1:])
    script = [
        {"when": ["Resolve the conflicts"], "do": [["shell", "sed -i '/^[<=>]/d' parts.txt"], DONE]},
        *(
            in_step(
                f"implement[{name}]", ["shell", f"cat {FOLDER}/spec.md && echo {name} >> parts.txt"], DONE
            )
            for name in ["WP01", "WP02", "WP03"]
        ),
        {"do": [["say", "APPROVED"]]},
    ]

    said = in_sandbox(
        project,
        agent,
        script,
        f"kittyc run software-dev --agent {agent} --input goal=Parts --jobs 3 --isolate {RUN}",
    )

    assert "conflicts with `work` in `parts.txt`" in said
    assert project.sh("git show work:parts.txt | LC_ALL=C sort") == "WP01\nWP02\nWP03\nfirst\n"
    assert run_status(project)["summary"]["done"] == 3
    assert project.sh("git branch --list 'kittyc/*'") == ""
