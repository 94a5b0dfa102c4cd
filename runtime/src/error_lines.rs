//! Picks out the lines of a program's output that report an error.

use std::sync::LazyLock;

use regex::Regex;

/// Prose may speak of an error too, so a line must have the form that compilers, runtimes and shells give one.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^([!-~]+: ?)*(\w*(Error|Exception)|error|ERROR|fatal|FATAL|panic)(\[\w+\])?: ",
        r"^(npm ERR!|npm error|FAIL|FAILED) ",
        r": (command not found|not found|No such file or directory|Permission denied)\b",
        r"[0-9)]:? (- )?error [A-Z]+[0-9]+: |\.go:[0-9]+:[0-9]+: |^make(\[[0-9]+\])?: \*\*\* |^(/\w+)*/?(ba|da|z)?sh: ",
        r"' panicked at |^Segmentation fault",
    ];
    Regex::new(&format!("(?-u){}", forms.join("|"))).expect("the pattern is valid")
});

pub fn of(output: &str) -> impl Iterator<Item = &str> {
    output
        .lines()
        .map(str::trim)
        .filter(|line| ERROR_LINE.is_match(line))
}

/// The one line that says most of what went wrong: the last error, or else the last line with any text.
pub fn most_telling(output: &str) -> &str {
    let last_with_text = || output.lines().map(str::trim).rfind(|line| !line.is_empty());
    of(output)
        .last()
        .or_else(last_with_text)
        .unwrap_or_default()
}
