//! Picks the diagnostics out of a failed build's log.
//!
//! The command lines that a build prints can hold secrets, as in `-DAPI_KEY=…`, and any line can be
//! a command. So a line is kept only if it is recognised as a diagnostic.

use crate::subject::url;
use regex::Regex;
use std::sync::LazyLock;

const MOST_LINES: usize = 20;
/// Of a longer diagnostic, so many lines come from its end.
const LAST_LINES: usize = 4;
/// The lines before the first error that may say where it is.
const CONTEXT_LINES: usize = 3;
const WIDTH: usize = 200;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("tested to parse")
}

static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;]*[A-Za-z]"));
/// As in `main.c:3:9: error: …`.
static LOCATED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^([^:='"]+:\d+(:\d+)?|<command.line>): (fatal error|error|warning|note): "#)
});
/// The source and the caret under a compiler's message.
static EXCERPT: LazyLock<Regex> = LazyLock::new(|| regex(r"^ *(\d+|\+\+\+)? +\|"));
/// As in `ld: …` or `main.c:(.text+0x5): …`.
static FROM_TOOL: LazyLock<Regex> = LazyLock::new(|| regex(r"^[^\s=]+: "));
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?xi) (^|\s)
        ( [a-z]*errors? | fatal | warning | failed | failure | cannot | can't | unable | no | not
        | missing | undefined | unknown | unrecogni[sz]ed | unsupported | invalid | denied
        | requires? | required | needs? | must | killed | fault | aborted | stopped | \*\*\*
        | multiple\ definition | relocation | referenced\ by | in\ (member\ )?function
        | (included|inlined)\ from
        ) ( [\s:,!] | \.?$ | \.\s )",
    )
});
static ERROR: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)error:|CMake Error|undefined reference|multiple def|\*\*\*"));
static OPTION: LazyLock<Regex> = LazyLock::new(|| regex(r#"(^|[\s'"`\[])--?[A-Za-z]"#));
/// A macro, a variable, an operator of the shell, or a tool's own report of a command.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x) (^|[\s'"`\[]) (-D\S | [A-Za-z_]\w*=\S)
        | \s (&& | \|\|? | \d?>>? | <) \s
        | ^\s* (\++ | \$ | echo | printf | libtool:\ (compile|link):) \s
        | (?i: command(\ line|\ was|\ failed)?: | (command|successfully:)\ ['"`\[] | arguments: )"#,
    )
});
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)(?:key|token|secret|pass|auth|credential)\w*=[\\'"]*([^\s\\'"]{4,})"#)
});

