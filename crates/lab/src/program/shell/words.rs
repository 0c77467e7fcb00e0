//! Starts a command without a shell where it needs none, so that no shell is timed.

/// A shell does these itself, or does them differently from the program of the same name.
const BUILT_IN: &str = ". : alias bg break case cd command continue do done echo elif else esac eval \
    exec exit export fc fg fi for getopts hash if jobs kill local printf pwd read readonly return \
    set shift source then time times trap type ulimit umask unalias unset until wait while";

pub fn argv(command: &str) -> Vec<String> {
    plain_words(command.trim())
        .unwrap_or_else(|| ["/bin/sh", "-c", command].map(String::from).into())
}

/// `None` if a shell would do more than split it into words.
pub fn plain_words(command: &str) -> Option<Vec<String>> {
    let mut quote = None;
    for character in command.chars() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`' | '\\') => return None,
            (None, _) if "|&;<>(){}[]*?~#!\n".contains(character) => return None,
            _ => {}
        }
    }
    let words = shell_words::split(command).ok()?;
    let program = words.first()?;
    let needs_shell = program.contains('=') || BUILT_IN.split(' ').any(|word| word == program);
    (!needs_shell).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::argv;

    #[test]
    fn only_what_needs_a_shell_gets_one() {
        assert_eq!(argv(" ./app  -n=3 'a $b' \"c;'d\"\n"), ["./app", "-n=3", "a $b", "c;'d"]);
        let commands = [
            "a | b", "a > b", "a; b", "a\nb", "a $B", "a \"$B\"", "a *.txt", "a ~/b", "A=1 b",
            "cd a", "exec a", "a 'b", "a # b", "a b\\ c", "a `b`", "! a",
        ];
        for command in commands {
            assert_eq!(argv(command), ["/bin/sh", "-c", command]);
        }
    }
}
