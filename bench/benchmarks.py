"""Measures kittyc beside its peers, and prints a Markdown table for each group of figures."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import projects
from browser import served
from measure import Cost, Scratch, costs, shown

Row = tuple[str, str, str, str]
New = Callable[[], Scratch]

# kittyc reads missions on several threads if it has several cores, and its peers do not.
ONE_THREAD = "taskset --cpu-list 0"


def beside(work: str, ours: Cost | float, peer: str, theirs: float) -> Row:
    seconds = ours.seconds if isinstance(ours, Cost) else ours
    ratio = theirs / seconds
    if ratio >= 10:
        verdict = f"{ratio:.0f} times faster"
    elif ratio >= 1.05:
        verdict = f"{ratio:.1f} times faster"
    elif ratio > 0.95:
        verdict = "The same"
    else:
        verdict = f"{1 / ratio:.1f} times slower"
    return work, str(ours) if isinstance(ours, Cost) else shown(ours), f"{peer}: {shown(theirs)}", verdict


def growth(
    work: str, new: New, make: Callable[[Path, int], object], size: int, command: str, runs: int = 5
) -> Row:
    both = new(), new()
    for project, count in zip(both, (size // 10, size), strict=True):
        make(project.root, count)
    small, large = costs(both, command, runs)
    ratios = f"{large.seconds / small.seconds:.1f} times the time, {large.mebibytes / small.mebibytes:.1f} times the memory"
    return work, str(large), f"A tenth of it: {small}", ratios


def check(new: New) -> Iterator[Row]:
    project = new()
    projects.mission(project.root, 7)
    yield "`check`, 7 steps", str(project.cost("kittyc check chain", 99)), "", ""
    yield growth("`check`, 10,000 steps", new, projects.mission, 10_000, "kittyc check chain")
    project = new()
    projects.rules(project.root, 200)
    yield "`check`, proving 200 rules", str(project.cost("kittyc check --deny-warnings")), "", ""


def protocol(new: New) -> Iterator[Row]:
    def through_next(start: str, tool: str, flags: str = "") -> float:
        project = new()
        projects.mission(project.root, 6)
        project.output("git", "init")
        report = f"{tool} next --agent one --mission demo --result success --json"
        seconds = project.once(f"{tool} {start} chain --mission demo --json {flags}")
        for _ in range(12):
            seconds += project.once(report)
            if '"terminal"' in project.said:
                return seconds
        raise RuntimeError(f"{tool} did not finish: {project.said}")

    theirs = through_next("mission run", "spec-kitty")
    ours = statistics.median(through_next("run", "kittyc", "--mode autonomous") for _ in range(9))
    yield beside("6 steps, with a call of `next` for each", ours, "Spec Kitty", theirs)


def steps(new: New) -> Iterator[Row]:
    run_chain = "kittyc run chain --mode autonomous"

    def cpu_of_each(count: int, commands: dict[str, str], in_git: bool) -> dict[str, float]:
        """The commands take turns, so that they share any noise."""
        project = new()
        projects.true_steps(project.root, count)
        if in_git:
            project.output("git", "init")
        rounds = [[project.cpu_seconds(command) for command in commands.values()] for _ in range(15)]
        return dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))

    makes = {"make": "make", "make, with a shell for each": "make -f with-shell.mk"}
    spec_kit = {"Spec Kit": "specify workflow run workflow.yml"}
    for count, in_git, peers in ((300, True, makes | spec_kit), (300, False, makes), (6, True, spec_kit)):
        times = cpu_of_each(count, {"kittyc": run_chain} | peers, in_git)
        work = f"CPU of {count} steps of `true`, {'in' if in_git else 'outside'} git"
        yield from (beside(work, times["kittyc"], peer, times[peer]) for peer in peers)
    yield growth("3,000 steps of `true`, outside git", new, projects.true_steps, 3000, run_chain, runs=3)


def flow(new: New) -> Iterator[Row]:
    def log_bytes(project: Scratch) -> int:
        return next(project.root.glob("kitty-specs/*/status.events.jsonl")).stat().st_size

    project = new()
    projects.mission_tests(project.root, 1)
    yield (
        "`check`, 7 steps with types, a loop, a call and a test",
        str(project.cost("kittyc check mission.yaml", 99)),
        "",
        "",
    )
    for name, make in (("items", projects.items), ("rounds", projects.rounds)):
        both = new(), new()
        make(both[0].root, 1_000)
        make(both[1].root, 10_000)
        small, large = costs(both, "kittyc run mission.yaml --mode autonomous --json", runs=3)
        log_ratio = log_bytes(both[1]) / log_bytes(both[0])
        ratios = f"{large.seconds / small.seconds:.1f} times the time, {log_ratio:.1f} times the log"
        yield f"10,000 {name} of `echo`", str(large), f"A tenth of it: {small}", ratios
    yield growth("1,000 tests of that 7-step mission", new, projects.mission_tests, 1_000, "kittyc test")


def proofs(new: New) -> Iterator[Row]:
    def with_and_without(work: str, text: str) -> Row:
        """The difference between the two is the proof."""
        both = new(), new()
        for project, mission in zip(both, (text, projects.without_invariants(text)), strict=True):
            projects.write(project.root / "mission.yaml", mission)
        proved, plain = costs(both, "kittyc check mission.yaml", 21)
        extra = proved.seconds - plain.seconds
        more = f"{shown(extra)} more" if extra > 0.001 else "Within 1 ms"
        return work, str(proved), f"No invariants: {shown(plain.seconds)}", more

    for name, text in projects.missions_with_invariants():
        yield with_and_without(f"`check` proves {name}", text)
    yield with_and_without(
        "`check` proves 60 parallel steps that may fail twice", projects.parallel_steps(60)
    )
    yield with_and_without("The same, and at the end of the run", projects.parallel_steps(60, at_end=True))
    project = new()
    projects.write(project.root / "mission.yaml", projects.branch_on_a_review())
    yield "`check`, a branch on a reviewer's verdict", str(project.cost("kittyc check mission.yaml")), "", ""
    project = new()
    projects.write(project.root / "mission.yaml", projects.beyond_the_budget())
    cost = project.cost("kittyc check mission.yaml", 3)
    assert (
        project.json("kittyc", "check", "mission.yaml", "--json")["warnings"][0]["details"]["reason"]
        == "budget"
    )
    yield "`check` gives up at its budget", str(cost), "", ""


def packages(new: New) -> Iterator[Row]:
    def cpu_seconds(count: int) -> float:
        project = new()
        projects.work_packages(project.root, count)
        seconds = project.cpu_seconds("kittyc run mission.yaml --mission demo --mode autonomous")
        assert project.json("kittyc", "status", "--json")["missions"][0]["summary"]["approved"] == count
        return seconds

    for count in (90, 900):
        rounds = [(cpu_seconds(count // 10), cpu_seconds(count)) for _ in range(3)]
        small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
        yield (
            f"{count} work packages, built and reviewed",
            f"{shown(large)} of CPU",
            f"A tenth of it: {shown(small)}",
            f"{large / small:.1f} times the CPU",
        )


def hook(new: New) -> Iterator[Row]:
    def seconds(rows: int) -> dict[str, float]:
        project = new()
        projects.hooked_agent(project.root, calls=99)
        projects.logs(project.root, missions=1, events=rows, padding=0)
        project.once("kittyc run chain --mission mission-0 --mode autonomous")
        times: dict[str, float] = project.json("cat", "times.json")
        return times

    empty, large = seconds(0), seconds(100_000)
    for answer in large:
        yield beside(
            f"`hook` {answer} a call, with 100,000 rows", large[answer], "An empty log", empty[answer]
        )


def changes(new: New) -> Iterator[Row]:
    steps = 10
    project = new()
    projects.many_files(project.root, 50_000, steps)

    def added_to_a_step() -> float:
        watched, unwatched = (
            project.once(f"kittyc run {name} --mode autonomous") for name in ("./watched", "./unwatched")
        )
        return (watched - unwatched) / steps

    rounds = [(added_to_a_step(), project.once("git status")) for _ in range(9)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    yield beside("A step's changes in 50,000 files, both snapshots", ours, "`git status`", theirs)


def isolation(new: New) -> Iterator[Row]:
    def seconds(jobs: int) -> float:
        project = new()
        projects.independent_packages(project.root, count=8, seconds=5)
        flags = f"--mission demo --input goal=Parts --mode autonomous --isolate --jobs {jobs}"
        elapsed = project.once(f"kittyc run software-dev {flags}")
        assert project.json("kittyc", "status", "--json")["missions"][0]["summary"]["done"] == 8
        return elapsed

    yield beside("8 isolated packages of 5 s each, 8 jobs", seconds(8), "One job", seconds(1))


def decisions(new: New) -> Iterator[Row]:
    for name, times in new().json("kittyc-bench", "decisions").items():
        ours = times.pop("kittyc")
        yield from (beside(f"The decision `{name}`", ours, peer, seconds) for peer, seconds in times.items())
    project = new()
    projects.proposals(project.root, 100_000)
    yield "Conflicts of 100,000 proposals", shown(project.json("kittyc-bench", "conflicts")["check"]), "", ""
    command = "kittyc eval proposal_conflicts --input proposals.json --json"
    yield growth("`eval` of those proposals", new, projects.proposals, 100_000, command)


def status(new: New) -> Iterator[Row]:
    whole, only_logs = new(), new()
    if OPTIONS.logs:
        shutil.copytree(OPTIONS.logs, whole.root / "kitty-specs")
    else:
        projects.logs(whole.root, missions=400, events=63)
    logs = list(whole.root.glob("kitty-specs/*/status.events.jsonl"))
    for log in logs:
        projects.write(only_logs.root / log.relative_to(whole.root), log.read_text())
    imports = (
        "from specify_cli.status.store import read_events\nfrom specify_cli.status.reducer import reduce"
    )
    reducing = "for log in pathlib.Path('kitty-specs').glob('*/status.events.jsonl'): reduce(read_events(log.parent))"

    def one_round() -> list[float]:
        return [
            only_logs.once(f"{ONE_THREAD} kittyc status"),
            whole.once(f"{ONE_THREAD} kittyc status"),
            only_logs.json("kittyc-bench", "validate-logs")["validate"],
            only_logs.python(imports, reducing),
        ]

    rounds = [one_round() for _ in range(9)]
    of_logs, of_whole, validating, reducer = map(statistics.median, zip(*rounds, strict=True))
    work = f"`status` of {len(logs)} logs alone, {sum(log.stat().st_size for log in logs) / 1e6:.1f} MB"
    yield beside(work, of_logs, "Only validating the JSON", validating)
    yield beside(work, of_logs, "Spec Kitty's reducer", reducer)
    work = "`status` with those missions' other files too"
    yield beside(work, of_whole, "Only validating the logs' JSON", validating)
    yield "`replay` of those missions", str(whole.cost(f"{ONE_THREAD} kittyc replay")), "", ""

    def one_log(root: Path, events: int) -> None:
        projects.logs(root, 1, events, padding=0)

    yield growth("`status`, 1,000,000 events", new, one_log, 1_000_000, "kittyc status")


def glossary(new: New) -> Iterator[Row]:
    project = new()
    projects.glossary(project.root, terms=10_000, megabytes=20)
    times = project.json("kittyc-bench", "glossary")
    yield "Scanning for 10,000 terms", f"{20 / times['scan']:.0f} MB/s", "", ""
    yield "The glossary's check of a 4 KB prompt", shown(times["step"]), "", ""

    def terms(root: Path, count: int) -> None:
        projects.glossary(root, count, megabytes=1)

    yield growth(
        "`glossary check`, 1 MB, 100,000 terms", new, terms, 100_000, "kittyc glossary check text.md"
    )


def reads(new: New) -> Iterator[Row]:
    """What 100 more steps cost, so that reading the glossary, which a run does once, is left out."""
    kinds = [(steps, has_glossary) for has_glossary in (True, False) for steps in (1, 101)]
    all_four = [new() for _ in kinds]
    for project, (steps, has_glossary) in zip(all_four, kinds, strict=True):
        projects.reading_steps(project.root, steps, has_glossary)
    command = "kittyc run chain --mode autonomous --json"
    one, many, one_without, many_without = (cost.seconds for cost in costs(all_four, command, runs=7))
    step, step_without = (many - one) / 100, (many_without - one_without) / 100
    yield (
        "A step that reads 200 KB, with 10,000 terms",
        shown(step),
        f"No glossary: {shown(step_without)}",
        f"{shown(step - step_without)} more",
    )
    yield (
        "A run of one such step, which loads the terms",
        shown(one),
        f"No glossary: {shown(one_without)}",
        f"{shown(one - one_without)} more",
    )


def retrospective(new: New) -> Iterator[Row]:
    def finished_run(root: Path, attempts: int) -> None:
        projects.messy_attempts(root, attempts)
        command = ["kittyc", "run", "chain", "--mode", "autonomous"]
        subprocess.run(command, cwd=root, capture_output=True, check=True)

    yield growth("`retrospect run`, 1,000 attempts", new, finished_run, 1_000, "kittyc retrospect run")


def summary(new: New) -> Iterator[Row]:
    project = new()
    projects.records(project.root, missions=200, findings=200)
    assert project.json("kittyc", "retrospect", "summary", "--json")["summary"]["completed_count"] == 200
    work = "assert build_summary(project_path=pathlib.Path.cwd()).completed_count == 200"
    theirs = project.python("from specify_cli.retrospective.summary import build_summary", work)
    yield beside(
        "Summary, 200 missions of 200 findings",
        project.cost(f"{ONE_THREAD} kittyc retrospect summary"),
        "Spec Kitty",
        theirs,
    )


def streams(new: New) -> Iterator[Row]:
    # Short events cost the most time, and long ones the most memory.
    for length, added_lines in (("short", 0), ("long", 80)):
        for agent in ("claude", "codex", "gemini", "opencode"):
            project = new()
            size = projects.agent_stream(project.root, agent, megabytes=100, added_lines=added_lines)
            cost = project.cost("kittyc run chain --mode autonomous", runs=3)
            yield (
                f"100 MB of {agent}'s {length} events",
                f"{cost}, {size / 1e6 / cost.seconds:.0f} MB/s",
                "",
                "",
            )


def editor(new: New) -> Iterator[Row]:
    for steps in (100, 1000):
        project = new()
        latency = project.edit_latency(projects.mission(project.root, steps))
        yield f"Edit to diagnostics, {steps:,} steps, p95", shown(latency), "", ""
    project = new()
    latency = project.edit_latency(projects.proved_chain(project.root, 100), is_valid=True)
    yield "Edit to diagnostics, 100 steps and an invariant, p95", shown(latency), "", ""


def page(new: New) -> Iterator[Row]:
    run_chain = "kittyc run chain --mode autonomous --mission"

    project = new()
    projects.logs(project.root, missions=400, events=63)
    with served(project) as ui:
        yield "The page lists 400 Spec Kitty missions", str(ui.cost("", "li:nth-child(400)", "")), "", ""

    project = new()
    projects.mission(project.root, 7, "run: 'true'")
    for number in range(400):
        project.once(f"{run_chain} m{number}")
    with served(project) as ui:
        yield "The page lists 400 runs", str(ui.cost("", "li:nth-child(400)", "")), "", ""

    project = new()
    projects.mission(project.root, 1000, "run: 'true'")
    project.once(f"{run_chain} demo")
    with served(project) as ui:
        for view in ("graph", "timeline"):
            cost = ui.cost(f"mission=demo&view={view}", '[data-step="retrospective"]', "")
            yield f"The page shows the {view} of 1,000 steps", str(cost), "", ""

    project = new()
    projects.agent_stream(project.root, "claude", megabytes=100, added_lines=0)
    project.once(f"{run_chain} demo")
    with served(project) as ui:
        cost = ui.cost("mission=demo&step=s0", ".message:last-child", "All done.")
        yield "The page opens a 100 MB transcript at its end", str(cost), "", ""

    project = new()
    projects.mission(project.root, 11, "run: until test -e $KITTYC_STEP; do sleep 0.01; done")
    with (
        subprocess.Popen(
            f"{run_chain} demo --json".split(), cwd=project.root, env=project.env, stdout=subprocess.DEVNULL
        ),
        served(project) as ui,
    ):
        ui.cost("mission=demo", ".heading", "0 of ", runs=1)
        delay = ui.longest_delay([project.root / f"s{number}" for number in range(9)])
        (project.root / "s9").touch()
        yield "From a step's end to the page, the longest of 9", shown(delay), "", ""


GROUPS = {
    group.__name__: group
    for group in [
        check,
        steps,
        protocol,
        flow,
        proofs,
        packages,
        hook,
        changes,
        isolation,
        decisions,
        status,
        glossary,
        reads,
        retrospective,
        summary,
        streams,
        editor,
        page,
    ]
}
PARSER = argparse.ArgumentParser(prog="bench/run", description=__doc__)
PARSER.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
PARSER.add_argument("--logs", type=Path, help="a real kitty-specs folder, in place of generated logs")
OPTIONS = PARSER.parse_args()

for name in OPTIONS.only:
    print(f"\n## {name}\n\n| Work | kittyc | Beside | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in GROUPS[name](lambda: Scratch(Path(tempfile.mkdtemp(dir=folder)))):
            print(f"| {' | '.join(row)} |", flush=True)
