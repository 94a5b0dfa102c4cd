"""usage: record_reports.py NODE_MODULES [RUNNER...]

Records what real test runners print and report, for the review gate's tests. Each runner has a small project in
several states, and `before` is the one with an old failure.

It needs pytest, cargo-nextest, go, gotestsum, node, and a `node_modules` with jest 29, jest-junit 16 and vitest 4.1.
Maven and Gradle run offline, with Debian's `libsurefire-java`, `libmaven-compiler-plugin-java` and `junit4`.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

Files = dict[str, str]


@dataclass
class Runner:
    command: str
    # The project's files in each state. They are laid over `common`.
    states: dict[str, Files]
    common: Files = field(default_factory=dict)
    reports: str = "report.xml"


def js_test(name: str, passes: bool) -> str:
    return f"test('{name}', () => {{ if (!{str(passes).lower()}) throw new Error('expected 2') }});\n"


def js_suite(name: str, *tests: str) -> str:
    return f"describe('{name}', () => {{\n{''.join(tests)}}});\n"


OLD = js_test("known", passes=False)
JEST_COMMON = {"package.json": "{}", "login.test.js": js_suite("login", js_test("works", passes=True))}
JEST_STATES = {
    "before": {"cart.test.js": js_suite("cart", OLD, js_test("adds", passes=True))},
    "regression": {"cart.test.js": js_suite("cart", OLD, js_test("adds", passes=False))},
    "file-does-not-load": {
        "cart.test.js": js_suite("cart", OLD, js_test("adds", passes=True)),
        "login.test.js": "require('./gone');\n",
    },
}

TWIN = js_test("known", passes=True)
REJECTS = "test('adds', async () => { Promise.reject(new Error('lost')); await new Promise(r => setTimeout(r, 20)) });\n"
AFTER_ALL = "afterAll(() => { throw new Error('no clean-up') });\n"
VITEST_STATES = {
    "before": {"cart.test.js": js_suite("cart", OLD, TWIN, js_test("adds", passes=True))},
    "same-name": {"cart.test.js": js_suite("cart", OLD, OLD, js_test("adds", passes=True))},
    "same-name-swapped": {"cart.test.js": js_suite("cart", TWIN, OLD, js_test("adds", passes=True))},
    "unhandled-rejection": {"cart.test.js": js_suite("cart", OLD, TWIN, REJECTS)},
    "after-all-fails": {"cart.test.js": AFTER_ALL + js_test("adds", passes=True)},
    "file-does-not-load": {"cart.test.js": "import './gone.js';\n"},
}
VITEST = "node_modules/.bin/vitest run --globals"


def node_file(login_passes: bool) -> Files:
    head = "const { describe, test } = require('node:test');\n"
    todo = "test('later', { todo: true }, () => { throw new Error('not yet') });\n"
    suites = js_suite("importer", OLD) + js_suite("login", js_test("known", login_passes))
    return {"cart.test.js": head + suites + todo}


def pytest_file(second: str) -> Files:
    tests = f"def test_known(): assert 1 == 2\ndef test_adds(): {second}\ndef test_removes(): pass\n"
    return {"test_cart.py": "import pytest\n" + tests}


def rust_file(adds: int) -> Files:
    return {
        "src/lib.rs": f"#[test] fn known() {{ panic!() }}\n#[test] fn adds() {{ assert_eq!({adds}, 2) }}\n"
    }


def go_file(adds: str) -> Files:
    head = 'package cart\nimport ("os"; "testing")\nvar _ = os.Args\n'
    tests = f"func TestKnown(t *testing.T) {{ t.Fail() }}\nfunc TestAdds(t *testing.T) {{ {adds} }}\n"
    return {"cart_test.go": head + tests}


def java_files(adds: int) -> Files:
    def test_class(name: str, method: str, value: int) -> str:
        body = f"@org.junit.Test public void {method}() {{ org.junit.Assert.assertEquals(2, {value}); }}"
        return f"public class {name} {{ {body} }}\n"

    return {
        "src/test/java/OldTest.java": test_class("OldTest", "known", 1),
        "src/test/java/CartTest.java": test_class("CartTest", "adds", adds),
    }


def maven_plugin(name: str) -> str:
    installed = Path(f"/usr/share/maven-repo/org/apache/maven/plugins/{name}").glob("[0-9]*.[0-9]*.*")
    version = max((folder.name for folder in installed), default="missing")
    return f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"


POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>cart</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins>{maven_plugin("maven-compiler-plugin")}{maven_plugin("maven-surefire-plugin")}</plugins></build>
</project>"""
GRADLE = """apply plugin: 'java'
dependencies { testCompile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
"""
JAVA_STATES = {"before": java_files(adds=2), "regression": java_files(adds=3)}

