//! Runs the bugs under every profile, compiler and level, and sets the result beside a sweep's costs.

use super::Tell;
use crate::{Cancel, Engine, Error, Result, prepare};
use lab::compile::Tool;
use lab::observe::{bugs, thresholds};
use lab::probe::Prober;
use lab::workshop::{Built, Workshop};
use model::build::{Compiler, Recipe, Support};
use model::input::InputError;
use model::profile::{BUILT_IN, CONTROL, Catalogue, Profile};
use model::protection::DetectRequest;
use model::protection::detection::{Cell, Cost, CostSource, Detection, Score, Threshold};
use model::setting::Setting;
use model::spec::{Opt, Spec};
use serde::{Deserialize, Serialize};

const PROTECTOR_MODES: [&str; 5] = ["ssp", "ssp-strong", "ssp-all", "ssp-explicit", "gs"];
const MOST_COLUMNS: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    /// Its compilers, levels and profiles.
    pub spec: Spec,
    source: Option<CostSource>,
    /// By compiler, level and profile.
    costs: Vec<(String, Opt, String, Cost)>,
}

impl Engine {
    pub(super) async fn grid(&self, asked: DetectRequest) -> Result<Grid> {
        let mut grid = match &asked.cost {
            Some(id) => self.grid_of_sweep(id).await?,
            None => {
                let protections = BUILT_IN
                    .iter()
                    .map(|profile| profile.name.clone())
                    .filter(|name| !["native", "lto"].contains(&name.as_str()));
                let spec = Spec {
                    profiles: asked.profiles.unwrap_or_else(|| protections.collect()),
                    compilers: asked.compilers.unwrap_or_else(lab::compiler::default_names),
                    opt: asked.opt.unwrap_or(vec![Opt::O2]),
                    ..Spec::default()
                };
                Grid { spec, source: None, costs: Vec::new() }
            }
        };
        prepare::check_tools(grid.spec.compilers.len())?;
        if grid.columns() > MOST_COLUMNS {
            let message = format!(
                "profiles × compilers × levels may be at most {MOST_COLUMNS}; choose fewer"
            );
            return Err(InputError::field("profiles", message).into());
        }
        // Baselines come in too, since what a profile adds shows only beside its baseline.
        let entries = model::plan::entries(&grid.spec)?.into_iter().map(|entry| entry.profile.name);
        grid.spec.profiles =
            indexmap::IndexSet::<String>::from_iter(entries.filter(|name| name != CONTROL))
                .into_iter()
                .collect();
        Ok(grid)
    }

    async fn grid_of_sweep(&self, id: &str) -> Result<Grid> {
        let results = self.results(id).await?;
        let sweep = &results.sweep;
        let summary = &results.summary;
        sweep.check_may_run()?;
        if summary.sweep.job.state != model::job::State::Done {
            return Err(Error::Refused(format!(
                "sweep {id} is {}, so its costs are not final",
                summary.sweep.job.state
            )));
        }
        let mut costs = Vec::new();
        for (index, build) in
            sweep.builds.iter().enumerate().filter(|(_, build)| build.profile != CONTROL)
        {
            let compiler = &sweep.compilers[build.compiler].name;
            let curves = summary.conclusions.curves.iter().filter(|summary| {
                (&summary.curve.compiler, summary.curve.opt, &summary.curve.profile)
                    == (compiler, build.opt, &build.profile)
            });
            let cost = match build.baseline == index {
                true => Some(Cost { baseline: build.profile.clone(), overhead_pct: None }),
                false => analysis::tradeoff::cost(&Vec::from_iter(curves)),
            };
            costs.extend(
                cost.map(|cost| (compiler.clone(), build.spec_opt, build.profile.clone(), cost)),
            );
        }
        let source = CostSource {
            sweep: summary.sweep.job.id.clone(),
            name: summary.sweep.job.name.clone(),
            baseline: sweep.builds[0].profile.clone(),
            cpu: summary.hosts.first().map(|host| host.cpu.clone()).unwrap_or_default(),
        };
        let Spec { compilers, opt, profiles, baseline, profile, .. } = sweep.spec.clone();
        let spec = Spec { compilers, opt, profiles, baseline, profile, ..Spec::default() };
        Ok(Grid { spec, source: Some(source), costs })
    }
}

/// One compiler at one level.
struct Panel<'a> {
    compiler: &'a Compiler,
    /// For a generator, and for a program, which alone can take `lto`.
    probers: &'a [Prober<'a>; 2],
    opt: Opt,
    workshop: &'a Workshop,
}

