//! What a build asks of a compiler, read from its arguments as the compiler's driver reads them.

use crate::program::build::compiler_arg::{self, CompilerArg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Assembly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Source(Source),
    /// Any other file goes to the linker.
    File(CompilerArg),
    /// `-Wl,a,b` and `-Xlinker a`, as the words that the linker gets.
    ForLinker(Vec<CompilerArg>),
    Output(CompilerArg),
    /// With its value, if that is a word of its own.
    Flag(CompilerArg, Option<CompilerArg>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// `-` is standard input.
    pub path: CompilerArg,
    /// What `-x` said of it.
    pub declared: Option<CompilerArg>,
    pub language: Language,
    /// A header is precompiled, and never linked.
    pub is_header: bool,
}

/// How far the driver is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// It answers a question, preprocesses, or precompiles a header or a module.
    NoCode,
    Assembly,
    Objects,
    /// `-r`: one object out of several.
    Merge,
    Library,
    Executable,
}

#[derive(Clone, Debug)]
pub struct Invocation(pub Vec<Argument>);

/// The flags whose value may be the next word.
const WITH_VALUE: &str = "-A -B -D -F -I -L -MF -MJ -MQ -MT -T -Tbss -Tdata -Ttext -U -Xanalyzer \
    -Xassembler -Xclang -Xlinker -Xpreprocessor --config --param --serialize-diagnostics --specs \
    --sysroot -arch -aux-info -cxx-isystem -dumpbase -dumpbase-ext -dumpdir -e -gcc-toolchain \
    -idirafter -imacros -imultiarch -imultilib -include -include-pch -iprefix -iquote -isysroot \
    -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -mllvm -o \
    -resource-dir -rpath -specs -target -u -working-directory -wrapper -x -z";

