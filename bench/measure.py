"""Times whole processes in a scratch project."""

import json
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

OFFLINE = {
    "SPEC_KITTY_NO_UPGRADE_CHECK": "1",
    "SPEC_KITTY_ENABLE_SAAS_SYNC": "0",
    "SPEC_KITTY_SYNC_DISABLE": "1",
}


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{shown(self.seconds)}, {self.mebibytes:.0f} MiB"


def shown(seconds: float) -> str:
    unit, scale = next(
        (unit for unit in [("s", 1.0), ("ms", 1e3), ("µs", 1e6)] if seconds * unit[1] >= 1), ("ns", 1e9)
    )
    return f"{seconds * scale:.3g} {unit}"


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root, self.said = root, ""
        (root / ".kittify").mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root.parent / "home"), **OFFLINE}

    def output(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.root, env=self.env, capture_output=True, text=True, check=False
        )
        # 3 is a pause.
        if done.returncode not in (0, 3):
            raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def json(self, *command: str) -> Any:
        return json.loads(self.output(*command))

    def once(self, command: str) -> float:
        start = time.perf_counter()
        self.said = self.output(*command.split())
        return time.perf_counter() - start

    def cpu_seconds(self, command: str) -> float:
        """The user and system time of a command and its children."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.output(*command.split())
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (after.ru_utime - before.ru_utime) + (after.ru_stime - before.ru_stime)

    def mebibytes(self, command: str) -> float:
        self.output("time", "--quiet", "--format=%M", "--output=memory", *command.split())
        return int((self.root / "memory").read_text()) / 1024

    def cost(self, command: str, runs: int = 9) -> Cost:
        return costs([self], command, runs)[0]

    def python(self, imports: str, work: str) -> float:
        """Without the start-up and the imports."""
        program = f"import time, pathlib\n{imports}\nstart = time.perf_counter()\n{work}\nprint(time.perf_counter() - start)"
        return float(self.output("python", "-c", program))

    def edit_latency(self, path: Path, edits: int = 200, is_valid: bool = False) -> float:
        """The 95th percentile from sending an edit to reading its diagnostics. Only a valid mission is proved."""
        text, times = path.read_text(), []
        with subprocess.Popen(["kittyc", "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdin and server.stdout
            send(server.stdin, {"id": 1, "method": "initialize", "params": {"capabilities": {}}})
            receive(server.stdout)
            for version in range(edits + 1):
                document = {"uri": path.as_uri(), "version": version}
                edited = f"{text}# {version}\n" if is_valid else text.replace("[s5]", f"[typo{version}]")
                params = {"textDocument": document, "contentChanges": [{"text": edited}]}
                start = time.perf_counter()
                send(server.stdin, {"method": "textDocument/didChange", "params": params})
                answer = receive(server.stdout)
                times.append(time.perf_counter() - start)
                assert (b'"diagnostics":[]' if is_valid else f"typo{version}".encode()) in answer
        return statistics.quantiles(times[1:], n=20)[-1]


def send(server: IO[bytes], message: object) -> None:
    body = json.dumps(message).encode()
    server.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    server.flush()


def receive(server: IO[bytes]) -> bytes:
    return server.read(int(server.readline().split()[1]) + len(b"\r\n"))


def costs(projects: Sequence[Scratch], command: str, runs: int) -> list[Cost]:
    """The first run warms the caches and gives the memory. The projects then take turns, to share any noise."""
    memory = [project.mebibytes(command) for project in projects]
    rounds = [[project.once(command) for project in projects] for _ in range(runs)]
    return [
        Cost(statistics.median(times), mebibytes) for mebibytes, *times in zip(memory, *rounds, strict=True)
    ]
