"""Seeded projects of any size."""

import itertools
import json
import random
import re
import shutil
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROUND = ["planned", "claimed", "in_progress", "for_review", "in_review"]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def ulid(number: int) -> str:
    return f"01K{number:023d}"


def meta(root: Path, number: int) -> str:
    slug = f"mission-{number}"
    write(
        root / f"kitty-specs/{slug}/meta.json", json.dumps({"mission_id": ulid(number), "mission_slug": slug})
    )
    return slug


def mission(root: Path, steps: int, binding: str = "agent_profile: researcher-robbie") -> Path:
    """A chain, whose last step is the retrospective."""
    text = 'mission:\n  key: chain\n  name: Chain\n  version: "1.0.0"\nsteps:\n'
    for number in range(steps):
        is_last = number == steps - 1
        text += f"  - id: {'retrospective' if is_last else f's{number}'}\n    title: Step {number}\n"
        text += f"    depends_on: [s{number - 1}]\n" if number else ""
        text += "" if is_last else f"    {binding}\n"
    path = root / ".kittify/missions/chain/mission.yaml"
    write(path, text)
    return path


def true_steps(root: Path, count: int) -> None:
    """The same chain of `true` commands for kittyc, make and Spec Kit."""
    mission(root, count + 1, "run: 'true'")
    rules = "".join(f"s{number}: s{number - 1}\n\t@true\n" for number in range(count, 0, -1)) + "s0:\n"
    write(root / "Makefile", rules)
    # make starts a simple command by itself, and gives one with a `;` to the shell.
    write(root / "with-shell.mk", rules.replace("true", "true;"))
    workflow = {
        "schema_version": "1.0",
        "workflow": {"id": "chain", "name": "Chain", "version": "1.0.0"},
        "steps": [{"id": f"s{number}", "type": "shell", "run": "true"} for number in range(count)],
    }
    write(root / "workflow.yml", json.dumps(workflow))
    (root / ".specify").mkdir()


def work_packages(root: Path, count: int) -> None:
    """A git repository whose mission builds and reviews each package. Each depends on the one before."""
    mission_text = """\
key: packages
steps:
  - id: build
    title: Build
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    run: "true"
  - id: review
    title: Review
    depends_on: [build]
    for_each: work_packages
    lanes: {start: in_review, done: approved}
    run: "true"
  - {id: retrospective, title: Retrospective, depends_on: [review]}
"""
    write(root / "mission.yaml", mission_text)
    for number in range(1, count + 1):
        needs = f"WP{number - 1:02}" if number > 1 else ""
        text = f"---\nwork_package_id: WP{number:02}\ndependencies: [{needs}]\n---\n"
        write(root / f"kitty-specs/demo/tasks/WP{number:02}-part.md", text)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)


def moves(slug: str, count: int, padding: int) -> Iterator[str]:
    """Eight work packages that go to review and back, in the rows that Spec Kitty writes."""
    for number in range(count):
        turn = number // 8
        row = {
            "actor": "tester",
            "at": (datetime(2026, 5, 1, tzinfo=UTC) + timedelta(seconds=number, microseconds=1)).isoformat(),
            "event_id": ulid(number),
            "evidence": None,
            "execution_mode": "worktree",
            "force": False,
            "from_lane": ROUND[(turn - 1) % 5] if turn else "genesis",
            "mission_slug": slug,
            "policy_metadata": {f"note_{n}": "a few words about this move" for n in range(padding)},
            "reason": None,
            "review_ref": None,
            "to_lane": ROUND[turn % 5],
            "wp_id": f"WP0{number % 8}",
        }
        yield json.dumps(row) + "\n"


def logs(root: Path, missions: int, events: int, padding: int = 9) -> None:
    for number in range(missions):
        slug = meta(root, number)
        write(root / f"kitty-specs/{slug}/status.events.jsonl", "".join(moves(slug, events, padding)))


def records(root: Path, missions: int, findings: int) -> None:
    at, actor = "'2026-05-01T10:00:00+00:00'", "{kind: runtime, id: runner}"
    for number in range(missions):
        identity = ulid(number)
        text = f"""schema_version: '1'
mission:
  mission_id: {identity}
  mid8: {identity[:8]}
  mission_slug: {meta(root, number)}
  mission_type: chain
  mission_started_at: {at}
mode: {{value: autonomous, source_signal: {{kind: explicit_flag, evidence: autonomous}}}}
status: completed
started_at: {at}
completed_at: {at}
actor: {actor}
provenance: {{authored_by: {actor}, runtime_version: '1', written_at: {at}, schema_version: '1'}}
not_helpful:
"""
        for finding in range(findings):
            text += f"""- id: F-{finding}
  target:
    kind: doctrine_tactic
    urn: doctrine:tactic:t{(number * finding) % 97}
  note: It was shown to the step, and the step had no use for it.
  provenance:
    source_mission_id: {identity}
    evidence_event_ids:
    - {ulid(finding)}
    actor:
      kind: agent
      id: finder
    captured_at: {at}
"""
        write(root / f".kittify/missions/{identity}/retrospective.yaml", text)


