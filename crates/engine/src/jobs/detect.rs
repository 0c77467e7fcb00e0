//! The `detect` job: runs the bugs under every profile, compiler and level, and sets what each
//! profile stops beside what it cost in a sweep.

use crate::engine::Problem;
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::run::{Run, Shortfall, WorkResult};
use crate::subject::builds;
use crate::subject::recorded::spec_as_measured;
use crate::threads::wait;
use crate::{Engine, Result};
use lab::os::lock::map_beside_measurements;
use lab::os::scratch_dir::ScratchDir;
use lab::probe::{Prober, Target};
use lab::protection::{bugs, thresholds};
use lab::toolchain::tool::Tool;
use lab::toolchain::{compiler, exemptions};
use lab::{BuildLog, Built};
use model::ids::{BenchmarkId, BuildId, CellId};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::detect::{
    Cell, CostSource, DetectRequest, Detection, Score, SweepCost, Threshold,
};
use model::profile::setting::Setting;
use model::profile::{BUILT_IN, CONTROL, Catalogue, HOST, Opt, Profile};
use model::sweep::build::{Compiler, Recipe, Support};
use model::sweep::spec::Spec;
use report::article::Article;
use report::chart::Theme;
use report::table::Table;
use serde::{Deserialize, Serialize};

const PROTECTOR_MODES: [&str; 5] = ["ssp", "ssp-strong", "ssp-all", "ssp-explicit", "gs"];

const MOST_COLUMNS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct DetectInput {
    #[serde(rename = "detect")]
    columns: Columns,
}

impl JobKind for DetectInput {
    const NAME: &'static str = "detect";
    const TOPIC: Topic = Topic::Benefit;

    type Request = DetectRequest;

    fn read(request: &Field<'_>) -> Result<DetectRequest, InputError> {
        DetectRequest::read(request)
    }

    fn prepare(request: DetectRequest, preparation: &Preparation) -> Result<Self> {
        Ok(Self { columns: Columns::new(request, &preparation.engine)? })
    }

    fn name(&self) -> String {
        match &self.columns.source {
            Some(source) => format!("Cost against bugs stopped: {}", source.name),
            None => format!(
                "Bugs stopped by {}",
                model::units::counted(self.columns.spec.profiles.len() as u64, "profile")
            ),
        }
    }

    fn expected_seconds(&self) -> f64 {
        3.0 + 0.5 * self.columns.count() as f64
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.columns.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        let found = self.columns.fill(run)?;
        run.finish(&found, &report::detection::headline(&found))
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Detection>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Detection>()]
    }
}

impl ShowAsArticle for Detection {
    fn article(&self, theme: Theme) -> Article {
        report::detection::article(self, theme)
    }

    fn picture(&self, theme: Theme) -> Article {
        report::detection::picture(self, theme)
    }

    fn csv(&self) -> Option<Table> {
        Some(report::detection::cells(self))
    }

    fn shortfall(&self) -> Option<Shortfall> {
        self.cells.iter().all(|cell| cell.outcome.is_none()).then_some(Shortfall::NothingMeasured)
    }
}

/// The columns of the matrix of bugs: each is a profile with one compiler and level.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Columns {
    /// Its compilers, levels and profiles.
    spec: Spec,
    source: Option<CostSource>,
    /// By compiler, level and profile.
    costs: Vec<(String, Opt, String, SweepCost)>,
}

impl Columns {
    fn new(asked: DetectRequest, engine: &Engine) -> Result<Self> {
        let mut columns = match &asked.cost {
            Some(id) => Self::of_sweep(id, engine)?,
            None => {
                let protections = BUILT_IN
                    .iter()
                    .map(|profile| profile.name.clone())
                    .filter(|name| !["native", "lto", HOST].contains(&name.as_str()));
                let spec = Spec {
                    profiles: asked.profiles.unwrap_or_else(|| protections.collect()),
                    compilers: asked.compilers.unwrap_or_else(compiler::default_names),
                    opt: asked.opt.unwrap_or(vec![Opt::O2]),
                    ..Spec::default()
                };
                Columns { spec, source: None, costs: Vec::new() }
            }
        };
        builds::check_tools(columns.spec.compilers.len())?;
        if columns.count() > MOST_COLUMNS {
            let message = format!(
                "profiles × compilers × levels may be at most {MOST_COLUMNS}; choose fewer"
            );
            return Err(InputError::field("profiles", message).into());
        }
        builds::define_host(&mut columns.spec, &[])?;
        // Baselines come in too, since what a profile adds shows only beside its baseline.
        let entries =
            model::sweep::plan::entries(&columns.spec)?.into_iter().map(|entry| entry.profile.name);
        columns.spec.profiles = entries
            .filter(|name| name != CONTROL)
            .collect::<indexmap::IndexSet<String>>()
            .into_iter()
            .collect();
        Ok(columns)
    }

