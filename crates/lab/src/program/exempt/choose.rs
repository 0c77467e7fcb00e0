//! Decides for each name in `exempt` which attribute goes where, or which file gets which flags.

use crate::program::build::copy::BuildPlan;
use crate::program::code::{Body, Code};
use machine_code::inspect::dwarf::Definition;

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

/// The functions that must come out without each protection.
pub type Targets = BTreeMap<Protection, BTreeSet<Arc<Definition>>>;

#[derive(Default)]
pub struct Chosen {
    pub edits: Edits,
    pub file_flags: BTreeMap<String, Vec<String>>,
    pub targets: Targets,
    pub notes: Vec<String>,
}

impl Chosen {
    fn file_has_flag(&self, file: &str, flag: &str) -> bool {
        self.file_flags.get(file).is_some_and(|flags| flags.iter().any(|other| other == flag))
    }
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
    for (&protection, names) in &plan.recipe.exempt {
        for name in names {
            failure = failure.or(chooser.exempt(name, protection)?);
        }
    }
    let Chooser { mut chosen, edits, .. } = chooser;
    for (protection, files, edits) in edits {
        let flag = exemptions::file_flags(protection, plan.compiler.family)[0];
        if !files.iter().all(|file| chosen.file_has_flag(file, flag)) {
            chosen.edits.extend(edits);
        }
    }
    for (file, flags) in &chosen.file_flags {
        let comment = format!("Compile this file with {}, after all other flags.", flags.join(" "));
        chosen.edits.extend(source.comment_at_end(file, &comment));
    }
    Ok(failure.map_or(Ok(chosen), Err))
}

/// Zeroing can be taken off a single variable, as `buffer in parse`.
pub fn variable_and_function(protection: Protection, name: &str) -> (Option<&str>, &str) {
    match name.split_once(" in ") {
        Some((variable, function)) if protection == Protection::ZeroInit => {
            (Some(variable), function)
        }
        _ => (None, name),
    }
}

fn declares(code: &Code, function: &Definition, variable: &str) -> bool {
    let bodies = code.bodies(function).chain(code.hosts(function));
    bodies
        .flat_map(|body| &body.described.locals)
        .any(|declared| declared.local.variable.name.as_deref() == Some(variable))
}

fn bad_name(protection: Protection, why: &str) -> Error {
    Error::Input(InputError::field("exempt", format!("exempt.{protection}: {why}")))
}

impl<'a> Chooser<'a> {
    /// Handles one name in `exempt`, which stands for files, functions or a variable.
    fn exempt(&mut self, name: &str, protection: Protection) -> Result<Option<Failure>> {
        let code = self.code;
        let files = code.sources_named(name);
        if !files.is_empty() {
            for file in files {
                self.exempt_file(file, protection);
            }
            return Ok(None);
        }
        let (variable, function) = variable_and_function(protection, name);
        let functions = code.functions_named(function);
        if functions.is_empty() {
            return Err(bad_name(protection, &code.unknown(function)));
        }
        if let Some(variable) = variable
            && !functions.iter().any(|function| declares(code, function, variable))
        {
            let why = format!(
                "`{function}` has no variable `{variable}`; `coalmine why` names those that are cleared"
            );
            return Err(bad_name(protection, &why));
        }
        Ok(self.exempt_named(name, &functions, protection, variable))
    }

    fn exempt_file(&mut self, file: &str, protection: Protection) {
        let flags = self.chosen.file_flags.entry(file.to_owned()).or_default();
        let more = exemptions::file_flags(protection, self.plan.compiler.family);
        if !flags.iter().any(|flag| flag == more[0]) {
            flags.extend(more.iter().map(|flag| (*flag).to_owned()));
        }
        let code = self.code;
        let targets = self.chosen.targets.entry(protection).or_default();
        for body in code.own_bodies().filter(|body| body.described.source == file) {
            let function = body.definition();
            // A header's static function may have another copy in a file that is not exempt.
            let is_only_here = code.bodies(function).all(|copy| copy.described.source == file);
            if is_only_here && code.has(function, protection) {
                targets.insert(function.clone());
            }
        }
    }

    fn exempt_named(
        &mut self,
        name: &str,
        functions: &[Arc<Definition>],
        protection: Protection,
        variable: Option<&str>,
    ) -> Option<Failure> {
        let code = self.code;
        self.chosen.targets.entry(protection).or_default();
        let mut has_any = false;
        for function in functions {
            has_any |= self.exempt_function(function, protection, variable);
        }
        let hosts = functions
            .iter()
            .filter(|function| code.bodies(function).next().is_none())
            .flat_map(|function| code.hosts(function));
        let hosts: BTreeSet<_> = hosts
            .filter(|host| code.has(host.definition(), protection))
            .map(|host| code.name(host.definition()))
            .collect();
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

    /// Returns whether the function had the protection.
    fn exempt_function(
        &mut self,
        function: &Arc<Definition>,
        protection: Protection,
        variable: Option<&str>,
    ) -> bool {
        let code = self.code;
        let attribute = exemptions::attribute(protection, self.plan.compiler);
        let (holders, edits) =
            attributes(code, self.plan, self.source, function, protection, variable);
        let files: BTreeSet<_> = holders
            .iter()
            .map(|body| &body.described.source)
            .filter(|file| !file.is_empty())
            .collect();
        self.chosen
            .targets
            .entry(protection)
            .or_default()
            .extend(holders.iter().map(|body| body.definition().clone()));
        match edits {
            _ if holders.is_empty() => return false,
            Some(edits) => self.edits.push((protection, files, edits)),
            None => {
                for file in files.iter() {
                    self.exempt_file(file, protection);
                }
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

/// The bodies that have a protection because of a function, and the edits that remove it, if edits can.
pub fn attributes<'a>(
    code: &'a Code,
    plan: &BuildPlan<'_>,
    source: &Source<'_>,
    function: &Arc<Definition>,
    protection: Protection,
    variable: Option<&str>,
) -> (Vec<&'a Body>, Option<Vec<Edit>>) {
    let attribute = exemptions::attribute(protection, plan.compiler);
    let mut holders = Vec::new();
    if code.has(function, protection) {
        holders.extend(code.bodies(function));
    }
    if protection != Protection::ZeroInit {
        let edit = attribute.and_then(|attribute| source.before_function(function, attribute));
        return (holders, edit.map(|edit| vec![edit]));
    }
    if variable.is_some() {
        holders.retain(|body| !zeroed(code, body, function, variable).is_empty());
    }
    holders.extend(
        code.hosts(function).filter(|host| !zeroed(code, host, function, variable).is_empty()),
    );
    let locals = holders.iter().flat_map(|body| zeroed(code, body, function, variable));
    let edits: Option<Vec<Edit>> =
        locals.map(|local| source.after_variable(&local.variable, attribute?)).collect();
    (holders, edits.filter(|edits| !edits.is_empty()))
}

/// A function's locals that are cleared in a body, which may have inlined it. `name` selects among them.
pub fn zeroed(code: &Code, body: &Body, function: &Definition, name: Option<&str>) -> Vec<Local> {
    let inlined_from = Some(function.name());
    let mut locals = code.locals(body);
    locals.retain(|local| {
        (local.is_zeroed || code.may_be_zeroed_without_note(body, local))
            && (**body.definition() == *function || local.variable.inlined_from == inlined_from)
            && (name.is_none() || local.variable.name.as_deref() == name)
    });
    locals
}