RUNNERS = {
    "jest": Runner(
        "JEST_JUNIT_OUTPUT_FILE=report.xml node_modules/.bin/jest --reporters=default --reporters=jest-junit",
        JEST_STATES,
        JEST_COMMON,
    ),
    "vitest": Runner(f"{VITEST} --reporter=default --reporter=junit --outputFile=report.xml", VITEST_STATES),
    "node": Runner(
        "node --test --test-reporter=junit --test-reporter-destination=report.xml cart.test.js",
        {"before": node_file(login_passes=True), "same-name": node_file(login_passes=False)},
    ),
    "pytest": Runner(
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q --junitxml=report.xml",
        {
            "before": pytest_file("pass"),
            "regression": pytest_file("assert 3 == 2"),
            "interrupted": pytest_file("pytest.exit('enough')"),
            "skipped": pytest_file("pytest.skip()"),
            "import-error": {"test_cart.py": "import gone\n"},
        },
    ),
    "nextest": Runner(
        "cargo nextest run --no-fail-fast --target-dir target",
        {"before": rust_file(adds=2), "regression": rust_file(adds=3)},
        {
            "Cargo.toml": '[package]\nname = "cart"\nedition = "2021"\n',
            ".config/nextest.toml": '[profile.default]\njunit.path = "junit.xml"\n',
        },
        reports="target/nextest/default/junit.xml",
    ),
    "gotestsum": Runner(
        "gotestsum --junitfile report.xml --rerun-fails --packages ./...",
        {
            "before": go_file(""),
            "regression": go_file("t.Fail()"),
            "passes-on-rerun": go_file('if os.Mkdir("tried", 0o700) == nil { t.Fail() }'),
        },
        {"go.mod": "module cart\n"},
    ),
    "maven": Runner(
        "cp -RL /usr/share/maven-repo m2 && mvn -q -o -B -Dmaven.repo.local=m2 compiler:testCompile surefire:test",
        JAVA_STATES,
        {"pom.xml": POM},
        reports="target/surefire-reports/*.xml",
    ),
    "gradle": Runner(
        "gradle --offline --no-daemon --quiet test",
        JAVA_STATES,
        {"build.gradle": GRADLE},
        reports="build/test-results/test/*.xml",
    ),
}


def without_this_machine(text: str, root: Path, node_modules: Path) -> str:
    """Takes out paths, the host's name, stack frames, and Maven's list of system properties."""
    text = re.sub(r"(?m)\n[ \t]*(at |\d+: ).*?(?=</|\]\]>|$)", "", text)
    text = re.sub(r'(?m)^\s*<property name="(?!go\.version).*\n', "", text)
    text = re.sub(r'hostname="[^"]*"', 'hostname="host"', text)
    text = re.sub(r"[^\s(:]*/lib/(python|plugins)", r"/lib/\1", text)
    return text.replace(str(root), "/project").replace(str(node_modules), "/project/node_modules")


def record(runner: Runner, files: Files, node_modules: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        (root / "node_modules").symlink_to(node_modules)
        for name, text in (runner.common | files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        ran = subprocess.run(
            runner.command,
            shell=True,
            cwd=root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        recorded = {"status": f"{ran.returncode}\n", "output": ran.stdout}
        recorded |= {report.name: report.read_text() for report in root.glob(runner.reports)}
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name, text in recorded.items():
            (folder / name).write_text(without_this_machine(text, root, node_modules))


if len(sys.argv) < 2:
    sys.exit(__doc__)
for runner_name in sys.argv[2:] or RUNNERS:
    for state, state_files in RUNNERS[runner_name].states.items():
        destination = Path(__file__).parent / runner_name / state
        record(RUNNERS[runner_name], state_files, Path(sys.argv[1]).resolve(), destination)
