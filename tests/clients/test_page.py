"""The page of `kittyc ui`, in headless Chromium against the real binary.

With KITTYC_SCREENSHOTS set to a folder, each view that a test reaches is saved there.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
RETROSPECTIVE = "  - {id: retrospective, title: Retrospective}\n"
AUDIT = "audit: {trigger_mode: manual, enforcement: blocking}"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need Debian's `chromium`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Any error of a script, and anything that the content security policy blocks, fails the test."""
    context = browser.new_context(viewport={"width": 1360, "height": 1000}, locale="en-GB", timezone_id="UTC")
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and errors.append(message.text)
    )
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def ui(project, page):
    """Starts the server, and opens the page at a place."""
    server = subprocess.Popen(
        ["kittyc", "ui", "--no-open"], cwd=project.root, env=project.env, stdout=subprocess.PIPE, text=True
    )
    address = server.stdout.readline().strip()

    def open_at(place=""):
        page.goto(f"{address}#{place}")
        return server

    yield open_at
    server.kill()
    server.wait()
    for mission in project.root.glob("kitty-specs/*"):
        project.start(f"kittyc cancel --no-cleanup --mission {mission.name}").communicate()


def screenshots(page, name):
    folder = os.environ.get("KITTYC_SCREENSHOTS")
    if not folder:
        return
    size = page.viewport_size
    for scheme, suffix, other_size in [
        ("dark", "-dark", size),
        ("light", "-narrow", {"width": 390, "height": 800}),
        ("light", "", size),
    ]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(other_size)
        page.wait_for_timeout(300)
        page.screenshot(path=Path(folder, f"{name}{suffix}.png"))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    return page.locator(".tabs").get_by_role("link", name=name)


def expect_state(page, step, state):
    expect(page.locator(f'.graph [data-step="{step}"]')).to_have_attribute(
        "aria-label", re.compile(f", {state}$")
    )


def expect_run(page, state):
    expect(page.get_by_role("status")).to_have_text(state)


