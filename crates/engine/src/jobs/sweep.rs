//! The `sweep` job.

use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::Product;
use crate::run::{Run, WorkResult};
use crate::sweep::{measure, plan, unchanged};
use crate::threads::wait;
use crate::{Engine, Result};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::sweep::SweepRequest;
use model::jobs::{Job, SWEEP};
use model::sweep::Sweep;
use model::sweep::spec::Spec;
use store::NewJob;

impl Preparation {
    /// Checks a spec, and decides where its sweep runs. This blocks.
    pub fn sweep(&self, spec: Spec) -> Result<Sweep> {
        (self.permit)(&Needs::from(&spec))?;
        plan::place(plan::prepare(spec, "".as_ref(), &self.cancel)?, self.slurm.as_ref())
    }
}

impl JobKind for Sweep {
    const NAME: &'static str = SWEEP;
    const TOPIC: Topic = Topic::Cost;

    type Request = SweepRequest;

    fn read(request: &Field<'_>) -> Result<SweepRequest, InputError> {
        SweepRequest::read(request)
    }

    fn prepare(request: SweepRequest, preparation: &Preparation) -> Result<Self> {
        preparation.sweep(request.spec).map_err(|error| error.under("spec"))
    }

    fn name(&self) -> String {
        Sweep::name(self).to_owned()
    }

    fn expected_seconds(&self) -> f64 {
        plan::expected_seconds(self)
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        measure::measure(self, run)
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Ok(Some(Product::Sweep(wait(engine.results_to_share(&job.id))?.into())))
    }

    /// A sweep's results have routes of their own.
    fn results() -> Vec<Schemas> {
        Vec::new()
    }

    fn check_can_resume(engine: &Engine, job: &Job) -> Result<()> {
        unchanged::check_can_resume(engine, job)
    }

    fn new_job(&self) -> NewJob {
        plan::new_job(self)
    }
}
