//! The `study` job: a sweep for each hypothesis about speed-ups, then one for each pair that holds.

use crate::pace::{Event, Pace};
use crate::run::{Input, Run, new_job};
use crate::{Cancel, Result, blocking, prepare};
use futures_util::TryStreamExt;
use model::finding::WarningKind;
use model::job::{Job, Kind, State, Summary};
use model::row::Row;
use model::seed::Seed;
use model::spec::{Effort, Spec};
use model::study::{
    Arm, Design, Experiment, Factor, Judgement, Level, Outcome, Study, WITH_PROBES,
};
use std::path::Path;
use std::sync::Arc;

/// The share of a study's time that its pairs are expected to take.
const PAIRS: f64 = 0.2;

impl Input for Design {
    const KIND: Kind = Kind::Study;

    fn name(&self) -> String {
        "Why protected code can be faster".to_owned()
    }

    fn expected_seconds(&self) -> f64 {
        self.compilers.len() as f64 * if self.effort == Effort::Precise { 75.0 } else { 12.0 }
    }
}

/// Checks a study's compilers, and fills in what a spec would have by default. This blocks.
pub fn design(spec: Spec, base: &Path, cancel: &Cancel) -> Result<Design> {
    let sweep = prepare::prepare(
        Spec {
            generator: Some("factors".to_owned()),
            profiles: vec!["ssp-strong".to_owned()],
            ..spec
        },
        base,
        cancel,
    )?;
    // A relative path would mean nothing to whoever resumes the study.
    let name = |compiler: &model::build::Compiler| {
        if compiler.name.contains('/') {
            shell_words::join(&compiler.command)
        } else {
            compiler.name.clone()
        }
    };
    Ok(Design {
        compilers: sweep.compilers.iter().map(name).collect(),
        effort: sweep.spec.effort,
        seed: sweep.seed(),
    })
}

struct Conduct<'a> {
    run: &'a Run<'a>,
    design: Design,
    pace: Pace,
    done: f64,
    summaries: Vec<Summary>,
}

impl Run<'_> {
    pub(crate) async fn study(&self) -> Result<()> {
        let (design, host): (Design, _) =
            (self.engine.store.input(self.job.key).await?, blocking(lab::host::describe).await);
        let Design { compilers, effort, seed: Seed(seed) } = &design;
        let command = format!(
            "coalmine study --compilers {} --effort {effort} --seed {seed}",
            compilers.join(",")
        );
        let mut conduct = Conduct {
            run: self,
            pace: Pace::new(design.expected_seconds(), 0.0),
            design,
            done: 0.0,
            summaries: Vec::new(),
        };
        let (factors, mut hypotheses, mut pairs) =
            (Factor::all(&host.caches), Vec::new(), Vec::new());
        for factor in &factors {
            let share = (1.0 - PAIRS) / factors.len() as f64;
            hypotheses.push(
                conduct.experiment(&[factor], factor.about, analysis::study::judge, share).await?,
            );
        }
        let supported: Vec<Factor> = factors
            .iter()
            .zip(&hypotheses)
            .filter_map(|(factor, found)| at_extremes(factor, found))
            .collect();
        let couples: Vec<[&Factor; 2]> = (0..supported.len())
            .flat_map(|a| (a + 1..supported.len()).map(move |b| [a, b]))
            .map(|pair| pair.map(|index| &supported[index]))
            .collect();
        for couple in &couples {
            let about = "Each factor is set to the two levels at which its overhead was lowest and highest.";
            pairs.push(
                conduct
                    .experiment(
                        couple,
                        about,
                        analysis::study::judge_pair,
                        PAIRS / couples.len() as f64,
                    )
                    .await?,
            );
        }
        let mut warnings: Vec<_> = conduct
            .summaries
            .iter()
            .flat_map(|summary| summary.conclusions.warnings.clone())
            .collect();
        // The rest are about single sweeps, and a study finds two speeds on purpose.
        warnings.retain(|warning| {
            matches!(
                warning.kind,
                WarningKind::Unsupported
                    | WarningKind::Failed
                    | WarningKind::BusyHost
                    | WarningKind::FailingControl
            )
        });
        warnings.sort_by_key(|warning| warning.kind);
        warnings.dedup_by_key(|warning| warning.kind);
        let compilers = conduct.summaries[0]
            .sweep
            .compilers
            .iter()
            .map(|compiler| compiler.version.clone())
            .collect();
        let headline = analysis::study::headline(&hypotheses);
        self.finish(
            &Study {
                host,
                compilers,
                command,
                headline: headline.clone(),
                hypotheses,
                pairs,
                warnings,
            },
            &headline,
        )
        .await
    }
}

