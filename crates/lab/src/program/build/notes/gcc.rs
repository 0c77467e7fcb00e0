//! Reads GCC's dump of each function after its last optimisation, from which it lays out the frame.
//!
//! There a variable in memory is its name with `D.` and a number, and `[file:line:column]` may stand anywhere.
//! An assignment to or from something volatile is written `={v}`.

use crate::program::build::notes::noted::{Fill, Noted, NotedLocal, pattern};
use regex::Regex;
use std::collections::{HashMap, HashSet};

struct Patterns {
    symbol: Regex,
    declaration: Regex,
    parameter: Regex,
    number: Regex,
    place: Regex,
    /// An access to a part of a variable, which is written with `&` but takes no address.
    access: Regex,
    address: Regex,
    fill: Regex,
    /// The copy of a register into a variable in memory.
    store: Regex,
    result: Regex,
}

pub fn read(dump: &str) -> HashMap<String, Noted> {
    let patterns = Patterns {
        symbol: pattern(r"\(\*?([^ (]+), funcdef_no"),
        declaration: pattern(r"^  (\S.*?) ?([\w.$]*?)D\.(\d+)((?:\[[^\]]*\])*);$"),
        parameter: pattern(r"(\w+)D\.(\d+)[,)]"),
        number: pattern(r"D\.\d+"),
        place: pattern(r"\[[^\[\]]*?:(\d+):\d+(?: discrim \d+)?\] "),
        access: pattern(r"(^|[^&_])MEM(?: <[^=]*?>)? ?\[(?:\([^&]*?\))?&"),
        address: pattern(r"&[\w.$]*?D\.(\d+)"),
        fill: pattern(r#"^\s*(.*?) =\S* \.DEFERRED_INIT \(([^,]+), \d+, &?"?([^"\)]*)"#),
        store: pattern(r"^\s*[\w.$]*D\.\d+ =\S* (\S+);"),
        result: pattern(r"^\s*[\w.$]*?D\.(\d+)\S* =\S* .*\[return slot optimization\]"),
    };
    let mut functions = HashMap::new();
    for text in dump.split(";; Function ") {
        if let Some(symbol) = patterns.symbol.captures(text) {
            functions.insert(symbol[1].to_owned(), patterns.function(text));
        }
    }
    functions
}

impl Patterns {
    fn function(&self, text: &str) -> Noted {
        let (head, rest) = text.split_once("\n{\n").unwrap_or_default();
        let (declarations, body) = rest.split_once("  <bb ").unwrap_or_default();
        let attributes = head.lines().filter(|line| line.starts_with("__attribute__"));
        let mut noted = Noted { attributes: attributes.collect(), ..Noted::default() };
        let (mut addressed, mut results) = (HashSet::new(), HashSet::new());
        let mut in_registers = Vec::new();
        let mut stored_registers = HashSet::new();
        for line in
            body.lines().filter(|line| !line.contains("# DEBUG") && !line.contains("{CLOBBER"))
        {
            let number = self.place.captures(line).and_then(|place| place[1].parse().ok());
            let line = self.place.replace_all(line, "");
            let plain = self.access.replace_all(&line, "$1[");
            addressed.extend(self.address.captures_iter(&plain).map(|found| found[1].to_owned()));
            results.extend(self.result.captures(&line).map(|found| found[1].to_owned()));
            if line.contains("__builtin_alloca") || line.contains(" allocaD.") {
                noted.alloca_lines.push(number.unwrap_or(0));
            }
            if let Some(found) = self.fill.captures(&line) {
                let fill =
                    Fill { name: name(&found[3]), line: number, bytes: found[2].parse().ok() };
                if found[1].contains("D.") || found[1].contains('*') {
                    noted.fills.push(fill);
                } else {
                    in_registers.push((found[1].to_owned(), fill));
                }
            } else if line.contains(" .DEFERRED_INIT (") && line.contains('=') {
                // A form that is not understood is still a fill.
                noted.fills.push(Fill { line: number, ..Fill::default() });
            }
            stored_registers.extend(self.store.captures(&line).map(|found| found[1].to_owned()));
        }
        let declared =
            declarations.lines().filter_map(|line| self.local(line, &addressed, &results));
        let parameters = self
            .parameter
            .captures_iter(head.lines().last().unwrap_or_default())
            .filter(|found| addressed.contains(&found[2]));
        let parameters = parameters.map(|found| NotedLocal {
            name: name(&found[1]),
            is_parameter: true,
            is_address_taken: true,
            ..NotedLocal::default()
        });
        let locals: Vec<_> = declared.chain(parameters).collect();
        // A scalar is first filled in a register, and then stored if it lives in memory.
        for (register, fill) in in_registers {
            let is_addressed = fill.name.is_some()
                && locals.iter().any(|local| local.is_address_taken && local.name == fill.name);
            if is_addressed || stored_registers.contains(&register) {
                noted.fills.push(fill);
            }
        }
        Noted { locals: Some(locals), ..noted }
    }

    /// Reads a declaration. The sets hold the numbers of the variables whose address is taken, and
    /// of those that receive a call's result.
    fn local(
        &self,
        line: &str,
        addressed: &HashSet<String>,
        results: &HashSet<String>,
    ) -> Option<NotedLocal> {
        let found = self.declaration.captures(line)?;
        if found[1].starts_with("static ") {
            return None;
        }
        let element = if &found[1] == "}" {
            "struct {…}".into()
        } else {
            self.number.replace_all(&found[1], "")
        };
        Some(NotedLocal {
            name: name(&found[2]),
            type_name: format!("{element}{}", &found[4]),
            is_array: !found[4].is_empty(),
            is_parameter: false,
            is_address_taken: addressed.contains(&found[3]),
            takes_a_result: results.contains(&found[3]),
        })
    }
}

/// `None` for a temporary, which has no name or one with a dot or a dollar in it.
fn name(written: &str) -> Option<String> {
    (!written.is_empty() && !written.contains(['.', '$'])).then(|| written.to_owned())
}
