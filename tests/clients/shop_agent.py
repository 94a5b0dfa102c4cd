"""A scripted agent that does `software-dev` for a small shop, and prints claude's stream.

A package's implementer stops half way until the file `go-WP01` (or the like) appears beside the project.
"""

import json
import os
import sys
import time
from pathlib import Path

STEP = os.environ["KITTYC_STEP"]
PACKAGE = os.environ["KITTYC_WORK_PACKAGE"]
DOCUMENTS = Path(os.environ["KITTYC_MISSION_DIR"])
GO = Path(os.environ["KITTYC_PROJECT_ROOT"]).parent / f"go-{PACKAGE}"

COSTS = {"discovery": 0.1, "specify": 0.2, "plan": 0.3, "tasks": 0.4, "implement": 0.45}
PACKAGES = {
    "WP01": ("Store the codes", "codes.py", "CODES = {'WELCOME': 10}\n"),
    "WP02": (
        "Apply a code",
        "cart.py",
        "def total(prices, percent=0):\n    return sum(prices) * (100 - percent) / 100\n",
    ),
    "WP03": (
        "Show the saving",
        "receipt.py",
        "def saving(before, after):\n    return f'You save {before - after}'\n",
    ),
}


def emit(**event):
    print(json.dumps(event), flush=True)


def say(text):
    emit(type="assistant", message={"content": [{"type": "text", "text": text}]})


def call(tool, arguments, result, is_error=False):
    call_id = f"call-{time.monotonic_ns()}"
    emit(
        type="assistant",
        message={"content": [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}]},
    )
    emit(
        type="user",
        message={
            "content": [
                {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": is_error}
            ]
        },
    )


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    call("Write", {"file_path": os.path.relpath(path)}, "")


def implement():
    title, name, code = PACKAGES[PACKAGE]
    say(f"I will read the cart first, and then write {name}.")
    call("Read", {"file_path": "cart.py"}, Path("cart.py").read_text())
    call(
        "Bash",
        {"command": "python -m pytest -q"},
        "1 failed, 4 passed\nFAILED test_cart.py::test_discount",
        is_error=True,
    )
    say("The new test fails, as it should before the change.")
    write(Path(name), code)
    while not GO.exists():
        time.sleep(0.05)
    call("Bash", {"command": "python -m pytest -q"}, "5 passed")
    return f"Done: {title}."


def work():
    if STEP == "implement":
        return implement()
    if STEP == "tasks":
        write(DOCUMENTS / "tasks.md", "Three packages.\n")
        for package, (title, *_) in PACKAGES.items():
            write(
                DOCUMENTS / f"tasks/{package}.md", f"---\nwork_package_id: {package}\ntitle: {title}\n---\n"
            )
        return "I have split the work into three packages."
    documents = {"discovery": "discovery.md", "specify": "spec.md", "plan": "plan.md"}
    if STEP in documents:
        write(
            DOCUMENTS / documents[STEP],
            "# Discount codes\n\nA code takes a percentage off the total.\nOne code counts for each order.\n",
        )
        return f"I have written {documents[STEP]}. A code takes a percentage off the total."
    return "APPROVED"


sys.stdin.read()
emit(type="system", subtype="init", session_id="session")
usage = {"input_tokens": 9000, "output_tokens": 700}
emit(type="result", subtype="success", result=work(), usage=usage, total_cost_usd=COSTS.get(STEP, 0.05))
