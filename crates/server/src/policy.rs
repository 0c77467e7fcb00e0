//! What a job may ask of a daemon that was not started with `--allow-code`.

use engine::NotAllowed;
use engine::jobs::Needs;
use model::profile::{BUILT_IN, OwnProfile};
use model::subject::generator::Generator;

const REMEDY: &str = "so it needs a daemon that was started with --allow-code";

/// Parameters need no check here. Each one of a built-in generator is a bounded number or one of a
/// few words, and the plan refuses anything else.
pub fn without_code(Needs { spec, reads_files }: &Needs) -> Result<(), NotAllowed> {
    if *reads_files {
        let why = format!("an audit reads files as the daemon's user, {REMEDY}");
        return Err(NotAllowed { field: "files".to_owned(), why });
    }
    if spec.is_program() {
        return refuse("program", "a program");
    }
    if spec.generator_source.is_some() {
        return refuse("generator_source", "C of your own");
    }
    if spec.generator.as_deref().is_some_and(Generator::is_path) {
        return refuse("generator", "a generator that is not built in");
    }
    if let Some((name, _)) =
        spec.profile.iter().find(|(name, profile)| !is_earlier_bundle(name, profile))
    {
        return refuse(&format!("profile.{name}"), "a profile of your own");
    }
    let found = engine::doctor::compiler_names();
    match spec.compilers.iter().position(|name| !found.contains(name)) {
        Some(index) => refuse(
            &format!("compilers.{index}"),
            &format!("a compiler other than those found here ({})", found.join(", ")),
        ),
        None => Ok(()),
    }
}

fn refuse(field: &str, what: &str) -> Result<(), NotAllowed> {
    let why = format!("{what} would run code as the daemon's user, {REMEDY}");
    Err(NotAllowed { field: field.to_owned(), why })
}

/// Work on a stored sweep defines a name such as `openssf` as it was then, by built-in settings alone.
fn is_earlier_bundle(name: &str, profile: &OwnProfile) -> bool {
    let by_settings = OwnProfile {
        extends: Some(name.to_owned()),
        settings: profile.settings.clone(),
        ..OwnProfile::default()
    };
    *profile == by_settings
        && BUILT_IN.iter().any(|known| known.name == name && known.means.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::input::document::{Document, Syntax};
    use model::sweep::spec::Spec;

    /// `None` if the spec is refused when it is read.
    fn is_let_in(name: &str, lines: &str) -> Option<bool> {
        let text = format!("generator = 'leaf'\n[profile.{name}]\n{lines}");
        let spec = Spec::read(&Document::parse("spec.toml", &text, Syntax::Toml).unwrap()).ok()?;
        Some(is_earlier_bundle(name, &spec.profile[name]))
    }

    #[test]
    fn an_earlier_bundle_holds_only_built_in_settings() {
        let bundle = "extends = 'openssf'\nsettings = { fortify = '2' }";
        assert_eq!(is_let_in("openssf", bundle), Some(true));
        let more = [
            "cflags = '-g'",
            "ldflags = '-s'",
            "exempt = { ssp = 'main' }",
            "baseline = 'clash'",
            "opt = 'O3'",
        ];
        for line in more {
            assert_eq!(is_let_in("openssf", &format!("{bundle}\n{line}")), Some(false), "{line}");
        }
        for (name, extends) in [
            ("mine", "mine"),
            ("mine", "openssf"),
            ("openssf", "host"),
            ("host", "host"),
            ("clash", "clash"),
        ] {
            let profile = OwnProfile { extends: Some(extends.to_owned()), ..OwnProfile::default() };
            assert!(!is_earlier_bundle(name, &profile), "{name} {extends}");
        }
    }

    #[test]
    fn a_setting_is_never_free_text() {
        for setting in ["fortify = '2 -g'", "fortify = '-g'", "'-g' = 'on'", "clash = ['-g']"] {
            let lines = format!("extends = 'openssf'\nsettings = {{ {setting} }}");
            assert_eq!(is_let_in("openssf", &lines), None, "{setting}");
        }
    }
}
