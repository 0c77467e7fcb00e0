//! Checks that a compiler takes a profile's own flags.

use crate::probe::member::Target;
use crate::probe::questions::Questions;
use crate::{BuildLog, Built, Result};

/// Gives those that it takes only for C++. `usual` are the flags of the profile's settings, which some need.
pub fn check(
    questions: &Questions<'_>,
    usual: &[String],
    own: &[String],
    target: Target,
) -> Result<Built<Vec<String>>> {
    let Err(complaint) = questions.accepts(own)? else { return Ok(Ok(Vec::new())) };
    let is_taken = |language: &str| -> Result<bool> {
        let flags = [usual, own, &["-x", language].map(String::from)].concat();
        let answer = questions.accepts(&flags)?;
        Ok(answer.err().is_none_or(|log| target == Target::Program && is_for_the_build(&log)))
    };
    if is_taken("c")? {
        return Ok(Ok(Vec::new()));
    }
    let named = Vec::from_iter(own.iter().filter(|flag| complaint.0.contains(*flag)).cloned());
    Ok(if target == Target::Program && is_taken("c++")? { Ok(named) } else { Err(complaint) })
}

/// Whether the flags are only waiting for a link, or for a file of the program's.
fn is_for_the_build(BuildLog(log): &BuildLog) -> bool {
    let is_about_a_file = ["No such file", "not found"].iter().any(|words| log.contains(words));
    is_about_a_file || log.lines().all(|line| line.contains("-Wunused-command-line-argument"))
}
