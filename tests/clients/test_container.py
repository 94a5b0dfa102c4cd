"""In a process namespace, where the session and the process group have the id 0 and the parent is out of sight."""

import shlex
import subprocess

import pytest

UNSHARE = "unshare --map-root-user --pid --fork --kill-child --mount-proc"

pytestmark = pytest.mark.skipif(
    subprocess.call(f"{UNSHARE} true", shell=True) != 0,
    reason="this machine allows no process namespace",
)


def test_kittyc_runs_steps_as_the_first_process(project):
    project.sh("kittyc init")
    assert "| Hello, world" in project.sh(f"{UNSHARE} kittyc run hello --verbose --mode autonomous")


def test_resume_stops_what_a_killed_run_left(project):
    step = "{id: a, title: A, run: 'test -f pid || { echo $$ > pid; exec sleep 600; }'}"
    project.write("mission.yaml", f"steps: [{step}, {{id: retrospective, title: R}}]")
    script = """
        kittyc run mission.yaml --mode autonomous &
        until [ -s pid ] && [ -s "$(find .kittify/runtime -name alive)" ]; do sleep 0.01; done
        echo session $(ps -o sid= -p $(cat pid))
        kill -KILL $!; wait $!
        kittyc resume && ! ps -o stat= -p $(cat pid) | grep -v Z
    """
    said = project.sh(f"{UNSHARE} sh -c {shlex.quote(script)}")
    assert "session 0\n" in said and "stopping what is left of `a`" in said
