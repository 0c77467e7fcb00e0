//! Checks that a compiler takes a profile's own flags.

use crate::probe::member::Target;
use crate::probe::questions::Questions;
use crate::{BuildLog, Built, Result};

/// The flags that a compiler takes for only one language.
#[derive(Default)]
pub struct OneLanguage {
    pub c: Vec<String>,
    pub cxx: Vec<String>,
}

/// `usual` are the flags of the profile's settings, which some flags need.
pub fn check(
    questions: &Questions<'_>,
    usual: &[String],
    custom: &[String],
    target: Target,
) -> Result<Built<OneLanguage>> {
    if custom.is_empty() {
        return Ok(Ok(OneLanguage::default()));
    }
    let checker = Checker { questions, usual, target };
    let in_c = checker.complaint("c", custom)?;
    if target != Target::Program {
        return Ok(in_c.map_or(Ok(OneLanguage::default()), Err));
    }
    let in_cxx = checker.complaint("c++", custom)?;
    let found =
        OneLanguage { cxx: named_in(in_c.as_ref(), custom), c: named_in(in_cxx.as_ref(), custom) };
    let Some(complaint) = in_c else { return Ok(Ok(found)) };
    let is_accepted = found.c.iter().all(|flag| !found.cxx.contains(flag))
        && checker.complaint("c", &without(custom, &found.cxx))?.is_none()
        && checker.complaint("c++", &without(custom, &found.c))?.is_none();
    Ok(if is_accepted { Ok(found) } else { Err(complaint) })
}

struct Checker<'a> {
    questions: &'a Questions<'a>,
    usual: &'a [String],
    target: Target,
}

impl Checker<'_> {
    /// What the compiler says against some flags in one language, if anything.
    fn complaint(&self, language: &str, custom: &[String]) -> Result<Option<BuildLog>> {
        let flags = [self.usual, custom, &["-x".to_owned(), language.to_owned()]].concat();
        let log = self.questions.accepts(&flags)?.err();
        Ok(log.filter(|log| self.target != Target::Program || !is_for_the_build(log)))
    }
}

fn named_in(log: Option<&BuildLog>, flags: &[String]) -> Vec<String> {
    let Some(BuildLog(log)) = log else { return Vec::new() };
    flags.iter().filter(|flag| log.contains(*flag)).cloned().collect()
}

fn without(flags: &[String], unwanted: &[String]) -> Vec<String> {
    flags.iter().filter(|flag| !unwanted.contains(flag)).cloned().collect()
}

/// Whether the flags are only waiting for a link, or for a file of the program's.
fn is_for_the_build(BuildLog(log): &BuildLog) -> bool {
    let is_about_a_file = ["No such file", "not found"].iter().any(|words| log.contains(words));
    is_about_a_file || log.lines().all(|line| line.contains("-Wunused-command-line-argument"))
}
