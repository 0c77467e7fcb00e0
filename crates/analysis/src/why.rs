//! Says from a compiler's own account why some code has a canary, probes or zeroing, and checks that
//! against what the code shows.

use model::jobs::why::{Jump, Local, Reason, Reasons, Testimony};
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Setting};
use model::sweep::build::Family;
use model::units::{PAGE, count, counted, listed};

/// Plain `-fstack-protector` guards arrays of characters from this size on.
const SMALLEST_BUFFER: u64 = 8;
/// Saved registers and the red zone are in a frame, but do not count towards the page that needs a probe.
const UNPROBED: u64 = 256;

/// `exempt_from` is what the profile's `exempt` takes off the function.
pub fn reasons<'a>(code: &'a Testimony, family: Family, exempt_from: &[Protection]) -> [Reason; 3] {
    let account = |protection: Protection, of: &dyn Fn(Level) -> Account<'a>| match code
        .settings
        .get(&protection.setting())
    {
        _ if !code.is_described => Account {
            expected: None,
            ..Account::no(
                "this is from the machine code alone, as it has no debug information; it may be assembly, prebuilt, or the compiler's own",
            )
        },
        _ if exempt_from.contains(&protection) => Account::no("the profile exempts it"),
        None | Some(Level::Off) => {
            Account::no(format!("it is compiled without {}", flag(protection.setting())))
        }
        Some(level) => of(*level),
    };
    let zeroing = account(Protection::ZeroInit, &|_| zeroing(code));
    // A function's own code may clear memory too, so that alone shows nothing.
    let is_zeroed = code.is_described
        && (zeroing.expected != Some(false) || code.is_zeroed_without_note)
        && (code.signs.shows(Protection::ZeroInit)
            || zeroing.expected == Some(true) && code.may_merge_zeros);
    [
        account(Protection::Ssp, &|level| canary(code, level, family)).against(code.signs.canary),
        account(Protection::Clash, &|_| probes(code)).against(code.signs.shows(Protection::Clash)),
        zeroing.against(is_zeroed),
    ]
}

fn flag(setting: Setting) -> &'static str {
    match setting {
        Setting::Protector => "a stack protector",
        Setting::Clash => "-fstack-clash-protection",
        _ => "-ftrivial-auto-var-init",
    }
}

/// What the compiler's account leads to.
struct Account<'a> {
    /// `None` where it allows either.
    expected: Option<bool>,
    cause: String,
    locals: Vec<&'a Local>,
}

impl<'a> Account<'a> {
    fn no(cause: impl Into<String>) -> Self {
        Self { expected: Some(false), cause: cause.into(), locals: Vec::new() }
    }

    fn yes(cause: impl Into<String>, locals: Vec<&'a Local>) -> Self {
        Self { expected: Some(true), cause: cause.into(), locals }
    }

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

fn canary(code: &Testimony, level: Level, family: Family) -> Account<'_> {
    let is_buffer =
        |local: &Local| local.is_sized_at_run_time || local.text_bytes >= Some(SMALLEST_BUFFER);
    let is_at_risk = |local: &Local| {
        is_buffer(local)
            || local.array_bytes.is_some()
            || local.is_address_taken
            || local.takes_a_result
    };
    // GCC looks only at a function's locals, and Clang also at its parameters.
    let (seen, overlooked): (Vec<_>, Vec<_>) = code
        .locals
        .iter()
        .filter(|local| is_at_risk(local))
        .partition(|local| family == Family::Clang || !local.is_parameter);
    let causes: Vec<_> =
        seen.iter().copied().filter(|local| level != Level::On || is_buffer(local)).collect();
    let is_told = family == Family::Clang && code.has_notes;
    let is_wanted = if is_told {
        code.is_remarked
    } else {
        level == Level::All || level != Level::Explicit && !causes.is_empty()
    };
    match level {
        _ if code.attributes.contains("no_stack_protector")
            || code.attributes.contains("naked") =>
        {
            Account::no("an attribute in its source turns the protector off")
        }
        _ if code.attributes.contains("stack_protect") => {
            Account::yes("an attribute in its source asks for one", Vec::new())
        }
        _ if is_told && is_wanted && !code.returns && !code.signs.canary => {
            Account::no("it never returns, so Clang has nowhere to check one")
        }
        Level::All if is_wanted && causes.is_empty() => Account::yes(
            "the profile gives every function one. It holds no array, and takes no local's address",
            causes,
        ),
        Level::All if is_wanted => Account::yes(
            format!("the profile gives every function one. Besides, {}", risks(&causes)),
            causes,
        ),
        _ if is_wanted && causes.is_empty() => Account::yes(
            "Clang remarks that it needs one, for something that its debug information does not place, such as a temporary",
            causes,
        ),
        _ if is_wanted => Account::yes(risks(&causes), causes),
        Level::Explicit => Account::no("only functions with the `stack_protect` attribute get one"),
        _ if level == Level::All || causes.iter().any(|local| local.array_bytes.is_some()) => {
            Account::no(
                "Clang remarks on none, as when an attribute in its source turns the protector off",
            )
        }
        Level::On if !seen.is_empty() => {
            let cause = format!(
                "plain `ssp` guards only arrays of {SMALLEST_BUFFER} characters or more and `alloca`, and it has only {}",
                named(&seen)
            );
            Account { locals: seen, ..Account::no(cause) }
        }
        _ if !overlooked.is_empty() => Account {
            cause: format!("GCC does not count parameters, such as {}", named(&overlooked)),
            locals: overlooked,
            ..Account::no("")
        },
        _ => Account::no(
            "as compiled, its frame holds no array and no local whose address is passed on",
        ),
    }
}

