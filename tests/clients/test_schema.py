"""The JSON Schema of a mission agrees with `kittyc check`, by a real validator's judgement."""

import copy
import json
import os
import random
from collections import defaultdict
from pathlib import Path

import jsonschema
import pytest
import yaml

SHAPE_CODES = {"MISSION_YAML_MALFORMED", "MISSION_REQUIRED_FIELD_MISSING", "MISSION_FIELD_INVALID"}
STEP = {"id": "a", "title": "A", "run": "make"}
RETROSPECTIVE = {"id": "retrospective", "title": "Retrospective"}
HEADER = {"key": "ship", "name": "Ship", "version": "1.0.0"}
MACHINE = {
    "mission": {"name": "Old", "version": "1.0.0", "description": "A state machine"},
    "initial": "a",
    "states": [{"name": "a"}, {"name": "b"}],
    "transitions": [{"trigger": "go", "source": "a", "dest": "b"}],
}
PHASES = {
    "name": "Older",
    "description": "A mission of phases",
    "version": "1.0.0",
    "domain": "software",
    "workflow": {"phases": [{"name": "a", "description": "The first"}]},
    "artifacts": {"required": ["spec.md"]},
}
VALUES = [
    *(None, True, 0, 1, -1, 2.5, 10**7, "", "many", "true", "3", "0", "0s", "30s", "30", "continue", "shell"),
    *([], ["a"], [None], [["a"]], [{}], [STEP], {}, {"a": "b"}, {"a": ["b"]}, {"usd": "free"}, {"usd": 1}),
]


def mission(step=None, **top):
    return {"steps": [STEP | (step or {}), RETROSPECTIVE]} | top


@pytest.fixture
def validator(project):
    schema = json.loads(project.sh("kittyc schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def errors_of_check(project, missions):
    """The errors in each mission, from one run of `kittyc check`."""
    for number, document in enumerate(missions):
        project.write(f"all/{number}/mission.yaml", json.dumps(document))
    report = json.loads(project.sh("kittyc check all/*/mission.yaml --json || true"))
    errors = defaultdict(list)
    for error in report.get("errors", []):
        errors[int(Path(error["details"]["file"]).parent.name)].append(error)
    return [errors[number] for number in range(len(missions))]


@pytest.mark.parametrize(
    ("is_valid", "missions"),
    [
        (
            False,
            [
                mission({"attempts": "many"}),
                mission({"timeout": "0s"}),
                mission({"depend_on": []}),
                mission({"depends-on": []}),
                mission({"on_failure": "contineu"}),
                mission({"run": None, "steps": [STEP | {"id": "b", "depend_on": []}]}),
                mission(mission=None),
                mission(audit_step=[]),
                mission(timeout="1s"),
                mission(mission=HEADER, max_parallel=2),
            ],
        ),
        (
            True,
            [
                MACHINE,
                PHASES,
                mission({"once": "true"}),
                mission({"owner": "platform team"}),
                mission({"backoff": "exponential"}),
                mission(mission=HEADER | {"team": "platform"}),
            ],
        ),
    ],
)
def test_both_give_the_same_verdict(project, validator, is_valid, missions):
    for document, errors in zip(missions, errors_of_check(project, missions), strict=True):
        assert (not errors) == is_valid, (document, errors)
        assert validator.is_valid(document) == is_valid, document


def mappings_in(value):
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from mappings_in(part)


def changed(document, keys, chance):
    """The document with one key added, removed, or given another value."""
    document = copy.deepcopy(document)
    mapping = chance.choice([mapping for mapping in mappings_in(document) if mapping])
    key = chance.choice(list(mapping) if chance.random() < 0.4 else keys)
    if key in mapping and chance.random() < 0.2:
        del mapping[key]
    else:
        mapping[key] = chance.choice(VALUES)
    return document


def is_about_shape(error):
    """Later passes use these codes too, for what no schema can know, and give fewer details."""
    detail = "missing_fields" if error["code"] == "MISSION_REQUIRED_FIELD_MISSING" else "field"
    return error["code"] in SHAPE_CODES and detail in error["details"]


def test_they_agree_on_random_changes_to_real_missions(project, validator):
    files = [
        *project.repository.glob("examples/*/mission.yaml"),
        *project.repository.glob("stdlib/missions/*/*"),
    ]
    real = [yaml.safe_load(file.read_text()) for file in sorted(files)]
    assert len(real) >= 8
    assert all(validator.is_valid(document) for document in real)
    keys = {key for mapping in mappings_in(validator.schema) for key in mapping.get("properties", {})}
    keys = [*sorted(keys), "x-own", "owner"]
    chance = random.Random(1)
    originals = [*real, *[mission(), mission(mission=HEADER), MACHINE, PHASES] * 4]
    count = int(os.environ.get("KITTYC_SEEDS", "600"))
    missions = [changed(chance.choice(originals), keys, chance) for _ in range(count)]

    disagreements = []
    for document, errors in zip(missions, errors_of_check(project, missions), strict=True):
        refusal = jsonschema.exceptions.best_match(validator.iter_errors(document))
        if refusal and not errors:
            disagreements.append(f"only the schema refuses {refusal.json_path}: {refusal.message[:100]}")
        of_shape = [error for error in errors if is_about_shape(error)]
        if of_shape and not refusal:
            disagreements.append(
                f"only `check` refuses {of_shape[0]['details']['field']}: {of_shape[0]['message']}"
            )
    assert not disagreements, "\n".join(sorted(set(disagreements)))
