"""Questions and live lines, on a terminal."""

import pexpect

MISSION = """key: ship
steps:
  - {id: build, title: Build it, run: 'until test -f built; do sleep 0.05; done'}
  - {id: publish, title: Publish, run: touch published, depends_on: ok}
  - {id: retrospective, title: Retrospective, depends_on: publish}
audit_steps:
  - {id: ok, title: Ship it?, depends_on: build, audit: {trigger_mode: manual, enforcement: blocking}}
"""


def on_terminal(project, command, columns=100, **env):
    env = project.env | {"TERM": "xterm"} | env
    return pexpect.spawn("sh", ["-c", f"exec {command}"], cwd=project.root, env=env, dimensions=(24, columns))


def test_an_audit_takes_only_what_is_typed_at_it(project):
    project.write("mission.yaml", MISSION)
    run = on_terminal(project, "kittyc run mission.yaml")
    run.expect("build: Build it")
    run.sendline("approve")
    run.expect("approve")
    project.write("built", "")
    for asked, typed in [("Type `approve` or `reject`", "jobs"), ("not `jobs`", ""), ("later", "Reject")]:
        run.expect(asked)
        if typed:
            run.sendline(typed)
    run.expect("Note")
    run.sendline("too soon")
    run.expect("AUDIT_REJECTED")
    assert run.wait() == 4 and not (project.root / "published").exists()


def at_the_audit(project):
    project.write("mission.yaml", MISSION)
    project.write("built", "")
    run = on_terminal(project, "kittyc run mission.yaml --mode autonomous")
    run.expect("empty to answer later")
    return run


def test_a_run_at_its_prompt_goes_on_after_an_answer_from_elsewhere(project):
    run = at_the_audit(project)
    project.sh("kittyc answer approve")
    run.expect("is complete")
    assert run.wait() == 0 and (project.root / "published").exists()


def test_a_run_at_its_prompt_can_be_canceled_from_elsewhere(project):
    run = at_the_audit(project)
    project.sh("kittyc cancel")
    run.expect("RUN_CANCELED")
    assert run.wait() == 4


def test_ctrl_d_answers_later_and_ctrl_c_interrupts(project):
    for key, said, status in [("d", "Paused for an answer", 3), ("c", "INTERRUPTED", 130)]:
        run = at_the_audit(project)
        run.sendcontrol(key)
        run.expect(said)
        assert run.wait() == status


def test_a_term_is_settled_by_its_number(project):
    senses = "".join(
        f"- {{surface: lane, definition: {sense}, status: active}}\n" for sense in ["One", "Two"]
    )
    project.write(".kittify/glossaries/team_domain.yaml", f"terms:\n{senses}")
    step = "{id: a, title: Pick a lane, agent_profile: scribe-sally, critical_step: true}"
    project.write("mission.yaml", f"steps: [{step}, {{id: retrospective, title: R}}]")
    run = on_terminal(project, "kittyc run mission.yaml")
    run.expect("2. Two.*A number, or your own definition")
    for slip in ["c", "no"]:
        run.sendline(slip)
        run.expect(f"`{slip}` is no definition.*A number, or your own definition")
    run.sendline("2")
    run.expect("waits for an agent")
    assert run.wait() == 3 and project.json("glossary list")["terms"][0]["definition"] == "Two"


def test_no_color_and_a_narrow_terminal(project):
    project.write("mission.yaml", "steps: [{id: retrospective, title: R, depends_on: nope}]")
    assert b"\x1b[" in on_terminal(project, "kittyc check").read()
    plain = on_terminal(project, "kittyc check", columns=20, NO_COLOR="1").read()
    assert b"\x1b" not in plain and b"no step has the id `nope`" in plain


def test_a_missing_goal_is_asked_for_and_the_agent_shows_what_it_is_doing(project):
    stream = project.repository / "tests/streams/claude/finished.jsonl"
    first_call = f"cat > prompt; sed '/\"tool_use\"/q' '{stream}'; sleep 600"
    project.write("agent.sh", first_call)
    project.write(".kittify/kittyc.yaml", "agents: {default: {preset: claude, command: [sh, agent.sh]}}")
    run = on_terminal(project, "kittyc run software-dev")
    run.expect("What should be built.*empty to answer later")
    run.sendline("A shopping cart")
    run.expect("Understand the goal.*Write /project/out.txt")
    run.sendintr()
    run.expect("INTERRUPTED")
    assert "The goal: A shopping cart" in (project.root / "prompt").read_text()
