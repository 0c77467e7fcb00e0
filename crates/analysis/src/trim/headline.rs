//! What a trim found, in a few sentences.

use model::jobs::trim::{Trim, TrimOutcome};
use model::profile::exempt::Protection;
use model::units::{count, counted, listed, trimmed};

pub fn headline(trim: &Trim) -> String {
    let budget = trimmed(trim.budget_pct);
    let cost = format!("{} costs {}", trim.profile, trim.before.describe());
    let functions = counted(trim.given_up.exempted.len() as u64, "function");
    let after = trim.after.as_ref().map(|after| {
        if after.is_same_code {
            "nothing, as the code is then the baseline's".to_owned()
        } else {
            after.describe()
        }
    });
    match (trim.outcome, after) {
        (TrimOutcome::Trimmed, Some(after)) => {
            let verdict = match trim.fits {
                Some(true) => format!("which is within {budget}%."),
                _ => format!(
                    "so it cannot be told whether that is within {budget}%; raise --seconds for that."
                ),
            };
            let steps = match listed(trim.given_up.further_steps()) {
                steps if steps.is_empty() => steps,
                steps => format!(" The patch alone does not do that: also {steps}."),
            };
            format!(
                "{cost}. With {functions} exempt it costs {after}, {verdict}{steps} {}",
                given_up(trim)
            )
        }
        (TrimOutcome::NothingFits, after) if !trim.unusable.is_empty() => {
            let rest = after.map(|after| format!(" With the rest exempt, it still costs {after}."));
            format!(
                "{cost}, and exempting functions did not bring that within {budget}%. The exemption of {} did not work, so try `exempt` with whole files.{}",
                listed(trim.unusable.values().flatten().map(|name| format!("`{name}`"))),
                rest.unwrap_or_default()
            )
        }
        (TrimOutcome::NothingFits, after) => {
            let why = match after {
                Some(after) => {
                    format!("With all that ran exempt, {functions}, it still costs {after}.")
                }
                None => {
                    "No function that ran has a protection that it could go without.".to_owned()
                }
            };
            // An exempted function stops inlining the sanitized ones, which then keep their checks.
            let sanitizers = [Protection::Bounds, Protection::Ubsan, Protection::Asan];
            if sanitizers.iter().any(|sanitizer| trim.exempt.contains_key(sanitizer)) {
                format!(
                    "{cost}, and exempting functions did not bring that within {budget}%. {why} \
                What they used to inline may keep its checks, so `exempt` with whole files may gain more."
                )
            } else {
                format!(
                    "{cost}, and nothing short of dropping a flag brings that within {budget}%. {why}"
                )
            }
        }
        _ if trim.fits == Some(true) => {
            format!("{cost}, which is within {budget}% as it is. Nothing needs to be exempt.")
        }
        _ => format!(
            "{cost}, so it cannot be told whether that is over {budget}%, and nothing is exempted on a doubt. Raise --seconds to tell."
        ),
    }
}

fn given_up(trim: &Trim) -> String {
    let kept = trim.given_up.kept.iter().map(|kept| match kept.after {
        0 => format!(
            "No function keeps its {}, which is as good as dropping that flag.",
            kept.protection.gift()
        ),
        after => format!(
            "{} of {} keep their {}.",
            count(after),
            counted(kept.before, "function"),
            kept.protection.gift()
        ),
    });
    let exempted = &trim.given_up.exempted;
    let exposed: Vec<_> = exempted.iter().filter(|one| one.exposure.is_some()).collect();
    let names = listed(exposed.iter().map(|function| function.name.clone()));
    let exposure = match exposed.len() {
        0 => "None of the exempted holds an array or passes on a local's address.".to_owned(),
        1 if exempted.len() == 1 => {
            "The exempted one holds an array or passes on a local's address.".to_owned()
        }
        1 => format!("One of the exempted holds an array or passes on a local's address: {names}."),
        many => {
            format!("{many} of the exempted hold an array or pass on a local's address: {names}.")
        }
    };
    let mut sentences: Vec<_> = kept.collect();
    sentences.push(exposure);
    sentences.join(" ")
}