def glossary(root: Path, terms: int, megabytes: int) -> None:
    """A third of the terms have two words. One word of the text in twenty is a term."""
    rng = random.Random(1)

    def words(count: int) -> list[str]:
        return ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(3, 9))) for _ in range(count)]

    common = words(3000)
    surfaces = {
        f"{word}x {rng.choice(common)}" if at % 3 == 0 else f"{word}x" for at, word in enumerate(words(terms))
    }
    entries = (
        f"  - surface: {term}\n    definition: What it means.\n    status: active\n"
        for term in sorted(surfaces)
    )
    write(root / ".kittify/glossaries/team_domain.yaml", "terms:\n" + "".join(entries))
    prose = rng.choices(common, k=143_000) + rng.choices(sorted(surfaces), k=7_000)
    rng.shuffle(prose)
    page = "".join(word + rng.choices([" ", ", ", ".\n"], [10, 1, 1])[0] for word in prose)
    write(root / "text.md", page[:1_000_000] * megabytes)


def reading_steps(root: Path, steps: int, has_glossary: bool) -> None:
    """Each step reads 200 KB of Markdown. Three of the 10,000 terms are ambiguous, so the Markdown is parsed too."""
    glossary(root, terms=10_000, megabytes=1)
    terms = root / ".kittify/glossaries/team_domain.yaml"
    ambiguous = [
        f"  - {{surface: {term}, definition: {sense}, status: active}}\n"
        for term in ("lane", "board", "run")
        for sense in ("One thing", "Another")
    ]
    write(terms, terms.read_text() + "".join(ambiguous))
    if not has_glossary:
        terms.unlink()
    forms = ["{}", "{}", "- {}", "- **A lane** on the board: {}", "{} `run --all`", "\n## {}\n"]
    lines = (root / "text.md").read_text().splitlines()
    write(
        root / "spec.md",
        "\n".join(form.format(line) for form, line in zip(itertools.cycle(forms), lines))[:200_000],
    )
    write(root / ".kittify/kittyc.yaml", "agents: {default: {command: [echo, Done.]}}\n")
    mission(root, steps + 1, "agent_profile: researcher-robbie\n    reads: spec.md")


