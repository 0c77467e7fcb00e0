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
    /// `-Wl,a,b` and `-Xlinker a`, as the arguments that the linker gets.
    ForLinker(Vec<CompilerArg>),
    Output(CompilerArg),
    /// With its value, if that is a separate argument.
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

/// The flags whose value may be the next argument.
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

/// Flags with these prefixes make the driver print something and stop.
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
fn normalised(arg: CompilerArg) -> (CompilerArg, Option<CompilerArg>) {
    let (name, value) = arg.assignment().map_or((arg.clone(), None), |(a, b)| (a, Some(b)));
    match (LONG_FORMS.iter().find(|(long, _)| *long == &*name), value) {
        (Some((_, short)), Some(value)) if !takes_value(short) => (value.prefixed(short), None),
        (Some((_, short)), value) => (CompilerArg::of(short), value),
        _ if takes_value(&arg) || arg.starts_with("-obj") => (arg, None),
        _ => {
            let joined = ["-o", "-x"].into_iter().find_map(|flag| Some((flag, arg.after(flag)?)));
            joined.map_or((arg, None), |(flag, value)| (CompilerArg::of(flag), Some(value)))
        }
    }
}

impl Invocation {
    /// The C++ driver takes C files for C++.
    pub fn read(args: Vec<CompilerArg>, is_cxx_driver: bool) -> Self {
        let mut arguments = Vec::new();
        let mut declared = None;
        let mut are_flags_over = false;
        let mut args = compiler_arg::expand(args).into_iter();
        while let Some(arg) = args.next() {
            if are_flags_over || !arg.starts_with('-') || &*arg == "-" {
                arguments.push(input(arg, declared.clone(), is_cxx_driver));
                continue;
            }
            let (flag, joined) = normalised(arg);
            let value = joined.or_else(|| takes_value(&flag).then(|| args.next())?);
            match (&*flag, value, flag.after("-Wl,")) {
                ("--", ..) => are_flags_over = true,
                ("-x", Some(language), _) => declared = Some(language).filter(|x| &**x != "none"),
                ("-o", Some(path), _) => arguments.push(Argument::Output(path)),
                ("-Xlinker", Some(arg), _) => arguments.push(Argument::ForLinker(vec![arg])),
                (_, _, Some(list)) => arguments.extend(for_linker(list.pieces(',').collect())),
                (_, value, _) => arguments.push(Argument::Flag(flag, value)),
            }
        }
        Self(arguments)
    }

    /// An equivalent command line.
    pub fn args(&self) -> Vec<CompilerArg> {
        let mut args = Vec::new();
        let mut declared = None;
        for argument in &self.0 {
            let wanted = match argument {
                Argument::Source(source) => source.declared.as_ref(),
                Argument::File(_) => None,
                _ => declared,
            };
            if std::mem::replace(&mut declared, wanted) != wanted {
                args.extend([
                    CompilerArg::of("-x"),
                    wanted.cloned().unwrap_or(CompilerArg::of("none")),
                ]);
            }
            args.extend(argument.args());
        }
        args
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
            Argument::ForLinker(args) => &args[..],
            _ => &[],
        })
    }

    pub fn linker_has(&self, options: &[&str]) -> bool {
        self.for_linker().any(|arg| options.contains(&&**arg))
    }

    pub fn output(&self) -> Option<&CompilerArg> {
        self.0.iter().rev().find_map(|argument| match argument {
            Argument::Output(path) => Some(path),
            _ => None,
        })
    }

    /// Its flags alone, which apply to each of its sources.
    pub fn without_files(&self) -> Self {
        let flags = self.0.iter().filter(|argument| matches!(argument, Argument::Flag(..)));
        Self(flags.cloned().collect())
    }

    pub fn goal(&self) -> Goal {
        let is_question =
            self.flags().any(|flag| QUESTIONS.iter().any(|prefix| flag.starts_with(prefix)));
        if is_question
            || self.has(&["-E", "-M", "-MM", "-fsyntax-only", "--analyze"])
            || self.has(&["--precompile", "-fmodule-only"])
        {
            Goal::NoCode
        } else if self.has(&["-S"]) {
            Goal::Assembly
        } else if self.has(&["-c"]) {
            Goal::Objects
        } else if !self.0.iter().any(Argument::is_linker_input)
            || self.linker_has(&["--version", "--help"])
        {
            Goal::NoCode
        } else if self.has(&["-r"]) || self.linker_has(&["-r", "-i", "-Ur", "--relocatable"]) {
            Goal::Merge
        } else if self.has(&["-shared"]) || self.linker_has(&["-shared", "--shared"]) {
            Goal::Library
        } else {
            Goal::Executable
        }
    }
}

