//! The variants of one compiler and level: which of them need timing, and what became of each.

use crate::Built;
use crate::generator::compile::Compiled;
use crate::generator::survival;
use crate::generator::work::Chunk;
use crate::os::cores::Cores;
use crate::os::process;
use crate::toolchain::requests::Request;
use crate::toolchain::tool::Tool;
use crate::toolchain::{recognise, requests};
use machine_code::inspect::Code;
use model::ids::BuildId;
use model::limits;
use model::profile::setting::{Level, Setting};
use model::sweep::build::{Build, Role, Support};
use model::sweep::variant::{Frame, Outcome, Samples, Status, Variant};
use model::units::Bytes;
use std::collections::HashSet;

/// The most that the rivals' executables may hold together, which bounds the scratch space.
pub(crate) const LINK_BYTES: u64 = 384 << 20;

/// One build among the rivals.
pub struct Rival<'a> {
    pub id: BuildId,
    pub build: &'a Build,
    pub tool: Option<Tool<'a>>,
    pub harness: Option<&'a Built<String>>,
    pub compiled: Option<&'a Compiled>,
    /// The points at which its baseline was optimised away.
    pub lost: Option<&'a HashSet<u32>>,
}

/// One variant while it is inspected and timed.
#[derive(Default)]
pub struct Cell<'a> {
    pub code: Option<&'a Code>,
    pub frame: Option<Frame>,
    pub failure: Option<(Status, String)>,
    pub is_same_code: bool,
    /// False for what failed, and for `same-code` that is not another rival's baseline.
    pub is_timed: bool,
    pub call_ns: f64,
    pub ns: Vec<f32>,
}

impl Cell<'_> {
    pub fn fail(&mut self, status: Status, detail: String) {
        self.failure = Some((status, detail));
        self.is_timed = false;
    }
}

/// The builds of one compiler and level, which are timed against each other.
pub struct Rivals<'a> {
    pub chunk: &'a Chunk<'a>,
    pub cores: &'a Cores,
    pub points: &'a [u32],
    pub all: Vec<Rival<'a>>,
    /// By point, then by rival.
    pub cells: Vec<Vec<Cell<'a>>>,
}

/// Stack that the harness, libc and a signal may need beside the frame.
const STACK_RESERVE: Bytes = Bytes(128 << 10);

impl<'a> Rivals<'a> {
    pub fn new(
        chunk: &'a Chunk<'a>,
        cores: &'a Cores,
        points: &'a [u32],
        all: Vec<Rival<'a>>,
    ) -> Self {
        let mut rivals = Self { chunk, cores, points, all, cells: Vec::new() };
        let requested = requests::in_source(chunk.generator.source.as_bytes());
        rivals.cells = points.iter().map(|&point| rivals.cells_of(point, &requested)).collect();
        rivals
    }

    /// Where a rival's baseline stands among the rivals.
    pub fn baseline_of(&self, rival: usize) -> usize {
        self.all[rival].build.baseline.index() - self.all[0].id.index()
    }

    pub fn bytes_per_pass(&self) -> u64 {
        let units =
            self.all.iter().filter_map(|rival| rival.compiled).flat_map(|compiled| &compiled.units);
        units.map(|unit| unit.bytes).sum::<u64>() * self.chunk.method.layouts_per_pass as u64
    }

    /// A protection that a rival is meant to add, and that its baseline has already. The generator's
    /// own text asks for those that are `requested`.
    fn kept_by_baseline(
        &self,
        rival: usize,
        code: &Code,
        requested: &[Request],
    ) -> Option<Setting> {
        let recipe = self.all[rival].build.recipe()?;
        let baseline = self.all[self.baseline_of(rival)].build.recipe()?;
        let shown = [
            (Setting::Protector, code.frame.canary),
            (Setting::Clash, code.frame.probes.is_some_and(|probes| probes > 0)),
            (Setting::Fortify, code.is_fortified()),
        ];
        shown
            .into_iter()
            .filter(|(setting, is_shown)| {
                *is_shown && baseline.expected.get(setting) == Some(&Level::Off)
            })
            .map(|(setting, _)| setting)
            .chain(requested.iter().filter_map(|request| match request {
                Request::On(setting) => Some(*setting),
                Request::Off(_) => None,
            }))
            .find(|&setting| recognise::differ_in(setting, &recipe.cflags, &baseline.cflags))
    }

    /// A protection that a rival is meant to add, and that the generator's own text turns off.
    fn turned_off_by_generator(&self, rival: usize, requested: &[Request]) -> Option<Setting> {
        let recipe = self.all[rival].build.recipe()?;
        let baseline = self.all[self.baseline_of(rival)].build.recipe()?;
        Setting::all().find(|&setting| {
            requested.contains(&Request::Off(setting))
                && recognise::differ_in(setting, &recipe.cflags, &baseline.cflags)
        })
    }

