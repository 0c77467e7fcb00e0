//! Finds the smallest array of each type that gets a canary.

use crate::toolchain::tool::Tool;
use crate::{Built, Result};
use machine_code::elf::ObjectFile;
use machine_code::inspect::Code;

/// What each is called, its size, and how it declares `N` elements.
const TYPES: [(&str, u64, &str); 8] = [
    ("char", 1, "char local[N]"),
    ("short", 2, "short local[N]"),
    ("int", 4, "int local[N]"),
    ("long long", 8, "long long local[N]"),
    ("double", 8, "double local[N]"),
    ("pointer", 8, "void *local[N]"),
    ("char in a struct", 1, "struct { char member[N]; } local"),
    ("int in a struct", 4, "struct { int member[N]; } local"),
];

fn lengths() -> impl Iterator<Item = u32> {
    (1..=16).chain([32, 256, 4096])
}

/// For each type, the elements and bytes of its first guarded array.
pub type Found = Vec<(&'static str, Option<(u32, u64)>)>;

pub fn find(tool: &Tool<'_>) -> Result<Built<Found>> {
    let mut source = "void use(void *);\n".to_owned();
    for (index, (_, _, declaration)) in TYPES.iter().enumerate() {
        for length in lengths() {
            let local = declaration.replace('N', &length.to_string());
            source += &format!("void array_{index}_{length}(void) {{ {local}; use(&local); }}\n");
        }
    }
    Ok(tool.compile(&source)?.and_then(|object| tool.scratch_dir.read(&object)).and_then(|bytes| {
        let object = ObjectFile::parse(&bytes)?;
        let mut found = Found::new();
        for (index, &(name, size, _)) in TYPES.iter().enumerate() {
            let length = shortest_guarded(&object, index)?;
            found.push((name, length.map(|length| (length, size * u64::from(length)))));
        }
        Ok(found)
    }))
}

/// The length of the shortest array of the `index`th type that has a canary.
fn shortest_guarded(object: &ObjectFile<'_>, index: usize) -> Built<Option<u32>> {
    for length in lengths() {
        if Code::of(object, &format!("array_{index}_{length}"))?.frame.canary {
            return Ok(Some(length));
        }
    }
    Ok(None)
}
