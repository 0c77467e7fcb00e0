//! Analyses a sweep from its stored samples, one curve at a time.

use crate::drafts::Stage;
use crate::threads::wait;
use crate::{Engine, Result, subject};
use analysis::answer::Answers;

use analysis::curve::{self, CurvePoint};
use analysis::growth::Growth;
use analysis::verdict;
use analysis::warnings::{self, Warnings};
use model::jobs::Job;
use model::subject::param::describe;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::finding::{Conclusions, Curve};
use model::sweep::row::{Estimate, Verdict};
use model::sweep::variant::Status;
use model::units::Bytes;
use store::{StoredVariant, Writer};

/// Points read from the database at a time.
const BATCH: u32 = 2000;

/// The part of a curve that has been read so far.
struct PartialCurve {
    curve: Curve,
    /// Each variant's number, and the verdict that is stored for it.
    stored: Vec<(u32, Option<Verdict>)>,
    points: Vec<CurvePoint>,
}

struct Analysis<'a> {
    sweep: &'a Sweep,
    /// Whether all stored estimates must be replaced, and not only changed verdicts.
    is_outdated: bool,
    gathered: Option<PartialCurve>,
    conclusions: Conclusions,
    caches: &'a [Bytes],
    answers: Answers<'a>,
    warnings: Warnings,
    updates: Vec<(u32, Estimate)>,
}

impl Engine {
    /// The stored conclusions, or else new ones. It claims nothing, so a reader is never in the way
    /// of a `resume` or a `delete`. This blocks.
    pub(crate) fn conclusions(&self, job: &Job, sweep: &Sweep) -> Result<Conclusions> {
        let key = job.key;

        if let Some(conclusions) = self.stored_conclusions(key)? {
            return Ok(conclusions);
        }
        let Some(writer) = wait(self.store.writer_if_stopped(key))? else {
            let stage =
                Stage { chunks: wait(self.store.chunk_count(key))?, notes: sweep.notes.len() };
            return self.drafts.get(key, stage, || self.analyse(job, sweep, None));
        };
        self.drafts.alone(|| match self.stored_conclusions(key)? {
            Some(stored_meanwhile) => Ok(stored_meanwhile),
            // The caller may have read the sweep before it stopped, and before it last changed.
            None => self.conclude(writer, job, &wait(self.store.input(key))?),
        })
    }

    /// `None` unless this version of the analysis made them.
    fn stored_conclusions(&self, key: i64) -> Result<Option<Conclusions>> {
        Ok(wait(self.store.result(key, Some(analysis::VERSION)))?)
    }

    /// Makes the verdicts final for what is stored, and stores the conclusions. This blocks.
    pub(crate) fn conclude(&self, writer: Writer, job: &Job, sweep: &Sweep) -> Result<Conclusions> {
        let conclusions = self.analyse(job, sweep, Some(writer))?;
        wait(self.store.set_result(
            writer,
            serde_json::to_string(&conclusions).map_err(store::Error::from)?,
            conclusions.headline(),
            analysis::VERSION,
        ))?;
        Ok(conclusions)
    }