    fn of_sweep(id: &str, engine: &Engine) -> Result<Self> {
        let results = wait(engine.results(id))?;
        let sweep = &results.sweep;
        let summary = &results.summary;
        sweep.check_may_run()?;
        if summary.sweep.job.state != model::jobs::State::Done {
            return Err(Problem::CostsNotFinal(summary.sweep.job.state).of(&summary.sweep.job));
        }
        // The bugs are built as the program was.
        let first = CellId { build: BuildId::new(0), benchmark: BenchmarkId::new(0) };
        let mut costs = Vec::new();
        for (index, build) in
            sweep.builds.iter_enumerated().filter(|(_, build)| build.profile != CONTROL)
        {
            let compiler = sweep.compiler_name(build);
            let curves = summary.conclusions.curves.iter().filter(|summary| {
                (summary.curve.compiler.as_str(), summary.curve.opt, &summary.curve.profile)
                    == (compiler, build.opt, &build.profile)
            });
            let cost = if build.baseline == index {
                Some(SweepCost { baseline: build.profile.clone(), ..SweepCost::default() })
            } else {
                let curves: Vec<_> = curves.collect();
                analysis::tradeoff::cost(&curves)
            };
            costs.extend(cost.map(|cost| {
                (
                    compiler.to_owned(),
                    sweep.actual_level(build.spec_opt, first),
                    build.profile.clone(),
                    cost,
                )
            }));
        }
        let source = CostSource {
            sweep: summary.sweep.job.id.clone(),
            name: summary.sweep.job.name.clone(),
            baseline: sweep.builds[0].profile.clone(),
            cpu: summary.hosts.first().map(|host| host.cpu.clone()).unwrap_or_default(),
        };
        let Spec { compilers, opt, profiles, baseline, profile, .. } = spec_as_measured(sweep);
        let opt: Vec<_> = opt
            .into_iter()
            .map(|opt| sweep.actual_level(opt, first))
            .collect::<indexmap::IndexSet<Opt>>()
            .into_iter()
            .collect();
        let spec = Spec { compilers, opt, profiles, baseline, profile, ..Spec::default() };
        Ok(Columns { spec, source: Some(source), costs })
    }

    fn count(&self) -> usize {
        self.spec.profiles.len() * self.spec.compilers.len() * self.spec.opt.len()
    }

    fn fill(&self, run: &Run) -> Result<Detection> {
        let scratch_dir = &ScratchDir::new(&run.cancel)?;
        let catalogue = Catalogue::new(&self.spec.profile)?;
        let profiles = self.spec.profiles.iter().map(|name| catalogue.resolve(name));
        let profiles = profiles.collect::<Result<Vec<_>, _>>()?;
        let compilers = builds::identify(&self.spec.compilers, "".as_ref(), scratch_dir)?;
        let mut scores = Vec::new();
        let mut cells = Vec::new();
        let mut thresholds = Vec::new();
        for compiler in &compilers {
            let prober = &Prober::new(compiler, scratch_dir)?;
            for &opt in &self.spec.opt {
                let at_level = CompilerLevel { compiler, prober, opt, scratch_dir };
                for batch in profiles.chunks(4 * lab::os::cores::count()) {
                    run.reporter.progress(scores.len() as f64 / self.count() as f64);
                    for column in map_beside_measurements(batch, |profile| at_level.column(profile))
                    {
                        let (score, column_cells) = column?;
                        let cost = self.costs.iter().find(|known| {
                            (&known.0, known.1, &known.2) == (&compiler.name, opt, &score.profile)
                        });
                        scores.push(Score { cost: cost.map(|known| known.3.clone()), ..score });
                        cells.extend(column_cells);
                    }
                }
                for found in
                    map_beside_measurements(&PROTECTOR_MODES, |mode| at_level.thresholds(mode))
                {
                    thresholds.extend(found?);
                }
            }
        }
        if let Some(source) = &self.source {
            analysis::tradeoff::mark_best(&mut scores, &source.baseline);
        }
        Ok(Detection {
            host: lab::os::host::describe(),
            compilers,
            bugs: bugs::BUGS.clone(),
            cells,
            profiles: scores,
            thresholds,
            cost: self.source.clone(),
        })
    }
}

