"""The language server, driven by a real client."""

import asyncio
import copy
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import pytest_lsp
from conftest import BINARY
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

MISSION_FILE, POLICY_FILE = "mission.yaml", ".kittify/policy/team.kitty"
POLICY = "enum Tier { free, paid }\n/// Who pays.\nfn pays(tier: Tier) -> Bool = tier == paid\n"
MISSION = """key: ship
inputs: [{name: channel}]
steps:
  - {id: build, title: Größe 🐈, run: make, when: pays(free)}
  - id: notes
    title: Notes
    agent_profile: scribe-sally
    depends_on: [build]
    prompt: "From ${{ steps.build.output ?? 0.text() }}"
    ensures: is_file("x") and mode() == autonomous
  - {id: retrospective, title: Retrospective, depends_on: [notes]}
"""


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[str(BINARY), "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(pytest_lsp.client_capabilities("neovim")))
    yield
    await lsp_client.shutdown_session()


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


class Buffer:
    def __init__(self, client, project, name, text):
        self.client, self.text, self.version = client, text, 0
        self.id = lsp.TextDocumentIdentifier((project.root / name).as_uri())
        client.text_document_did_open(
            lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(self.id.uri, "", 0, text))
        )

    def type(self, text):
        self.text, self.version = text, self.version + 1
        changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
        document = lsp.VersionedTextDocumentIdentifier(self.version, self.id.uri)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))

    async def shows(self, *codes):
        for _ in range(1000):
            published = self.client.diagnostics.get(self.id.uri)
            if published is not None and tuple(diagnostic.code for diagnostic in published) == codes:
                return published
            await asyncio.sleep(0.02)
        pytest.fail(f"expected {codes}, and got {published}")

    def after(self, text):
        """The position at the end of that text's first use."""
        lines = self.text[: self.text.index(text) + len(text)].split("\n")
        return {
            "text_document": self.id,
            "position": lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2),
        }

    def edited(self, edits):
        lines = [line.encode("utf-16-le") for line in self.text.split("\n")]
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = edit.range.start, edit.range.end
            line = lines[start.line][: 2 * start.character] + edit.new_text.encode("utf-16-le")
            lines[start.line : end.line + 1] = [line + lines[end.line][2 * end.character :]]
        return "\n".join(line.decode("utf-16-le") for line in lines)


@pytest.fixture
def mission(client, project):
    project.write(POLICY_FILE, POLICY)
    return Buffer(client, project, MISSION_FILE, MISSION)


async def test_a_mistake_has_its_place_and_its_fix(client, mission):
    await mission.shows()
    mission.type(MISSION.replace("when:", "wehn:"))
    (mistake,) = await mission.shows("MISSION_FIELD_INVALID")
    assert mistake.range.end == mission.after("wehn")["position"]
    params = lsp.CodeActionParams(mission.id, mistake.range, lsp.CodeActionContext([mistake]))
    (fix,) = await client.text_document_code_action_async(params)
    assert mission.edited(fix.edit.changes[mission.id.uri]) == MISSION
    mission.type(MISSION.replace("id: notes", "id: build"))
    twice, _ = await mission.shows("MISSION_STEP_DUPLICATE_ID", "MISSION_DEPENDENCY_UNKNOWN")
    assert twice.related_information[0].location.range.start.line == 3


async def test_invariants_and_the_rules_of_the_project_are_shown(client, project, mission):
    invariant = "invariants: [{name: built, before: notes, holds: steps.build.state != pending}]\n"
    mission.type(MISSION + invariant.replace("!= pending", "== failed"))
    (broken,) = await mission.shows("MISSION_INVARIANT_BROKEN")
    assert "`notes` is due to start" in broken.message
    mission.type(MISSION + invariant)
    await mission.shows()
    rule = 'extend mission_rules { no_make: each step in steps: step.run != "make" }'
    Buffer(client, project, POLICY_FILE, POLICY + rule)
    (broken,) = await mission.shows("MISSION_RULE_BROKEN")
    assert broken.range.end == mission.after("id: build")["position"]


