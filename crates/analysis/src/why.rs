//! Says from a compiler's own notes why some code has a canary, probes or zeroing, and checks that
//! against the machine code.

use model::jobs::why::{Jump, Local, Reason, Reasons, Testimony};
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Setting};
use model::sweep::build::Family;
use model::units::{PAGE, count, counted, listed};
use std::collections::BTreeSet;

/// Plain `-fstack-protector` guards arrays of characters from this size on.
const SMALLEST_BUFFER: u64 = 8;
/// Saved registers and the red zone are in a frame, but do not count towards the page that needs a probe.
const UNPROBED: u64 = 256;

/// `exempt_from` has the protections that the profile's `exempt` removes from the function.
pub fn reasons(code: &Testimony, family: Family, exempt_from: &[Protection]) -> [Reason; 3] {
    let canary = predict(code, Protection::Ssp, exempt_from, |level| canary(code, level, family));
    let probes = predict(code, Protection::Clash, exempt_from, |_| probes(code));
    let zeroing = predict(code, Protection::ZeroInit, exempt_from, |_| zeroing(code));
    // A function's own code may clear memory too, so a fill in the machine code is not enough.
    let is_zeroed = code.is_described
        && (zeroing.expected != Some(false) || code.is_zeroed_without_note)
        && (code.signs.shows(Protection::ZeroInit)
            || zeroing.expected == Some(true) && code.may_merge_zeros);
    [
        canary.against(code.signs.canary),
        probes.against(code.signs.shows(Protection::Clash)),
        zeroing.against(is_zeroed),
    ]
}

/// Handles the cases that all protections share, and calls `when_on` if the protection applies.
fn predict<'a>(
    code: &Testimony,
    protection: Protection,
    exempt_from: &[Protection],
    when_on: impl FnOnce(Level) -> Prediction<'a>,
) -> Prediction<'a> {
    if !code.is_described {
        return Prediction::unknown(
            "this is from the machine code alone, as it has no debug information; it may be assembly, prebuilt, or the compiler's own",
        );
    }
    if exempt_from.contains(&protection) {
        return Prediction::no("the profile exempts it");
    }
    match code.settings.get(&protection.setting()) {
        None | Some(Level::Off) => {
            Prediction::no(format!("it is compiled without {}", flag(protection.setting())))
        }
        Some(level) => when_on(*level),
    }
}

fn flag(setting: Setting) -> &'static str {
    match setting {
        Setting::Protector => "a stack protector",
        Setting::Clash => "-fstack-clash-protection",
        _ => "-ftrivial-auto-var-init",
    }
}

/// Whether the code should have a protection, according to the compiler's notes, and why.
struct Prediction<'a> {
    /// `None` if the notes allow either.
    expected: Option<bool>,
    cause: String,
    locals: Vec<&'a Local>,
}

impl<'a> Prediction<'a> {
    fn no(cause: impl Into<String>) -> Self {
        Self { expected: Some(false), cause: cause.into(), locals: Vec::new() }
    }

    fn yes(cause: impl Into<String>, locals: Vec<&'a Local>) -> Self {
        Self { expected: Some(true), cause: cause.into(), locals }
    }

    fn unknown(cause: &str) -> Self {
        Self { expected: None, ..Self::no(cause) }
    }

    /// Compares the prediction with what the machine code shows.
    fn against(self, present: bool) -> Reason {
        let agrees = self.expected.is_none_or(|expected| expected == present);
        let answer = if present { "Yes" } else { "No" };
        let text = if agrees {
            format!("{answer}: {}.", self.cause)
        } else {
            format!(
                "{answer}, going by the machine code. The compiler's account does not explain that: {}.",
                self.cause
            )
        };
        Reason {
            present,
            agrees,
            text,
            variables: self.locals.iter().map(|local| local.variable.clone()).collect(),
        }
    }
}

fn named(locals: &[&Local]) -> String {
    listed(locals.iter().map(|local| local.variable.to_string()))
}

/// Whether plain `-fstack-protector` adds a canary for it.
fn is_buffer(local: &Local) -> bool {
    local.is_sized_at_run_time || local.text_bytes >= Some(SMALLEST_BUFFER)
}

/// Whether `-fstack-protector-strong` adds a canary for it.
fn is_at_risk(local: &Local) -> bool {
    is_buffer(local)
        || local.array_bytes.is_some()
        || local.is_address_taken
        || local.takes_a_result
}

