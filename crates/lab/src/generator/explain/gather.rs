//! Gathers the evidence on one variant: stand-alone programs, a placebo, offsets and counts.

use crate::generator::compile::Unit;
use crate::generator::explain::side::{BuiltSide, Case};
use crate::generator::explain::trials::Repeats;
use crate::generator::explain::{counts, trials};
use crate::harness::unit;
use crate::os::cores::Cores;
use crate::os::lease::Lease;
use crate::os::load::Load;
use crate::os::process::Cancel;
use crate::os::scratch_dir::ScratchDir;
use crate::{Error, Progress, Result};
use fastrand::Rng;
use machine_code::x86::placebo;
use machine_code::x86::placebo::NoPlacebo;
use machine_code::x86::zeroing::{self, Fill};
use model::jobs::explain::{Evidence, Mark, Side};
use model::sweep::variant::{Conditions, Samples};
use model::units::Bytes;

pub struct Gathered {
    pub evidence: Evidence,
    /// From stand-alone programs: the baseline, the protected code, and the placebo if there is one.
    pub samples: Vec<Samples>,
    pub conditions: Conditions,
}

/// The assembly and frames of a variant and its baseline. Nothing is run, and no lock is taken.
pub fn look(case: &Case<'_>, cancel: &Cancel) -> Result<[Side; 2]> {
    let scratch_dir = ScratchDir::new(cancel)?;
    let (sides, _) = build_both(case, &scratch_dir)?;
    Ok(sides.map(|built| built.side))
}

/// The baseline and the protected code, and the fills that only the second has. Those are marked.
fn build_both<'a>(
    case: &Case<'a>,
    scratch_dir: &'a ScratchDir,
) -> Result<([BuiltSide<'a>; 2], Vec<Fill>)> {
    let baseline = BuiltSide::build(case, case.baseline, scratch_dir)?;
    let mut protected = BuiltSide::build(case, case.protected, scratch_dir)?;
    // At another level, the function's own stores would pass for the profile's.
    let fills = if case.baseline.opt == case.protected.opt {
        zeroing::added(&baseline.object()?, &protected.object()?).map_err(Error::failed)?
    } else {
        Vec::new()
    };
    let subject = unit::subject_name(case.source.point);
    for line in &mut protected.side.assembly {
        if fills.iter().any(|fill| fill.function == subject && fill.offset == line.offset) {
            line.mark = Some(Mark::Zeroing);
        }
    }
    let cleared: Option<u64> = fills.iter().map(|fill| fill.bytes).sum();
    protected.side.cleared_bytes = cleared.filter(|&bytes| bytes > 0).map(Bytes);
    Ok(([baseline, protected], fills))
}

pub fn gather(
    case: &Case<'_>,
    repeats: Repeats,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Gathered> {
    let lease = Lease::take(cancel, || progress(Progress::Waiting))?;
    progress(Progress::Working(0.0));
    let cores = &lease.cores;
    let mut rng = Rng::with_seed(case.seed.0);
    let mut load = Load::default();
    let (sides, fills) = build_both(case, &lease.scratch_dir)?;
    let mut sides = Vec::from(sides);
    let placebo_note = match make_placebo(case, &sides[0], &sides[1], &fills, cores)? {
        Ok((placebo, note)) => {
            sides.push(placebo);
            note
        }
        Err(why) => format!("There is no placebo: {why}."),
    };
    let call_ns = trials::calibrate(&sides, cores)?;
    let samples =
        trials::stand_alone(&sides, &call_ns, repeats, cores, &mut load, &mut rng, &|share| {
            progress(Progress::Working(0.05 + 0.7 * share));
        })?;
    trials::offsets(&mut sides, &call_ns, repeats, cores, &mut rng)?;
    progress(Progress::Working(0.85));
    let counts_note = counts::count(&mut sides, &call_ns, cores)?;
    let mut sides = sides.into_iter().map(|built| built.side);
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
    baseline: &BuiltSide<'_>,
    protected: &BuiltSide<'a>,
    fills: &[Fill],
    cores: &Cores,
) -> Result<Result<(BuiltSide<'a>, String), NoPlacebo>> {
    let protected_bytes = protected.object()?;
    let made = match placebo::protections(&baseline.object()?)
        .and_then(|kept| placebo::make(&protected_bytes, &kept, fills))
    {
        Ok(made) => made,
        Err(why) => return Ok(Err(why)),
    };
    let unit = Unit {
        object: protected.tool.scratch_dir.write("placebo", ".o", &made.bytes)?,
        ..protected.unit.clone()
    };
    let placebo = BuiltSide::of(case, protected.tool, case.protected, unit)?;
    // With the guard changing under it, a working check must abort, and a disarmed one must not.

    let ran = match (survives_tampering(&placebo, cores)?, made.had_guard) {
        (true, true) if survives_tampering(protected, cores)? => {
            return Ok(Err(NoPlacebo::GuardIsIgnored));
        }
        (true, true) => {
            "It runs on while its guard is being changed, where the protected code aborts"
        }
        (false, true) => return Ok(Err(NoPlacebo::DidNotFinish)),
        // A canary that the baseline has too is still armed, so only a plain run can be asked for.
        (_, false) if placebo.runner(&placebo.program()?).pinned(cores).calibrate(0)?.is_ok() => {
            "It runs to its end"
        }
        (_, false) => return Ok(Err(NoPlacebo::DidNotFinish)),
    };
    let replaced = model::units::counted(made.replaced as u64, "instruction");
    Ok(Ok((
        placebo,
        format!(
            "The placebo disassembles as the protected code with {replaced} disarmed in place. {ran}."
        ),
    )))
}

/// Whether a side's function returns while its stack guard keeps changing.
fn survives_tampering(built: &BuiltSide<'_>, cores: &Cores) -> Result<bool> {
    Ok(built.runner(&built.program()?).pinned(cores).tamper(0)?.is_ok())
}

#[cfg(test)]
mod tests {
    use crate::os::scratch_dir::ScratchDir;
    use machine_code::x86::zeroing::fills;

    #[test]
    fn every_byte_is_counted_however_a_compiler_fills_an_array() {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/fills.s");
        let scratch_dir = ScratchDir::new(&Default::default()).unwrap();
        scratch_dir.run(&["gcc", "-c", source, "-o", "fills.o"]).unwrap().unwrap();
        let fills = fills(&scratch_dir.read("fills.o").unwrap()).unwrap();
        let expected = [
            ("doubled_ones", 32),
            ("doubled_wide_ones", 32),
            ("spread_pattern", 32),
            ("indexed_loop", 200),
            ("unoptimised_loop", 216),
            ("no_fill", 0),
            ("spilled_float", 0),
        ];
        for (function, bytes) in expected {
            let own = fills.iter().filter(|fill| fill.function == function);
            assert_eq!(own.map(|fill| fill.bytes).sum::<Option<u64>>(), Some(bytes), "{function}");
        }
    }
}