def messy_attempts(root: Path, attempts: int) -> None:
    """Each step passes at its fourth attempt. Each attempt makes ten tool calls, of which three fail."""
    events: list[object] = []
    for call in range(10):
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": f"make part{call}"}}
        printed = f"error: cannot open src/STEP/part{call}.rs:{call}" if call < 3 else "ok"
        result = {"type": "tool_result", "tool_use_id": call, "is_error": call < 3, "content": printed}
        events += [
            {"type": "assistant", "message": {"content": [use]}},
            {"type": "user", "message": {"content": [result]}},
        ]
    events.append({"type": "result", "is_error": False, "result": "Done."})
    write(root / "stream.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    write(root / "agent.sh", 'sed "s/STEP/$KITTYC_STEP-$KITTYC_ATTEMPT/" stream.jsonl\n')
    write(root / ".kittify/kittyc.yaml", "agents: {default: {command: [sh, agent.sh], stream: claude}}\n")
    keys = ["agent_profile: researcher-robbie", "attempts: 4", "verify: test $KITTYC_ATTEMPT = 4"]
    mission(root, attempts // 4 + 1, "\n    ".join(keys))


def proposals(root: Path, count: int) -> None:
    """Of four kinds. One in a hundred shares its key with another."""

    def proposal(number: int) -> dict[str, object]:
        key = f"key-{number - 1 if number % 100 == 1 else number}"
        edge = {"from_node": "action:chain/s0", "to_node": key, "kind": "scope"}
        kind = ["add_edge", "remove_edge", "add_glossary_term", "synthesize_tactic"][number % 4]
        fields = [{"term_key": key, "definition": "A sense."}, {"artifact_id": key, "body": "A rule."}]
        return {"id": str(number), "kind": kind, **({"edge": edge} if number % 4 < 2 else fields[number % 2])}

    write(root / "proposals.json", json.dumps({"proposals": [proposal(number) for number in range(count)]}))


def rules(root: Path, count: int) -> None:
    """Each can fire, together they answer every input, and an invariant holds of them."""
    lines = [
        f'  r{n}: {n % 7 + 1} when size < {10 * n} and team == "t{n % 20}" and lane != {ROUND[n % 5]} and not urgent\n'
        for n in range(count - 2)
    ]
    head = "classify wide(size: Int, team: Text?, lane: Lane, urgent: Bool) -> Int {\n"
    tail = "  rushed: 0 when urgent\n  rest: 9 when not urgent\n}\ninvariant calm on wide: urgent or result > 0\n"
    write(root / ".kittify/policy/wide.kitty", head + "".join(lines) + tail)


def agent_stream(root: Path, agent: str, megabytes: int, added_lines: int) -> int:
    """A mission whose agent prints a recorded turn again and again, with new ids. Returns the bytes.

    The turn's tool inputs and errors each name a `.txt` file, and get `added_lines` of source code after it.
    """
    recording = Path(__file__).parents[1] / f"tests/streams/{agent}/finished.jsonl"
    source_line = r" let value = read(\"some line of source code\");\n"
    turn = recording.read_text().replace(".txt", ".txt" + source_line * added_lines)
    call_id = re.compile(r"toolu_|item_|_file_(?=\d)")
    size = 0
    with (root / "stream.jsonl").open("w") as stream:
        while size < megabytes * 10**6:
            size += stream.write(call_id.sub(rf"\g<0>{size}_", turn))
    write(
        root / ".kittify/kittyc.yaml",
        f"agents: {{default: {{command: [cat, stream.jsonl], stream: {agent}}}}}",
    )
    mission(root, 2)
    return size


def repeating(root: Path, keys: str) -> None:
    """A mission whose one step prints a number and is repeated as `keys` say. The next step reads its output."""
    text = f"""\
key: repeat
steps:
  - {{id: list, title: List, run: cat items.json, returns: "[Int]"}}
  - {{id: work, title: Work, depends_on: list, run: echo 1, returns: Int, {keys}}}
  - {{id: read, title: Read, depends_on: work, stdin: "${{{{ steps.work.output }}}}", run: cat}}
  - {{id: retrospective, title: Retrospective, depends_on: read}}
"""
    write(root / "mission.yaml", text)


def items(root: Path, count: int) -> None:
    write(root / "items.json", json.dumps(list(range(count))))
    repeating(root, f"for_each: steps.list.output, max_items: {count}")


def rounds(root: Path, count: int) -> None:
    write(root / "items.json", "[]")
    repeating(root, f"until: round == {count}, rounds: {count}")


def mission_tests(root: Path, count: int) -> None:
    """The mission of `tests/fix-issue`, with tests that each take two files through two rounds."""
    shutil.copytree(Path(__file__).parents[1] / "tests/fix-issue", root, dirs_exist_ok=True)
    text = (root / "mission.yaml").read_text().partition("tests:")[0] + "tests:\n"
    for number in range(count):
        text += f"""\
  - name: test {number}
    inputs: {{issue: Issue {number}}}
    answers:
      triage: {{kind: bug, files: [a{number}.rs, b{number}.rs], reason: It fails}}
      test: {{each: [{{failing: 1}}, {{failing: 0}}, {{failing: 2}}, {{failing: 0}}]}}
    expect: [steps.lint.state == done, steps.tidy.state == done]
"""
    write(root / "mission.yaml", text)


AUDIT = "audit: {trigger_mode: manual, enforcement: blocking}"
APPROVED_FIRST = "{name: approved_first, before: publish, holds: steps.approval.approved}"


def missions_with_invariants() -> Iterator[tuple[str, str]]:
    """The name and the text of each example and built-in mission that has any."""
    repository = Path(__file__).parent.parent
    for path in sorted(
        [*repository.glob("examples/*/mission.yaml"), *repository.glob("stdlib/missions/*/mission.yaml")]
    ):
        text = path.read_text()
        if "\ninvariants:" in text:
            # A copy of a built-in mission may not have its key.
            yield f"`{path.parent.name}`", text.replace("\n  key: ", "\n  key: copy-of-")


def without_invariants(mission: str) -> str:
    return re.sub(r"^invariants:\n(  .*\n)+", "", mission, flags=re.MULTILINE)


def release_after(steps: list[str], last: list[str], invariant: str) -> str:
    """A mission of these steps, an approval that waits for the last of them, and a publish."""
    publish = "{id: publish, title: Publish, depends_on: approval, run: 'true', once: true}"
    listed = "".join(
        f"  - {step}\n"
        for step in [*steps, publish, "{id: retrospective, title: Retrospective, depends_on: publish}"]
    )
    audit = f"{{id: approval, title: Publish?, depends_on: [{', '.join(last)}], {AUDIT}}}"
    return f"key: chain\nmax_parallel: 60\nsteps:\n{listed}audit_steps:\n  - {audit}\ninvariants:\n  - {invariant}\n"


def parallel_steps(count: int, at_end: bool = False) -> str:
    steps = [f"{{id: s{number}, title: Step, run: 'true', attempts: 3}}" for number in range(count)]
    published = "{name: approved, at: end, holds: steps.publish.state == pending or steps.approval.approved}"
    return release_after(
        steps, [f"s{number}" for number in range(count)], published if at_end else APPROVED_FIRST
    )


def branch_on_a_review() -> str:
    """The verdicts are read with many regexes, whose automata would take long to compare."""
    steps = ["{id: review, title: Review, agent_profile: reviewer-renata}"]
    for verdict in ("approves", "refuses"):
        when = f"review_{verdict}(steps.review.output)"
        steps.append(f"{{id: {verdict}, title: Step, depends_on: review, when: {when}, run: 'true'}}")
    return release_after(steps, ["approves", "refuses"], APPROVED_FIRST)


def beyond_the_budget() -> str:
    """The invariant holds, and names 60 parallel steps that may each end in two ways."""
    names = [f"s{number}" for number in range(60)]
    steps = [f"{{id: {name}, title: Step, run: 'true', on_failure: continue}}" for name in names]
    holds = " and ".join(f"steps.{name}.state != running" for name in names)
    return release_after(steps, names, f"{{name: quiet, at: end, holds: {holds}}}")


def proved_chain(root: Path, count: int) -> Path:
    steps = ["{id: s0, title: Step, agent_profile: researcher-robbie, access: read}"]
    for number in range(1, count - 3):
        steps.append(
            f"{{id: s{number}, title: Step, depends_on: s{number - 1}, agent_profile: researcher-robbie, access: read}}"
        )
    path = root / ".kittify/missions/chain/mission.yaml"
    write(path, release_after(steps, [f"s{count - 4}"], APPROVED_FIRST))
    return path


def commit(root: Path) -> None:
    """Makes a git repository of the project, with all its files committed."""
    for arguments in (
        "init --quiet",
        "config user.name bench",
        "config user.email bench@example.com",
        "config gc.auto 0",
        "add .",
        "commit --quiet --message=Start",
    ):
        subprocess.run(["git", *arguments.split()], cwd=root, check=True)


def hooked_agent(root: Path, calls: int) -> None:
    """A mission `demo` whose agent times the hook, and writes the seconds of an allowed and a refused call to `times.json`."""
    agent = f"""\
import json, statistics, subprocess, time

def seconds(command, status):
    call = json.dumps({{"tool_name": "Bash", "tool_input": {{"command": command}}}}).encode()
    start = time.perf_counter()
    assert subprocess.run(["kittyc", "hook"], input=call, capture_output=True).returncode == status
    return time.perf_counter() - start

times = {{
    name: statistics.median(seconds(command, status) for _ in range({calls}))
    for name, command, status in [("allows", "cargo test", 0), ("refuses", "git push", 2)]
}}
json.dump(times, open("times.json", "w"))
"""
    write(root / "agent.py", agent)
    write(root / ".kittify/kittyc.yaml", "agents: {default: {command: [python, agent.py]}}")
    rules = "override let TOOL_RULES: [ToolRule] = [no_push, no_secrets, no_self_edits]"
    write(root / ".kittify/policy/tools.kitty", rules)
    mission(root, 2)


def many_files(root: Path, count: int, steps: int) -> None:
    """A repository with two missions, in which each step edits one file. Only `watched` has its changes checked."""
    for number in range(count):
        write(root / f"src/{number // 100}/{number}.txt", f"File {number}\n")
    for name, writes in (("watched", ", writes: [src/**]"), ("unwatched", "")):
        text = "steps:\n"
        for number in range(steps):
            text += f"  - {{id: s{number}, title: Edit, run: echo more >> src/0/{number}.txt{writes}}}\n"
        write(root / f"{name}/mission.yaml", text + "  - {id: retrospective, title: Retrospective}\n")
    commit(root)


def independent_packages(root: Path, count: int, seconds: int) -> None:
    """A planned `software-dev` mission `demo`, whose agent takes that long to build a package and reviews at once."""
    agent = (
        f"[ $KITTYC_STEP != implement ] || {{ sleep {seconds}; touch $KITTYC_WORK_PACKAGE; }}; echo APPROVED"
    )
    write(root / "agent.sh", agent)
    write(
        root / ".kittify/kittyc.yaml",
        "agents: {default: {command: [sh, agent.sh]}}\nreview: {command: 'true'}",
    )
    for document in ("spec.md", "plan.md", "tasks.md"):
        write(root / f"kitty-specs/demo/{document}", "Written.\n")
    for number in range(1, count + 1):
        write(
            root / f"kitty-specs/demo/tasks/WP{number:02}.md", f"---\nwork_package_id: WP{number:02}\n---\n"
        )
    commit(root)