async def test_other_files_and_the_disk_count(client, project, mission):
    other = Buffer(client, project, "compose.yaml", "steps: 3")
    project.write(POLICY_FILE, "")
    await mission.shows("POLICY_NAME_UNKNOWN")
    policy = Buffer(client, project, POLICY_FILE, POLICY)
    await mission.shows()
    policy.type(
        POLICY + "override fn lanes_after(lane: Lane) -> [Lane] = [claimed, for_review, done, planned]"
    )
    await policy.shows("POLICY_INVARIANT_BROKEN", "POLICY_UNPROVEN")
    project.write("notes.md", "${{ steps.nope.output }}")
    mission.type(re.sub("prompt: .*", "prompt_template: notes.md", MISSION))
    policy.type(POLICY)
    assert (await mission.shows("POLICY_NAME_UNKNOWN"))[0].range.start.line == 4
    assert other.id.uri not in client.diagnostics


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("    time", "timeout"),
        ("    rework: b", "build"),
        ("    requires_inputs: [", "channel"),
        ("    contract_ref: ", "specify"),
        ("    agent-profile: arch", "architect-alphonso"),
        ('    description: "${{ inputs.', "channel"),
        ("    when: steps.build.", "output"),
        ("    when: pays(", "paid"),
    ],
)
async def test_completion_in_a_half_typed_mission(client, mission, line, wanted):
    mission.type(MISSION.replace("    title: Notes\n", f"    title: Notes\n{line}\n"))
    items = await client.text_document_completion_async(
        lsp.CompletionParams(**mission.after(f"Notes\n{line}"))
    )
    assert wanted in [item.label for item in items]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("extend bu", "budget"),
        ("extend mode after ", "explicit_flag"),
        ("invariant x on ", "mode"),
        ("override fn ", "lanes_after"),
        ("fn f(p: ", "Tier"),
        ("fn f(p: WorkPackage) -> Bool = p.", "dropped"),
    ],
)
async def test_completion_in_a_half_typed_policy(client, project, line, wanted):
    policy = Buffer(client, project, POLICY_FILE, POLICY + line)
    items = await client.text_document_completion_async(lsp.CompletionParams(**policy.after(line)))
    assert wanted in [item.label for item in items]


async def test_hover_definition_references_and_symbols(client, project, mission):
    async def hover(buffer, text):
        return (await client.text_document_hover_async(lsp.HoverParams(**buffer.after(text)))).contents.value

    assert "Step 1 of 3" in await hover(mission, "[bui")
    assert "Who pays." in await hover(mission, "pay")
    assert "must finish first" in await hover(mission, "depends")
    assert "enum Lane" in await hover(
        Buffer(client, project, "loose.kitty", "fn f(l: Lane) -> Int = 1"), "Lan"
    )
    found = await client.text_document_definition_async(lsp.DefinitionParams(**mission.after("mod")))
    library = Path(found.uri.removeprefix("file://")).read_text().splitlines()
    assert library[found.range.start.line].startswith("precedence mode(")
    params = lsp.ReferenceParams(context=lsp.ReferenceContext(True), **mission.after("id: bui"))
    assert [use.range.start.line for use in await client.text_document_references_async(params)] == [3, 7, 8]
    symbols = await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(mission.id))
    assert [symbol.name for symbol in symbols] == ["channel", "build", "notes", "retrospective"]


async def test_rename(client, mission):
    async def renamed(name):
        edit = await client.text_document_rename_async(
            lsp.RenameParams(new_name=name, **mission.after("[bui"))
        )
        return mission.edited(edit.changes[mission.id.uri])

    assert await renamed("make-all") == MISSION.replace(".build", "['make-all']").replace("build", "make-all")
    mission.type(MISSION.replace("[notes]", "[zzz]"))
    with pytest.raises(JsonRpcException, match="two steps have the id"):
        await renamed("notes")
    mission.type(MISSION.replace("== autonomous", "and steps.build.state =="))
    with pytest.raises(JsonRpcException, match="line 10 cannot be read"):
        await renamed("other")


async def test_formatting(client, project):
    policy = Buffer(client, project, POLICY_FILE, "let  A=[ 1,2 ] // kept")
    params = lsp.DocumentFormattingParams(policy.id, lsp.FormattingOptions(2, True))
    assert policy.edited(await client.text_document_formatting_async(params)) == "let A = [1, 2] // kept\n"