/// Each long spelling of a flag, with its short one.
const LONG_FORMS: [(&str, &str); 32] = [
    ("--assemble", "-S"),
    ("--compile", "-c"),
    ("--define-macro", "-D"),
    ("--dependencies", "-M"),
    ("--dumpbase", "-dumpbase"),
    ("--dumpdir", "-dumpdir"),
    ("--entry", "-e"),
    ("--for-assembler", "-Xassembler"),
    ("--for-linker", "-Xlinker"),
    ("--force-link", "-u"),
    ("--imacros", "-imacros"),
    ("--include", "-include"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--language", "-x"),
    ("--library-directory", "-L"),
    ("--no-pie", "-no-pie"),
    ("--no-standard-libraries", "-nostdlib"),
    ("--optimize", "-O"),
    ("--output", "-o"),
    ("--pie", "-pie"),
    ("--prefix", "-B"),
    ("--preprocess", "-E"),
    ("--shared", "-shared"),
    ("--static", "-static"),
    ("--static-pie", "-static-pie"),
    ("--syntax-only", "-fsyntax-only"),
    ("--undefine-macro", "-U"),
    ("--user-dependencies", "-MM"),
    ("--write-dependencies", "-MD"),
    ("--write-user-dependencies", "-MMD"),
    ("-nopie", "-no-pie"),
];

/// The flags that start so make the driver print something and stop.
const QUESTIONS: [&str; 9] = [
    "-###",
    "--help",
    "--print-",
    "--version",
    "-dumpfullversion",
    "-dumpmachine",
    "-dumpspecs",
    "-dumpversion",
    "-print-",
];

fn takes_value(flag: &str) -> bool {
    WITH_VALUE.split(' ').any(|known| known == flag)
}

/// A flag in its short spelling, and its value if that was joined to it and is needed apart.
fn normalised(word: CompilerArg) -> (CompilerArg, Option<CompilerArg>) {
    let (name, value) = word.assignment().map_or((word.clone(), None), |(a, b)| (a, Some(b)));
    match (LONG_FORMS.iter().find(|(long, _)| *long == &*name), value) {
        (Some((_, short)), Some(value)) if !takes_value(short) => (value.prefixed(short), None),
        (Some((_, short)), value) => (CompilerArg::of(short), value),
        _ if takes_value(&word) || word.starts_with("-obj") => (word, None),
        _ => {
            let joined = ["-o", "-x"].into_iter().find_map(|flag| Some((flag, word.after(flag)?)));
            joined.map_or((word, None), |(flag, value)| (CompilerArg::of(flag), Some(value)))
        }
    }
}

impl Invocation {
    /// The C++ driver takes C files for C++.
    pub fn read(words: Vec<CompilerArg>, is_cxx_driver: bool) -> Self {
        let mut arguments = Vec::new();
        let mut declared = None;
        let mut are_flags_over = false;
        let mut words = compiler_arg::expand(words).into_iter();
        while let Some(word) = words.next() {
            if are_flags_over || !word.starts_with('-') || &*word == "-" {
                arguments.push(input(word, declared.clone(), is_cxx_driver));
                continue;
            }
            let (flag, joined) = normalised(word);
            let value = joined.or_else(|| takes_value(&flag).then(|| words.next())?);
            match (&*flag, value, flag.after("-Wl,")) {
                ("--", ..) => are_flags_over = true,
                ("-x", Some(language), _) => declared = Some(language).filter(|x| &**x != "none"),
                ("-o", Some(path), _) => arguments.push(Argument::Output(path)),
                ("-Xlinker", Some(word), _) => arguments.push(Argument::ForLinker(vec![word])),
                (_, _, Some(list)) => arguments.extend(for_linker(list.pieces(',').collect())),
                (_, value, _) => arguments.push(Argument::Flag(flag, value)),
            }
        }
        Self(arguments)
    }

    /// A command line that means the same.
    pub fn words(&self) -> Vec<CompilerArg> {
        let mut words = Vec::new();
        let mut declared = None;
        for argument in &self.0 {
            let wanted = match argument {
                Argument::Source(source) => source.declared.as_ref(),
                Argument::File(_) => None,
                _ => declared,
            };
            if std::mem::replace(&mut declared, wanted) != wanted {
                words.extend([
                    CompilerArg::of("-x"),
                    wanted.cloned().unwrap_or(CompilerArg::of("none")),
                ]);
            }
            words.extend(argument.words());
        }
        words
    }

    /// Each flag, with a value that stood apart joined to it.
    pub fn flags(&self) -> impl Iterator<Item = CompilerArg> {
        self.0.iter().filter_map(Argument::flag)
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.last_of(flags).is_some()
    }

    pub fn last_of(&self, flags: &[&str]) -> Option<CompilerArg> {
        self.flags().filter(|flag| flags.contains(&&**flag)).last()
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|argument| !matches!(argument, Argument::Flag(flag, _) if is_unwanted(flag)));
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.0.iter().filter_map(|argument| match argument {
            Argument::Source(source) => Some(source),
            _ => None,
        })
    }

    pub fn for_linker(&self) -> impl Iterator<Item = &CompilerArg> {
        self.0.iter().flat_map(|argument| match argument {
            Argument::ForLinker(words) => &words[..],
            _ => &[],
        })
    }

    pub fn output(&self) -> Option<&CompilerArg> {
        self.0.iter().rev().find_map(|argument| match argument {
            Argument::Output(path) => Some(path),
            _ => None,
        })
    }

    /// Its flags alone, which apply to each of its sources.
    pub fn without_files(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|argument| matches!(argument, Argument::Flag(..)))
                .cloned()
                .collect(),
        )
    }

    pub fn goal(&self) -> Goal {
        let is_linked = |argument: &Argument| match argument {
            Argument::Source(source) => !source.is_header,
            Argument::File(_) => true,
            Argument::ForLinker(words) => {
                words.iter().any(|word| word.starts_with("-l") || !word.starts_with('-'))
            }
            Argument::Flag(flag, _) => flag.starts_with("-l"),
            Argument::Output(_) => false,
        };
        let asks = self.flags().any(|flag| QUESTIONS.iter().any(|start| flag.starts_with(start)));
        let linker_has = |words: &[&str]| self.for_linker().any(|word| words.contains(&&**word));
        match () {
            _ if asks || self.has(&["-E", "-M", "-MM", "-fsyntax-only", "--analyze"]) => {
                Goal::NoCode
            }
            _ if self.has(&["--precompile", "-fmodule-only"]) => Goal::NoCode,
            _ if self.has(&["-S"]) => Goal::Assembly,
            _ if self.has(&["-c"]) => Goal::Objects,
            _ if !self.0.iter().any(is_linked) || linker_has(&["--version", "--help"]) => {
                Goal::NoCode
            }
            _ if self.has(&["-r"]) || linker_has(&["-r", "-i", "-Ur", "--relocatable"]) => {
                Goal::Merge
            }
            _ if self.has(&["-shared"]) || linker_has(&["-shared", "--shared"]) => Goal::Library,
            _ => Goal::Executable,
        }
    }
}

impl Argument {
    /// The flag that it is, with a value that stood apart joined to it.
    pub fn flag(&self) -> Option<CompilerArg> {
        match self {
            Self::Flag(flag, Some(value)) => Some(value.prefixed(flag)),
            Self::Flag(flag, None) => Some(flag.clone()),
            _ => None,
        }
    }

    fn words(&self) -> Vec<CompilerArg> {
        match self {
            Self::Source(Source { path, .. }) | Self::File(path) => vec![path.clone()],
            Self::ForLinker(words) => {
                // After -Xlinker, the driver would take the linker's response file for its own.
                let pass_on = |word: &CompilerArg| {
                    if word.starts_with('@') {
                        vec![word.prefixed("-Wl,")]
                    } else {
                        vec![CompilerArg::of("-Xlinker"), word.clone()]
                    }
                };
                words.iter().flat_map(pass_on).collect()
            }
            Self::Output(path) => vec![CompilerArg::of("-o"), path.clone()],
            Self::Flag(flag, value) => std::iter::once(flag).chain(value).cloned().collect(),
        }
    }
}

fn for_linker(mut words: Vec<CompilerArg>) -> Vec<Argument> {
    let place =
        words.iter().position(|word| &**word == "-o").filter(|place| place + 1 < words.len());
    let output = place.and_then(|place| words.drain(place..place + 2).next_back());
    output.map(Argument::Output).into_iter().chain([Argument::ForLinker(words)]).collect()
}