fn canary(code: &Testimony, level: Level, family: Family) -> Prediction<'_> {
    // GCC looks only at a function's locals, and Clang also at its parameters.
    let (seen, overlooked): (Vec<_>, Vec<_>) = code
        .locals
        .iter()
        .filter(|local| is_at_risk(local))
        .partition(|local| family == Family::Clang || !local.is_parameter);
    let causes: Vec<_> =
        seen.iter().copied().filter(|local| level != Level::On || is_buffer(local)).collect();
    let has_remarks = family == Family::Clang && code.has_notes;
    let is_wanted = if has_remarks {
        code.is_remarked
    } else {
        level == Level::All || level != Level::Explicit && !causes.is_empty()
    };
    match level {
        _ if code.attributes.contains("no_stack_protector")
            || code.attributes.contains("naked") =>
        {
            Prediction::no("an attribute in its source turns the protector off")
        }
        _ if code.attributes.contains("stack_protect") => {
            Prediction::yes("an attribute in its source asks for one", Vec::new())
        }
        _ if has_remarks && is_wanted && !code.returns && !code.signs.canary => {
            Prediction::no("it never returns, so Clang has nowhere to check one")
        }
        Level::All if is_wanted && causes.is_empty() => Prediction::yes(
            "the profile gives every function one. It holds no array, and takes no local's address",
            causes,
        ),
        Level::All if is_wanted => Prediction::yes(
            format!("the profile gives every function one. Besides, {}", risks(&causes)),
            causes,
        ),
        _ if is_wanted && causes.is_empty() => Prediction::yes(
            "Clang remarks that it needs one, for something that its debug information does not place, such as a temporary",
            causes,
        ),
        _ if is_wanted => Prediction::yes(risks(&causes), causes),
        Level::Explicit => {
            Prediction::no("only functions with the `stack_protect` attribute get one")
        }
        _ if level == Level::All || causes.iter().any(|local| local.array_bytes.is_some()) => {
            Prediction::no(
                "Clang remarks on none, as when an attribute in its source turns the protector off",
            )
        }
        Level::On if !seen.is_empty() => {
            let cause = format!(
                "plain `ssp` guards only arrays of {SMALLEST_BUFFER} characters or more and `alloca`, and it has only {}",
                named(&seen)
            );
            Prediction { locals: seen, ..Prediction::no(cause) }
        }
        _ if !overlooked.is_empty() => Prediction {
            cause: format!("GCC does not count parameters, such as {}", named(&overlooked)),
            locals: overlooked,
            ..Prediction::no("")
        },
        _ => Prediction::no(
            "as compiled, its frame holds no array and no local whose address is passed on",
        ),
    }
}

fn risks(locals: &[&Local]) -> String {
    listed(locals.iter().map(|local| risk(local)))
}

fn risk(local: &Local) -> String {
    let variable = &local.variable;
    if local.is_sized_at_run_time {
        format!("{variable} is sized at run time")
    } else if local.array_bytes.is_some() && variable.type_name.ends_with(']') {
        format!("{variable} is an array")
    } else if local.array_bytes.is_some() {
        format!("{variable} holds an array")
    } else if local.takes_a_result {
        format!("a call returns its result in {variable}")
    } else {
        format!("the address of {variable} is taken")
    }
}

fn probes(code: &Testimony) -> Prediction<'_> {
    let growing: Vec<_> = code.locals.iter().filter(|local| local.is_sized_at_run_time).collect();
    match code.frame_bytes.map(|frame| frame.0) {
        _ if code.attributes.contains("no-stack-clash-protection") => {
            Prediction::no("an attribute in its source turns probes off")
        }
        None if !growing.is_empty() => Prediction::yes(risks(&growing), growing),
        None => Prediction::unknown("the size of its frame cannot be read from its code"),
        Some(frame) if frame < PAGE.0 => {
            Prediction::no(format!("its frame of {} B is less than a page", count(frame)))
        }
        Some(frame) if frame < PAGE.0 + UNPROBED && code.signs.probes == 0 => {
            Prediction::no(format!(
                "its frame of {} B is within a page, apart from saved registers and the red zone",
                count(frame)
            ))
        }
        Some(frame) => {
            let large: Vec<_> = code
                .locals
                .iter()
                .filter(|local| local.variable.bytes >= Some(frame / 8))
                .collect();
            let holds = if large.is_empty() {
                String::new()
            } else {
                format!(", and holds {}", named(&large))
            };
            let takes = if code.signs.probes > 0 {
                format!(" and takes {}", counted(code.signs.probes, "probe"))
            } else {
                String::new()
            };
            Prediction::yes(
                format!("its frame of {} B is more than a page{takes}{holds}", count(frame)),
                large,
            )
        }
    }
}

fn zeroing(code: &Testimony) -> Prediction<'_> {
    let mut prediction = clearing(code);
    let skipped: Vec<&Local> = code.locals.iter().filter(|one| one.skipped_by.is_some()).collect();
    if skipped.is_empty() {
        return prediction;
    }
    let skips = format!(
        "{}. A variable is cleared only where its declaration is reached",
        listed(skipped.iter().filter_map(|local| skip(local)))
    );
    if prediction.expected == Some(false) {
        return Prediction { locals: skipped, ..Prediction::no(skips) };
    }
    prediction.cause = format!("{}. But {skips}", prediction.cause);
    prediction
}

