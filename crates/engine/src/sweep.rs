//! Measures a sweep chunk by chunk, from its start or from where it stopped.

use crate::pace::Pace;
use crate::run::{Input, Run};
use crate::{Cancel, Engine, Error, Result, blocking, forecast};
use analysis::{estimate, verdict};
use lab::chunk::{self, Chunk, Measured, Progress};
use lab::workshop::Workshop;
use model::generator::Generator;
use model::grid::Grid;
use model::host::Host;
use model::job::{Job, Kind, Sweep};
use model::method::Method;
use model::param::Point;
use model::plan;
use model::variant::Variant;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use store::{NewChunk, NewVariant};

/// A sweep, with what is derived from it for measuring.
pub(crate) struct Work {
    sweep: Sweep,
    generator: Generator,
    grid: Grid,
    host: Host,
}

impl Input for Sweep {
    fn kind(&self) -> Kind {
        Kind::Sweep
    }

    fn name(&self) -> String {
        Sweep::name(self).to_owned()
    }

    fn expected_seconds(&self) -> f64 {
        forecast::of(self).expected_seconds
    }

    fn variants(&self) -> u64 {
        Sweep::variants(self)
    }
}

impl Run<'_> {
    pub(crate) async fn sweep(&self) -> Result<()> {
        let engine = self.engine;
        let key = self.job.key;
        let sweep: Sweep = engine.store.input(key).await?;
        if let Some(settings) = sweep.slurm.clone() {
            return self.on_cluster(sweep, settings).await;
        }
        if sweep.spec.program.is_some() {
            return self.program(sweep).await;
        }
        let work = Arc::new(blocking(move || Work::new(sweep)).await?);
        let sweep = &work.sweep;
        let stored: HashSet<u32> =
            engine.store.chunks(key).await?.into_iter().map(|(number, _)| number).collect();
        let share = |chunks: f64| chunks / f64::from(sweep.chunks);
        let mut pace = Pace::new(sweep.expected_seconds(), share(stored.len() as f64));
        let dealt = (0..).zip(plan::deal(sweep.points, sweep.chunks, sweep.seed()));
        for (done, (number, points)) in
            (stored.len()..).zip(dealt.filter(|(number, _)| !stored.contains(number)))
        {
            let points = work.points(points);
            let own = work.clone();
            let execute = move |cancel: &Cancel, progress: &dyn Fn(Progress)| {
                Ok((own.execute(number, &points, cancel, progress)?, points))
            };
            let (measured, points) =
                self.in_lab(&mut pace, |part| share(done as f64 + part), execute).await?;
            self.keep_chunk(sweep, number, &work.host, &points, &measured).await?;
        }
        engine.conclude(self.claim, sweep).await.map(drop)
    }

    pub(crate) async fn keep_chunk(
        &self,
        sweep: &Sweep,
        number: u32,
        host: &Host,
        points: &[(u32, Point)],
        measured: &Measured,
    ) -> Result<()> {
        let variants = assessed(sweep, measured.variants.iter());
        let chunk = NewChunk {
            number,
            host,
            conditions: &measured.conditions,
            points,
            variants: &variants,
            pass: None,
        };
        Ok(self.engine.store.add_chunk(self.claim, &chunk).await?)
    }
}

impl Engine {
    /// One curve must not mix chunks from different compilers, harnesses or processors.
    pub(crate) async fn check_can_resume(&self, job: &Job) -> Result<()> {
        if job.kind != Kind::Sweep {
            return Ok(());
        }
        let sweep = self.store.input(job.key).await?;
        let hosts = self.store.hosts(job.key).await?;
        blocking(move || check_unchanged(&sweep, &hosts)).await
    }
}

