//! Checks what a run gave, and takes its figures.

use crate::program::shell::Tried;
use crate::program::time::judge::Ran;
use model::subject::param::describe;
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Run};
use model::sweep::variant::Status;

pub const UNSTEADY: &str =
    "its output changes from run to run; make it steady, or set check_output = false";

/// Checks that a run's processes ended as its baseline's do.
pub fn ends(ran: &Ran, cell: &Cell) -> Tried<()> {
    let Some(end) = ran.unusual_ends.difference(&cell.usual_ends).next() else { return Ok(()) };
    let reason =
        ran.caught.clone().unwrap_or(format!("{end}, unlike in the baseline's untimed runs"));
    let why = format!("{reason}\n{}", ran.last_error_line);
    Err(Failure::new(Status::Crashed, why.trim_end()))
}

/// A run's figures in the order of the survey's, if its output is as it must be.
pub fn accept(ran: &Ran, cell: &Cell, role: Role, figures: &[&Figure]) -> Tried<Run> {
    ends(ran, cell)?;
    if cell.output.as_ref().is_some_and(|output| *output != ran.output) {
        let why = match role {
            Role::Compared => {
                "its output differs from the baseline's; if that is expected, set check_output = false"
            }
            _ => UNSTEADY,
        };
        return Err(Failure::new(Status::WrongOutput, why));
    }
    // A case that fails and has no row of its own to say so must not go unnoticed.
    let unknown = ran
        .readings
        .iter()
        .filter(|reading| figures.iter().all(|figure| figure.params != reading.params));
    if let Some(failure) = unknown
        .filter_map(|reading| reading.value.as_ref().err())
        .find(|failure| failure.status != Status::Skipped)
    {
        return Err(failure.clone());
    }
    let mut run = Run::new(ran.usage, Vec::new());
    for (place, figure) in figures.iter().enumerate() {
        let (value, by_cpu) = values(ran, figure).unwrap_or_else(|failure| {
            run.lost.push((place, failure));
            (1.0, 1.0)
        });
        run.values.push(value);
        run.cpu_values.push(by_cpu);
    }
    if run.cpu_values == run.values {
        run.cpu_values.clear();
    }
    match run.lost.first() {
        Some((_, failure)) if run.lost.len() == figures.len() => Err(failure.clone()),
        _ => Ok(run),
    }
}

/// A figure as it was asked for, and the same by the CPU clock where the run gives that too.
fn values(ran: &Ran, figure: &Figure) -> Tried<(f64, f64)> {
    let Some(reading) = ran.readings.iter().find(|reading| reading.params == figure.params) else {
        let why = format!("the figure for {} is missing from its output", describe(&figure.params));
        return Err(Failure::new(Status::WrongOutput, why));
    };
    let value = reading.value.clone()?;
    let by_cpu = reading.by_cpu.unwrap_or(value);
    // The survey may have changed the figure from time on the wall to CPU time.
    Ok((if figure.quantity == reading.quantity { value } else { by_cpu }, by_cpu))
}
