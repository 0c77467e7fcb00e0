//! The `study` job: a sweep for each hypothesis about speed-ups, then one for each pair that holds.

use crate::children::{Children, lasting_name};
use crate::run::{Input, Run};
use crate::{Cancel, Result, blocking, prepare};
use model::job::Kind;
use model::row::Row;
use model::seed::Seed;
use model::spec::{Effort, Spec};
use model::study::{
    Arm, Design, Experiment, Factor, Judgement, Level, Outcome, Study, WITH_PROBES,
};
use std::path::Path;

/// The share of a study's time that its pairs are expected to take.
const PAIRS: f64 = 0.2;

impl Input for Design {
    fn kind(&self) -> Kind {
        Kind::Study
    }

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
    Ok(Design {
        compilers: sweep.compilers.iter().map(lasting_name).collect(),
        effort: sweep.spec.effort,
        seed: sweep.seed(),
    })
}

struct Conduct<'a> {
    children: Children<'a>,
    design: Design,
    /// Of the compilers.
    versions: Vec<String>,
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
            children: Children::new(self, design.expected_seconds()),
            design,
            versions: Vec::new(),
        };
        let factors = Factor::all(&host.caches);
        let mut hypotheses = Vec::new();
        let mut pairs = Vec::new();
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
        let compilers = conduct.versions;
        let warnings = conduct.children.warnings();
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
        let results = self
            .children
            .measure(self.design.spec(&format!("study: {name}"), factors), share)
            .await?;
        let rows = results.all_rows(Default::default()).await?;
        self.versions =
            results.sweep.compilers.iter().map(|compiler| compiler.version.clone()).collect();
        let arms = arms(&rows, factors);
        Ok(Experiment {
            name,
            about: about.to_owned(),
            sweep: results.summary.sweep.job.id,
            judgement: judge(&arms),
            arms,
        })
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
