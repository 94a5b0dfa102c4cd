"""Side by side with the real Spec Kitty, in one project."""

import fcntl
import importlib.util
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import can_run

OFFLINE = "SPEC_KITTY_NO_UPGRADE_CHECK=1 SPEC_KITTY_ENABLE_SAAS_SYNC=0 SPEC_KITTY_SYNC_DISABLE=1"
STATUS = f"{OFFLINE} spec-kitty agent status"
LOG = "kitty-specs/demo/status.events.jsonl"
LOCK = ".git/spec-kitty-locks/demo.status.lock"


@pytest.fixture
def shared(project):
    """A finished run, and two work packages that kittyc has moved."""
    project.write(".kittify/charter/charter.md", "---\nmode: autonomous\n---\n")
    project.write("mission.yaml", "steps: [{id: a, title: A, run: 'true'}, {id: retrospective, title: R}]")
    project.sh("kittyc run mission.yaml --mission demo")
    for package in ["WP01", "WP02"]:
        front = f"work_package_id: {package}\ntitle: T\ndependencies: []\nsubtasks: []"
        project.write(f"kitty-specs/demo/tasks/{package}-t.md", f"---\n{front}\n---\n")
    for move in ["WP01 --to claimed", "WP01 --to doing", "WP01 --to for_review", "WP02 --to claimed"]:
        project.sh(f"kittyc move {move}")
    return project


def agreed_lanes(project):
    theirs = json.loads((project.root / "kitty-specs/demo/status.json").read_text())["work_packages"]
    ours = project.json("status --mission demo")["missions"][0]["work_packages"]
    assert ours == {name: {key: state[key] for key in ours[name]} for name, state in theirs.items()}
    return [state["lane"] for state in ours.values()]


def test_each_reads_what_the_other_wrote(shared):
    shared.sh(f"{STATUS} materialize --mission demo")
    assert agreed_lanes(shared) == ["for_review", "claimed"]
    shared.sh(f"{STATUS} emit WP02 --to in_progress --actor other --mission demo")
    assert agreed_lanes(shared) == ["for_review", "in_progress"]
    shared.sh("kittyc move WP02 --to blocked")
    shared.sh(f"{STATUS} materialize --mission demo && {STATUS} validate --mission demo")
    assert agreed_lanes(shared) == ["for_review", "blocked"]
    assert shared.json("status")["missions"][0]["run"]["state"] == "completed"
    # Spec Kitty has by now installed its own missions in the home folder.
    shared.sh("kittyc check --deny-warnings && kittyc run software-dev --dry-run")


def test_it_reads_a_rollback_and_a_later_approval_as_kittyc_means_them(shared):
    shared.write("kitty-specs/demo/tasks/WP01-t.md", "---\nwork_package_id: WP01\nsubtasks: [T001]\n---\n")
    shared.sh("kittyc move WP01 --to in_review --done && kittyc move WP01 --to planned --review Again")
    shared.sh("kittyc move WP01 --to claimed && kittyc move WP01 --to doing")
    shared.sh("kittyc move WP01 --to approved --review Fine")
    shared.sh(f"{STATUS} materialize --mission demo")
    state = json.loads((shared.root / "kitty-specs/demo/status.json").read_text())["work_packages"]["WP01"]
    assert state["subtasks"] == {"T001": "planned"}
    assert state["review_result"]["verdict"] == "approved"


def test_its_templates_do_not_count_as_written(project):
    package = Path(importlib.util.find_spec("specify_cli").origin).parents[1]
    for name in ["spec", "plan"]:
        template = next(package.glob(f"*/**/software-dev/templates/{name}-template.md"))
        project.write(f"kitty-specs/demo/{name}.md", template.read_text())
    assert project.json("run software-dev --mission demo", 3)["next"]["step_id"] == "discovery"


def test_it_reads_our_records_with_all_their_lists(project):
    project.sh(
        f"cp -R '{project.repository}/examples/learning-loop'/. . && rm -rf kitty-specs .kittify/missions"
    )
    senses = [f"- {{surface: migration, definition: {sense}, status: active}}\n" for sense in ["One", "Two"]]
    project.write(".kittify/glossaries/team_domain.yaml", "terms:\n" + "".join(senses))
    project.sh("kittyc run . --mission first && kittyc retrospect accept --all")
    project.sh("kittyc retrospect synthesize --apply")
    project.sh("kittyc run . --mission second && kittyc retrospect run")
    project.write(
        "read.py",
        "import pathlib\nfrom specify_cli.retrospective.reader import read_record\n"
        "for path in sorted(pathlib.Path('.kittify/missions').glob('*/retrospective.yaml')):\n"
        "    record = read_record(path)\n"
        "    lists = [record.helped, record.not_helpful, record.gaps]\n"
        "    print(record.status, all(lists), [proposal.state.status for proposal in record.proposals])\n",
    )
    assert project.sh(f"{OFFLINE} python read.py") == f"completed True {['applied'] * 4}\ncompleted True []\n"
    summary = json.loads(project.sh(f"{OFFLINE} spec-kitty retrospect summary --json"))["result"]
    assert (summary["completed_count"], summary["malformed"]) == (2, [])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def test_kittyc_waits_for_its_lock(shared):
    shared.write(
        "hold.py",
        "import pathlib, time\nfrom specify_cli.status.locking import feature_status_lock\n"
        "with feature_status_lock(pathlib.Path.cwd(), 'demo'):\n"
        "    pathlib.Path('held').touch()\n"
        "    while pathlib.Path('held').exists(): time.sleep(0.02)\n",
    )
    holder, before = shared.start(f"{OFFLINE} python hold.py"), (shared.root / LOG).read_text()
    wait_for((shared.root / "held").exists)
    mover = shared.start("kittyc move WP02 --to blocked")
    with pytest.raises(subprocess.TimeoutExpired):
        mover.wait(timeout=2)
    assert (shared.root / LOG).read_text() == before
    (shared.root / "held").unlink()
    assert (mover.wait(), holder.wait()) == (0, 0)


@pytest.mark.skipif(not can_run("strace true"), reason="this machine allows no tracing")
def test_it_waits_for_kittycs_lock(shared):
    shared.write(
        "take.py",
        "import pathlib\nfrom specify_cli.status.locking import feature_status_lock\n"
        "with feature_status_lock(pathlib.Path.cwd(), 'demo', timeout=1): print('taken')\n",
    )

    def is_locked():
        with open(shared.root / LOCK, "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    # kittyc syncs the log under the lock. The tracer holds it there until the test has looked.
    stalled = f"strace --daemonize -o /dev/null -P {LOG} -e inject=fsync,fdatasync:delay_enter=300s"
    rows_before = (shared.root / LOG).read_text()
    mover = shared.start(f"exec {stalled} kittyc move WP02 --to blocked")
    wait_for(lambda: (shared.root / LOG).read_text() != rows_before)
    tracer = re.search(r"TracerPid:\s+([1-9]\d*)", Path(f"/proc/{mover.pid}/status").read_text())
    try:
        assert is_locked()
        assert "Timed out" in shared.sh(f"{OFFLINE} python take.py", status=1)
    finally:
        os.kill(int(tracer[1]), signal.SIGKILL)
    assert mover.wait() == 0
    assert shared.sh(f"{OFFLINE} python take.py") == "taken\n"
