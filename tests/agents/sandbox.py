"""usage: sandbox.py AGENT SCRIPT_FILE COMMAND...

Runs a command in the current folder, with one real agent that talks to the scripted model.

The command gets a network with nothing but loopback, an empty home, a dummy key, and none of the caller's
variables. Its processes end with it. The model's requests are written beside the script, to `requests.jsonl`.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from scripted_model import ScriptedModel

REPOSITORY = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")).resolve()
AGENTS = TARGET / "agents"
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def why_unavailable() -> str | None:
    try:
        subprocess.run([*UNSHARE, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        return "this machine cannot make a network namespace"
    if not (AGENTS / "installed").exists():
        return "the agents are not installed: run tests/agents/install"
    return None


def bring_up_loopback() -> None:
    set_interface_flags, interface_up = 0x8914, 1
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this network has more than loopback"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", interface_up))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def set_up_claude(home: Path, url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def set_up_codex(home: Path, url: str) -> dict[str, str]:
    settings = [
        'model_provider = "scripted"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "feedback.enabled = false",
        "features = { plugins = false, apps = false }",
        "[model_providers.scripted]",
        'name = "scripted"',
        f'base_url = "{url}/v1"',
        'env_key = "SCRIPTED_KEY"',
        'wire_api = "responses"',
    ]
    write(home / ".codex/config.toml", "\n".join(settings))
    return {"SCRIPTED_KEY": "dummy"}


def set_up_gemini(home: Path, url: str) -> dict[str, str]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(home / ".gemini/settings.json", json.dumps(settings))
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}


def set_up_opencode(home: Path, url: str) -> dict[str, str]:
    settings = {
        "model": "anthropic/claude-sonnet-4-5",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        "share": "disabled",
    }
    write(home / ".config/opencode/opencode.json", json.dumps(settings))
    switched_off = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    variables = {f"OPENCODE_DISABLE_{feature}": "1" for feature in switched_off}
    return variables | {"ANTHROPIC_API_KEY": "dummy", "npm_config_offline": "true"}


SET_UP = {
    "claude": set_up_claude,
    "codex": set_up_codex,
    "gemini": set_up_gemini,
    "opencode": set_up_opencode,
}


def run_inside(agent: str, script_file: Path, command: list[str]) -> int:
    bring_up_loopback()
    assert (AGENTS / "bin" / agent).exists(), f"{agent} is not installed: run tests/agents/install"
    model = ScriptedModel(
        json.loads(script_file.read_text()), Path.cwd(), script_file.with_name("requests.jsonl")
    )
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch, "home")
        home.mkdir()
        programs = [AGENTS / "bin", TARGET / "debug", Path(sys.executable).parent, "/usr/bin", "/bin"]
        variables = {
            "HOME": str(home),
            "TMPDIR": scratch,
            "PATH": os.pathsep.join(map(str, programs)),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        variables |= SET_UP[agent](home, f"http://127.0.0.1:{model.server_port}")
        return subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, check=False).returncode


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--inside", agent, script_file, *command]:
            sys.exit(run_inside(agent, Path(script_file).resolve(), command))
        case [agent, _, _, *_] if agent in SET_UP:
            os.execvp("unshare", [*UNSHARE, sys.executable, "-B", __file__, "--inside", *sys.argv[1:]])
        case _:
            sys.exit(__doc__)
