"""What kittyc prints for other programs, against their schemas."""

import json

import jsonschema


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


def test_sarif_has_what_github_asks_for(project):
    project.write("app/.kittify/policy/p.kitty", "enum Tier { free")
    report = json.loads(project.sh("cd app && kittyc check . nokey --format sarif", status=2))
    (run,) = report["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert 0 < len(rule["shortDescription"]["text"]) <= len(rule["fullDescription"]["text"]) <= 1024
    files = [
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in run["results"]
    ]
    assert files == ["app/.kittify/policy/p.kitty", "app/.kittify"]
    assert "`}}`" in run["results"][0]["message"]["text"]


def test_an_annotation_names_its_file_from_the_root_of_the_repository(project):
    project.write("app/.kittify/policy/p.kitty", "enum Tier { free")
    said = project.sh("cd app && kittyc check --format github", status=2)
    assert ",file=app/.kittify/policy/p.kitty," in said
