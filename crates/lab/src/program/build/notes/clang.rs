//! Reads Clang's remarks on the protector and on automatic initialisation.

use crate::program::build::notes::noted::{Fill, Noted, pattern};
use std::collections::HashMap;

pub fn read(remarks: &str) -> HashMap<String, Noted> {
    let head = pattern(
        r"(?m)^Name: +(\w+)\n(?:DebugLoc:[^}]*Line: (\d+)[^}]*\}\n)?Function: +'?([^'\n]+)",
    );
    let size = pattern(r"StoreSize: +'(\d+)'");
    let mut all = HashMap::<String, Noted>::new();
    for remark in remarks.split("\n--- ") {
        let Some(found) = head.captures(remark) else { continue };
        let noted = all.entry(found[3].to_owned()).or_default();
        let line = found.get(2).and_then(|line| line.as_str().parse().ok());
        noted.is_remarked |= found[1].starts_with("StackProtector");
        match &found[1] {
            "StackProtectorAllocaOrArray" => noted.alloca_lines.extend(line),
            "AutoInitStore" | "AutoInitIntrinsicCall" | "AutoInitCall" => {
                let bytes = size.captures(remark).and_then(|size| size[1].parse().ok());
                noted.fills.push(Fill { name: None, line, bytes });
            }
            _ => {}
        }
    }
    all
}