/// What the compiler, the linker and the build's other tools complained of, from the first error on.
pub fn of_build(log: &str) -> String {
    let log = COLOUR.replace_all(log, "");
    let mut lines = diagnostics(&log);
    match lines.iter().position(|line| ERROR.is_match(line)) {
        Some(first) => lines.drain(..first.saturating_sub(CONTEXT_LINES)),
        None => lines.drain(..lines.len().saturating_sub(MOST_LINES)),
    };
    if lines.len() > MOST_LINES {
        lines.drain(MOST_LINES - LAST_LINES..lines.len() - LAST_LINES);
    }
    // A compiler may quote what a macro from its command line expanded to.
    let mut text = lines.join("\n");
    for line in log.lines().filter(|line| !LOCATED.is_match(line) && !EXCERPT.is_match(line)) {
        for secret in SECRET.captures_iter(line) {
            text = text.replace(&secret[1], url::HIDDEN);
        }
    }
    url::hide_passwords(&text).lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// The log of a command that may print anything, less the lines that are plainly commands.
pub fn without_commands(log: &str) -> String {
    let kept = log
        .lines()
        .filter(|line| LOCATED.is_match(line) || EXCERPT.is_match(line) || !is_command(line, 1));
    kept.collect::<Vec<_>>().join("\n")
}

/// What the indented lines that follow belong to.
#[derive(PartialEq)]
enum Block {
    None,
    Compiler,
    CMake,
}

fn diagnostics(log: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    let mut block = Block::None;
    let mut is_continued = false;
    for line in log.split(['\n', '\r']).filter(|line| !line.trim().is_empty()) {
        if block == Block::Compiler && EXCERPT.is_match(line) {
            kept.push(line);
            continue;
        }
        let continues = line.ends_with('\\');
        if std::mem::replace(&mut is_continued, continues) || continues {
            block = Block::None;
        } else if LOCATED.is_match(line) {
            kept.push(line);
            // The excerpt of a command line shows its macros.
            block = if line.starts_with('<') { Block::None } else { Block::Compiler };
        } else if block == Block::CMake && line.starts_with(' ') {
            if !is_command(line, 0) {
                kept.push(line);
            }
        } else {
            block = if line.starts_with("CMake Error") { Block::CMake } else { Block::None };
            if is_complaint(line) {
                kept.push(line);
            }
        }
    }
    kept
}

fn is_complaint(line: &str) -> bool {
    if !COMPLAINT.is_match(line) || line.starts_with("checking ") {
        return false;
    }
    if FROM_TOOL.is_match(line) {
        // A tool may name the option that it failed on.
        return !is_command(line, 1);
    }
    let starts_with_path = line.split_whitespace().next().is_some_and(|word| word.contains('/'));
    !starts_with_path && !is_command(line, 0)
}

fn is_command(line: &str, most_options: usize) -> bool {
    COMMAND.is_match(line) || OPTION.find_iter(line).count() > most_options
}

fn printable(line: &str) -> String {
    line.chars().filter(|c| !c.is_control()).take(WIDTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_are_kept_whole_and_no_command_is() {
        let diagnostics = [
            "my lib/a.c: In function 'h':",
            "my lib/a.c:4:16: error: expected '=' before 'x' [-Werror=pedantic]",
            "    4 | int n=1 > 0 x;",
            "      |             ^",
            "cc1: all warnings being treated as errors",
            "gcc: error: unrecognized command-line option '-fnone'",
            "/usr/bin/ld: cannot find -lw: No such file or directory",
            "a.c:(.text+0x5): undefined reference to `f'",
            "sh: 1: ./configure: not found",
            "CMake Error at CMakeLists.txt:3 (message):",
            "  Install zlib first",
            "make: *** [Makefile:3: app] Error 1",
        ];
        let commands = [
            "cc -O2 -Werror -DID=hunter2 -o app error.c",
            "./sign missing hunter2",
            "sign hunter2",
            "test -f key || { echo error: no hunter2; exit 1; }",
            "+ export ID=hunter2",
            "libtool: compile:  gcc error hunter2",
            "[2/9] /usr/bin/cc -DID=hunter2 -c a.c",
            "sign \\\n  no hunter2 \\\n  | cat",
            "subprocess.CalledProcessError: Command '['sign', 'hunter2']' returned non-zero",
            "meson.build:3:0: ERROR: Command `/bin/sign hunter2` failed with status 1.",
            "0.\tProgram arguments: clang no hunter2",
        ];
        let [diagnostics, commands] = [diagnostics.join("\n"), commands.join("\n")];
        assert_eq!(of_build(&format!("{commands}\n{diagnostics}\n{commands}")), diagnostics);
        assert_eq!(of_build(&diagnostics), diagnostics);
    }

    #[test]
    fn a_macro_from_the_command_line_is_not_quoted() {
        let log = "clang -DAPI_KEY=hunter2 -DID=other a.c\n\
            \x1b[1ma.c:1:9: \x1b[0merror: use of undeclared identifier 'hunter2'\n\
            <command line>:1:12: note: expanded from macro 'ID'\n    1 | #define ID other\n";
        assert_eq!(
            of_build(log),
            "a.c:1:9: error: use of undeclared identifier '***'\n\
            <command line>:1:12: note: expanded from macro 'ID'"
        );
    }

    #[test]
    fn the_first_error_outlasts_the_warnings_of_a_parallel_build() {
        let warnings = "b.c:1:1: warning: unused\n".repeat(50);
        let kept = of_build(&format!("{warnings}a.c:1:1: error: it\n{warnings}make: *** Error 2"));
        let lines: Vec<&str> = kept.lines().collect();
        assert_eq!(
            (lines.len(), lines[3], lines[19]),
            (20, "a.c:1:1: error: it", "make: *** Error 2")
        );
    }
}