fn skip(local: &Local) -> Option<String> {
    let jump = match local.skipped_by? {
        Jump::Switch { label_line } => {
            format!("a `switch` jumps past its declaration to line {label_line}")
        }
        Jump::Goto { line } => format!("the `goto` on line {line} jumps past its declaration"),
    };
    Some(format!("{} stays uninitialised when {jump}", local.variable))
}

/// What the compiler's notes say of zeroing.
fn clearing(code: &Testimony) -> Prediction<'_> {
    if !code.has_notes {
        return Prediction::unknown(
            "this is from the machine code alone, and may be the function's own clearing, as under LTO the compiler says nothing",
        );
    }
    let zeroed: Vec<_> = code.locals.iter().filter(|local| local.is_zeroed).collect();
    if zeroed.is_empty() {
        return Prediction::no(why_not_cleared(code));
    }
    let names = named(&zeroed);
    let are_va_lists = zeroed.iter().all(|local| local.variable.type_name.ends_with("va_list"));
    if are_va_lists && !code.signs.shows(Protection::ZeroInit) {
        return Prediction::no(format!(
            "only {names} lacks a value, and `va_start` writes all of that"
        ));
    }
    let clears_only_a_part =
        code.signs.zeroed_bytes == 0 && code.signs.zeroes_at_run_time && code.frame_bytes.is_some();
    let cause = if clears_only_a_part {
        format!(
            "its code clears a part of {names} whose size is decided at run time. That is what a copy leaves of the zeroing, unless the source itself asks for it"
        )
    } else {
        format!(
            "the compiler clears {names}, as it cannot tell that all of it is written before it is read"
        )
    };
    Prediction::yes(cause, zeroed)
}

fn why_not_cleared(code: &Testimony) -> &'static str {
    let uses_alloca =
        code.locals.iter().any(|local| local.is_sized_at_run_time && local.variable.name.is_none());
    if code.is_zeroed_without_note {
        "it fills more of its frame than in the baseline, but the compiler names no variable that it clears"
    } else if uses_alloca {
        "the compiler does not clear what comes from `alloca`, and has no other clearing left for it"
    } else if code.locals.is_empty() {
        "as compiled, its frame holds no local"
    } else {
        "the compiler has no clearing left for it, and does not say why. The code may write all of its locals first. But one stays uninitialised if it is marked `uninitialized`, or if a jump in a macro skips its declaration"
    }
}

pub fn headline(asked: &str, all: &[Reasons]) -> String {
    let doubts =
        all.iter().flat_map(Reasons::each).filter(|(_, reason)| !reason.agrees).count() as u64;
    let checked = match doubts {
        0 => "Nothing in the machine code contradicts the compiler's account.".to_owned(),
        _ => format!(
            "The compiler's account fails to explain the machine code in {}.",
            counted(doubts, "case")
        ),
    };
    let functions: BTreeSet<_> = all.iter().map(|one| (&one.name, &one.origin)).collect();
    if functions.len() != 1 {
        return format!(
            "`{asked}` stands for {}. {checked}",
            counted(functions.len() as u64, "function")
        );
    }
    let mut protections = Vec::new();
    for (what, builds) in [
        ("a canary", builds_with(all, |one| one.canary.present)),
        ("probes", builds_with(all, |one| one.probes.present)),
        ("zeroing", builds_with(all, |one| one.zeroing.present)),
    ] {
        if !builds.is_empty() {
            protections.push(format!("{what} under {}", listed(builds)));
        }
    }
    let name = &all[0].name;
    if !protections.is_empty() {
        format!("{name} gets {}. {checked}", protections.join("; "))
    } else if all.iter().all(|one| one.inlined_into.is_some()) {
        format!(
            "{name} is inlined wherever it is used, so it shares its callers' frames. {checked}"
        )
    } else {
        format!("{name} gets no canary, probes or zeroing under any of these profiles. {checked}")
    }
}

/// The names of the builds in which the function itself, and not a caller, has a protection.
fn builds_with(all: &[Reasons], has_protection: fn(&Reasons) -> bool) -> Vec<String> {
    let is_one_compiler =
        all.iter().all(|one| one.compiler == all[0].compiler && one.opt == all[0].opt);
    let mut builds = Vec::new();
    for one in all.iter().filter(|one| one.inlined_into.is_none() && has_protection(one)) {
        builds.push(if is_one_compiler {
            one.profile.clone()
        } else {
            format!("{} {}", one.opt.with(&one.compiler), one.profile)
        });
    }
    builds.dedup();
    builds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_the_account_does_not_explain_is_called_so() {
        let mut code = Testimony {
            settings: [(Setting::Protector, Level::Strong)].into(),
            has_notes: true,
            is_described: true,
            ..Testimony::default()
        };
        code.signs.canary = true;
        let [canary, probes, _] = reasons(&code, Family::Gcc, &[]);
        assert!(canary.present && !canary.agrees && canary.text.contains("does not explain"));
        assert!(!probes.present && probes.agrees);
    }
}
