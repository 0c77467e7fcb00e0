//! What a project adds to its own build to get a profile.

use machine_code::x86;
use model::jobs::split::options;
use model::sweep::build::Recipe;

/// Compile flags with these prefixes must be given when linking too.
const ALSO_FOR_LINKING: [&str; 7] =
    ["-fsanitize", "-flto", "-fvisibility", "-stdlib", "-fhardened", "-Wl,", x86::FLAG_32_BIT];

/// As the variables of those names take them.
pub struct Additions {
    pub cflags: String,
    pub ldflags: String,
}

impl Additions {
    /// What a recipe has beyond its baseline's, and so none of the flags that turn things off.
    pub fn of(recipe: &Recipe, baseline: &Recipe) -> Self {
        let cflags = beyond(&recipe.cflags, &baseline.cflags);
        let shared = cflags
            .iter()
            .filter(|flag| ALSO_FOR_LINKING.iter().any(|start| flag.starts_with(start)));
        let ldflags: Vec<_> =
            shared.cloned().chain(beyond(&recipe.ldflags, &baseline.ldflags)).collect();
        // Partial RELRO is measured with lazy binding, but nobody need turn `-z now` off to ship it.
        Self {
            cflags: as_variable(&cflags),
            ldflags: as_variable(&ldflags).replace(",-z,lazy", ""),
        }
    }
}

fn beyond(flags: &[String], baseline: &[String]) -> Vec<String> {
    let baseline: Vec<_> = options(baseline).collect();
    options(flags).filter(|option| !baseline.contains(option)).flatten().collect()
}

/// A shell does not undo the quotes in a variable, so only a flag that needs quotes gets them.
fn as_variable(flags: &[String]) -> String {
    let words: Vec<_> = flags
        .iter()
        .map(|flag| if is_plain(flag) { flag.into() } else { shell_words::quote(flag) })
        .collect();
    words.join(" ")
}

fn is_plain(flag: &str) -> bool {
    flag.chars().all(|c| c.is_ascii_alphanumeric() || "-+=,._/:".contains(c))
}