/// One compiler at one level.
struct CompilerLevel<'a> {
    compiler: &'a Compiler,
    prober: &'a Prober<'a>,
    opt: Opt,
    scratch_dir: &'a ScratchDir,
}

impl CompilerLevel<'_> {
    /// The bugs have no level of their own, as a program has.
    fn level(&self) -> Opt {
        if self.opt == Opt::Own { Opt::O2 } else { self.opt }
    }

    fn with_tool<T>(
        &self,
        profile: &Profile,
        work: fn(&Tool<'_>) -> lab::Result<Built<T>>,
    ) -> lab::Result<Built<T>> {
        let is_program = !profile.exempt.is_empty()
            || Setting::all().any(|setting| needs_a_program(setting) && profile.has(setting));
        let target = if is_program { Target::Program } else { Target::Functions };
        let mut recipe: Recipe =
            match self.prober.support(profile, profile.opt.unwrap_or(self.level()), target)? {
                Support::Supported(recipe) => recipe,
                Support::Unsupported(why) => return Ok(Err(BuildLog(why))),
            };
        // A bug may lie in a function that is exempt, so only what all functions keep is credited.
        for &protection in profile.exempt.keys() {
            let flags = exemptions::file_flags(protection, self.compiler.family);
            recipe.cflags.extend(flags.iter().map(|flag| (*flag).to_owned()));
        }
        work(&Tool { compiler: self.compiler, recipe: &recipe, scratch_dir: self.scratch_dir })
    }

    fn column(&self, profile: &Profile) -> lab::Result<(Score, Vec<Cell>)> {
        let compiler = &self.compiler.name;
        let opt = self.level();
        let played = self.with_tool(profile, bugs::play)?;
        let unsupported = played.as_ref().err().map(BuildLog::to_string);
        let mut cells = Vec::new();
        for (bug, seen) in bugs::BUGS.iter().zip(played.unwrap_or_default()) {
            cells.push(Cell {
                bug: bug.name.clone(),
                profile: profile.name.clone(),
                compiler: compiler.clone(),
                opt,
                stopped: seen.outcome.is_some_and(|outcome| bug.is_stopped(outcome)),
                outcome: seen.outcome,
                by: seen.by,
                twin_clean: seen.twin_clean,
                detail: seen.detail,
            });
        }
        let stopped =
            unsupported.is_none().then(|| cells.iter().filter(|cell| cell.stopped).count() as u32);
        Ok((
            Score {
                profile: profile.name.clone(),
                compiler: compiler.clone(),
                opt,
                unsupported,
                stopped,
                exempt: profile.exempt.keys().copied().collect(),
                cost: None,
                best: false,
            },
            cells,
        ))
    }

    fn thresholds(&self, mode: &str) -> lab::Result<Vec<Threshold>> {
        let profile = Catalogue::built_in().resolve(mode).expect("it is built in");
        let found = self.with_tool(&profile, thresholds::find)?.unwrap_or_default();
        let thresholds = found.into_iter().map(|(element, from)| Threshold {
            profile: mode.to_owned(),
            compiler: self.compiler.name.clone(),
            opt: self.level(),
            element: element.to_owned(),
            from_elements: from.map(|(elements, _)| elements),
            from_bytes: from.map(|(_, bytes)| model::units::Bytes(bytes)),
        });
        Ok(thresholds.collect())
    }
}

/// Whether only a whole program can take a setting. Each bug is one.
fn needs_a_program(setting: Setting) -> bool {
    setting.is_for_programs() || setting.is_for_cxx()
}
