//! The `why` job: why a program's function got a canary, probes or zeroing under each profile.

use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::jobs::source;
use crate::run::{Run, WorkResult};
use crate::sweep::unchanged::check_compilers;
use crate::threads::wait;
use crate::{Engine, Result};
use lab::program::ProgramSweep;
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::why::{Examined, Reasons, Why, WhyInput, WhyRequest};
use model::sweep::Sweep;
use model::sweep::build::Build;
use model::sweep::finding::{Warning, WarningKind};
use report::article::Article;
use report::chart::Theme;
use report::table::Table;

impl JobKind for WhyInput {
    const NAME: &'static str = "why";
    const TOPIC: Topic = Topic::Cost;

    type Request = WhyRequest;

    fn read(request: &Field<'_>) -> Result<WhyRequest, InputError> {
        WhyRequest::read(request)
    }

    fn prepare(request: WhyRequest, preparation: &Preparation) -> Result<Self> {
        let (job, sweep) = wait(preparation.engine.sweep(&request.sweep))?;
        sweep.check_may_run()?;
        let sweep = sweep.of_named_program(request.program.as_deref())?;
        let filter = request.filter();
        filter.check(&sweep)?;

        match sweep.spec.program.single() {
            None => {
                return refuse(
                    "`why` is about a program's functions; for a generator, `explain` shows the code",
                );
            }
            Some(program) if program.build.is_none() => {
                return refuse(
                    "coalmine did not build this program, which may well be stripped, so it cannot see into its functions; give the spec a `source` and a `build`",
                );
            }
            Some(_) => {}
        }
        let builds: Vec<_> =
            sweep.builds.indices().filter(|&build| filter.takes_run_build(&sweep, build)).collect();
        if builds.is_empty() {
            return refuse("no such build of this sweep has run yet; `coalmine show` says why");
        }
        Ok(Self { sweep, sweep_id: job.id, function: request.function, builds })
    }

    fn name(&self) -> String {
        format!("{} in {}", report::text::shortened(&self.function, 100), self.sweep.name())
    }

    fn expected_seconds(&self) -> f64 {
        5.0 * self.builds.len() as f64
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.sweep.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        check_compilers(&self.sweep)?;
        let mut warnings = source::changes(run, &self.sweep, &self.sweep_id)?;
        let program = ProgramSweep {
            sweep: &self.sweep,
            owner: &self.sweep_id,
            database: run.engine.database(),
        };
        let examined = lab::program::why::examine(
            program,
            &self.builds,
            &self.function,
            &run.cancel,
            &run.reporter.of_lab(|share| share),
        )?;
        let mut all = Vec::new();
        for (build, functions) in
            self.builds.iter().map(|&build| &self.sweep.builds[build]).zip(&examined)
        {
            all.extend(functions.iter().flat_map(|function| reasons(&self.sweep, build, function)));
            if functions.is_empty() {
                let compiler = build.opt.with(self.sweep.compiler_name(build));
                let text = format!(
                    "With {compiler} {}, nothing is left of `{}` in the program.",
                    build.profile, self.function
                );
                warnings.push(Warning { kind: WarningKind::Note, text });
            }
        }
        // Files that share a header each have a copy of its static functions.
        all.dedup();
        let headline = analysis::why::headline(&self.function, &all);
        let why =
            Why { sweep: self.sweep_id, function: self.function, reasons: all, headline, warnings };
        run.finish(&why, &why.headline)
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Why>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Why>()]
    }
}

fn reasons(sweep: &Sweep, build: &Build, function: &Examined) -> Vec<Reasons> {
    let compiler = sweep.compiler(build).expect("it was built");
    let is_inlined = function.bodies.is_empty();
    let exempt_from = if is_inlined { &[][..] } else { &function.exempt_from };
    let mut all = Vec::new();
    for code in function.bodies.iter().chain(&function.hosts) {
        let [canary, probes, zeroing] = analysis::why::reasons(code, compiler.family, exempt_from);
        all.push(Reasons {
            name: function.name.clone(),
            origin: function.origin.clone(),
            compiler: compiler.name.clone(),
            opt: build.opt,
            profile: build.profile.clone(),
            symbol: code.symbol.clone(),
            inlined_into: is_inlined.then(|| code.name.clone()),
            canary,
            probes,
            zeroing,
        });
    }
    all
}

impl ShowAsArticle for Why {
    fn article(&self, _: Theme) -> Article {
        report::why::article(self)
    }

    fn picture(&self, theme: Theme) -> Article {
        report::why::picture(self, theme)
    }

    fn csv(&self) -> Option<Table> {
        Some(report::why::csv(self))
    }
}

fn refuse<T>(message: &str) -> Result<T> {
    Err(InputError::field("sweep", message).into())
}
