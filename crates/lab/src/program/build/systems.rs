//! Recognises a project's build system, and gives the command that builds it optimised.

use crate::os::path;
use crate::program::build::git;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct System {
    pub name: &'static str,
    pub command: &'static str,
    /// A project uses this system if it has any one of these files.
    marker_files: &'static [&'static str],
    tool: &'static str,
}

/// Those that build into `build/` come first.
const SYSTEMS: [System; 5] = [
    System {
        name: "CMake",
        command: r#"cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build --parallel "$(nproc)""#,
        marker_files: &["CMakeLists.txt"],
        tool: "cmake",
    },
    System {
        name: "Meson",
        command: "meson setup build --buildtype=release && meson compile -C build",
        marker_files: &["meson.build"],
        tool: "meson",
    },
    // A script that is written by hand may make a Makefile that is not safe to run in parallel.
    System {
        name: "a configure script",
        command: "./configure && make",
        marker_files: &["configure"],
        tool: "make",
    },
    System {
        name: "autotools",
        command: r#"autoreconf -fi && ./configure && make -j "$(nproc)""#,
        marker_files: &["configure.ac", "configure.in"],
        tool: "autoreconf",
    },
    System {
        name: "Make",
        command: "make",
        marker_files: &["GNUmakefile", "Makefile", "makefile"],
        tool: "make",
    },
];
/// How many of [`SYSTEMS`] build into `build/`.
const OUT_OF_TREE: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum NoSystem {
    #[error(
        "{0} has no CMakeLists.txt, meson.build, configure, configure.ac or Makefile; give the build command with --build, or the project's folder with --source"
    )]
    NotFound(String),
    #[error("the project is built with {}, and `{}` was not found on PATH; install it, or give the build command with --build", .0.name, .0.tool)]
    ToolMissing(System),
}

/// Whether a build command is one that [`recognise`] gives.
pub fn is_usual(command: &str) -> bool {
    SYSTEMS.iter().any(|system| system.command == command)
}

/// Where a project has several, the place of the program in `command` chooses.
/// `hides_ignored` says that the build will not see the files that git ignores.
pub fn recognise(source: &Path, command: &str, hides_ignored: bool) -> Result<System, NoSystem> {
    let mut systems = SYSTEMS;
    // CMake may have written the Makefile.
    if !command.contains("build/") && !source.join("CMakeCache.txt").exists() {
        systems.rotate_left(OUT_OF_TREE);
    }
    let found: Vec<_> = systems
        .into_iter()
        .filter(|system| {
            system.marker_files.iter().any(|file| {
                source.join(file).is_file() && !(hides_ignored && git::ignores(source, file))
            })
        })
        .collect();
    let first = *found.first().ok_or_else(|| NoSystem::NotFound(source.display().to_string()))?;
    // Only CMake and Meson put the program in the same place.
    let out_of_tree = &SYSTEMS[..OUT_OF_TREE];
    found
        .into_iter()
        .filter(|other| {
            *other == first || out_of_tree.contains(&first) && out_of_tree.contains(other)
        })
        .find(|system| path::locate(system.tool).is_some())
        .ok_or(NoSystem::ToolMissing(first))
}