    /// Equal for two variants with the same code and the same runtime. `None` for one that failed.
    fn identity(&self, cells: &[Cell<'_>], rival: usize) -> Option<([u8; 32], &str)> {
        let cell = &cells[rival];
        if cell.failure.is_some() {
            return None;
        }
        Some((cell.code?.fingerprint, &self.all[rival].build.recipe()?.runtime))
    }

    fn cells_of(&self, point: u32, requested: &[Request]) -> Vec<Cell<'a>> {
        let mut cells: Vec<Cell<'a>> = self.all.iter().map(|rival| rival.cell(point)).collect();

        for rival in (0..cells.len()).filter(|&rival| self.all[rival].build.role == Role::Compared)
        {
            if let (Some(code), None) = (cells[self.baseline_of(rival)].code, &cells[rival].failure)
                && let Some(setting) = self.kept_by_baseline(rival, code, requested)
            {
                let why = format!(
                    "both it and its baseline have {setting}, as the generator asks for that itself; take that out of the generator"
                );
                cells[rival].fail(Status::Unsupported, why);
            }
            let identity = self.identity(&cells, rival);
            if identity.is_some() && identity == self.identity(&cells, self.baseline_of(rival)) {
                if let Some(setting) = self.turned_off_by_generator(rival, requested) {
                    let why = format!(
                        "the flags changed nothing, and the generator turns {setting} off; take that out of the generator"
                    );
                    cells[rival].fail(Status::Unsupported, why);
                    continue;
                }
                cells[rival].is_same_code = true;
                cells[rival].is_timed =
                    (0..cells.len()).any(|other| self.baseline_of(other) == rival);
            }
        }
        cells
    }

    /// What became of each variant, point after point.
    pub fn variants(&self) -> Vec<Variant> {
        let pairs = (0..self.points.len())
            .flat_map(|row| (0..self.all.len()).map(move |rival| (row, rival)));
        pairs.map(|(row, rival)| self.variant(row, rival)).collect()
    }

    pub fn samples(&self, cell: &Cell<'_>) -> Samples {
        let method = self.chunk.method;
        Samples {
            layouts_per_pass: method.layouts_per_pass,
            pilot_passes: method.pilot_passes,
            ns: cell.ns.clone(),
        }
    }

    fn variant(&self, row: usize, rival: usize) -> Variant {
        let cell = &self.cells[row][rival];
        let baseline = &self.cells[row][self.baseline_of(rival)];
        // Code that is the same as the baseline's shares the baseline's failure and observed frame.
        let seen = if cell.is_same_code && !cell.is_timed { baseline } else { cell };
        let (outcome, detail) = match &seen.failure {
            Some((status, detail)) => (Outcome::Failed(*status), Some(detail.clone())),
            None => {
                let bulk = cell
                    .code
                    .and_then(|code| code.bulk_write)
                    .map(|how| format!("the compiler writes with {how}"));
                let alone = baseline.failure.as_ref().map(|(status, _)| {
                    format!("its baseline is {status}, so there is nothing to compare it with")
                });
                let samples = cell.is_timed.then(|| self.samples(cell));
                let outcome = match samples {
                    Some(samples) if !cell.is_same_code => Outcome::Timed(samples),
                    samples => Outcome::SameCode(samples),
                };
                (outcome, alone.or(bulk))
            }
        };
        Variant {
            point: self.points[row],
            build: self.all[rival].id,
            outcome,
            frame: seen.frame,
            detail,
        }
    }
}

impl<'a> Rival<'a> {
    fn cell(&self, point: u32) -> Cell<'a> {
        let mut cell = Cell { is_timed: true, ..Cell::default() };
        match (&self.build.support, self.compiled.map(|compiled| &compiled.code[&point])) {
            (Support::Unsupported(reason), _) => cell.fail(Status::Unsupported, reason.clone()),
            (_, Some(Err(log))) => cell.fail(Status::BuildFailed, log.to_string()),
            (_, None) => unreachable!("a supported build is compiled"),
            (_, Some(Ok(code))) => {
                cell.code = Some(code);
                cell.frame = Some(code.frame);
                if self.lost.is_some_and(|lost| lost.contains(&point)) {
                    cell.fail(Status::OptimizedAway, survival::HINT.to_owned());
                } else if let Some(reason) = code.frame.bytes.and_then(refusal) {
                    cell.fail(Status::Unsupported, reason);
                }
            }
        }
        cell
    }
}

/// Why a frame of this size is not run.
pub fn refusal(frame: Bytes) -> Option<String> {
    let stack = process::stack_available(limits::STACK);
    if limits::frame_is_too_large(frame) {
        Some(format!("its frame of {frame} is past the limit of {}", limits::FRAME))
    } else if frame.0 + STACK_RESERVE.0 > stack.0 {
        Some(format!(
            "its frame of {frame} does not fit the hard stack limit of {stack}; raise `ulimit -Hs`"
        ))
    } else {
        None
    }
}