/// A supported factor, with only the two levels that differ most.
fn at_extremes(factor: &Factor, experiment: &Experiment) -> Option<Factor> {
    let arm =
        experiment.judgement.arm.filter(|_| experiment.judgement.outcome == Outcome::Supported)?;
    let values = analysis::study::extremes(&experiment.arms[arm])?
        .map(|level| level.params[factor.param].clone());
    Some(Factor { values: values.to_vec(), ..factor.clone() })
}

impl Conduct<'_> {
    async fn experiment(
        &mut self,
        factors: &[&Factor],
        about: &str,
        judge: fn(&[Arm]) -> Judgement,
        share: f64,
    ) -> Result<Experiment> {
        let name = factors.iter().map(|factor| factor.name).collect::<Vec<_>>().join(" × ");
        let child = self.child(self.design.spec(&format!("study: {name}"), factors), share).await?;
        let results = self.run.engine.results(&child.id).await?;
        let rows: Vec<Row> = results.rows_from(Default::default(), 0).try_concat().await?;
        self.summaries.push(results.summary);
        let arms = arms(&rows, factors);
        Ok(Experiment {
            name,
            about: about.to_owned(),
            sweep: child.id,
            judgement: judge(&arms),
            arms,
        })
    }

    /// Measures a sweep as a child of the study, or finishes the one that an earlier run began.
    async fn child(&mut self, spec: Spec, share: f64) -> Result<Job> {
        let (engine, parent, before) = (self.run.engine, &self.run.job.id, self.done);
        self.done += share;
        let earlier = engine.jobs().await?.into_iter().find(|job| {
            job.parent.as_ref() == Some(parent) && Some(&job.name) == spec.name.as_ref()
        });
        let (job, claim) = match earlier {
            Some(job) if job.state == State::Done => return Ok(job),
            Some(job) => (job.clone(), engine.reopen(&job).await?),
            None => {
                let cancel = self.run.cancel.clone();
                let sweep =
                    blocking(move || prepare::prepare(spec, Path::new("/"), &cancel)).await?;
                engine.store.start(&new_job(&sweep, Some(parent))).await?
            }
        };
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let measuring =
            engine.run(&job, claim, self.run.cancel, Arc::new(move |event| _ = sender.send(event)));
        let reporting = async {
            while let Some(event) = events.recv().await {
                match event {
                    Event::Waiting => (self.run.listener)(event),
                    Event::Progress { share: part, .. } => {
                        self.run.report(before + part * share, &mut self.pace).await
                    }
                }
            }
        };
        match tokio::join!(measuring, reporting).0? {
            State::Done => return Ok(job),
            // Cancelling one of its sweeps cancels the study, which cannot go on without it.
            State::Cancelled => engine.store.request_cancel(self.run.job.key).await?,
            _ => {}
        }
        Err(lab::Error::Cancelled.into())
    }
}

/// The overhead at each level, for each compiler with and without probes.
fn arms(rows: &[Row], factors: &[&Factor]) -> Vec<Arm> {
    let protected: Vec<&Row> =
        rows.iter().filter(|row| row.profile.starts_with("ssp-strong")).collect();
    let arm = |rows: &[&Row]| {
        let mut rows = rows.to_vec();
        let place = |row: &Row| {
            Vec::from_iter(factors.iter().map(|factor| {
                factor.values.iter().position(|value| *value == row.params[factor.param])
            }))
        };
        rows.sort_by_key(|row| place(row));
        let level = |row: &&Row| {
            let labels: Vec<String> =
                factors.iter().map(|factor| factor.label(&row.params[factor.param])).collect();
            let params = factors
                .iter()
                .map(|factor| (factor.param.to_owned(), row.params[factor.param].clone()))
                .collect();
            Some(Level { label: labels.join(", "), params, pct: row.pct()?, passes: row.passes? })
        };
        let probes = if rows[0].profile == WITH_PROBES { " and probes" } else { "" };
        Arm {
            name: format!("{}{probes}", rows[0].compiler),
            levels: rows.iter().filter_map(level).collect(),
        }
    };
    protected
        .chunk_by(|a, b| (&a.compiler, &a.profile) == (&b.compiler, &b.profile))
        .map(arm)
        .collect()
}
