//! A generator's chunks: each is some of its points, with all their profiles.

use crate::subject::estimates::with_estimates;
use crate::subject::interface::{Chunks, Context, Measured, WrongChunk};
use crate::{Error, Result};
use analysis::estimate;
use lab::Progress;
use lab::generator::chunk;
use lab::generator::work::Chunk;
use model::host::Host;
use model::subject::generator::Generator;
use model::subject::grid::Grid;
use model::sweep::method::Method;
use model::sweep::{GeneratorSubject, Sweep};
use model::sweep::{plan, precision};
use std::collections::BTreeSet;
use std::time::Duration;
use store::NewChunk;

pub struct PointChunks {
    generator: Generator,
    grid: Grid,
    /// The numbers of each chunk's points.
    dealt: Vec<Vec<u32>>,
    wanted: BTreeSet<u32>,
}

impl PointChunks {
    pub fn new(sweep: &Sweep, subject: &GeneratorSubject, stored: &BTreeSet<u32>) -> Result<Self> {
        let generator = subject.parse()?;
        Ok(Self {
            grid: Grid::new(&generator, &sweep.spec.params)?,
            generator,
            dealt: plan::deal(sweep.points, sweep.chunks, sweep.seed()),
            wanted: (0..sweep.chunks).filter(|number| !stored.contains(number)).collect(),
        })
    }
}

impl Chunks for PointChunks {
    fn wanted(&self) -> &BTreeSet<u32> {
        &self.wanted
    }

    fn are_ordered(&self) -> bool {
        false
    }

    fn share(&self, sweep: &Sweep, part: f64) -> f64 {
        (f64::from(sweep.chunks) - self.wanted.len() as f64 + part) / f64::from(sweep.chunks)
    }

    fn measure(&self, number: u32, context: Context<'_>) -> Result<Measured> {
        let Context { sweep, cancel, progress, .. } = context;
        let dealt = self
            .dealt
            .get(number as usize)
            .ok_or_else(|| Error::refused(WrongChunk::Missing(number)))?;
        let points: Vec<_> = dealt.iter().map(|&point| (point, self.grid.point(point))).collect();
        let method = Method::of(&sweep.spec);
        let chunk = Chunk {
            generator: &self.generator,
            points: &points,
            compilers: &sweep.compilers,
            builds: &sweep.builds,
            method,
            timeout: Duration::from_secs_f64(sweep.spec.timeout),
            // The shuffle of points derives seeds from 0 upwards, so chunks count down from the top.
            seed: sweep.seed().derive(u64::MAX - u64::from(number)),
            seconds: precision::seconds_allowed(&sweep.spec)
                .map(|all| all / f64::from(sweep.chunks)),
            jobs: sweep.spec.jobs,
            margin_pct: sweep.spec.margin_pct,
            passes_needed: &|own, baseline| {
                estimate::passes_needed(own, baseline, method.target_pct)
            },
        };
        let measured = chunk::execute(&chunk, cancel, &|update| match update {
            // Points are assigned at random, so the first chunk's outlook holds for all.
            Progress::Outlook(outlook) if number == 0 => {
                progress(Progress::Outlook(outlook.times(sweep.chunks.into())));
            }
            Progress::Outlook(_) => {}
            other => progress(other),
        })?;
        Ok(Measured::Points(points, measured))
    }

    fn accept(
        &mut self,
        sweep: &mut Sweep,
        number: u32,
        host: Host,
        measured: Measured,
        _: bool,
    ) -> Result<NewChunk> {
        let Measured::Points(points, measured) = measured else {
            return Err(Error::refused(WrongChunk::OtherSubject(number)));
        };
        self.wanted.remove(&number);
        let variants = with_estimates(sweep, measured.variants, Vec::new());
        Ok(NewChunk { number, host, conditions: measured.conditions, points, variants, pass: None })
    }
}
