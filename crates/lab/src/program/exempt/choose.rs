//! Decides for each name in `exempt` which attribute goes where, or which file gets which flags.

use crate::inspect::dwarf::Definition;
use crate::program::build::copy::BuildPlan;
use crate::program::code::{Body, Code};
use crate::program::exempt::Targets;
use crate::program::exempt::edits::{Edit, Edits, Source};
use crate::program::shell::Tried;
use crate::toolchain::exemptions;
use crate::{Error, Result};
use model::input::InputError;
use model::jobs::why::Local;
use model::profile::exempt::Protection;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use model::units::listed;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Chosen {
    pub edits: Edits,
    pub file_flags: BTreeMap<String, Vec<String>>,
    pub targets: Targets,
    pub notes: Vec<String>,
}

struct Chooser<'a> {
    code: &'a Code,
    plan: &'a BuildPlan<'a>,
    source: &'a Source<'a>,
    chosen: Chosen,
    /// Each function's edits, with the files whose flags could make them needless.
    edits: Vec<(Protection, BTreeSet<&'a String>, Vec<Edit>)>,
}

/// `code` is that of the profile without its exemptions.
pub fn choose(code: &Code, plan: &BuildPlan<'_>, source: &Source<'_>) -> Result<Tried<Chosen>> {
    let mut chooser = Chooser { code, plan, source, chosen: Chosen::default(), edits: Vec::new() };
    let mut failure = None;
    for (&protection, name) in plan
        .recipe
        .exempt
        .iter()
        .flat_map(|(protection, names)| names.iter().map(move |name| (protection, name)))
    {
        let files = code.sources_named(name);
        files.iter().for_each(|file| chooser.exempt_file(file, protection));
        if files.is_empty() {
            let functions = code.functions_named(name);
            if functions.is_empty() {
                return Err(Error::Input(InputError::field(
                    "exempt",
                    format!("exempt.{protection}: {}", code.unknown(name)),
                )));
            }
            failure = failure.or(chooser.exempt_named(name, &functions, protection));
        }
    }
    let Chooser { mut chosen, edits, .. } = chooser;
    for (protection, files, edits) in edits {
        let flag = exemptions::file_flags(protection, plan.compiler.family)[0];
        let has_the_flag = |file: &&String| {
            chosen.file_flags.get(*file).is_some_and(|flags| flags.iter().any(|own| own == flag))
        };
        if !files.iter().all(has_the_flag) {
            chosen.edits.extend(edits);
        }
    }
    Ok(failure.map_or(Ok(chosen), Err))
}

impl<'a> Chooser<'a> {
    fn exempt_file(&mut self, file: &str, protection: Protection) {
        let flags = self.chosen.file_flags.entry(file.to_owned()).or_default();
        let more = exemptions::file_flags(protection, self.plan.compiler.family);
        if !flags.iter().any(|flag| flag == more[0]) {
            flags.extend(more.iter().map(|flag| (*flag).to_owned()));
        }
        let within = self
            .code
            .own_bodies()
            .filter(|body| body.described.source == file)
            .map(|body| body.definition().clone());
        let targets = self.chosen.targets.entry(protection).or_default();
        // A header's static function may have another copy in a file that is not exempt.
        let is_only_here = |function: &Arc<Definition>| {
            self.code.bodies(function).all(|body| body.described.source == file)
        };
        targets.extend(
            within.filter(|function| is_only_here(function) && self.code.has(function, protection)),
        );
    }

    fn exempt_named(
        &mut self,
        name: &str,
        functions: &[Arc<Definition>],
        protection: Protection,
    ) -> Option<Failure> {
        let code = self.code;
        self.chosen.targets.entry(protection).or_default();
        let mut has_any = false;
        for function in functions {
            has_any |= self.exempt_function(function, protection);
        }
        let hosts = functions
            .iter()
            .filter(|function| code.bodies(function).next().is_none())
            .flat_map(|function| code.hosts(function));
        let hosts = BTreeSet::from_iter(
            hosts
                .filter(|host| code.has(host.definition(), protection))
                .map(|host| code.name(host.definition())),
        );
        let gift = protection.gift();
        if !has_any && !hosts.is_empty() && protection != Protection::ZeroInit {
            let why = format!(
                "`{name}` is inlined, so the {gift} belongs to {}; exempt that in its place",
                listed(hosts)
            );
            return Some(Failure::new(Status::Unsupported, why));
        }
        if !has_any {
            self.chosen.notes.push(format!(
                "`{name}` has no {gift} under this profile, so exempting it changes nothing."
            ));
        }
        None
    }

    /// Gives whether it had the protection.
    fn exempt_function(&mut self, function: &Arc<Definition>, protection: Protection) -> bool {
        let code = self.code;
        let attribute = exemptions::attribute(protection, self.plan.compiler);
        let (holders, edits) = attributes(code, self.plan, self.source, function, protection);
        let files = BTreeSet::from_iter(
            holders.iter().map(|body| &body.described.source).filter(|file| !file.is_empty()),
        );
        self.chosen
            .targets
            .entry(protection)
            .or_default()
            .extend(holders.iter().map(|body| body.definition().clone()));
        match edits {
            _ if holders.is_empty() => return false,
            Some(edits) => self.edits.push((protection, files, edits)),
            None => {
                files.iter().for_each(|file| self.exempt_file(file, protection));
                let why = match attribute {
                    None => format!("{} has no attribute that takes {protection} off a function", self.plan.compiler.name),
                    Some(_) => "no place for an attribute was found, as in a lambda, a system header, or what a macro or the build writes".to_owned(),
                };
                self.chosen.notes.push(format!(
                    "For `{}`, all of {} goes without {protection}: {why}.",
                    code.name(function),
                    listed(files.into_iter().cloned())
                ));
            }
        }
        true
    }
}

/// The code that has a protection for a function's sake, and the edits that take it off if there are any.
pub fn attributes<'a>(
    code: &'a Code,
    plan: &BuildPlan<'_>,
    source: &Source<'_>,
    function: &Arc<Definition>,
    protection: Protection,
) -> (Vec<&'a Body>, Option<Vec<Edit>>) {
    let attribute = exemptions::attribute(protection, plan.compiler);
    let mut holders =
        Vec::from_iter(code.bodies(function).filter(|_| code.has(function, protection)));
    let edits: Option<Vec<Edit>> = if protection == Protection::ZeroInit {
        let name = Some(function.name());
        let zeroed = |body| {
            let all = code.locals(body).into_iter().filter(|local| local.is_zeroed);
            Vec::from_iter(all.filter(|local| {
                body.definition() == function || local.variable.inlined_from == name
            }))
        };
        holders.extend(code.hosts(function).filter(|host| !zeroed(host).is_empty()));
        let locals = Vec::from_iter(holders.iter().flat_map(|body| zeroed(body)));
        let edit = |local: &Local| source.after_variable(&local.variable, attribute?);
        locals.iter().map(edit).collect::<Option<_>>().filter(|_| !locals.is_empty())
    } else {
        attribute.and_then(|attribute| Some(vec![source.before_function(function, attribute)?]))
    };
    (holders, edits)
}