async def test_a_policy_that_breaks_a_closed_mission_is_shown_there(client, project):
    uri = project.write(".kittify/missions/ship/mission.yaml", MISSION).as_uri()
    policy = Buffer(client, project, POLICY_FILE, "")
    closed = copy.copy(policy)
    closed.id = lsp.TextDocumentIdentifier(uri)
    await closed.shows("POLICY_NAME_UNKNOWN")
    policy.type(POLICY)
    await closed.shows()


async def test_closing_a_file_just_after_an_edit_clears_its_mistakes(client, mission):
    mission.type(MISSION.replace("when:", "wehn:"))
    await mission.shows("MISSION_FIELD_INVALID")
    mission.type(MISSION.replace("when:", "whn:"))
    client.text_document_did_close(lsp.DidCloseTextDocumentParams(mission.id))
    await mission.shows()


async def test_a_change_to_part_of_a_file_is_applied(client, mission):
    await mission.shows()
    place = mission.after("make, whe")["position"]
    change = lsp.TextDocumentContentChangePartial(lsp.Range(place, place), "e")
    document = lsp.VersionedTextDocumentIdentifier(1, mission.id.uri)
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
    (mistake,) = await mission.shows("MISSION_FIELD_INVALID")
    assert "wheen" in mistake.message


def served(*messages, status=0):
    """The responses by id, to messages that are sent all at once. Those with no id are under `None`."""
    bodies = [message if isinstance(message, bytes) else json.dumps(message).encode() for message in messages]
    stream = b"noise\r\n" + b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    server = subprocess.run([BINARY, "lsp"], input=stream, capture_output=True, check=False)
    assert server.returncode == status
    responses = defaultdict(list)
    for body in re.split(rb"Content-Length: \d+\r\n\r\n", server.stdout)[1:]:
        if "method" not in (message := json.loads(body)):
            responses[message["id"]].append(
                message["result"] if "result" in message else message["error"]["code"]
            )
    return responses


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def opening(project, text):
    document = {
        "uri": (project.root / MISSION_FILE).as_uri(),
        "languageId": "yaml",
        "version": 1,
        "text": text,
    }
    return {"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": document}}


INITIALIZE = request("init", "initialize", processId=None, rootUri=None, capabilities={})
EXIT = {"jsonrpc": "2.0", "method": "exit"}


def test_requests_are_served_only_between_initialize_and_shutdown():
    early, late = (request(id, "textDocument/hover") for id in ("early", "late"))
    responses = served(early, INITIALIZE, INITIALIZE, request("end", "shutdown"), late, EXIT)
    assert responses["early"] == [-32002]
    assert responses["init"][1] == -32600
    assert responses["end"] == [None]
    assert responses["late"] == [-32600]
    served(INITIALIZE, EXIT, status=1)


def test_an_editor_that_announces_nothing_gets_the_plainest_forms(project):
    opened = opening(project, MISSION.replace("when:", "wehn:"))
    document = {"uri": opened["params"]["textDocument"]["uri"]}
    place = {"line": 3, "character": 6}
    responses = served(
        INITIALIZE,
        opened,
        request("hover", "textDocument/hover", textDocument=document, position=place),
        request("symbols", "textDocument/documentSymbol", textDocument=document),
        request(
            "fixes",
            "textDocument/codeAction",
            textDocument=document,
            range={"start": place, "end": place},
            context={"diagnostics": []},
        ),
    )
    offer = responses["init"][0]["capabilities"]
    assert offer["renameProvider"] is True
    assert "codeActionProvider" not in offer
    assert responses["hover"][0]["contents"]["kind"] == "plaintext"
    assert responses["symbols"][0][0]["location"]["uri"] == document["uri"]
    assert responses["fixes"] == [None]


def test_one_malformed_capability_costs_no_other():
    capabilities = {"window": [], "textDocument": {"hover": [], "rename": {"prepareSupport": True}}}
    (answer,) = served(request(1, "initialize", capabilities=capabilities))[1]
    assert answer["capabilities"]["renameProvider"] == {"prepareProvider": True}


def test_no_input_ends_the_server(project):
    opened = opening(project, "# caf?")
    document = opened["params"]["textDocument"]
    garbled = [
        b"{bad",
        b"[]",
        b"",
        b'{"jsonrpc": "2.0"}',
        json.dumps(opened).encode().replace(b"?", b"\\ud83d"),
    ]
    responses = served(
        INITIALIZE,
        *garbled,
        b" " * (65 << 20),
        json.dumps([0] * 1_000_001).encode(),
        json.dumps(opened).encode().replace(b"?", b"\xe9"),
        request(
            "far", "textDocument/completion", textDocument=document, position={"line": 99, "character": 99}
        ),
        request(
            "negative", "textDocument/hover", textDocument=document, position={"line": 0, "character": -1}
        ),
    )
    assert responses[None] == [-32700] * len(garbled) + [-32600, -32600]
    assert not isinstance(responses["far"][0], int)
    assert responses["negative"] == [-32602]


