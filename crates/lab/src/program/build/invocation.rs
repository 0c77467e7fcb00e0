//! What a build asks of a compiler, read from its arguments.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Source,
    Object,
    /// An archive, a library, or a flag that only the linker takes.
    ForLinker,
    Output,
    Flag,
}

pub struct Invocation(pub Vec<(Part, String)>);

const LINKER_PAIRS: [&str; 7] = ["-l", "-L", "-Xlinker", "-T", "-u", "-z", "-e"];
const PAIRS: [&str; 22] = [
    "-I",
    "-D",
    "-U",
    "-B",
    "-x",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-MF",
    "-MT",
    "-MQ",
    "-Xassembler",
    "-Xpreprocessor",
    "-Xclang",
    "-mllvm",
    "-target",
    "--param",
    "--sysroot",
    "-dumpbase",
];

impl Invocation {
    pub fn read(arguments: impl IntoIterator<Item = String>) -> Self {
        let mut parts = Vec::new();
        let mut follows = None;
        for word in arguments.into_iter().flat_map(expand) {
            let (part, next) = match (follows, word.as_str()) {
                (Some(part), _) => (part, None),
                (_, "-o") => (Part::Output, Some(Part::Output)),
                (_, word) if LINKER_PAIRS.contains(&word) => {
                    (Part::ForLinker, Some(Part::ForLinker))
                }
                (_, word) if PAIRS.contains(&word) => (Part::Flag, Some(Part::Flag)),
                (_, word) => (part_of(word), None),
            };
            follows = next;
            parts.push((part, word));
        }
        Self(parts)
    }

    pub fn words(&self, wanted: Part) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(part, _)| *part == wanted).map(|(_, word)| word.as_str())
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|(_, word)| flags.contains(&word.as_str()))
    }

    pub fn output(&self) -> Option<&str> {
        self.words(Part::Output).last().map(|word| word.strip_prefix("-o").unwrap_or(word))
    }

    pub fn links(&self) -> bool {
        let is_input = |(part, word): &(Part, String)| {
            matches!(part, Part::Source | Part::Object)
                || *part == Part::ForLinker && word.ends_with(".a")
        };
        self.0.iter().any(is_input)
            && !self.has(&["-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only", "-###"])
    }

    /// Whether its sources can be compiled one by one, as their names tell their language.
    pub fn can_be_split(&self) -> bool {
        !self
            .0
            .iter()
            .any(|(part, word)| *part == Part::Flag && word.starts_with("-x") || word == "-")
    }
}

/// A response file stands for the words in it.
fn expand(word: String) -> Vec<String> {
    let text = word.strip_prefix('@').and_then(|file| std::fs::read_to_string(file).ok());
    text.and_then(|text| shell_words::split(&text).ok()).unwrap_or(vec![word])
}

fn part_of(word: &str) -> Part {
    let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
    match (word, extension) {
        ("-", _) => Part::Source,
        ("-shared" | "-static" | "-static-pie" | "-pie" | "-no-pie" | "-rdynamic" | "-s", _) => {
            Part::ForLinker
        }
        _ if word.starts_with("-o") => Part::Output,
        _ if ["-l", "-L", "-Wl,"].iter().any(|start| word.starts_with(start)) => Part::ForLinker,
        _ if word.starts_with('-') => Part::Flag,
        (_, Some("c" | "cc" | "cpp" | "cxx" | "c++" | "C" | "i" | "ii" | "s" | "S")) => {
            Part::Source
        }
        (_, Some("o" | "obj" | "lo" | "os")) => Part::Object,
        _ => Part::ForLinker,
    }
}
