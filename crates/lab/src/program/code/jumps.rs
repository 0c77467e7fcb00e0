//! Finds in a source the `switch` or `goto` that jumps past a declaration.
//!
//! Compilers clear a variable where it is declared, and neither says in its notes when a path skips that.

use model::jobs::why::Jump;
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

/// The first group matches what is skipped: comments, directives and literals.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?m)(//.*|/\*(?s:.*?)\*/|^[ \t]*#(?:.*\\\r?\n)*.*|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|[0-9][\w']*|\w+|::|&&|[{}();:*\[=,]"#,
    )
    .expect("tested to parse")
});

struct Token {
    text: String,
    line: u64,
}

/// The words and brackets of a file as it is written, with no macro expanded.
pub struct Tokens(Vec<Token>);

impl Tokens {
    pub fn of(source: &str) -> Self {
        let mut tokens = Vec::new();
        let (mut line, mut counted) = (1, 0);
        for found in TOKEN.captures_iter(source).filter(|found| found.get(1).is_none()) {
            let token = found.get(0).expect("it is the whole match");
            line += source[counted..token.start()].matches('\n').count() as u64;
            counted = token.start();
            tokens.push(Token { text: token.as_str().to_owned(), line });
        }
        Self(tokens)
    }

    /// The names and lines of the declarations that no path reaches, in the function that starts on a line.
    /// They stand between a `switch` or another jump and the next label, and Clang does not describe them.
    pub fn unreached_declarations(&self, function_line: u64) -> Vec<(String, u64)> {
        let first = self.0.partition_point(|token| token.line < function_line);
        let Some(start) = (first..self.0.len()).find(|&index| self.text(index) == "{") else {
            return Vec::new();
        };
        let body = &self.0[start + 1..self.end_of_block(start + 1)];
        let mut found = Vec::new();
        let mut is_reached = true;
        for statement in body.split_inclusive(|token| [";", "{", "}", ":"].contains(&&*token.text))
        {
            let words: Vec<&str> = statement.iter().map(|token| token.text.as_str()).collect();
            match words[..] {
                ["switch", .., "{"] | ["goto" | "break" | "continue" | "return", .., ";"] => {
                    is_reached = false;
                }
                [.., ";"] if !is_reached => {
                    found.extend(declared(statement).map(|name| (name.text.clone(), name.line)));
                }
                _ => is_reached = true,
            }
        }
        found
    }

    /// A jump from outside the scope of a variable to a place before some use of it.
    pub fn jump_past(&self, name: &str, line: u64) -> Option<Jump> {
        let first = self.0.partition_point(|token| token.line < line);
        let mut on_the_line = self.0[first..].iter().take_while(|token| token.line == line);
        let declaration = first + on_the_line.position(|token| token.text == name)?;
        let scope = declaration..self.end_of_block(declaration);
        let mut labels = HashSet::new();
        // For each block that is open within the scope, whether it is that of a `switch`.
        let mut blocks = Vec::new();
        let mut is_after_switch = false;
        let last_use = scope.clone().rfind(|&index| self.text(index) == name)?;
        for index in declaration..last_use {
            let is_label = self.text(index + 1) == ":";
            match self.text(index) {
                "switch" => is_after_switch = true,
                "{" => blocks.push(std::mem::take(&mut is_after_switch)),
                "}" => _ = blocks.pop(),
                "default" if !is_label => {}
                "case" | "default" if !blocks.contains(&true) && !is_after_switch => {
                    return Some(Jump::Switch { label_line: self.0[index].line });
                }
                word if is_label => _ = labels.insert(word),
                _ => {}
            }
        }
        let start = self.start_of_function(declaration)?;
        let function = start..self.end_of_block(start + 1);
        let has_label_address = function
            .clone()
            .any(|index| self.text(index) == "&&" && labels.contains(self.text(index + 1)));
        let jump = function.filter(|index| !scope.contains(index)).find(|&index| {
            let target = self.text(index + 1);
            self.text(index) == "goto"
                && (labels.contains(target) || target == "*" && has_label_address)
        })?;
        Some(Jump::Goto { line: self.0[jump].line })
    }

