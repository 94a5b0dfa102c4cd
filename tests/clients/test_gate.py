"""The review gate with the reports of real test runners, set up as the manual says."""

import pytest

SUBMIT = "move WP01 --to for_review"


def start(project, review, scope=""):
    project.write(".kittify/kittyc.yaml", f"review: {review}\n")
    project.write(".kittify/config.yaml", "review: {fail_on_pre_review_regression: true}\n")
    project.write("kitty-specs/demo/tasks/WP01.md", f"---\npre_review_test_scope: {scope}\n---\n")
    project.sh("kittyc move WP01 --to claimed && kittyc move WP01 --to in_progress")


def new_failures(project, status):
    return project.json(SUBMIT, status)["pre_review_gate"]["new_failure_nodeids"]


@pytest.mark.parametrize("review", ["{command: 'pytest --junitxml={output_file}'}", "{}"])
def test_pytest(project, review):
    project.write("tests/test_old.py", "def test_old(): assert False\ndef test_fine(): pass\n")
    start(project, review, scope="tests/test_old.py tests/login")
    project.write("tests/login/test_new.py", "import not_written_yet\n")
    assert new_failures(project, 4) == ["tests.login.test_new"]
    project.write("tests/login/test_new.py", "def test_new(): assert False\n")
    assert new_failures(project, 4) == ["tests.login.test_new.test_new"]
    project.write("tests/login/test_new.py", "def test_new(): pass\n")
    assert new_failures(project, 0) == []


def test_pytest_goes_on_past_a_file_that_cannot_be_imported(project):
    project.write("test_broken.py", "import gone\n")
    project.write("test_cart.py", "def test_old(): assert False\ndef test_adds(): pass\n")
    start(project, "{command: 'pytest --junitxml={output_file}'}")
    project.write("test_broken.py", "")
    project.write("test_cart.py", "def test_old(): assert False\ndef test_adds(): assert False\n")
    assert new_failures(project, 4) == ["test_cart.test_adds"]


def test_nextest(project):
    old = "#[test] fn old() { panic!() }\n"
    project.write("Cargo.toml", '[package]\nname = "demo"\nedition = "2021"\n')
    project.write(".config/nextest.toml", '[profile.default]\njunit.path = "junit.xml"\n')
    project.write("src/lib.rs", old)
    start(project, "{command: cargo nextest run --no-fail-fast, report: target/nextest/default/junit.xml}")
    project.write("src/lib.rs", old + "does not compile")
    assert new_failures(project, 4) == ["<declared-command>"]
    project.write("src/lib.rs", old + "mod inner { #[test] fn new() { panic!() } }")
    assert new_failures(project, 4) == ["demo.inner::new"]
    project.write("src/lib.rs", old)
    assert new_failures(project, 0) == []
