//! Chooses the `CFLAGS`, `CXXFLAGS` and `LDFLAGS` of a build.
//!
//! The wrapper applies every flag anyway. These variables are for builds that act on what they see.

use crate::program::build::wrapper;
use model::sweep::build::Recipe;
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

pub fn of(recipe: &Recipe, tree: &Path) -> Vec<(&'static str, String)> {
    let mut variables = Vec::new();
    let sets_level = recipe.cflags.iter().any(|flag| flag.starts_with("-O"));
    // Setting CFLAGS would otherwise remove the project's default optimisation level.
    if sets_level || !has_default_flags(tree) {
        variables.push(("CFLAGS", value(&recipe.cflags, recipe)));
        variables.push(("CXXFLAGS", value(&recipe.cflags, recipe)));
    }
    variables.push(("LDFLAGS", value(&recipe.ldflags, recipe)));
    variables
}

fn value(flags: &[String], recipe: &Recipe) -> String {
    let passed: Vec<&str> = flags
        .iter()
        .filter(|flag| !recipe.c_only.contains(flag) && !recipe.cxx_only.contains(flag))
        .filter(|flag| wrapper::is_passed_in_variables(flag))
        .map(String::as_str)
        .collect();
    passed.join(" ")
}

/// Whether a project has flags that it uses only while `CFLAGS` is unset, as autoconf's `-O2` is.
fn has_default_flags(tree: &Path) -> bool {
    let default = regex::Regex::new(r"C(XX)?FLAGS\s*\?=|ifndef\s+CFLAGS|\$\{C(XX)?FLAGS:?[-=]")
        .expect("tested to parse");
    WalkDir::new(tree).max_depth(3).into_iter().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_script = name.contains("makefile") || name.ends_with(".mk") || name.ends_with(".sh");
        ["configure", "configure.ac"].contains(&name.as_str())
            || is_script
                && fs::read(entry.path())
                    .is_ok_and(|text| default.is_match(&String::from_utf8_lossy(&text)))
    })
}