CALLED = """inputs: [{name: paths, type: "[Text]"}]
steps:
  - {id: check, title: Check, run: make}
"""
TYPED = """policy: |
  enum Kind { bug, question }
  /// What was found.
  type Triage { kind: Kind, files: [Text] }
steps:
  - {id: triage, title: Triage, run: make, returns: Triage}
  - id: group
    title: Group
    depends_on: triage
    for_each: steps.triage.output.files
    steps:
      - id: lint
        title: Lint
        uses: ./lint.yaml
        with:
          paths: ${{ [item] }}
  - {id: retrospective, title: Retrospective}
"""


@pytest.fixture
def typed(client, project):
    project.write("lint.yaml", CALLED)
    return Buffer(client, project, MISSION_FILE, TYPED)


@pytest.mark.parametrize(
    ("after", "line", "wanted"),
    [
        ("title: Group", "    when: steps.triage.output.", "files"),
        ("title: Group", "    when: steps.triage.output.kind == ", "question"),
        ("title: Group", "    returns: Tr", "Triage"),
        ("title: Group", "    on_failure: ", "continue"),
        ("title: Group", "    undoes: ", "triage"),
        ("title: Group", "    limits: {ag", "agent_calls"),
        ("title: Lint", "        unt", "until"),
        ("title: Lint", "        when: it", "item"),
        ("with:", "          pa", "paths"),
        ("[Text] }", "inputs:\n  - name: a\n    type: boo", "boolean"),
        ("[Text] }", "inputs:\n  - name: a\n    type: Ki", "Kind"),
        ("title: Lint", "        for_each: wor", "work_packages"),
        ("question }", "  fn f(found: Tri", "Triage"),
        ("question }", "  fn f(found: Triage) -> Kind = found.", "kind"),
    ],
)
async def test_completion_of_types_and_flow(client, typed, after, line, wanted):
    text = TYPED.replace("          paths: ${{ [item] }}\n", "")
    typed.type(text.replace(f"{after}\n", f"{after}\n{line}\n"))
    items = await client.text_document_completion_async(
        lsp.CompletionParams(**typed.after(f"{after}\n{line}"))
    )
    assert wanted in [item.label for item in items]


async def test_hover_and_definition_lead_into_a_policy_block_and_a_called_mission(client, typed):
    async def definition(text):
        found = await client.text_document_definition_async(lsp.DefinitionParams(**typed.after(text)))
        return Path(found.uri).name, found.range.start.line

    async def hover(text):
        return (await client.text_document_hover_async(lsp.HoverParams(**typed.after(text)))).contents.value

    await typed.shows()
    assert await definition("returns: Tri") == ("mission.yaml", 3)
    assert await definition("output.fil") == ("mission.yaml", 3)
    assert await definition("kind: Ki") == ("mission.yaml", 1)
    assert await definition("uses: ./li") == ("lint.yaml", 0)
    assert await definition("  pat") == ("lint.yaml", 0)
    assert "What was found." in await hover("returns: Tri")
    assert "paths" in await hover("uses: ./li")
    assert "each `item`" in await hover("for_ea")


async def test_a_called_mission_counts_as_it_is_typed(client, project, typed):
    await typed.shows()
    called = Buffer(client, project, "lint.yaml", CALLED)
    called.type(CALLED.replace("paths", "files"))
    await typed.shows("MISSION_CALL_INVALID")
    called.type(CALLED.replace("title:", "titel:"))
    await called.shows("MISSION_FIELD_INVALID")
    called.type(CALLED)
    await called.shows()


async def test_formatting_of_a_policy_block(client, typed):
    typed.type(TYPED.replace("{ bug, question }", "{bug,question}"))
    params = lsp.DocumentFormattingParams(typed.id, lsp.FormattingOptions(2, True))
    assert typed.edited(await client.text_document_formatting_async(params)) == TYPED