fn input(path: CompilerArg, declared: Option<CompilerArg>, is_cxx_driver: bool) -> Argument {
    let plain = if is_cxx_driver { Language::Cxx } else { Language::C };
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    let (language, is_header) = match (declared.as_deref(), extension) {
        (Some(name), _) if name.starts_with("assembler") => (Language::Assembly, false),
        (Some(name), _) if name.contains("c++") => (Language::Cxx, name.ends_with("header")),
        (Some(name), _) => (Language::C, name.ends_with("header")),
        _ if &*path == "-" => (plain, false),
        (_, "c" | "i" | "m" | "mi") => (plain, false),
        (_, "h") => (plain, true),
        (_, "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CPP" | "ii" | "mm") => {
            (Language::Cxx, false)
        }
        // A module's interface, as source or precompiled.
        (_, "cppm" | "ccm" | "cxxm" | "c++m" | "iim" | "pcm") => (Language::Cxx, false),
        (_, "hh" | "hp" | "hpp" | "hxx" | "h++" | "H" | "HPP" | "tcc") => (Language::Cxx, true),
        (_, "s" | "S" | "sx") => (Language::Assembly, false),
        _ => return Argument::File(path),
    };
    Argument::Source(Source { path, declared, language, is_header })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Invocation {
        Invocation::read(CompilerArg::all(line.split(' ')), false)
    }

    #[test]
    fn the_goal_is_the_drivers() {
        let cases = [
            (Goal::NoCode, "--version a.c|-v|-Wl,--version|-E -c a.c|a.h -o a.gch|-x c-header a.c"),
            (
                Goal::NoCode,
                "-print-file-name=libc.a|--preprocess a.c|-MM a.c|-include a.c -dumpmachine",
            ),
            (Goal::NoCode, "--precompile a.cppm -o a.pcm|-x c++-module a.ixx --precompile"),
            (Goal::Assembly, "-S a.c|-c -S a.c"),
            (Goal::Objects, "-c a.c|--compile a.c|-MD -MT -E -c a.c"),
            (Goal::Merge, "-r a.o b.o|-nostdlib -Wl,-r a.o|-Xlinker --relocatable a.o"),
            (Goal::Library, "-shared a.o|--shared a.c|-shared -Wl,--whole-archive,a.a"),
            (
                Goal::Executable,
                "a.c|-lall|-l all|-x c -|a.obj|-Xlinker -E a.o|-Wl,-S a.o|-o -c a.o",
            ),
        ];
        for (goal, lines) in cases {
            lines.split('|').for_each(|line| assert_eq!(read(line).goal(), goal, "{line}"));
        }
    }

    #[test]
    fn a_language_holds_until_the_next_and_a_flags_value_is_no_file() {
        let asked = read("a.c -xc++ b.c c.txt --language=none d.S e.o -include f.c -MF g.c -oh.c");
        let sources = asked.sources().map(|source| (&*source.path, source.language));
        let expected = [
            ("a.c", Language::C),
            ("b.c", Language::Cxx),
            ("c.txt", Language::Cxx),
            ("d.S", Language::Assembly),
        ];
        assert_eq!(sources.into_iter().collect::<Vec<_>>(), expected);
        assert_eq!(asked.output(), Some(&CompilerArg::of("h.c")));
        assert_eq!(Invocation::read(asked.words(), false).0, asked.0);
    }

    #[test]
    fn any_command_line_is_written_back_as_one_that_means_the_same() {
        let pieces = "a.c|b.cc|c.o|d.h|é.S|-|-c|-E|-shared|-O2|-x c|-xc++|-x none|--language=c|-o p|-op.c|-o -c|\
            --output=q|-D A|-DA=1|--define-macro=B|-include a.c|-MF -o|-l m|-Wl,-z,now|-Wl,-r|-Wl,|-Xlinker -E|-Wl,-o,r";
        let pieces: Vec<_> = pieces.split('|').collect();
        let meaning = |asked: &Invocation| {
            let linker: Vec<_> = asked.for_linker().cloned().collect();
            let sources: Vec<_> = asked.sources().cloned().collect();
            (
                asked.goal(),
                sources,
                asked.flags().collect::<Vec<_>>(),
                linker,
                asked.output().cloned(),
            )
        };
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let line = (0..rng.usize(1..9))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect::<Vec<_>>()
                .join(" ");
            let asked = read(&line);
            assert_eq!(meaning(&Invocation::read(asked.words(), false)), meaning(&asked), "{line}");
            // A line that is cut short anywhere is the compiler's to refuse.
            read(&line.chars().take(rng.usize(..line.len())).collect::<String>()).goal();
        }
    }

    #[test]
    fn long_spellings_mean_what_the_short_ones_do() {
        let long =
            read("--optimize=3 --output=p --define-macro A=1 --static --for-linker=-s -- a.c");
        assert_eq!(long.0, read("-O3 -o p -D A=1 -static -Wl,-s a.c").0);
    }
}