def expect_no_sideways_scroll(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(size)


def deeds(project, slug):
    """What people have done, by the log."""
    lines = (project.root / f"kitty-specs/{slug}/status.events.jsonl").read_text().splitlines()
    rows = [(row.get("event_type"), row.get("payload", {})) for row in map(json.loads, lines)]
    return [
        (kind, payload["actor"]["actor_id"])
        for kind, payload in rows
        if payload.get("actor", {}).get("actor_type") == "human"
    ]


def test_software_dev_is_followed_signed_off_given_a_higher_limit_and_canceled(project, page, ui):
    agent = json.dumps(str(Path(__file__).with_name("shop_agent.py")))
    project.write("cart.py", "def total(prices):\n    return sum(prices)\n")
    project.write(
        ".kittify/kittyc.yaml",
        f"agents: {{default: {{command: [python, {agent}], stream: claude}}}}\nlimits: {{usd: 1}}\nreview: {{command: 'true'}}\n",
    )
    project.sh("git add . && git commit -qm 'Add a cart'")
    project.sh(
        "kittyc run software-dev --mission discount-codes --input goal=Discounts --input sign_off=true --jobs 3 --isolate",
        3,
    )

    ui()
    page.get_by_role("link", name="discount-codes").click()
    question = page.locator(".question")
    expect(question).to_contain_text("Is the specification right?")
    expect(question).to_contain_text("kitty-specs/discount-codes/spec.md")
    expect(question).to_contain_text("A code takes a percentage off the total.")
    question.locator(".links").get_by_role("link", name="specify").click()
    expect(page.locator(".patch")).to_contain_text("+One code counts for each order.")
    screenshots(page, "approval")
    page.keyboard.press("Escape")
    expect_no_sideways_scroll(page)
    question.get_by_label("Note").fill("Reads well")
    button(page, "Approve").click()
    expect(question).to_contain_text("Is the plan right?")
    button(page, "Approve").click()

    expect(question).to_contain_text("has reached its limit")
    screenshots(page, "limit")
    question.get_by_label("New limit").fill("0.5")
    button(page, "Raise the limit").click()
    expect(question.get_by_role("alert")).to_contain_text("above the 1 that has been used")
    question.get_by_label("New limit").fill("20")
    button(page, "Raise the limit").click()

    for package in ["WP01", "WP02", "WP03"]:
        expect_state(page, f"implement[{package}]", "running")
    (project.root.parent / "go-WP01").touch()
    expect_state(page, "review[WP01]", "done")
    page.locator('[data-step="implement[WP02]"]').click()
    expect(page.get_by_label("Transcript")).to_contain_text("FAILED test_cart.py::test_discount")
    expect(page.locator(".panel")).to_contain_text("its process is alive")
    screenshots(page, "running")
    tab(page, "Prompt").click()
    expect(page.locator(".panel")).to_contain_text("Implement a work package")
    page.locator('[data-step="review[WP01]"]').click()
    tab(page, "Decisions").click()
    expect(page.locator(".panel")).to_contain_text(re.compile(r"By the rule \w+ \S+lanes\.kitty:\d+"))
    screenshots(page, "decisions")
    page.keyboard.press("Escape")
    tab(page, "Board").click()
    expect(page.get_by_role("region", name="In progress")).to_contain_text("Apply a code")
    expect(page.get_by_role("region", name="Done")).to_contain_text("Store the codes")
    screenshots(page, "board")
    expect_no_sideways_scroll(page)

    button(page, "Cancel run…").click()
    page.get_by_label("Reason").fill("The plan has changed")
    screenshots(page, "cancel")
    button(page, "Cancel the run").click()
    expect_run(page, "Canceled")
    tab(page, "Timeline").click()
    expect(page.locator(".timeline .total")).to_contain_text("$1.50")
    expect(page.locator("main")).to_contain_text("Reads well")
    screenshots(page, "timeline")
    expect_no_sideways_scroll(page)

    status = project.json("status --mission discount-codes")["missions"][0]
    assert status["run"]["state"] == "canceled"
    assert [worktree["step_id"] for worktree in status["worktrees"]] == ["implement[WP02]", "implement[WP03]"]
    assert (project.root / "codes.py").exists() and not (project.root / "receipt.py").exists()
    answered_and_resumed = [("DecisionInputAnswered", "tester"), ("MissionRunResumed", "tester")]
    assert deeds(project, "discount-codes")[1:] == answered_and_resumed * 3 + [
        ("MissionRunCancelRequested", "tester")
    ]


def test_the_list_is_empty_at_first_and_then_puts_what_waits_for_a_person_on_top(project, page, ui):
    server = ui()
    expect(page.locator(".empty")).to_contain_text("software-dev")
    screenshots(page, "empty")
    for slug, step, status in [
        ("a-done", "run: 'true'", 0),
        ("b-failed", "run: 'false'", 4),
        ("c-asks", "run: 'true', requires_inputs: name", 3),
    ]:
        project.write(
            f"{slug}.yaml", f"key: {slug[2:]}\nsteps:\n  - {{id: work, title: Work, {step}}}\n{RETROSPECTIVE}"
        )
        project.sh(f"kittyc run {slug}.yaml --mission {slug} --mode autonomous", status)
    project.write("kitty-specs/d-damaged/status.events.jsonl", "<<<<<<< HEAD\n{}\n")
    expect(page.locator(".mission-row .strong")).to_have_text(["c-asks", "b-failed", "d-damaged", "a-done"])
    screenshots(page, "list")
    expect_no_sideways_scroll(page)
    page.get_by_label("Filter the missions").fill("damag")
    page.locator(".mission-row").click()
    expect(page.get_by_role("alert")).to_contain_text("status.events.jsonl")
    screenshots(page, "damaged")

    page.go_back()
    expect(page.locator(".mission-row")).to_have_count(4)
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("lost its connection")
    expect(page.locator(".mission-row")).to_have_count(4)


def test_an_input_and_a_term_are_answered_with_the_keyboard_alone(project, page, ui):
    senses = "".join(
        f"- {{surface: lane, definition: {sense}, status: active}}\n"
        for sense in ["A column of the board", "A part of a road"]
    )
    project.write(".kittify/glossaries/team_domain.yaml", f"terms:\n{senses}")
    project.write(".kittify/kittyc.yaml", "agents: {default: {command: [echo, Done]}}")
    step = "{id: pick, title: Pick a lane, agent_profile: scribe-sally, critical_step: true, requires_inputs: name}"
    project.write("mission.yaml", f"key: pick\nsteps:\n  - {step}\n{RETROSPECTIVE}")
    project.sh("kittyc run mission.yaml --mission demo --mode autonomous", 3)

    def tab_to(locator):
        expect(locator).to_be_visible()
        for _ in range(30):
            if locator.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"the keyboard does not reach {locator}")

    ui("mission=demo")
    tab_to(page.get_by_label("Answer"))
    page.keyboard.type("--help")
    tab_to(button(page, "Send the answer"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("A column of the board"))
    page.keyboard.press("ArrowDown")
    screenshots(page, "term")
    tab_to(button(page, "Settle the term"))
    page.keyboard.press("Enter")
    expect_run(page, "Completed")
    assert project.json("glossary list")["terms"][0]["definition"] == "A part of a road"

    step_link = page.locator('[data-step="pick"]')
    tab_to(step_link)
    page.keyboard.press("Enter")
    expect(page.locator(".panel")).to_be_focused()
    tab(page, "Attempts").press("Enter")
    expect(page.locator(".panel")).to_contain_text("tester answered --help")
    page.keyboard.press("Escape")
    expect(step_link).to_be_focused()


def test_a_rejection_meets_the_approval_policy_and_sends_its_note_back(project, page, ui):
    project.write(
        ".kittify/policy/rules.kitty",
        'extend approval {\n  once_only: files.all(file => file.path != "second") because "ask the lead"\n}\n',
    )
    build = """if [ -n "$KITTYC_FEEDBACK" ]; then echo "$KITTYC_FEEDBACK" > second; fi"""
    project.write("build.sh", build)
    project.write(
        "mission.yaml",
        f"key: ship\nsteps:\n  - {{id: build, title: Build, run: sh build.sh}}\n{RETROSPECTIVE}"
        f"audit_steps:\n  - {{id: ok, title: Ship it?, depends_on: build, rework: build, attempts: 2, {AUDIT}}}\n",
    )
    project.sh("kittyc run mission.yaml --mission demo --mode autonomous", 3)

    ui("mission=demo")
    expect(page.locator(".question")).to_contain_text("Reject sends the work back")
    page.get_by_label("Note").fill("-- too slow")
    button(page, "Reject").click()
    expect(page.locator(".question")).to_contain_text("Reject ends the run for good")
    assert "-- too slow" in (project.root / "second").read_text()
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("ask the lead")
    expect(page.get_by_role("alert")).to_contain_text("once_only")


def test_a_failed_run_with_groups_and_rounds_is_edited_and_resumed(project, page, ui):
    mission = f"""key: fix
steps:
  - id: fix
    title: Fix each file
    for_each: [cart.py, receipt.py]
    until: round == 2
    rounds: 3
    steps:
      - {{id: edit, title: Edit, run: echo edited}}
      - {{id: test, title: Test, depends_on: edit, run: echo tested}}
  - {{id: lint, title: Lint, depends_on: fix, run: 'echo "line too long" >&2; exit 1', attempts: 2}}
  - {{id: docs, title: Build the manual, depends_on: fix, run: 'true'}}
{RETROSPECTIVE}"""
    project.write("mission.yaml", mission)
    project.sh("kittyc run mission.yaml --mission demo --mode autonomous", 4)

    ui("mission=demo")
    expect_state(page, "fix[receipt.py]#2/test", "done")
    expect_state(page, "lint", "failed")
    page.get_by_role("link", name="Open the step").click()
    expect(page.get_by_label("Transcript")).to_contain_text("line too long")
    tab(page, "Attempts").click()
    expect(page.locator(".entry-card")).to_have_count(2)
    screenshots(page, "failed")
    project.write("mission.yaml", mission.replace("exit 1", "exit 0"))
    button(page, "Accept the edit and resume").click()
    expect_run(page, "Completed")


def test_a_proposal_is_accepted(project, page, ui):
    shutil.copytree(project.repository / "examples/learning-loop", project.root, dirs_exist_ok=True)
    project.sh("git add . && git commit -qm Start && kittyc run . --mission first")
    pending = project.json("status --mission first")["missions"][0]["retrospective"]["proposals_pending"]

    ui("mission=first&view=retrospective")
    expect(button(page, "Accept")).to_have_count(pending)
    screenshots(page, "retrospective")
    expect_no_sideways_scroll(page)
    button(page, "Accept").first.click()
    expect(page.locator(".proposal").first).to_contain_text("Acceptedby tester")
    assert project.json("status --mission first")["missions"][0]["retrospective"]["proposals_accepted"] == 1


def test_a_live_transcript_is_followed_and_a_reader_who_scrolls_up_stays_there(project, page, ui):
    project.write(
        "talk.sh",
        "seq 100000; for word in second third; do until [ -e $word ]; do sleep 0.05; done; echo $word; done",
    )
    project.write(
        "mission.yaml", f"key: talk\nsteps:\n  - {{id: talk, title: Talk, run: sh talk.sh}}\n{RETROSPECTIVE}"
    )
    run = project.start("kittyc run mission.yaml --mission demo --mode autonomous")
    while not (project.root / "kitty-specs/demo/meta.json").exists():
        time.sleep(0.05)

    ui("mission=demo&step=talk")
    transcript = page.get_by_label("Transcript")
    distance_to_end = "element => element.scrollHeight - element.scrollTop - element.clientHeight"
    expect(transcript).to_contain_text("100000")
    project.write("second", "")
    expect(transcript).to_contain_text("second")
    assert transcript.evaluate(distance_to_end) < 8

    transcript.evaluate("element => { element.scrollTop = 500 }")
    page.wait_for_function("() => new Promise(requestAnimationFrame)")
    project.write("third", "")
    expect(transcript).to_contain_text("third")
    expect_run(page, "Completed")
    assert transcript.evaluate("element => element.scrollTop") == 500
    while (earlier := page.get_by_role("button", name="Show earlier output")).count():
        label = earlier.text_content()
        earlier.click()
        expect(page.get_by_role("button", name=label, exact=True)).to_have_count(0)
    assert transcript.inner_text().split() == [*map(str, range(1, 100001)), "second", "third"]
    assert run.wait() == 0


def test_text_stays_text_on_the_page_and_in_the_export(project, page, ui):
    markup = "</script><img src=x onerror=alert(1)><!--"
    project.write("markup", markup)
    project.write("agent.sh", 'cat > /dev/null; cp markup "<b>.html"; cat markup; echo " said $API_TOKEN"')
    project.write(".kittify/kittyc.yaml", "agents: {default: {command: [sh, agent.sh]}}")
    step = json.dumps(
        {"id": "constructor", "title": markup, "agent_profile": "scribe-sally", "prompt": f"Asked {markup}"}
    )
    project.write(
        "mission.yaml",
        f"key: text\nsteps:\n  - {step}\n{RETROSPECTIVE}audit_steps:\n  - {{id: ok, title: Fine?, depends_on: constructor, {AUDIT}}}\n",
    )
    project.sh("API_TOKEN=not-for-your-eyes kittyc run mission.yaml --mission demo --mode autonomous", 3)
    project.sh("kittyc ui --export brief.html && kittyc ui --export full.html --transcripts")

    def read_the_step():
        expect(page.locator(".graph")).to_contain_text(markup)
        page.locator('[data-step="constructor"]').click()
        for name, text in [
            ("Transcript", f"{markup} said ***"),
            ("Prompt", f"Asked {markup}"),
            ("Changes", "<b>.html"),
            ("Changes", f"+{markup}"),
        ]:
            tab(page, name).click()
            expect(page.locator(".panel-body")).to_contain_text(text)
        expect(page.locator("img, b")).to_have_count(0)

    ui("mission=demo")
    read_the_step()

    requests = []
    page.goto("about:blank")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((project.root / "full.html").as_uri())
    read_the_step()
    expect(page.get_by_role("button", name=re.compile("Approve|Cancel|Resume"))).to_have_count(0)
    page.goto((project.root / "brief.html").as_uri() + "#step=constructor&tab=transcript")
    expect(page.locator(".export-note")).to_contain_text("It leaves out the prompts and transcripts")
    expect(page.locator(".panel")).to_contain_text("This file leaves out prompts and transcripts")
    screenshots(page, "export")
    assert all(url.startswith("file:") for url in requests)
    brief = (project.root / "brief.html").read_text()
    assert "Asked " not in brief and "said **" not in brief and str(project.root) not in brief


def test_a_wide_graph_fits_the_window_and_a_last_rejection_is_confirmed(project, page, ui):
    checks = "".join(
        f"  - {{id: check{number}, title: Check {number}, run: 'true'}}\n" for number in range(8)
    )
    items = "  - {id: each, title: Translate, for_each: [src/a b.rs, 日本語, c, d], run: echo done}\n"
    chain = "  - {id: pack, title: Pack, depends_on: check0, run: 'true'}\n"
    audit = f"audit_steps:\n  - {{id: ok, title: Ship it?, depends_on: [pack, each], {AUDIT}}}\n"
    project.write("mission.yaml", f"key: wide\nsteps:\n{checks}{items}{chain}{RETROSPECTIVE}{audit}")
    project.sh("kittyc run mission.yaml --mission demo --mode autonomous", 3)

    ui("mission=demo")
    graph = page.locator(".graph")
    expect(graph).to_contain_text("日本語")
    assert graph.evaluate("graph => graph.scrollWidth <= graph.clientWidth")
    button(page, "Reject").dblclick()
    expect_run(page, "Paused")
    screenshots(page, "confirm")
    button(page, "Yes, reject and end the run").click()
    expect_run(page, "Rejected")
    screenshots(page, "wide")
