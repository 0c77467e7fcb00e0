//! The flags with which this machine's distribution builds its packages, as a profile.

use crate::os::path;
use crate::os::scratch_dir::ScratchDir;
use crate::toolchain::recognise;
use crate::{BuildLog, Result};
use model::profile::OwnProfile;
use model::profile::setting::Setting;

/// For each tool, the arguments that print the flags for compiling and then those for linking.
const TOOLS: [(&str, [&[&[&str]]; 2]); 2] = [
    (
        "dpkg-buildflags",
        [&[&["--get", "CPPFLAGS"], &["--get", "CXXFLAGS"]], &[&["--get", "LDFLAGS"]]],
    ),
    (
        "rpm",
        [
            &[&["--eval", "%{?build_cxxflags}%{!?build_cxxflags:%{optflags}}"]],
            &[&["--eval", "%{?build_ldflags}"]],
        ],
    ),
];

/// Flags with these prefixes set a level, debug information, paths, warnings or LTO, and protect nothing.
const LEFT_OUT: [&str; 8] = [
    "-O",
    "-g",
    "-pipe",
    "-flto",
    "-ffat-lto",
    "-ffile-prefix-map",
    "-fdebug-prefix-map",
    "-fmacro-prefix-map",
];

#[derive(Debug, thiserror::Error)]
pub enum NoFlags {
    #[error(
        "`host` needs dpkg-buildflags or rpm, and neither was found; install dpkg-dev or redhat-rpm-config, or name a bundle such as debian"
    )]
    NoTool,
    #[error("`host` got no flags from {0}: {1}")]
    Fails(&'static str, BuildLog),
    #[error(
        "`host` has nothing to measure, as {0} names no protection; install the distribution's build settings, such as redhat-rpm-config, or name a bundle such as debian"
    )]
    Empty(&'static str),
}

pub fn profile(scratch_dir: &ScratchDir) -> Result<Result<OwnProfile, NoFlags>> {
    let Some((tool, questions)) = TOOLS.into_iter().find(|(tool, _)| path::locate(tool).is_some())
    else {
        return Ok(Err(NoFlags::NoTool));
    };
    let mut flags = [Vec::new(), Vec::new()];
    for (flags, questions) in flags.iter_mut().zip(questions) {
        for question in questions {
            match scratch_dir.run(&[&[tool], *question].concat())? {
                // Any warning comes before the answer.
                Ok(output) => flags.extend(
                    output.lines().last().unwrap_or_default().split_whitespace().map(String::from),
                ),
                Err(log) => return Ok(Err(NoFlags::Fails(tool, log))),
            }
        }
    }
    let [cflags, ldflags] = flags;
    let profile = of_flags(cflags, ldflags);
    let is_empty =
        profile.settings.is_empty() && profile.cflags.is_empty() && profile.ldflags.is_empty();
    Ok(if is_empty { Err(NoFlags::Empty(tool)) } else { Ok(profile) })
}

/// Known flags become settings, so that they are verified, and can be split and turned off.
fn of_flags(mut cflags: Vec<String>, mut ldflags: Vec<String>) -> OwnProfile {
    let mut profile = OwnProfile { extends: Some("default".to_owned()), ..OwnProfile::default() };
    let relro = recognise::relro(ldflags.iter().flat_map(|flag| flag.split(',')));
    profile.settings.extend(relro.map(|level| (Setting::Relro, level)));
    profile.settings.extend(cflags.iter().filter_map(|flag| recognise::protection(flag)));
    cflags.retain(|flag| is_kept(flag));
    ldflags.retain(|flag| is_kept(flag));
    OwnProfile { cflags, ldflags, ..profile }
}

/// Whether a flag may protect something, and is not covered by a setting.
fn is_kept(flag: &str) -> bool {
    let is_warning = flag.starts_with("-W") && flag.get(3..4) != Some(",");
    !is_warning
        && !LEFT_OUT.iter().any(|start| flag.starts_with(start))
        && !["-Wl,-z,relro", "-Wl,-z,now", "-U_FORTIFY_SOURCE"].contains(&flag)
        && recognise::protection(flag).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn known_flags_become_settings_and_those_that_protect_nothing_go() {
        let cflags = "-O2 -flto=auto -g -Wall -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 \
            -Wp,-D_GLIBCXX_ASSERTIONS -specs=hardened-cc1 -fstack-protector-strong -fcf-protection";
        let profile = of_flags(words(cflags), words("-Wl,-z,relro -Wl,--as-needed -Wl,-z,now"));
        let settings: Vec<String> =
            profile.settings.iter().map(|(setting, level)| setting.describe(*level)).collect();
        let expected = "protector=strong cet fortify=3 relro=full glibcxx-assertions";
        assert_eq!(settings, words(expected));
        assert_eq!(
            [profile.cflags, profile.ldflags],
            [["-specs=hardened-cc1"], ["-Wl,--as-needed"]]
        );
    }
}
