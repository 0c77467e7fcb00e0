//! Checks what a run gave, and takes its figures.

use crate::program::shell::Tried;
use crate::program::time::judge::Ran;
use model::subject::param::describe;
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Run};
use model::sweep::variant::Status;

pub const UNSTEADY: &str =
    "its output changes from run to run; make it steady, or set check_output = false";

/// Which figure is taken, of one that a run gives by two clocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Wall,
    Cpu,
}

/// Checks that a run's processes ended as its baseline's do.
pub fn ends(ran: &Ran, cell: &Cell) -> Tried<()> {
    let Some(end) = ran.unusual_ends.difference(&cell.usual_ends).next() else { return Ok(()) };
    let reason =
        ran.caught.clone().unwrap_or(format!("{end}, unlike in the baseline's untimed runs"));
    let why = format!("{reason}\n{}", ran.last_words);
    Err(Failure::new(Status::Crashed, why.trim_end()))
}

/// A run's figures in the order of the survey's, if its output is as it must be.
pub fn accept(ran: &Ran, cell: &Cell, role: Role, figures: &[&Figure], clock: Clock) -> Tried<Run> {
    ends(ran, cell)?;
    let wrong = |why: &str| Failure::new(Status::WrongOutput, why);
    if cell.output.as_ref().is_some_and(|output| *output != ran.output) {
        return Err(wrong(match role {
            Role::Compared => {
                "its output differs from the baseline's; if that is expected, set check_output = false"
            }
            _ => UNSTEADY,
        }));
    }
    let value = |figure: &&Figure| {
        let Some(reading) = ran.readings.iter().find(|reading| reading.params == figure.params)
        else {
            let name = describe(&figure.params);
            return Err(wrong(&format!("the figure for {name} is missing from its output")));
        };
        let wants_cpu = clock == Clock::Cpu || figure.quantity != reading.quantity;
        reading.value.clone().map(|value| reading.by_cpu.filter(|_| wants_cpu).unwrap_or(value))
    };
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
    for (place, value) in figures.iter().map(value).enumerate() {
        run.values.push(value.clone().unwrap_or(1.0));
        run.lost.extend(value.err().map(|failure| (place, failure)));
    }
    match run.lost.first() {
        Some((_, failure)) if run.lost.len() == figures.len() => Err(failure.clone()),
        _ => Ok(run),
    }
}
