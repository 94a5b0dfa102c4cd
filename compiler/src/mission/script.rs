//! Reads just enough of a shell script to find a command whose failure would go unnoticed.
//!
//! A shell gives the status of a script's last command. This errs on the side of saying nothing.

use std::ops::Range;

/// Programs that read the language of `sh`.
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// These seldom fail, or their failure is of no interest.
const HARMLESS: [&str; 12] = [
    ":", "true", "echo", "printf", "export", "local", "unset", "set", "trap", "sleep", "umask",
    "exit",
];

const OPENING_WORDS: [&str; 6] = ["if", "for", "while", "until", "case", "{"];
const CLOSING_WORDS: [&str; 4] = ["fi", "done", "esac", "}"];

/// Whether `shell` reads scripts as `sh` does. An empty one is `sh -c`.
fn is_posix(shell: &[String]) -> bool {
    let program = shell
        .first()
        .map_or("sh", |path| path.rsplit('/').next().unwrap_or(path));
    SHELLS.contains(&program)
}

/// Whether this is a POSIX shell with options such as `-euo pipefail`, and with neither `-c` nor a file to run.
pub fn has_only_options(shell: &[String]) -> bool {
    let is_option = |word: &str| word.starts_with(['-', '+']);
    let names_an_option = |before: &str| is_option(before) && before.ends_with(['o', 'O']);
    is_posix(shell)
        && !has_flag(shell, 'c')
        && shell
            .windows(2)
            .all(|pair| is_option(&pair[1]) || names_an_option(&pair[0]))
}

/// Whether one of these words is a group of short flags with this letter, such as `-eu` for `e`.
fn has_flag(words: &[impl AsRef<str>], letter: char) -> bool {
    words
        .iter()
        .map(AsRef::as_ref)
        .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
}

/// Whether these words tell a shell to stop at the first command that fails.
fn has_errexit(words: &[impl AsRef<str>]) -> bool {
    has_flag(words, 'e') || words.iter().any(|word| word.as_ref() == "errexit")
}

/// The first command that may fail while the script goes on.
pub fn first_unchecked_command(script: &str, shell: &[String]) -> Option<Range<usize>> {
    if !is_posix(shell) || has_errexit(shell) {
        return None;
    }
    let commands = Reader::new(script).commands();
    for pair in commands.windows(2) {
        let words: Vec<&str> = pair[0].iter().map(|word| &script[word.clone()]).collect();
        let chooses_for_itself =
            words[0] == "set" && (has_errexit(&words) || words.contains(&"+e"));
        if chooses_for_itself {
            return None;
        }
        let is_status_read = pair[1]
            .iter()
            .any(|word| script[word.clone()].contains("$?"));
        if may_fail(&words) && !is_status_read {
            return Some(pair[0][0].start..pair[0][words.len() - 1].end);
        }
    }
    None
}

fn may_fail(words: &[&str]) -> bool {
    let is_handled = words.contains(&"||") || words.last() == Some(&"&");
    let is_condition = matches!(words[0], "[" | "[[" | "test") && words.contains(&"&&");
    let is_compound =
        OPENING_WORDS.contains(&words[0]) || words[0].ends_with("()") || words[0] == "function";
    let is_harmless =
        HARMLESS.contains(&words[0]) && !words.contains(&"|") && !words.contains(&"&&");
    let only_assigns = words.iter().all(|word| {
        let runs_a_command = word.replace("$((", "").contains("$(") || word.contains('`');
        word.contains('=') && !runs_a_command
    });
    !(is_handled || is_condition || is_compound || is_harmless || only_assigns)
}

/// The places of a command's words and operators.
type Command = Vec<Range<usize>>;

struct Reader<'s> {
    script: &'s str,
    at: usize,
    /// The words that end the here-documents which start on the next line.
    awaited_documents: Vec<&'s str>,
}