impl Panel<'_> {
    /// The bugs have no level of their own, as a program has.
    fn level(&self) -> Opt {
        if self.opt == Opt::Own { Opt::O2 } else { self.opt }
    }

    fn with<T>(
        &self,
        profile: &Profile,
        work: fn(&Tool<'_>) -> lab::Result<Built<T>>,
    ) -> lab::Result<Built<T>> {
        let prober = &self.probers[usize::from(profile.has(Setting::Lto))];
        let recipe: &Recipe = &match prober.support(profile, profile.opt.unwrap_or(self.level()))? {
            Support::Supported(recipe) => recipe,
            Support::Unsupported(why) => return Ok(Err(why)),
        };
        work(&Tool { compiler: self.compiler, recipe, workshop: self.workshop })
    }

    fn column(&self, profile: &Profile) -> lab::Result<(Score, Vec<Cell>)> {
        let compiler = &self.compiler.name;
        let opt = self.level();
        let played = self.with(profile, bugs::play)?;
        let unsupported = played.as_ref().err().cloned();
        let cell = |(bug, seen): (&model::protection::detection::Bug, bugs::Observed)| Cell {
            bug: bug.name.clone(),
            profile: profile.name.clone(),
            compiler: compiler.clone(),
            opt,
            stopped: seen.outcome.is_some_and(|outcome| bug.is_stopped(outcome)),
            outcome: seen.outcome,
            by: seen.by,
            twin_clean: seen.twin_clean,
            detail: seen.detail,
        };
        let cells: Vec<Cell> =
            bugs::BUGS.iter().zip(played.unwrap_or_default()).map(cell).collect();
        let stopped =
            unsupported.is_none().then(|| cells.iter().filter(|cell| cell.stopped).count() as u32);
        Ok((
            Score {
                profile: profile.name.clone(),
                compiler: compiler.clone(),
                opt,
                unsupported,
                stopped,
                cost: None,
                best: false,
            },
            cells,
        ))
    }

    fn thresholds(&self, mode: &str) -> lab::Result<Vec<Threshold>> {
        let profile = Catalogue::built_in().resolve(mode).expect("it is built in");
        let threshold = |(element, from): (&str, Option<(u32, u64)>)| Threshold {
            profile: mode.to_owned(),
            compiler: self.compiler.name.clone(),
            opt: self.level(),
            element: element.to_owned(),
            from_elements: from.map(|(elements, _)| elements),
            from_bytes: from.map(|(_, bytes)| model::units::Bytes(bytes)),
        };
        Ok(self
            .with(&profile, thresholds::find)?
            .unwrap_or_default()
            .into_iter()
            .map(threshold)
            .collect())
    }
}

impl Grid {
    pub(super) fn name(&self) -> String {
        match &self.source {
            Some(source) => format!("Cost against bugs stopped: {}", source.name),
            None => format!(
                "Bugs stopped by {}",
                model::units::counted(self.spec.profiles.len() as u64, "profile")
            ),
        }
    }

    pub(super) fn columns(&self) -> usize {
        self.spec.profiles.len() * self.spec.compilers.len() * self.spec.opt.len()
    }

    pub(super) fn fill(&self, cancel: &Cancel, tell: Tell<'_>) -> Result<Detection> {
        let workshop = &Workshop::new(cancel)?;
        let catalogue = Catalogue::new(&self.spec.profile)?;
        let profiles =
            self.spec.profiles.iter().map(|name| catalogue.resolve(name).map_err(Error::Refused));
        let profiles = profiles.collect::<Result<Vec<_>>>()?;
        let compilers = prepare::identify(&self.spec.compilers, "".as_ref(), workshop)?;
        let mut scores = Vec::new();
        let mut cells = Vec::new();
        let mut thresholds = Vec::new();
        for compiler in &compilers {
            let probers = &[false, true]
                .map(|is_for_program| Prober::new(compiler, workshop).for_program(is_for_program));
            for &opt in &self.spec.opt {
                let panel = Panel { compiler, probers, opt, workshop };
                for batch in profiles.chunks(4 * lab::cores::count()) {
                    tell(scores.len() as f64 / self.columns() as f64);
                    for column in lab::cores::map(batch, |profile| panel.column(profile)) {
                        let (score, own_cells) = column?;
                        let cost = self.costs.iter().find(|known| {
                            (&known.0, known.1, &known.2) == (&compiler.name, opt, &score.profile)
                        });
                        scores.push(Score { cost: cost.map(|known| known.3.clone()), ..score });
                        cells.extend(own_cells);
                    }
                }
                for found in lab::cores::map(&PROTECTOR_MODES, |mode| panel.thresholds(mode)) {
                    thresholds.extend(found?);
                }
            }
        }
        if let Some(source) = &self.source {
            analysis::tradeoff::mark_best(&mut scores, &source.baseline);
        }
        Ok(Detection {
            host: lab::host::describe(),
            compilers,
            bugs: bugs::BUGS.clone(),
            cells,
            profiles: scores,
            thresholds,
            cost: self.source.clone(),
        })
    }
}
