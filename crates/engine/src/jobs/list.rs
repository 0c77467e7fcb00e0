//! The one list of the kinds of job.

use crate::engine::Problem;
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::Product;
use crate::jobs::{audit, detect, entropy, odds};
use crate::run::Work;
use crate::{Engine, Result};
use model::input::document::{Document, Field};
use model::input::{InputError, unknown};
use model::jobs::Job;
use model::jobs::explain::ExplainInput;
use model::jobs::split::SplitPlan;
use model::jobs::study::StudyPlan;
use model::jobs::trim::TrimInput;
use model::jobs::why::WhyInput;
use model::sweep::Sweep;
use store::NewJob;

pub const KINDS: &[KindEntry] = &[
    entry::<Sweep>(),
    entry::<ExplainInput>(),
    entry::<StudyPlan>(),
    entry::<SplitPlan>(),
    entry::<TrimInput>(),
    entry::<WhyInput>(),
    entry::<audit::AuditInput>(),
    entry::<detect::DetectInput>(),
    entry::<entropy::EntropyInput>(),
    entry::<odds::OddsInput>(),
];

/// A [`JobKind`] with its types left out, so that all kinds fit in one list.
pub struct KindEntry {
    pub name: &'static str,
    pub topic: Topic,
    pub request: fn() -> Schemas,
    pub results: fn() -> Vec<Schemas>,
    pub(crate) prepare: fn(&Field<'_>, &Preparation) -> Result<NewJob>,
    pub(crate) needs: fn(&Engine, &Job) -> Result<Needs>,
    pub(crate) check_can_resume: fn(&Engine, &Job) -> Result<()>,
    pub(crate) work: Work,
    pub(crate) product: fn(&Engine, &Job) -> Result<Option<Product>>,
}

const fn entry<K: JobKind>() -> KindEntry {
    KindEntry {
        name: K::NAME,
        topic: K::TOPIC,
        request: Schemas::of::<K::Request>,
        results: K::results,
        prepare: |request, preparation| {
            let input = K::prepare(K::read(request)?, preparation)?;
            (preparation.permit)(&input.needs())?;
            Ok(input.new_job())
        },
        needs: |engine, job| Ok(K::stored(engine, job)?.needs()),
        check_can_resume: K::check_can_resume,
        work: |run| {
            let input = K::stored(&run.engine, &run.job)?;
            run.reporter.expect(input.expected_seconds(), 0.0);
            input.run(run)
        },
        product: K::product,
    }
}

fn named(name: &str) -> Option<&'static KindEntry> {
    KINDS.iter().find(|kind| kind.name == name)
}

pub fn kind_of(job: &Job) -> Result<&'static KindEntry> {
    named(&job.kind.0).ok_or_else(|| Problem::UnknownKind.of(job))
}

impl KindEntry {
    /// The kind that a request names.
    pub fn asked_in(request: &Document) -> Result<&'static Self, InputError> {
        let Some(name) = request.root().read("kind", Field::text)? else {
            return Err(InputError::field("kind", "`kind` is missing; add it"));
        };
        let known = KINDS.iter().map(|kind| kind.name);
        named(&name).ok_or_else(|| InputError::field("kind", unknown("kind of job", &name, known)))
    }
}
