"""A scratch project, and a shell in it with the built kittyc and this environment's tools on its path."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")).resolve() / "debug/kittyc"


def can_run(command):
    return subprocess.call(command, shell=True, stderr=subprocess.DEVNULL) == 0


class Project:
    repository = REPOSITORY

    def __init__(self, folder):
        self.root = folder / "project"
        (self.root / ".kittify").mkdir(parents=True)
        (folder / "home").mkdir()
        self.env = {
            "PATH": os.pathsep.join(
                [str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
            ),
            "HOME": str(folder / "home"),
            "USER": "tester",
            "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.sh(
            "git init -qb work && git config user.name tester && git config user.email tester@example.com"
        )

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, script):
        return subprocess.Popen(
            script,
            shell=True,
            cwd=self.root,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def sh(self, script, status=0):
        process = self.start(script)
        said = process.communicate(timeout=300)[0]
        assert process.returncode == status, f"`{script}` said:\n{said}"
        return said

    def json(self, arguments, status=0):
        return json.loads(self.sh(f"kittyc {arguments} --json", status))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve())
