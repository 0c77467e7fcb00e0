//! Analyses a sweep from its stored samples, one curve at a time.

use crate::{Engine, Result};
use analysis::curve::{self, CurvePoint};
use analysis::warnings::{self, Warnings};
use analysis::{findings, verdict};
use model::finding::{Conclusions, Curve};
use model::job::{Job, Sweep};
use model::param::describe;
use model::plan::Role;
use model::row::{Estimate, Verdict};
use model::variant::Status;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;
use store::{Claim, StoredVariant};

/// The latest conclusions about each sweep that is under way, by its key. Its readers share them.
pub type Provisional = Arc<tokio::sync::Mutex<HashMap<i64, Draft>>>;

pub struct Draft {
    variants_done: u64,
    /// Until then it is served even if more chunks are stored, so that readers of a large sweep
    /// keep a core busy for at most a tenth of the time.
    good_until: Instant,
    conclusions: Conclusions,
}

/// Points read from the database at a time.
const BATCH: u32 = 2000;

/// The part of a curve that has been read so far.
struct Gathered {
    curve: Curve,
    /// Each variant's number, and the verdict that is stored for it.
    stored: Vec<(u32, Option<Verdict>)>,
    points: Vec<CurvePoint>,
}

struct Analysis<'a> {
    sweep: &'a Sweep,
    /// Whether all stored estimates must be replaced, and not only changed verdicts.
    is_outdated: bool,
    gathered: Option<Gathered>,
    conclusions: Conclusions,
    warnings: Warnings,
    updates: Vec<(u32, Estimate)>,
}

impl Engine {
    pub(crate) async fn conclusions(&self, job: &Job, sweep: &Sweep) -> Result<Conclusions> {
        if let Some(stored) = self.store.result(job.key, Some(analysis::VERSION)).await? {
            return Ok(stored);
        }
        let mut drafts = self.provisional.lock().await;
        if !job.state.is_active()
            && let Some(claim) = self.store.claim(job.key)?
        {
            drafts.remove(&job.key);
            return match self.store.result(job.key, Some(analysis::VERSION)).await? {
                Some(stored_meanwhile) => Ok(stored_meanwhile),
                None => self.conclude(&claim, sweep).await,
            };
        }
        // A pass changes every row, and a program has few.
        if sweep.spec.program.is_some() {
            return self.analyse(job.key, sweep, None).await;
        }
        drafts.retain(|key, draft| {
            Instant::now() < draft.good_until
                || (*key, draft.variants_done) == (job.key, job.variants_done)
        });
        if let Some(draft) = drafts.get(&job.key) {
            return Ok(draft.conclusions.clone());
        }
        let start = Instant::now();
        let conclusions = self.analyse(job.key, sweep, None).await?;
        let good_until = start + 10 * start.elapsed();
        drafts.insert(
            job.key,
            Draft {
                variants_done: job.variants_done,
                good_until,
                conclusions: conclusions.clone(),
            },
        );
        Ok(conclusions)
    }

    /// Makes the verdicts final for what is stored, and stores the conclusions.
    pub(crate) async fn conclude(&self, claim: &Claim, sweep: &Sweep) -> Result<Conclusions> {
        let conclusions = self.analyse(claim.key(), sweep, Some(claim)).await?;
        self.store
            .set_result(claim, &conclusions, conclusions.headline().as_deref(), analysis::VERSION)
            .await?;
        Ok(conclusions)
    }

    async fn analyse(&self, key: i64, sweep: &Sweep, claim: Option<&Claim>) -> Result<Conclusions> {
        let mut analysis = Analysis {
            sweep,
            is_outdated: self.store.analysis_version(key).await? != analysis::VERSION,
            gathered: None,
            conclusions: Conclusions::default(),
            warnings: Warnings::default(),
            updates: Vec::new(),
        };
        for (index, build) in sweep.builds.iter().enumerate() {
            for start in (0..sweep.points).step_by(BATCH as usize) {
                // The baselines are read last: a chunk that is stored meanwhile can only add to them.
                let variants = self.store.variants(key, sweep, index, start..start + BATCH).await?;
                let baselines =
                    self.store.variants(key, sweep, build.baseline, start..start + BATCH).await?;
                let mut baselines = baselines.iter();
                for own in &variants {
                    let baseline =
                        baselines.find(|baseline| baseline.variant.point == own.variant.point);
                    analysis.add(own, baseline.expect("a point's variants are stored together"));
                }
            }
            analysis.finish_curve();
            let updates = std::mem::take(&mut analysis.updates);
            if let Some(claim) = claim {
                self.store.set_estimates(claim, &updates).await?;
            }
        }
        let conditions: Vec<_> =
            self.store.chunks(key).await?.into_iter().map(|(_, conditions)| conditions).collect();
        let mut warnings = [
            warnings::of_builds(sweep),
            warnings::of_host(&conditions),
            analysis.warnings.finish(),
        ]
        .concat();
        warnings.sort_by_key(|warning| warning.kind);
        Ok(Conclusions { warnings, ..analysis.conclusions })
    }
}

impl Analysis<'_> {
    fn add(&mut self, own: &StoredVariant, baseline: &StoredVariant) {
        let sweep = self.sweep;
        let variant = &own.variant;
        let build = &sweep.builds[variant.build];
        let number = sweep.variant_number(variant.point, variant.build);
        if self.gathered.as_ref().is_some_and(|curve| {
            curve.stored[0].0 / sweep.curve_points != number / sweep.curve_points
        }) {
            self.finish_curve();
        }
        let begin = || Gathered {
            curve: sweep.curve(variant.build, &own.params),
            stored: Vec::new(),
            points: Vec::new(),
        };
        let gathered = self.gathered.get_or_insert_with(begin);
        let swept = sweep.swept.as_ref().and_then(|name| own.params.get(name)?.as_int());
        gathered.stored.push((number, own.verdict));
        gathered.points.push(CurvePoint::new(
            variant,
            &baseline.variant,
            build.role,
            own.chunk,
            swept,
        ));
        if variant.status() != Status::Ok && build.recipe().is_some() {
            let place = || {
                format!(
                    "{} {} {}",
                    build.opt.with(&gathered.curve.compiler),
                    build.profile,
                    describe(&own.params)
                )
            };
            self.warnings.add_failure(
                variant.status(),
                place,
                variant.detail.as_deref().unwrap_or_default(),
            );
        }
    }

    fn finish_curve(&mut self) {
        let Some(Gathered { curve, stored, mut points }) = self.gathered.take() else { return };
        let role = self.sweep.builds[self.sweep.locate(stored[0].0).1].role;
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
        let margin_pct = self.sweep.spec.margin_pct;
        let findings = if self.sweep.spec.program.is_some() {
            // A program's layouts differ mostly by the noise of its runs.
            points.iter_mut().for_each(|point| point.layout_spread = None);
            analysis::program::conclude(&mut summary, &points, role, margin_pct)
        } else {
            findings::of(&summary, &points, self.sweep.swept.as_deref(), margin_pct)
        };
        self.warnings.add_curve(&summary, &points, &findings, role);
        if role == Role::Compared {
            self.conclusions.findings.extend(findings);
        }
        if role != Role::Baseline {
            self.conclusions.curves.push(summary);
        }
    }
}
