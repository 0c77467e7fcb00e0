//! Joins what a compiler noted of a function's locals with what its debug information says of them.

use crate::program::build::notes::{Fill, Noted, NotedLocal};
use crate::program::code::{Body, Code};
use machine_code::inspect::dwarf::{Declared, Slot};
use machine_code::x86;
use model::jobs::signs::{Origin, Variable};
use model::jobs::why::Local;
use std::borrow::Cow;

impl Code {
    /// `None` if the compiler's notes do not cover this code.
    pub fn noted(&self, body: &Body) -> Option<Cow<'_, Noted>> {
        let functions = self.notes.get(&body.described.source)?.functions.as_ref()?;
        let symbol = body.merged_into.as_ref().map_or(&body.symbol, |original| &original.symbol);
        let symbol = symbol.split(".cold").next().unwrap_or_default();
        // A C++ constructor or destructor has two symbols for one body, and the notes know only one.
        let found = functions
            .get(symbol)
            .or_else(|| functions.get(&symbol.replacen("C1E", "C2E", 1).replacen("D1E", "D2E", 1)));
        let mut noted = found.map_or_else(Cow::default, Cow::Borrowed);
        if let Some(fill) = self.unremarked_fill(body, &noted) {
            noted.to_mut().fills.push(fill);
        }
        Some(noted)
    }

    /// Clang loses its remark when it clears only what a copy of unknown length leaves of an array.
    fn unremarked_fill(&self, body: &Body, noted: &Noted) -> Option<Fill> {
        let is_lost = noted.locals.is_none()
            && noted.fills.is_empty()
            && body.summary.is_frame_fixed
            && body.summary.signs.zeroes_at_run_time
            && self.is_built_to_zero(body);
        if !is_lost {
            return None;
        }
        let arrays = body
            .described
            .locals
            .iter()
            .filter(|entry| !entry.slots.is_empty() && entry.local.array_bytes.is_some());
        let largest = &arrays.max_by_key(|entry| entry.local.array_bytes)?.local.variable;
        Some(Fill { name: largest.name.clone(), line: largest.origin.line, bytes: None })
    }

    /// The locals that lie in a body's frame, the largest first.
    pub fn locals(&self, body: &Body) -> Vec<Local> {
        let noted = self.noted(body).unwrap_or_default();
        let declared = &body.described.locals;
        let mut locals = match &noted.locals {
            Some(named) => named.iter().flat_map(|local| named_by_gcc(local, declared)).collect(),
            None => {
                declared.iter().filter_map(|entry| in_the_frame(entry, body)).collect::<Vec<_>>()
            }
        };
        if !body.summary.is_frame_fixed {
            locals.extend(sized_at_run_time(body, &noted));
        }
        if noted.locals.is_none()
            && !body.summary.addressed.is_empty()
            && exposure(&locals).is_none()
        {
            // Debug information leaves temporaries out.
            locals.push(Local { is_address_taken: true, ..Local::default() });
        }
        for fill in &noted.fills {
            mark_zeroed(&mut locals, fill, body);
        }
        locals.sort_by_cached_key(|local| {
            (
                !local.is_sized_at_run_time,
                std::cmp::Reverse(local.variable.bytes),
                local.variable.to_string(),
            )
        });
        locals.dedup();
        locals
    }

    /// Why a body needs a canary, if it does.
    pub fn exposure(&self, body: &Body) -> Option<String> {
        exposure(&self.locals(body))
    }
}

fn exposure(locals: &[Local]) -> Option<String> {
    let array =
        locals.iter().find(|local| local.array_bytes.is_some() || local.is_sized_at_run_time);
    if let Some(array) = array {
        return Some(format!("holds an array: {}", array.variable));
    }
    let addressed = locals.iter().find(|local| local.is_address_taken || local.takes_a_result)?;
    Some(format!("passes on the address of {}", addressed.variable))
}