fn risks(locals: &[&Local]) -> String {
    let risk = |local: &&Local| {
        let variable = &local.variable;
        match () {
            _ if local.is_sized_at_run_time => format!("{variable} is sized at run time"),
            _ if local.array_bytes.is_some() && variable.type_name.ends_with(']') => {
                format!("{variable} is an array")
            }
            _ if local.array_bytes.is_some() => format!("{variable} holds an array"),
            _ if local.takes_a_result => format!("a call returns its result in {variable}"),
            _ => format!("the address of {variable} is taken"),
        }
    };
    listed(locals.iter().map(risk))
}

fn probes(code: &Testimony) -> Account<'_> {
    let growing: Vec<_> = code.locals.iter().filter(|local| local.is_sized_at_run_time).collect();
    match code.frame_bytes.map(|frame| frame.0) {
        _ if code.attributes.contains("no-stack-clash-protection") => {
            Account::no("an attribute in its source turns probes off")
        }
        None if !growing.is_empty() => Account::yes(risks(&growing), growing),
        None => Account {
            expected: None,
            ..Account::no("the size of its frame cannot be read from its code")
        },
        Some(frame) if frame < PAGE.0 => {
            Account::no(format!("its frame of {} B is less than a page", count(frame)))
        }
        Some(frame) if frame < PAGE.0 + UNPROBED && code.signs.probes == 0 => Account::no(format!(
            "its frame of {} B is within a page, apart from saved registers and the red zone",
            count(frame)
        )),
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
            Account::yes(
                format!("its frame of {} B is more than a page{takes}{holds}", count(frame)),
                large,
            )
        }
    }
}

fn zeroing(code: &Testimony) -> Account<'_> {
    let mut account = clearing(code);
    let skipped: Vec<&Local> = code.locals.iter().filter(|one| one.skipped_by.is_some()).collect();
    if skipped.is_empty() {
        return account;
    }
    let skips = format!(
        "{}. A variable is cleared only where its declaration is reached",
        listed(skipped.iter().filter_map(|local| skip(local)))
    );
    if account.expected == Some(false) {
        return Account { locals: skipped, ..Account::no(skips) };
    }
    account.cause = format!("{}. But {skips}", account.cause);
    account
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
fn clearing(code: &Testimony) -> Account<'_> {
    let zeroed: Vec<_> = code.locals.iter().filter(|local| local.is_zeroed).collect();
    match () {
        _ if !code.has_notes => Account {
            expected: None,
            ..Account::no(
                "this is from the machine code alone, and may be the function's own clearing, as under LTO the compiler says nothing",
            )
        },
        _ if !code.signs.shows(Protection::ZeroInit)
            && !zeroed.is_empty()
            && zeroed.iter().all(|local| local.variable.type_name.ends_with("va_list")) =>
        {
            Account::no(format!(
                "only {} lacks a value, and `va_start` writes all of that",
                named(&zeroed)
            ))
        }
        _ if !zeroed.is_empty()
            && code.signs.zeroed_bytes == 0
            && code.signs.zeroes_at_run_time
            && code.frame_bytes.is_some() =>
        {
            Account::yes(
                format!(
                    "its code clears a part of {} whose size is decided at run time. That is what a copy leaves of the zeroing, unless the source itself asks for it",
                    named(&zeroed)
                ),
                zeroed,
            )
        }
        _ if !zeroed.is_empty() => Account::yes(
            format!(
                "the compiler clears {}, as it cannot tell that all of it is written before it is read",
                named(&zeroed)
            ),
            zeroed,
        ),
        _ if code.is_zeroed_without_note => Account::no(
            "it fills more of its frame than in the baseline, but the compiler names no variable that it clears",
        ),
        _ if code
            .locals
            .iter()
            .any(|local| local.is_sized_at_run_time && local.variable.name.is_none()) =>
        {
            Account::no(
                "the compiler does not clear what comes from `alloca`, and has no other clearing left for it",
            )
        }
        _ if code.locals.is_empty() => Account::no("as compiled, its frame holds no local"),
        _ => Account::no(
            "the compiler has no clearing left for it, and does not say why. The code may write all of its locals first. But one stays uninitialised if it is marked `uninitialized`, or if a jump in a macro skips its declaration",
        ),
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
    let functions: std::collections::BTreeSet<_> =
        all.iter().map(|one| (&one.name, &one.origin)).collect();
    if functions.len() != 1 {
        return format!(
            "`{asked}` stands for {}. {checked}",
            counted(functions.len() as u64, "function")
        );
    }
    let is_one_compiler =
        all.iter().all(|one| (&one.compiler, one.opt) == (&all[0].compiler, all[0].opt));
    let build = |one: &Reasons| {
        if is_one_compiler {
            one.profile.clone()
        } else {
            format!("{} {}", one.opt.with(&one.compiler), one.profile)
        }
    };
    let gets = |(index, what): (usize, &str)| {
        let mut builds: Vec<_> = all
            .iter()
            .filter(|one| one.inlined_into.is_none() && one.each()[index].1.present)
            .map(build)
            .collect();
        builds.dedup();
        (!builds.is_empty()).then(|| format!("{what} under {}", listed(builds)))
    };
    let gifts: Vec<_> =
        ["a canary", "probes", "zeroing"].into_iter().enumerate().filter_map(gets).collect();
    match gifts.is_empty() {
        true if all.iter().all(|one| one.inlined_into.is_some()) => format!(
            "{} is inlined wherever it is used, so it shares its callers' frames. {checked}",
            all[0].name
        ),
        true => format!(
            "{} gets no canary, probes or zeroing under any of these profiles. {checked}",
            all[0].name
        ),
        false => format!("{} gets {}. {checked}", all[0].name, gifts.join("; ")),
    }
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
