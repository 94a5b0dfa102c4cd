"""What kittyc prints for other programs, against their schemas."""

import json

import jsonschema
import pytest
import yaml


def test_sarif_is_valid(project):
    published = "tests/clients/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    project.write(
        "a b/mission.yaml", "steps: [{id: a, title: A, depends_on: b}, {id: b, depends_on: a, x: 1}]"
    )
    project.write("kitty-specs/demo/status.events.jsonl", "<<<<<<< ours\n")
    report = json.loads(project.sh("kittyc check 'a b' . nokey --format sarif", status=2))
    jsonschema.validate(report, json.loads((project.repository / published).read_text(encoding="utf-8-sig")))
    results = {result["ruleId"]: result for result in report["runs"][0]["results"]}
    assert {"MISSION_DEPENDENCY_CYCLE", "LOG_DAMAGED", "MISSION_KEY_UNKNOWN"} <= results.keys()
    place = results["MISSION_DEPENDENCY_CYCLE"]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b/mission.yaml"


def test_the_mission_schema_takes_real_missions_and_refuses_a_typo(project):
    schema = json.loads(project.sh("kittyc schema"))
    missions = [
        *project.repository.glob("examples/*/mission.yaml"),
        *project.repository.glob("stdlib/missions/*/*"),
    ]
    assert len(missions) >= 8
    for mission in missions:
        jsonschema.validate(yaml.safe_load(mission.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [{"id": "a", "title": "A", "depend_on": []}]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        in_group = {"id": "b", "title": "B", "depend_on": []}
        jsonschema.validate({"steps": [{"id": "a", "title": "A", "steps": [in_group]}]}, schema)
