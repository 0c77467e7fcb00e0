//! Declares `explain`, and picks the explanation that suits a sweep's subject.

use crate::jobs::explain::{generator, program};
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::Product;
use crate::run::{Run, WorkResult};
use crate::sweep::unchanged::check_compilers;
use crate::threads::wait;
use crate::{Engine, Result};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::attribution::Attribution;
use model::jobs::explain::{ExplainInput, Explanation, VariantRequest};
use model::subject::param::describe;
use model::sweep::Subject;

impl JobKind for ExplainInput {
    const NAME: &'static str = "explain";
    const TOPIC: Topic = Topic::Cost;

    type Request = VariantRequest;

    fn read(request: &Field<'_>) -> Result<VariantRequest, InputError> {
        VariantRequest::read(request, &[])
    }

    fn prepare(request: VariantRequest, preparation: &Preparation) -> Result<Self> {
        let input = wait(preparation.engine.explain_input(&request.sweep, request.filter()))?;
        Ok(Self { seconds: request.seconds, ..input })
    }

    fn name(&self) -> String {
        format!(
            "{} {} at {}",
            self.row.opt.with(&self.row.compiler),
            self.row.profile,
            describe(&self.row.params)
        )
    }

    fn expected_seconds(&self) -> f64 {
        let spec = &self.sweep.spec;
        let sampling = self.seconds.unwrap_or(program::usual_seconds(spec));
        15.0 + if spec.is_program() { sampling } else { 0.0 }
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.sweep.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        check_compilers(&self.sweep)?;
        match self.sweep.subject {
            Subject::Generator(_) => generator::explain(self, run),
            Subject::Programs(_) => program::explain(self, run),
        }
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        match Self::stored(engine, job)?.sweep.subject {
            Subject::Generator(_) => Product::stored::<Explanation>(engine, job),
            Subject::Programs(_) => Product::stored::<Attribution>(engine, job),
        }
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Explanation>(), Schemas::of::<Attribution>()]
    }
}
