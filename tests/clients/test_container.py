"""In a process namespace, where the session has the id 0 and the parent is out of sight or has changed signals."""

import shlex
import subprocess

import pytest

UNSHARE = "unshare --map-root-user --pid --fork --kill-child --mount-proc"
SLEEPS_ONCE = "test -f pid || { echo $$ > pid; exec sleep 600; }"
RUN = "kittyc run mission.yaml --mode autonomous"
CRASH = f"""
    {RUN} &
    until [ -s pid ] && [ -s "$(find .kittify/runtime -name alive)" ]; do sleep 0.01; done
    kill -KILL $!; wait $!
"""

pytestmark = pytest.mark.skipif(
    subprocess.call(f"{UNSHARE} true", shell=True) != 0, reason="this machine allows no process namespace"
)


def with_step(project, command):
    step = f"{{id: a, title: A, timeout: 60s, run: '{command}'}}"
    project.write("mission.yaml", f"steps: [{step}, {{id: retrospective, title: R}}]")


def contained(script):
    return f"{UNSHARE} bash -c {shlex.quote(script)}"


@pytest.mark.parametrize("parent", ["", "env --ignore-signal=CHLD"])
def test_a_step_is_seen_to_end(project, parent):
    with_step(project, "exit 7")
    assert "exited with status 7" in project.sh(f"{UNSHARE} {parent} {RUN}", 4)


def test_term_interrupts_though_the_parent_blocked_it(project):
    with_step(project, "kill -TERM $PPID; sleep 600")
    assert "was interrupted" in project.sh(f"{UNSHARE} env --block-signal=TERM {RUN}", 130)


def test_resume_stops_what_a_killed_run_left(project):
    with_step(project, SLEEPS_ONCE)
    after = (
        "echo session $(ps -o sid= -p $(cat pid)); kittyc resume && ! ps -o stat= -p $(cat pid) | grep -v Z"
    )
    said = project.sh(contained(CRASH + after))
    assert "session 0\n" in said and "stopping what is left of `a`" in said


def test_resume_spares_a_process_with_the_same_id_in_another_container(project):
    with_step(project, SLEEPS_ONCE)
    project.write(
        "second.sh",
        """
        read wanted < pid
        until true & wait $!; [ $! -ge $((wanted - 1)) ]; do :; done
        set -m; sleep 600 & set +m
        KITTYC_CLOCK_SPEED=100 kittyc resume
        echo resumed $?, spared $(ps -o comm= -p $wanted)
    """,
    )
    # The second lies inside the first, which keeps the step alive for as long as it takes.
    said = project.sh(contained(f"{CRASH} {UNSHARE} bash second.sh; true"))
    assert "resumed 3, spared sleep\n" in said
