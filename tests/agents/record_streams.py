"""Records the streams in `tests/streams/` from the real agents. Run it after pinning a new version of one."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox import REPOSITORY, SET_UP
from scripted_model import Action

WRITE: Action = ["write", "out.txt", "hi\n"]
READ_MISSING: Action = ["read", "missing.txt"]
DONE: Action = ["say", "All done."]

# For each recording, the step's access and what the model does.
RECORDINGS: dict[str, tuple[str, list[Action]]] = {
    "finished": ("shell", [WRITE, READ_MISSING, DONE]),
    "refused": ("read", [WRITE, DONE]),
    "ended-on-refusal": ("read", [WRITE, ["say", ""]]),
    "empty": ("read", [["say", ""]]),
    "logged-out": ("read", [["status", 401]]),
    "error": ("read", [["status", 400]]),
    "rate-limited": ("read", [["status", 429]]),
}


def record(agent: str, access: str, actions: list[Action]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project").resolve()
        subprocess.run(["git", "init", "--quiet", root], check=True)
        step = {"id": "work", "title": "Work", "agent_profile": "generic-agent", "access": access}
        mission = {"steps": [step, {"id": "retrospective", "title": "Retrospective"}]}
        (root / "mission.yaml").write_text(json.dumps(mission))
        script = Path(scratch, "script.json")
        script.write_text(json.dumps([{"do": actions}]))
        run = ["kittyc", "run", ".", "--agent", agent, "--mission", "demo", "--mode", "autonomous"]
        sandbox = Path(__file__).with_name("sandbox.py")
        subprocess.run([sys.executable, sandbox, agent, script, *run], cwd=root, check=False)
        stream = next(root.glob(".kittify/runtime/kittyc/*/work/1/step.stdout")).read_text()
        return "".join(tidy(line) for line in stream.replace(str(root), "/project").splitlines())


def tidy(line: str) -> str:
    """claude's first event lists everything that is installed, none of which kittyc reads."""
    event = json.loads(line)
    if event.get("subtype") == "init":
        line = json.dumps({key: event[key] for key in ["type", "subtype", "session_id", "model"]})
    return line + "\n"


for agent in sys.argv[1:] or SET_UP:
    folder = REPOSITORY / "tests/streams" / agent
    folder.mkdir(parents=True, exist_ok=True)
    for name, (access, actions) in RECORDINGS.items():
        (folder / f"{name}.jsonl").write_text(record(agent, access, actions))