/// The locals that one of GCC's notes stands for: all that have its name and lie in memory.
fn named_by_gcc(noted: &NotedLocal, declared: &[Declared]) -> Vec<Local> {
    let same_name: Vec<&Declared> = declared
        .iter()
        .filter(|entry| noted.name.is_some() && entry.local.variable.name == noted.name)
        .filter(|entry| entry.local.is_parameter == noted.is_parameter)
        .collect();
    let mut found: Vec<_> = same_name
        .iter()
        .filter(|entry| entry.stays_in_memory)
        .map(|entry| entry.local.clone())
        .collect();
    let is_in_memory = noted.is_array || noted.is_address_taken || noted.takes_a_result;
    if found.is_empty() && is_in_memory {
        let variable = Variable {
            name: noted.name.clone(),
            type_name: noted.type_name.clone(),
            ..Variable::default()
        };
        let undeclared =
            Local { variable, array_bytes: noted.is_array.then_some(0), ..Local::default() };
        found.push(same_name.first().map_or(undeclared, |entry| entry.local.clone()));
    }
    for local in &mut found {
        local.is_address_taken = noted.is_address_taken;
        local.takes_a_result = noted.takes_a_result;
        local.is_parameter = noted.is_parameter;
    }
    found
}

/// Where a slot starts in a body's frame.
fn frame_offset(slot: &Slot, body: &Body) -> Option<i64> {
    match slot.base {
        None => Some(slot.offset),
        Some(register) => {
            Some(x86::frame_register(register, body.summary.stack_pointer)? + slot.offset)
        }
    }
}

/// A local that is known only from debug information. The machine code shows whether its address is taken.
fn in_the_frame(declared: &Declared, body: &Body) -> Option<Local> {
    let bytes = declared.local.variable.bytes.unwrap_or(1) as i64;
    let mut starts = declared.slots.iter().filter_map(|slot| frame_offset(slot, body)).peekable();
    let is_there =
        declared.stays_in_memory || starts.peek().is_some() && declared.local.array_bytes.is_some();
    let is_address_taken = starts
        .any(|start| body.summary.addressed.iter().any(|at| (start..start + bytes).contains(at)));
    let is_fixed = !declared.local.is_sized_at_run_time;
    (is_fixed && (is_there || is_address_taken))
        .then(|| Local { is_address_taken, ..declared.local.clone() })
}

fn sized_at_run_time(body: &Body, noted: &Noted) -> Vec<Local> {
    let arrays = body
        .described
        .locals
        .iter()
        .filter(|entry| entry.local.is_sized_at_run_time && !entry.local.is_parameter);
    let mut found: Vec<_> = arrays.map(|entry| entry.local.clone()).collect();
    let array_lines: Vec<u64> =
        found.iter().filter_map(|array| array.variable.origin.line).collect();
    for &line in noted.alloca_lines.iter().filter(|line| !array_lines.contains(line)) {
        let origin = Origin { line: Some(line), ..body.definition().origin.clone() };
        let variable =
            Variable { type_name: "from alloca".to_owned(), origin, ..Variable::default() };
        found.push(Local { variable, is_sized_at_run_time: true, ..Local::default() });
    }
    found
}

/// Whether a fill may be that of a local, going by its name or else by its line.
fn may_fill(fill: &Fill, local: &Local) -> bool {
    if local.is_parameter {
        false
    } else if fill.name.is_some() {
        local.variable.name == fill.name
    } else {
        fill.line.is_some() && local.variable.origin.line == fill.line
    }
}

/// Clang gives only a line and a size, and may have cleared several locals at once or a part of one.
fn mark_zeroed(locals: &mut Vec<Local>, fill: &Fill, body: &Body) {
    if !locals.iter().any(|local| may_fill(fill, local)) {
        let variable =
            Variable { name: fill.name.clone(), bytes: fill.bytes, ..Variable::default() };
        let declared = body
            .described
            .locals
            .iter()
            .map(|entry| &entry.local)
            .find(|local| may_fill(fill, local));
        locals.push(Local {
            is_zeroed: true,
            ..declared.cloned().unwrap_or(Local { variable, ..Local::default() })
        });
    }
    let candidates: Vec<&mut Local> =
        locals.iter_mut().filter(|local| may_fill(fill, local)).collect();
    let is_on_the_line = candidates.iter().any(|local| local.variable.origin.line == fill.line);
    let has_its_size = candidates.iter().any(|local| local.variable.bytes == fill.bytes);
    for local in candidates {
        local.is_zeroed |= (!is_on_the_line || local.variable.origin.line == fill.line)
            && (!has_its_size || local.variable.bytes == fill.bytes);
    }
}
