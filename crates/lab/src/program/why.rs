//! Gathers what a compiler says of a function, and what its machine code shows.

use crate::os::process::Cancel;
use crate::program::code::jumps::Tokens;
use crate::program::code::{Body, Code};
use crate::program::session::{ProgramSweep, Session, required};
use crate::{Error, Progress, Result};
use machine_code::inspect::dwarf::Definition;
use model::ids::BuildId;
use model::input::InputError;
use model::jobs::signs::{Origin, Variable};
use model::jobs::why::{EVERY_FUNCTION, Examined, Local, Testimony};
use model::profile::exempt::Exemptions;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
#[error(
    "the build strips its objects, so nothing says where a function is defined or what it holds; have it strip only the linked program, or nothing"
)]
pub(super) struct Stripped;

/// For each build, the functions that a name stands for. A build may lack them, but not all may.
pub fn examine(
    task: ProgramSweep<'_>,
    builds: &[BuildId],
    name: &str,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Vec<Vec<Examined>>> {
    let session = Session::open(task, cancel, progress)?;
    let plans: Vec<_> = builds.iter().map(|&build| session.described(build)).collect();
    let copies = session.open_all(&plans, &|share| progress(Progress::Working(0.9 * share)))?;
    let mut all = Vec::new();
    let mut unknown = String::new();
    for ((&build, plan), copy) in builds.iter().zip(plans).zip(copies) {
        let plan = required(plan)?;
        let copy = required(copy)?;
        let mut code =
            Code::read(&copy, &plan, &session.binaries(build), &session.shell.scratch_dir)?;
        if code.is_stripped() {
            return Err(Error::failed(Stripped));
        }
        let baseline = task.sweep.builds[build].baseline;
        if baseline != build && code.needs_baseline() {
            code.compare_with(&read_baseline(&session, baseline)?);
        }
        let functions = match name {
            EVERY_FUNCTION => code.functions().cloned().collect(),
            _ => code.functions_named(name),
        };
        if functions.is_empty() {
            unknown = code.unknown(name);
        }
        let mut found = examined(&code, &functions, &plan.recipe.exempt, name != EVERY_FUNCTION);
        find_jumps(&mut found, &copy.tree);
        all.push(found);
    }
    if all.iter().all(Vec::is_empty) {
        Err(Error::Input(InputError::field("function", unknown)))
    } else {
        Ok(all)
    }
}

fn read_baseline(session: &Session<'_>, build: BuildId) -> Result<Code> {
    let plan = required(session.described(build))?;
    let copy = required(session.open_all(&[Ok(plan)], &|_| {})?.remove(0))?;
    Code::read(&copy, &plan, &session.binaries(build), &session.shell.scratch_dir)
}

fn examined(
    code: &Code,
    functions: &[Arc<Definition>],
    exempt: &Exemptions,
    with_hosts: bool,
) -> Vec<Examined> {
    let mut exempted = Vec::new();
    for (&protection, names) in exempt {
        let functions: Vec<_> = names.iter().flat_map(|name| code.functions_named(name)).collect();
        exempted.push((protection, functions));
    }
    let mut all = Vec::new();
    for function in functions {
        let bodies: Vec<_> = code
            .bodies(function)
            .filter(|body| !body.is_part)
            .map(|body| testimony(code, body))
            .collect();
        let mut hosts = Vec::new();
        if with_hosts && bodies.is_empty() {
            hosts.extend(code.hosts(function).map(|host| testimony(code, host)));
        }
        let exempt_from = exempted
            .iter()
            .filter(|(_, functions)| functions.contains(function))
            .map(|(protection, _)| *protection)
            .collect();
        let (name, origin) = (code.name(function), function.origin.clone());
        all.push(Examined { name, origin, hosts, bodies, exempt_from });
    }
    all
}

/// Marks the locals whose declarations a jump skips, and adds those that the compiler left out for that.
fn find_jumps(functions: &mut [Examined], tree: &Path) {
    let mut files = HashMap::new();
    for function in functions {
        let unreached = unreached_locals(&function.origin, &mut files, tree);
        for body in function.bodies.iter_mut().chain(&mut function.hosts) {
            for local in body.locals.iter_mut().filter(|local| !local.is_parameter) {
                if let Variable { name: Some(name), origin, .. } = &local.variable
                    && let (Some(file), Some(line)) = (&origin.file, origin.line)
                {
                    local.skipped_by = tokens(file, &mut files, tree).jump_past(name, line);
                }
            }
            for local in &unreached {
                if !body.locals.iter().any(|known| known.variable.name == local.variable.name) {
                    body.locals.push(local.clone());
                }
            }
        }
    }
}

fn unreached_locals(
    function: &Origin,
    files: &mut HashMap<String, Tokens>,
    tree: &Path,
) -> Vec<Local> {
    let (Some(file), Some(line)) = (&function.file, function.line) else { return Vec::new() };
    let tokens = tokens(file, files, tree);
    let mut locals = Vec::new();
    for (name, line) in tokens.unreached_declarations(line) {
        if let Some(jump) = tokens.jump_past(&name, line) {
            let origin = Origin { line: Some(line), ..function.clone() };
            let variable = Variable { name: Some(name), origin, ..Variable::default() };
            locals.push(Local { variable, skipped_by: Some(jump), ..Local::default() });
        }
    }
    locals
}

/// Each file is read once.
fn tokens<'a>(file: &str, files: &'a mut HashMap<String, Tokens>, tree: &Path) -> &'a Tokens {
    files.entry(file.to_owned()).or_insert_with(|| {
        let source = std::fs::read(tree.join(file)).unwrap_or_default();
        Tokens::of(&String::from_utf8_lossy(&source))
    })
}

fn testimony(code: &Code, body: &Body) -> Testimony {
    let noted = code.noted(body);
    let summary = &body.summary;
    Testimony {
        symbol: body.symbol.clone(),
        name: code.name(body.definition()),
        locals: code.locals(body),
        may_merge_zeros: summary.stores_a_wide_constant
            && noted
                .iter()
                .flat_map(|noted| &noted.fills)
                .all(|fill| fill.bytes.is_some_and(|bytes| bytes <= 8)),
        is_zeroed_without_note: code.is_zeroed_without_note(body.definition()),
        is_described: !body.described.source.is_empty(),
        has_notes: noted.is_some(),
        is_remarked: noted.as_ref().is_some_and(|noted| noted.is_remarked),
        attributes: noted.map(|noted| noted.attributes.clone()).unwrap_or_default(),
        settings: code.settings_of(body),
        signs: code.signs_of(body),
        frame_bytes: summary.is_frame_fixed.then_some(summary.frame),
        returns: summary.returns,
    }
}
