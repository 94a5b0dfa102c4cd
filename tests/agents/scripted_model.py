"""A model that follows a script. It speaks the APIs of Anthropic, OpenAI and Gemini, as far as the agents need.

A script is a list of scenes: `{"when": [TEXT, ...], "do": [ACTION, ...]}`. The first scene whose texts are all
in the request is played. Its first action answers a request that holds no tool result, its second a request that
holds one, and so on.

The actions are `["write", PATH, TEXT]`, `["read", PATH]`, `["shell", COMMAND]`, `["say", TEXT]`,
`["answer", JSON]` and `["status", CODE]`. Every answer uses 100 tokens of input and 20 of output.
"""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Action = list[Any]

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20
PREAMBLE = "I will use a tool now."
# gemini asks small models which model to use and who speaks next. This answers both.
ROUTING = json.dumps(
    {"reasoning": "", "complexity_reasoning": "", "complexity_score": 1, "next_speaker": "user"}
)


@dataclass
class ToolCall:
    name: str
    input: Json | str


def unique(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


class Anthropic:
    """claude and opencode both speak this, and name their tools differently."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.tools = [tool.get("name") for tool in request.get("tools", [])]
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        self.result_count = sum(block["type"] == "tool_result" for block in blocks)

    def call(self, action: Action, root: Path) -> ToolCall:
        is_claude = "Read" in self.tools
        path_key = "file_path" if is_claude else "filePath"
        match action:
            case ["write", path, text]:
                call = ToolCall("write", {path_key: str(root / path), "content": text})
            case ["read", path]:
                call = ToolCall("read", {path_key: str(root / path)})
            case _:
                call = ToolCall("bash", {"command": action[1], "description": "Run it"})
        return ToolCall(call.name.capitalize(), call.input) if is_claude else call

    def events(self, text: str, call: ToolCall | None) -> Iterator[Json]:
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
        message = {"id": unique("msg"), "type": "message", "role": "assistant", "content": []}
        yield {"type": "message_start", "message": message | {"model": self.request["model"], "usage": usage}}
        blocks: list[tuple[Json, Json]] = []
        if text:
            blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": text}))
        if call:
            start = {"type": "tool_use", "id": unique("toolu"), "name": call.name, "input": {}}
            blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call.input)}))
        for index, (block, delta) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


class OpenAi:
    def __init__(self, request: Json) -> None:
        items = request["input"]
        added = [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
        offered = (request.get("tools") or []) + added
        self.tools = [tool.get("name") for group in offered for tool in group.get("tools", [group])]
        self.result_count = sum(item.get("type", "").endswith("call_output") for item in items)

    def call(self, action: Action, root: Path) -> ToolCall:
        match action:
            case ["write", path, text]:
                lines = "".join(f"+{line}\n" for line in text.splitlines())
                call = ToolCall(
                    "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
                )
            case ["read", path]:
                call = ToolCall("exec_command", {"cmd": f"cat {path}", "login": False})
            case _:
                call = ToolCall("exec_command", {"cmd": action[1], "login": False})
        if call.name in self.tools:
            return call
        # Newer models reach every tool through one that runs JavaScript.
        return ToolCall("exec", f"text(await tools.{call.name}({json.dumps(call.input)}))")

    def events(self, text: str, call: ToolCall | None) -> Iterator[Json]:
        response = {"id": unique("resp")}
        yield {"type": "response.created", "response": response}
        if text:
            content = [{"type": "output_text", "text": text}]
            message = {"type": "message", "role": "assistant", "id": unique("msg"), "content": content}
            yield {"type": "response.output_item.done", "item": message}
        if call:
            item = {"name": call.name, "call_id": unique("call")}
            if isinstance(call.input, str):
                item |= {"type": "custom_tool_call", "input": call.input}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call.input)}
            yield {"type": "response.output_item.done", "item": item}
        total = INPUT_TOKENS + OUTPUT_TOKENS
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": total}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini:
    def __init__(self, request: Json) -> None:
        self.tools = request.get("tools") or []
        parts = [part for content in request.get("contents", []) for part in content["parts"]]
        self.result_count = sum("functionResponse" in part for part in parts)

    def call(self, action: Action, root: Path) -> ToolCall:
        match action:
            case ["write", path, text]:
                return ToolCall("write_file", {"file_path": str(root / path), "content": text})
            case ["read", path]:
                return ToolCall("read_file", {"file_path": str(root / path)})
            case _:
                return ToolCall("run_shell_command", {"command": action[1]})

    def events(self, text: str, call: ToolCall | None) -> Iterator[Json]:
        parts: list[Json] = [{"text": text}] if text else []
        if call:
            parts.append({"functionCall": {"name": call.name, "args": call.input}})
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage}


class ScriptedModel(ThreadingHTTPServer):
    """Listens on a free port of loopback, and appends each request to `log`."""

    daemon_threads = True

    def __init__(self, script: list[Json], root: Path, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.root = root
        self.log = log

    def action(self, request_text: str, result_count: int) -> Action:
        for scene in self.script:
            if all(text in request_text for text in scene.get("when", [])):
                actions: list[Action] = scene["do"]
                return actions[min(result_count, len(actions) - 1)]
        return ["status", 400]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        """Requests go to the model's own log."""

    def do_POST(self) -> None:
        request_text = self.rfile.read(int(self.headers["content-length"])).decode()
        request = json.loads(request_text)
        with self.server.log.open("a") as log:
            print(json.dumps({"path": self.path, "request": request}), file=log)
        if "count" in self.path.lower():
            return self.send_json(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})

        api: Anthropic | OpenAi | Gemini
        if "/messages" in self.path:
            api = Anthropic(request)
        elif "/responses" in self.path:
            api = OpenAi(request)
        else:
            api = Gemini(request)
        match self.server.action(request_text, api.result_count):
            case ["status", code]:
                error = {"code": code, "type": "api_error", "message": f"the script says {code}"}
                return self.send_json(code, {"type": "error", "error": error})
            # A request with no tools is a side matter, such as a title for the conversation.
            case _ if not api.tools:
                events = list(api.events(ROUTING, None))
            case ["say", text]:
                events = list(api.events(text, None))
            # claude takes a typed answer as the input of a tool. The others take it as text.
            case ["answer", value] if "StructuredOutput" in api.tools:
                events = list(api.events("", ToolCall("StructuredOutput", value)))
            case ["answer", value]:
                events = list(api.events(json.dumps(value), None))
            case action:
                events = list(api.events(PREAMBLE, api.call(action, self.server.root)))
        if self.path.endswith(":generateContent"):
            return self.send_json(200, events[0])
        self.send_events(events)

    def send_json(self, status: int, body: Json) -> None:
        self.send(status, "application/json", json.dumps(body))

    def send_events(self, events: list[Json]) -> None:
        stream = ""
        for event in events:
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        self.send(200, "text/event-stream", stream)

    def send(self, status: int, content_type: str, body: str) -> None:
        data = body.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
