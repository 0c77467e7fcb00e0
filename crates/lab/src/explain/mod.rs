//! Gathers the evidence on one variant: stand-alone programs, a placebo, offsets and counts.

mod counts;
mod trials;

use crate::chunk::Progress;
use crate::compile::{self, Tool, Unit};
use crate::inspect::{self, ObjectFile, placebo};
use crate::link::{self, Copies};
use crate::load::Load;
use crate::lock::MachineLock;
use crate::process::Cancel;
use crate::runner::{Failure, Runner};
use crate::unit::{self, Source};
use crate::workshop::{Built, Workshop};
use crate::{Error, Result, layout};
use fastrand::Rng;
use model::build::{Build, Compiler};
use model::explanation::{Evidence, Side};
use model::seed::Seed;
use model::variant::{Conditions, Samples};
use std::time::Duration;

/// One point under a profile and its baseline.
pub struct Case<'a> {
    pub source: &'a Source,
    pub compiler: &'a Compiler,
    pub baseline: &'a Build,
    pub protected: &'a Build,
    pub timeout: Duration,
    pub seed: Seed,
}

pub struct Gathered {
    pub evidence: Evidence,
    /// From stand-alone programs: the baseline, the protected code, and the placebo if there is one.
    pub samples: Vec<Samples>,
    pub conditions: Conditions,
}

/// One side's code, ready to be linked.
struct Subject<'a> {
    tool: Tool<'a>,
    harness: String,
    unit: Unit,
    copies: Copies,
    side: Side,
    timeout: Duration,
}

/// Here a build or a run that fails ends the job: the variant was measured once, and should be again.
fn needed<T>(built: Built<T>) -> Result<T> {
    built.map_err(Error::Variant)
}

fn ran<T>(ran: std::result::Result<T, Failure>) -> Result<T> {
    ran.map_err(|failure| Error::Variant(format!("the function {}", failure.detail)))
}

impl<'a> Subject<'a> {
    fn build(case: &Case<'a>, build: &'a Build, workshop: &'a Workshop) -> Result<Self> {
        let recipe =
            needed(build.recipe().ok_or_else(|| format!("`{}` is unsupported", build.profile)))?;
        let tool = Tool { compiler: case.compiler, recipe, workshop };
        let mut compiled = compile::compile_all(&[(tool, vec![case.source], None)])?.remove(0);
        needed(compiled.code.remove(&case.source.point).expect("it was compiled"))?;
        Self::of(case, tool, build, compiled.units.remove(0))
    }

    fn of(case: &Case<'_>, tool: Tool<'a>, build: &Build, unit: Unit) -> Result<Self> {
        let bytes = needed(tool.workshop.read(&unit.object))?;
        let object = needed(ObjectFile::parse(&bytes))?;
        let function =
            object.function(&unit::subject_name(case.source.point)).expect("it was inspected");
        Ok(Self {
            side: inspect::side(&object, function),
            copies: needed(Copies::prepare(&tool, std::slice::from_ref(&unit), build.opt)?)?,
            harness: needed(link::harness(&tool)?)?,
            tool,
            unit,
            timeout: case.timeout,
        })
    }

    fn object(&self) -> Result<Vec<u8>> {
        needed(self.tool.workshop.read(&self.unit.object))
    }

    fn link(&self, layouts: &[layout::Layout]) -> Result<link::Executable> {
        needed(self.copies.link(&self.tool, &self.harness, layouts)?)
    }

    fn runner<'b>(&'b self, executable: &'b link::Executable) -> Runner<'b> {
        Runner::new(
            self.tool.workshop,
            &executable.name,
            executable.entries,
            self.tool.recipe,
            self.timeout,
        )
    }

    /// A program in any one layout.
    fn program(&self) -> Result<link::Executable> {
        self.link(&[layout::Layout::default()])
    }
}

/// The assembly and frames of a variant and its baseline. Nothing is run, and no lock is taken.
pub fn look(case: &Case<'_>, cancel: &Cancel) -> Result<[Side; 2]> {
    let workshop = Workshop::new(cancel)?;
    Ok([
        Subject::build(case, case.baseline, &workshop)?.side,
        Subject::build(case, case.protected, &workshop)?.side,
    ])
}

pub fn gather(case: &Case<'_>, cancel: &Cancel, progress: &dyn Fn(Progress)) -> Result<Gathered> {
    let _machine = MachineLock::take(cancel, || progress(Progress::Waiting))?;
    progress(Progress::Working(0.0));
    let workshop = Workshop::new(cancel)?;
    let mut rng = Rng::with_seed(case.seed.0);
    let mut load = Load::default();
    let mut subjects = vec![
        Subject::build(case, case.baseline, &workshop)?,
        Subject::build(case, case.protected, &workshop)?,
    ];
    let placebo_note = match make_placebo(case, &subjects[0], &subjects[1])? {
        Ok((placebo, note)) => {
            subjects.push(placebo);
            note
        }
        Err(why) => format!("There is no placebo: {why}."),
    };
    let call_ns = trials::calibrate(&subjects)?;
    let samples = trials::stand_alone(&subjects, &call_ns, &mut load, &mut rng, &|share| {
        progress(Progress::Working(0.05 + 0.7 * share))
    })?;
    trials::offsets(&mut subjects, &call_ns, &mut rng)?;
    progress(Progress::Working(0.85));
    let counts_note = counts::count(&mut subjects, &call_ns)?;
    let mut sides = subjects.into_iter().map(|subject| subject.side);
    let baseline = sides.next().expect("built above");
    let protected = sides.next().expect("built above");
    let evidence = Evidence {
        baseline,
        protected,
        placebo: sides.next(),
        placebo_note,
        counts_note,
        layouts: samples[0].ns.len(),
    };
    Ok(Gathered { evidence, samples, conditions: load.into() })
}

/// The placebo, with how it was verified.
fn make_placebo<'a>(
    case: &Case<'_>,
    baseline: &Subject<'_>,
    protected: &Subject<'a>,
) -> Result<Built<(Subject<'a>, String)>> {
    let protected_bytes = protected.object()?;
    let made = match placebo::protections(&baseline.object()?)
        .and_then(|kept| placebo::make(&protected_bytes, &kept))
    {
        Ok(made) => made,
        Err(why) => return Ok(Err(why)),
    };
    let unit = Unit {
        object: protected.tool.workshop.write("placebo", ".o", &made.bytes)?,
        ..protected.unit.clone()
    };
    let placebo = Subject::of(case, protected.tool, case.protected, unit)?;
    // With the guard changing under it, a working check must abort, and a disarmed one must not.
    let survives = |subject: &Subject<'_>| {
        Ok::<_, Error>(subject.runner(&subject.program()?).tamper(0)?.is_ok())
    };
    let ran = match (survives(&placebo)?, made.had_guard) {
        (true, true) if survives(protected)? => {
            return Ok(Err("the protected code did not notice its guard being changed".to_owned()));
        }
        (true, true) => {
            "It runs on while its guard is being changed, where the protected code aborts"
        }
        (false, true) => return Ok(Err("it did not run to its end".to_owned())),
        // A canary that the baseline has too is still armed, so only a plain run can be asked for.
        (_, false) if placebo.runner(&placebo.program()?).calibrate(0)?.is_ok() => {
            "It runs to its end"
        }
        (_, false) => return Ok(Err("it did not run to its end".to_owned())),
    };
    let replaced = model::units::counted(made.replaced as u64, "instruction");
    Ok(Ok((
        placebo,
        format!(
            "The placebo disassembles as the protected code with {replaced} disarmed in place. {ran}."
        ),
    )))
}