/// Variants as they are stored, with verdicts that are provisional until the whole curve is known.
pub(crate) fn assessed<'a>(
    sweep: &Sweep,
    measured: impl Iterator<Item = &'a Variant> + Clone,
) -> Vec<NewVariant<'a>> {
    let by_place: HashMap<_, _> =
        measured.clone().map(|variant| ((variant.point, variant.build), variant)).collect();
    let mut variants: Vec<NewVariant<'_>> = measured
        .map(|variant| {
            let build = &sweep.builds[variant.build];
            let baseline = by_place[&(variant.point, build.baseline)];
            NewVariant {
                number: sweep.variant_number(variant.point, variant.build),
                variant,
                baseline_frame: baseline.frame.and_then(|frame| frame.bytes),
                estimate: verdict::assess(variant, baseline.samples(), build.role),
                particulars: None,
            }
        })
        .collect();
    variants.sort_by_key(|variant| variant.number);
    for curve in
        variants.chunk_by_mut(|a, b| a.number / sweep.curve_points == b.number / sweep.curve_points)
    {
        verdict::judge(
            curve.iter_mut().map(|variant| &mut variant.estimate),
            sweep.spec.margin_pct,
        );
    }
    variants
}

impl Work {
    pub fn new(sweep: Sweep) -> Result<Self> {
        lab::scratch::clear_abandoned();
        let generator = Generator::parse(&sweep.generator, &sweep.generator_source)?;
        Ok(Self {
            grid: Grid::new(&generator, &sweep.spec.params)?,
            generator,
            sweep,
            host: lab::host::describe(),
        })
    }

    pub fn points(&self, numbers: impl IntoIterator<Item = u32>) -> Vec<(u32, Point)> {
        numbers.into_iter().map(|number| (number, self.grid.point(number))).collect()
    }

    pub fn execute(
        &self,
        number: u32,
        points: &[(u32, Point)],
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
    ) -> lab::Result<Measured> {
        let sweep = &self.sweep;
        let method = Method::of(&self.sweep.spec);
        let chunk = Chunk {
            generator: &self.generator,
            points,
            compilers: &sweep.compilers,
            builds: &sweep.builds,
            method,
            timeout: Duration::from_secs_f64(sweep.spec.timeout),
            // Past every point's number, which the deal derives its seeds from.
            seed: sweep.seed().derive(u64::MAX - u64::from(number)),
            passes_needed: &|own, baseline| {
                estimate::passes_needed(own, baseline, method.target_pct)
            },
        };
        chunk::execute(&chunk, cancel, progress)
    }
}

fn refuse(change: String) -> Result<()> {
    Err(Error::Refused(format!(
        "{change}, so new results would not match the stored ones; run the spec afresh"
    )))
}

fn check_unchanged(sweep: &Sweep, hosts: &[Host]) -> Result<()> {
    let harness =
        if sweep.spec.program.is_some() { lab::program::harness() } else { lab::unit::harness() };
    if sweep.harness.digest != harness.digest {
        return refuse(format!(
            "the harness has changed since coalmine {} began this sweep",
            sweep.harness.coalmine_version
        ));
    }
    // On a cluster, each node checks itself.
    if sweep.slurm.is_some() {
        return Ok(());
    }
    let cpu = lab::host::describe().cpu;
    if let Some(host) = hosts.iter().find(|host| host.cpu != cpu) {
        return refuse(format!("this sweep began on {}, and this is {cpu}", host.cpu));
    }
    check_compilers(sweep)
}

pub(crate) fn check_compilers(sweep: &Sweep) -> Result<()> {
    sweep.check_may_run()?;
    let workshop = Workshop::new(&Cancel::default())?;
    for then in &sweep.compilers {
        match lab::compiler::identify(&then.name, then.command.clone(), &workshop) {
            Ok(Ok(now)) if now == *then => {}
            Ok(Ok(now)) if now.version != then.version => {
                return refuse(format!(
                    "`{}` was {} and is now {}",
                    then.name, then.version, now.version
                ));
            }
            Ok(Ok(_)) => {
                return refuse(format!("the file of compiler `{}` has changed", then.name));
            }
            _ => {
                return refuse(format!(
                    "compiler `{}` no longer runs as {}",
                    then.name, then.command[0]
                ));
            }
        }
    }
    Ok(())
}
