//! A spec as the command line that gives it.

use crate::subject::param::Values;
use crate::sweep::spec::Spec;

impl Spec {
    /// `None` where flags cannot say all of it, and it has to be a file.
    pub fn command(&self) -> Option<String> {
        let Self {
            name,
            generator,
            compilers,
            opt,
            profiles,
            baseline,
            effort,
            precision_pct,
            seconds,
            seed,
            params,
            ..
        } = self.clone();
        let by_flags = Self {
            name,
            generator,
            compilers,
            opt,
            profiles,
            baseline,
            effort,
            precision_pct,
            seconds,
            seed,
            params,
            ..Self::default()
        };

        if *self != by_flags
            || !self.params.values().all(fits_a_flag)
            || !self.compilers.iter().all(|name| is_plain(name))
        {
            return None;
        }
        let default = Self::default();
        let levels: Vec<String> = self.opt.iter().map(ToString::to_string).collect();
        let params =
            self.params.iter().map(|(name, values)| ("param", Some(format!("{name}={values}"))));
        let flags = [("generator", self.generator.clone())].into_iter().chain(params).chain([
            ("profiles", Some(self.profiles.join(","))),
            ("baseline", (self.baseline != default.baseline).then(|| self.baseline.clone())),
            ("compilers", (!self.compilers.is_empty()).then(|| self.compilers.join(","))),
            ("opt", Some(levels.join(","))),
            ("effort", (self.effort != default.effort).then(|| self.effort.to_string())),
            ("precision", self.precision_pct.map(|pct| pct.to_string())),
            ("seconds", self.seconds.map(|seconds| seconds.to_string())),
            ("seed", self.seed.map(|seed| seed.0.to_string())),
            ("name", self.name.clone()),
        ]);
        let written = flags.filter_map(|(flag, value)| {
            let value = value?;
            // A value that starts with a dash would be taken for a flag.
            let joint = if value.starts_with('-') { "=" } else { " " };
            let is_safe =
                value.chars().all(|c| c.is_ascii_alphanumeric() || "=.,:+-_/".contains(c));
            Some(format!(
                " --{flag}{joint}{}",
                if is_safe { value } else { shell_words::quote(&value).into_owned() }
            ))
        });
        Some(format!("coalmine run{}", written.collect::<String>()))
    }
}

/// Whether a flag would read this text as one value, and not as a list or a range.
fn is_plain(text: &str) -> bool {
    !text.contains(',') && !text.contains("..")
}

fn fits_a_flag(values: &Values) -> bool {
    match values {
        Values::List(values) => values.iter().all(|value| is_plain(&value.to_string())),
        _ => true,
    }
}
