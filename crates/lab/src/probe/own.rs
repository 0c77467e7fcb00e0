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
    own: &[String],
    target: Target,
) -> Result<Built<OneLanguage>> {
    let objection = |language: &str, own: &[String]| -> Result<Option<BuildLog>> {
        let flags = [usual, own, &["-x", language].map(String::from)].concat();
        Ok(questions
            .accepts(&flags)?
            .err()
            .filter(|log| target != Target::Program || !is_for_the_build(log)))
    };
    if own.is_empty() {
        return Ok(Ok(OneLanguage::default()));
    }
    let in_c = objection("c", own)?;
    if target != Target::Program {
        return Ok(in_c.map_or(Ok(OneLanguage::default()), Err));
    }
    let named = |log: &Option<BuildLog>| {
        own.iter()
            .filter(|flag| log.as_ref().is_some_and(|log| log.0.contains(*flag)))
            .cloned()
            .collect::<Vec<_>>()
    };
    let found = OneLanguage { cxx: named(&in_c), c: named(&objection("c++", own)?) };
    let Some(complaint) = in_c else { return Ok(Ok(found)) };
    let without = |others: &[String]| {
        own.iter().filter(|flag| !others.contains(flag)).cloned().collect::<Vec<_>>()
    };
    let is_taken = found.c.iter().all(|flag| !found.cxx.contains(flag))
        && objection("c", &without(&found.cxx))?.is_none()
        && objection("c++", &without(&found.c))?.is_none();
    Ok(if is_taken { Ok(found) } else { Err(complaint) })
}

/// Whether the flags are only waiting for a link, or for a file of the program's.
fn is_for_the_build(BuildLog(log): &BuildLog) -> bool {
    let is_about_a_file = ["No such file", "not found"].iter().any(|words| log.contains(words));
    is_about_a_file || log.lines().all(|line| line.contains("-Wunused-command-line-argument"))
}