    fn text(&self, index: usize) -> &str {
        self.0.get(index).map_or("", |token| &token.text)
    }

    /// The brace that closes the block around a token.
    fn end_of_block(&self, from: usize) -> usize {
        let mut depth = 0;
        for index in from..self.0.len() {
            match self.text(index) {
                "{" => depth += 1,
                "}" if depth == 0 => return index,
                "}" => depth -= 1,
                _ => {}
            }
        }
        self.0.len()
    }

    /// The outermost brace around a token that does not open a namespace or a type.
    fn start_of_function(&self, within: usize) -> Option<usize> {
        let mut start = None;
        let mut depth = 0;
        for index in (0..within).rev() {
            match self.text(index) {
                "}" => depth += 1,
                "{" if depth > 0 => depth -= 1,
                "{" if start.is_none() || self.follows_parameters(index) => start = Some(index),
                _ => {}
            }
        }
        start
    }

    fn follows_parameters(&self, brace: usize) -> bool {
        let before = self.0[..brace].iter().rev().map(|token| token.text.as_str());
        before.take_while(|text| ![";", "{", "}"].contains(text)).any(|text| text == ")")
    }
}

/// The first name that a statement declares, if it has the form of a local's declaration.
fn declared(statement: &[Token]) -> Option<&Token> {
    let end =
        statement.iter().position(|token| ["[", "=", ",", ";", "("].contains(&&*token.text))?;
    let (name, before) = statement[..end].split_last()?;
    let is_local = !["*", "static", "extern", "typedef"].contains(&&*before.first()?.text);
    (is_local && statement[end].text != "(").then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variable is `b`, on the first line that has `b[`.
    fn jump(source: &str) -> Option<Jump> {
        let line = source.lines().position(|line| line.contains("b[")).unwrap() + 1;
        Tokens::of(source).jump_past("b", line as u64)
    }

    #[test]
    fn a_jump_into_the_scope_of_a_variable_skips_its_declaration() {
        let switches = [
            "void f() { switch (k) { char b[9];\ncase 0: use(b); } }",
            "void f() { switch (k) { case 0: g(); char b[9];\ndefault: use(b); } }",
            "void f() { switch (k) { case 0: { char b[9]; while (k) {\ncase '}': use(b); } } } }",
        ];
        for source in switches {
            assert_eq!(jump(source), Some(Jump::Switch { label_line: 2 }), "{source}");
        }
        let gotos = [
            "void f() {\nif (k) goto out;\nchar b[9]; out: use(b); }",
            "void f() { { char b[9]; again: use(b); }\ngoto again; }",
            "void f() { void *to = &&out;\ngoto *to;\nchar b[9]; out: use(b); }",
        ];
        for source in gotos {
            assert_eq!(jump(source), Some(Jump::Goto { line: 2 }), "{source}");
        }
    }

    #[test]
    fn a_jump_within_or_around_its_scope_skips_nothing() {
        let sources = [
            "void f() { char b[9]; switch (k) { case 0: use(b); default: goto out; } out: use(b); }",
            "void f() { switch (k) { case 0: { char b[9]; use(b); } case 1: break; } }",
            "void f() { if (k) goto out; char b[9]; use(b); out: return; }",
            "void f() { goto out; { char b[9]; use(b); } out: return; }",
            "namespace n { void g() { goto out; out:; } void f() { char b[9]; out: use(b); } }",
            "void f() { /* goto out; */ char b[9]; puts(\"case 1:\"); // case 2:\nout: use(b); }",
        ];
        for source in sources {
            assert_eq!(jump(source), None, "{source}");
        }
    }

    #[test]
    fn a_declaration_between_a_jump_and_a_label_is_never_reached() {
        let source = "void f() { int a; if (k) goto out; int b;
            switch (k) { char c[9]; static int d; case 0: g(); int e; break; long *f; default: g(); }
            goto out; struct s h; out: g(); int i; }";
        let found = Tokens::of(source).unreached_declarations(1);
        assert_eq!(found, [("c".to_owned(), 2), ("f".to_owned(), 2), ("h".to_owned(), 3)]);
    }
}
