"""What kittyc asks of the disk, as the kernel sees it, and a disk that really fills up."""

import re
import shlex

import pytest
from conftest import can_run

UNSHARE = "unshare --map-root-user --mount"
CHAIN = """steps:
  - {id: a, title: A, run: "true"}
  - {id: b, title: B, depends_on: a, run: "true"}
  - {id: c, title: C, depends_on: b, run: "true"}
  - {id: retrospective, title: Retrospective, depends_on: c}
"""


@pytest.mark.skipif(not can_run("strace true"), reason="this machine allows no tracing")
def test_every_event_is_on_disk_before_a_step_starts_or_is_reported(project):
    project.write("mission.yaml", CHAIN)
    traced = "strace -f -y -o ../trace -e trace=write,fsync,fdatasync,execve"
    project.sh(f"{traced} kittyc run mission.yaml --mode autonomous")
    unsynced, acts, syncs_since_start = set(), 0, []
    for line in (project.root.parent / "trace").read_text().splitlines():
        if written := re.search(r" write\(\d+<(.*\.jsonl)>", line):
            unsynced.add(written[1])
        elif synced := re.search(r"sync\(\d+<(.*\.jsonl)>", line):
            unsynced.discard(synced[1])
            syncs_since_start.append(synced[1])
        elif '"-c", "true"' in line or re.search(r'"\s+done [abc] ', line):
            assert not unsynced, line
            acts += 1
            if "done b" in line:
                # The end of `b` and the start of `c` share one sync of the log, and one of its copy.
                assert len(syncs_since_start) == 2
            syncs_since_start = []
    assert acts >= 6


@pytest.mark.skipif(not can_run("strace true"), reason="this machine allows no tracing")
def test_nothing_starts_or_is_reported_after_a_sync_has_failed(project):
    project.write("mission.yaml", "steps: [{id: a, title: A, run: 'true'}, {id: retrospective, title: R}]")
    log = project.root / "kitty-specs/demo/status.events.jsonl"
    failing = f"strace -f -o ../trace -P {log} -e inject=fsync:error=EIO"
    said = project.sh(f"{failing} kittyc run mission.yaml --mission demo --mode autonomous", status=1)
    assert "Input/output error" in said
    assert "done a" not in said
    assert "retrospective.started" not in log.read_text()
    assert "demo is complete" in project.sh("kittyc resume")


@pytest.mark.skipif(not can_run(f"{UNSHARE} mount -t tmpfs none /mnt"), reason="this machine allows no mount")
@pytest.mark.parametrize("free_pages", range(0, 60, 4))
def test_a_run_of_loops_and_calls_goes_on_once_the_disk_has_room_again(project, free_pages):
    run = "kittyc run . --mission demo --input issue=Wrong"
    script = f"""
        set -e
        mount -t tmpfs -o size=8m none .kittify && cd .kittify
        cp -R {project.repository}/tests/fix-issue/. . && git init -q
        head -c {free_pages * 4096} /dev/zero > room
        cat /dev/zero > filler || rm room
        {run} && status=0 || status=$?
        echo "status $status"
        rm filler
        if grep -qs MissionRunStarted kitty-specs/demo/*.jsonl; then kittyc resume --mission demo; else {run}; fi
        kittyc replay --check && kittyc status --mission demo
    """
    said = project.sh(f"{UNSHARE} sh -c {shlex.quote(script)}")
    assert re.search("^status [014]$", said, re.MULTILINE)
    assert "demo: completed" in said