    fn analyse(&self, job: &Job, sweep: &Sweep, writer: Option<Writer>) -> Result<Conclusions> {
        let key = job.key;
        let hosts = wait(self.store.hosts(key))?;
        let caches = hosts.first().map_or(&[][..], |host| &host.caches);
        let mut analysis = Analysis {
            sweep,
            is_outdated: wait(self.store.analysis_version(key))? != analysis::VERSION,
            gathered: None,
            conclusions: Conclusions::default(),
            caches,
            answers: Answers::new(sweep, caches),
            warnings: Warnings::new(&sweep.spec, sweep.survey()),
            updates: Vec::new(),
        };
        for (index, build) in sweep.builds.iter_enumerated() {
            for start in (0..sweep.points).step_by(BATCH as usize) {
                // The baselines are read last: a chunk that is stored meanwhile can only add to them.
                let variants = wait(self.store.variants(key, sweep, index, start..start + BATCH))?;
                let baselines =
                    wait(self.store.variants(key, sweep, build.baseline, start..start + BATCH))?;
                let mut baselines = baselines.iter();
                for own in &variants {
                    let baseline =
                        baselines.find(|baseline| baseline.variant.point == own.variant.point);
                    analysis.add(own, baseline.expect("a point's variants are stored together"));
                }
            }
            analysis.finish_curve();
            let updates = std::mem::take(&mut analysis.updates);
            if let Some(writer) = writer {
                wait(self.store.set_estimates(writer, &updates))?;
            }
        }
        let conditions: Vec<_> =
            wait(self.store.chunks(key))?.into_iter().map(|(_, conditions)| conditions).collect();
        let mut warnings =
            [warnings::of_builds(sweep), analysis.warnings.finish(&conditions)].concat();
        warnings.sort_by_key(|warning| warning.kind);
        let curves = &analysis.conclusions.curves;
        let changes = sweep
            .revision()
            .into_iter()
            .flat_map(|revision| analysis::program::changes(revision, curves))
            .collect();
        let conclusions = Conclusions { warnings, changes, ..analysis.conclusions };
        Ok(Conclusions { answers: analysis.answers.finish(&job.id, &conclusions), ..conclusions })
    }
}

impl Analysis<'_> {
    fn add(&mut self, own: &StoredVariant, baseline: &StoredVariant) {
        let sweep = self.sweep;
        let variant = &own.variant;
        let build = &sweep.builds[variant.build];
        let number = sweep.variant_number(variant.point, variant.build);
        if self.gathered.as_ref().is_some_and(|curve| {
            curve.stored[0].0 / sweep.curve_points() != number / sweep.curve_points()
        }) {
            self.finish_curve();
        }
        let gathered = self.gathered.get_or_insert_with(|| PartialCurve {
            curve: sweep.curve(variant.build, &own.params),
            stored: Vec::new(),
            points: Vec::new(),
        });
        let swept = sweep.swept().and_then(|name| own.params.get(name)?.as_int());
        gathered.stored.push((number, own.verdict));
        let point = CurvePoint::new(variant, &baseline.variant, build.role, own.chunk, swept);
        let details = own.details.as_ref().zip(baseline.details.as_ref());
        let lengthenings = details.map_or([None; 2], |(own, baseline)| own.lengthenings(baseline));
        let mut point = point.lengthened(lengthenings);
        point.growth = details.map(|(own, baseline)| Growth::of(own, baseline)).unwrap_or_default();
        gathered.points.push(point);
        if variant.status() != Status::Ok {
            *self.conclusions.failures.entry(variant.status()).or_default() += 1;
        }
        if variant.status() != Status::Ok && build.recipe().is_some() {
            let compiler = &gathered.curve.compiler;
            self.warnings.add_failure(
                variant.status(),
                || {
                    format!(
                        "{} {} {}",
                        build.opt.with(compiler),
                        build.profile,
                        describe(&own.params)
                    )
                },
                variant.detail.as_deref().unwrap_or_default(),
            );
        }
    }

    fn finish_curve(&mut self) {
        let Some(PartialCurve { curve, stored, mut points }) = self.gathered.take() else { return };
        let (_, build) = self.sweep.locate(stored[0].0);
        let role = self.sweep.builds[build].role;
        verdict::judge(
            points.iter_mut().map(|point| &mut point.estimate),
            self.sweep.spec.margin_pct,
        );
        for ((number, verdict), point) in stored.into_iter().zip(&points) {
            if self.is_outdated || verdict != point.estimate.verdict {
                self.updates.push((number, point.estimate));
            }
        }
        self.conclusions.has_times |= points.iter().any(|point| point.estimate.ns.is_some());
        let mut summary = curve::summarise(curve, &points);
        let findings = subject::findings(self.sweep, build, &mut summary, &mut points, self.caches);
        self.warnings.add_curve(&summary, &points, &findings, role);
        if role == Role::Compared {
            self.answers.add(&summary, &points, &findings);
            self.conclusions.findings.extend(findings);
        }
        if role != Role::Baseline {
            self.conclusions.curves.push(summary);
        }
    }
}