impl Argument {
    fn is_linker_input(&self) -> bool {
        match self {
            Self::Source(source) => !source.is_header,
            Self::File(_) => true,
            Self::ForLinker(args) => {
                args.iter().any(|arg| arg.starts_with("-l") || !arg.starts_with('-'))
            }
            Self::Flag(flag, _) => flag.starts_with("-l"),
            Self::Output(_) => false,
        }
    }

    /// The flag that it is, with a value that stood apart joined to it.
    pub fn flag(&self) -> Option<CompilerArg> {
        match self {
            Self::Flag(flag, Some(value)) => Some(value.prefixed(flag)),
            Self::Flag(flag, None) => Some(flag.clone()),
            _ => None,
        }
    }

    fn args(&self) -> Vec<CompilerArg> {
        match self {
            Self::Source(Source { path, .. }) | Self::File(path) => vec![path.clone()],
            Self::ForLinker(args) => args.iter().flat_map(pass_to_linker).collect(),
            Self::Output(path) => vec![CompilerArg::of("-o"), path.clone()],
            Self::Flag(flag, value) => std::iter::once(flag).chain(value).cloned().collect(),
        }
    }
}

fn pass_to_linker(arg: &CompilerArg) -> Vec<CompilerArg> {
    // After -Xlinker, the driver would take the linker's response file for its own.
    if arg.starts_with('@') {
        vec![arg.prefixed("-Wl,")]
    } else {
        vec![CompilerArg::of("-Xlinker"), arg.clone()]
    }
}

/// Reads the list after `-Wl,`, which may name the output.
fn for_linker(mut args: Vec<CompilerArg>) -> Vec<Argument> {
    let position =
        args.iter().position(|arg| &**arg == "-o").filter(|position| position + 1 < args.len());
    let output = position.and_then(|position| args.drain(position..position + 2).next_back());
    output.map(Argument::Output).into_iter().chain([Argument::ForLinker(args)]).collect()
}

fn input(path: CompilerArg, declared: Option<CompilerArg>, is_cxx_driver: bool) -> Argument {
    let default_language = if is_cxx_driver { Language::Cxx } else { Language::C };
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    let (language, is_header) = match (declared.as_deref(), extension) {
        (Some(name), _) if name.starts_with("assembler") => (Language::Assembly, false),
        (Some(name), _) if name.contains("c++") => (Language::Cxx, name.ends_with("header")),
        (Some(name), _) => (Language::C, name.ends_with("header")),
        _ if &*path == "-" => (default_language, false),
        (_, "c" | "i" | "m" | "mi") => (default_language, false),
        (_, "h") => (default_language, true),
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

    fn meaning(call: &Invocation) -> impl PartialEq + std::fmt::Debug + use<> {
        let sources: Vec<_> = call.sources().cloned().collect();
        let flags: Vec<_> = call.flags().collect();
        let linker: Vec<_> = call.for_linker().cloned().collect();
        (call.goal(), sources, flags, linker, call.output().cloned())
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
            for line in lines.split('|') {
                assert_eq!(read(line).goal(), goal, "{line}");
            }
        }
    }

    #[test]
    fn a_language_holds_until_the_next_and_a_flags_value_is_no_file() {
        let call = read("a.c -xc++ b.c c.txt --language=none d.S e.o -include f.c -MF g.c -oh.c");
        let sources: Vec<_> =
            call.sources().map(|source| (&*source.path, source.language)).collect();
        let expected = [
            ("a.c", Language::C),
            ("b.c", Language::Cxx),
            ("c.txt", Language::Cxx),
            ("d.S", Language::Assembly),
        ];
        assert_eq!(sources, expected);
        assert_eq!(call.output(), Some(&CompilerArg::of("h.c")));
        assert_eq!(Invocation::read(call.args(), false).0, call.0);
    }

    #[test]
    fn any_command_line_is_written_back_as_one_that_means_the_same() {
        let pieces = "a.c|b.cc|c.o|d.h|é.S|-|-c|-E|-shared|-O2|-x c|-xc++|-x none|--language=c|-o p|-op.c|-o -c|\
            --output=q|-D A|-DA=1|--define-macro=B|-include a.c|-MF -o|-l m|-Wl,-z,now|-Wl,-r|-Wl,|-Xlinker -E|-Wl,-o,r";
        let pieces: Vec<_> = pieces.split('|').collect();
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let line = (0..rng.usize(1..9))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect::<Vec<_>>()
                .join(" ");
            let call = read(&line);
            assert_eq!(meaning(&Invocation::read(call.args(), false)), meaning(&call), "{line}");
            // A line that is cut short anywhere is the compiler's to refuse.
            let cut: String = line.chars().take(rng.usize(..line.len())).collect();
            read(&cut).goal();
        }
    }

    #[test]
    fn long_spellings_mean_what_the_short_ones_do() {
        let long =
            read("--optimize=3 --output=p --define-macro A=1 --static --for-linker=-s -- a.c");
        assert_eq!(long.0, read("-O3 -o p -D A=1 -static -Wl,-s a.c").0);
    }
}
