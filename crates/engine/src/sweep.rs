//! Measures a sweep chunk by chunk, from its start or from where it stopped.

use crate::pace::{Event, Listener, Pace};
use crate::{Cancel, Engine, Error, Result, blocking, prepare};
use analysis::{estimate, verdict};
use lab::chunk::{self, Chunk, Measured, Progress};
use lab::workshop::Workshop;
use model::generator::Generator;
use model::grid::Grid;
use model::host::Host;
use model::job::{Job, Kind, State, Sweep};
use model::method::Method;
use model::param::Point;
use model::plan;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use store::{Claim, NewChunk, NewJob, NewVariant};

/// A sweep, with what is derived from it for measuring.
struct Work {
    sweep: Sweep,
    generator: Generator,
    grid: Grid,
    host: Host,
}

impl Engine {
    /// Stores a sweep, which the caller then passes to [`Engine::run`].
    pub async fn start(&self, sweep: &Sweep) -> Result<(Job, Claim)> {
        let seconds = prepare::forecast(sweep).expected_seconds;
        let job = NewJob {
            kind: Kind::Sweep,
            name: sweep.name(),
            parent: None,
            variants: sweep.variants(),
            seconds,
            analysis_version: analysis::VERSION,
            input: sweep,
        };
        Ok(self.store.start(&job).await?)
    }

    /// Takes up a sweep that stopped, which the caller then passes to [`Engine::run`].
    pub async fn reopen(&self, job: &Job) -> Result<Claim> {
        let claim = self.claim(job)?;
        let (sweep, hosts) = (self.store.input(job.key).await?, self.store.hosts(job.key).await?);
        blocking(move || check_unchanged(&sweep, &hosts)).await?;
        self.store.set_state(&claim, State::Running, None).await?;
        Ok(claim)
    }

    /// Measures what is left, and records how that ended. Finished chunks are always kept.
    pub async fn run(&self, claim: Claim, cancel: &Cancel, listener: Listener) -> Result<State> {
        let outcome = self.measure(&claim, cancel, listener).await;
        let (state, reason) = match &outcome {
            Ok(()) => (State::Done, None),
            Err(Error::Lab(lab::Error::Cancelled)) => (State::Interrupted, None),
            Err(error) => (State::Failed, Some(error.to_string())),
        };
        let recorded = self.store.set_state(&claim, state, reason.as_deref()).await;
        if state == State::Failed {
            outcome?;
        }
        Ok(recorded.map(|()| state)?)
    }

    async fn measure(&self, claim: &Claim, cancel: &Cancel, listener: Listener) -> Result<()> {
        let sweep: Sweep = self.store.input(claim.key()).await?;
        let work = Arc::new(blocking(move || Work::new(sweep)).await?);
        let sweep = &work.sweep;
        let stored: HashSet<u32> =
            self.store.chunks(claim.key()).await?.into_iter().map(|(number, _)| number).collect();
        let share = |chunks: f64| chunks / f64::from(sweep.chunks);
        let mut pace =
            Pace::new(prepare::forecast(sweep).expected_seconds, share(stored.len() as f64));
        let dealt = (0..).zip(plan::deal(sweep.points, sweep.chunks, sweep.seed()));
        for (done, (number, points)) in
            (stored.len()..).zip(dealt.filter(|(number, _)| !stored.contains(number)))
        {
            let points: Arc<[(u32, Point)]> =
                points.into_iter().map(|point| (point, work.grid.point(point))).collect();
            let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
            let execution = blocking({
                let (work, points, cancel) = (work.clone(), points.clone(), cancel.clone());
                move || {
                    work.execute(number, &points, &cancel, &|progress| _ = sender.send(progress))
                }
            });
            let reporting = async {
                while let Some(progress) = reports.recv().await {
                    let Progress::Working(part) = progress else {
                        pace.wait();
                        listener(Event::Waiting);
                        continue;
                    };
                    let share = share(done as f64 + part);
                    let seconds_left = pace.seconds_left(share);
                    listener(Event::Progress { share, seconds_left });
                    // Only a hint for other readers, and no reason to abandon a chunk.
                    let _ = self.store.set_progress(claim, share, seconds_left).await;
                }
            };
            let (measured, ()) = tokio::join!(execution, reporting);
            self.keep(claim, &work, number, &points, &measured?).await?;
        }
        self.conclude(claim, sweep).await.map(drop)
    }

    /// Stores a chunk, with verdicts that are provisional until the whole curve is known.
    async fn keep(
        &self,
        claim: &Claim,
        work: &Work,
        number: u32,
        points: &[(u32, Point)],
        measured: &Measured,
    ) -> Result<()> {
        let sweep = &work.sweep;
        let by_place: HashMap<_, _> = measured
            .variants
            .iter()
            .map(|variant| ((variant.point, variant.build), variant))
            .collect();
        let mut variants: Vec<NewVariant<'_>> = measured
            .variants
            .iter()
            .map(|variant| {
                let build = &sweep.builds[variant.build];
                let baseline = by_place[&(variant.point, build.baseline)];
                NewVariant {
                    number: sweep.variant_number(variant.point, variant.build),
                    variant,
                    baseline_frame: baseline.frame.and_then(|frame| frame.bytes),
                    estimate: verdict::assess(variant, baseline.samples(), build.role),
                }
            })
            .collect();
        variants.sort_by_key(|variant| variant.number);
        for curve in variants
            .chunk_by_mut(|a, b| a.number / sweep.curve_points == b.number / sweep.curve_points)
        {
            verdict::judge(
                curve.iter_mut().map(|variant| &mut variant.estimate),
                sweep.spec.margin_pct,
            );
        }
        let chunk = NewChunk {
            number,
            host: &work.host,
            conditions: &measured.conditions,
            points,
            variants: &variants,
        };
        Ok(self.store.add_chunk(claim, &chunk).await?)
    }
}

impl Work {
    fn new(sweep: Sweep) -> Result<Self> {
        lab::scratch::clear_abandoned();
        let generator = Generator::parse(&sweep.generator, &sweep.generator_source)?;
        Ok(Self {
            grid: Grid::new(&generator, &sweep.spec.params)?,
            generator,
            sweep,
            host: lab::host::describe(),
        })
    }

    fn execute(
        &self,
        number: u32,
        points: &[(u32, Point)],
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
    ) -> lab::Result<Measured> {
        let (sweep, method) = (&self.sweep, Method::of(&self.sweep.spec));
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

/// One curve must not mix chunks from different compilers, harnesses or processors.
fn check_unchanged(sweep: &Sweep, hosts: &[Host]) -> Result<()> {
    let refuse = |change: String| {
        Err(Error::Refused(format!(
            "{change}, so new results would not match the stored ones; run the spec afresh"
        )))
    };
    if sweep.harness.digest != lab::unit::harness().digest {
        return refuse(format!(
            "the harness has changed since coalmine {} began this sweep",
            sweep.harness.coalmine_version
        ));
    }
    let cpu = lab::host::describe().cpu;
    if let Some(host) = hosts.iter().find(|host| host.cpu != cpu) {
        return refuse(format!("this sweep began on {}, and this is {cpu}", host.cpu));
    }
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