impl<'s> Reader<'s> {
    fn new(script: &'s str) -> Reader<'s> {
        Reader {
            script,
            at: 0,
            awaited_documents: vec![],
        }
    }

    /// The commands at the top level. An `if` or a loop is one, with all that is in it.
    fn commands(mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        let mut command = Command::new();
        let mut depth: usize = 0;
        let mut before = "\n";
        while let Some(range) = self.token() {
            let token = &self.script[range.clone()];
            let goes_on = matches!(before, "&&" | "||" | "|");
            if token == "\n" && goes_on {
                continue;
            }
            let starts_command = goes_on
                || matches!(before, "\n" | ";" | "&" | "then" | "do" | "else" | "{")
                || before.ends_with(')');
            if starts_command && OPENING_WORDS.contains(&token) {
                depth += 1;
            } else if starts_command && CLOSING_WORDS.contains(&token) {
                depth = depth.saturating_sub(1);
            }
            if let Some(end) = token.strip_prefix("<<").filter(|end| !end.starts_with('<')) {
                self.await_document(end);
            } else if matches!(before, "<<" | "<<-") {
                self.await_document(token);
            }
            if !matches!(token, "\n" | ";") {
                command.push(range);
            }
            if depth == 0 && matches!(token, "\n" | ";" | "&") && !command.is_empty() {
                commands.push(std::mem::take(&mut command));
            }
            before = token;
        }
        if !command.is_empty() {
            commands.push(command);
        }
        commands
    }

    fn await_document(&mut self, end: &'s str) {
        let end = end.trim_start_matches('-').trim_matches(['"', '\'', '\\']);
        if !end.is_empty() {
            self.awaited_documents.push(end);
        }
    }

    fn rest(&self) -> &'s str {
        &self.script[self.at..]
    }

    /// The next word or operator, without comments and here-documents.
    fn token(&mut self) -> Option<Range<usize>> {
        loop {
            self.at = self.script.len() - self.rest().trim_start_matches([' ', '\t', '\r']).len();
            if self.rest().starts_with("\\\n") {
                self.at += 2;
            } else if self.rest().starts_with('#') {
                self.at += self.rest().find('\n')?;
            } else {
                break;
            }
        }
        let start = self.at;
        let operators = ["&&", "||", "|", "&", ";", "\n"];
        match operators
            .iter()
            .find(|operator| self.rest().starts_with(**operator))
        {
            Some(operator) if !self.rest().starts_with("&>") => self.at += operator.len(),
            _ => self.at += word_length(self.rest()),
        }
        let token = start..self.at;
        if &self.script[token.clone()] == "\n" {
            self.skip_documents();
        }
        (!token.is_empty()).then_some(token)
    }

    fn skip_documents(&mut self) {
        for end in std::mem::take(&mut self.awaited_documents) {
            for line in self.rest().split_inclusive('\n') {
                self.at += line.len();
                if line.trim() == end {
                    break;
                }
            }
        }
    }
}

/// A word goes on through quotes and brackets.
fn word_length(text: &str) -> usize {
    // The characters that would close what is open, the innermost last.
    let mut open: Vec<char> = Vec::new();
    let mut characters = text.char_indices();
    let mut before = ' ';
    while let Some((at, character)) = characters.next() {
        match (open.last(), character) {
            (Some(closing), _) if *closing == character => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (Some('"'), '(') if before == '$' => open.push(')'),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '`') => open.push(character),
            (_, '(') => open.push(')'),
            // A redirection, as in `2>&1` or `&>`.
            (None, '&') if matches!(before, '>' | '<') || at == 0 => {}
            (None, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|') => return at,
            _ => {}
        }
        before = character;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::first_unchecked_command;

    fn unchecked(script: &str) -> Option<&str> {
        first_unchecked_command(script, &[]).map(|range| &script[range])
    }

    #[test]
    fn an_early_command_that_may_fail_is_found() {
        assert_eq!(unchecked("test -f a\necho finished\n"), Some("test -f a"));
        assert_eq!(
            unchecked("echo go; make 2>&1; echo done"),
            Some("make 2>&1")
        );
        assert_eq!(
            unchecked("# first\nv=$(cat a)\necho $v"),
            Some("v=$(cat a)")
        );
        assert_eq!(unchecked("make\nset -e\nmake test"), Some("make"));
    }

    #[test]
    fn one_command_over_several_lines_is_not_two() {
        for script in [
            "make \\\n  all",
            "make &&\n  make test",
            "python3 -c '\nimport a\nprint(1)'",
            "cat > a <<'END'\nmake\nmake\nEND\n",
            "if test -f a\nthen\n  make\nfi",
            "for a in b; do make; done",
            "x=\"$(a; b)\" make",
            "make # then; more",
        ] {
            assert_eq!(unchecked(script), None, "{script}");
        }
    }

    #[test]
    fn a_script_that_sees_to_its_failures_is_left_alone() {
        for script in [
            "set -eu\nmake\nmake test",
            "make || exit 1\nmake test",
            "make\necho $?",
            "./server &\nmake test",
        ] {
            assert_eq!(unchecked(script), None, "{script}");
        }
    }
}
