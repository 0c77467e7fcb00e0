//! A request for a job of any kind.

use crate::document::{Data, Document, Field};
use crate::input::{InputError, unknown};
use crate::param::{Point, Value};
use crate::protection::{AuditRequest, DetectRequest, EntropyRequest, OddsRequest};
use crate::row::Filter;
use crate::seed::Seed;
use crate::spec::{self, Effort, Opt, Spec};
use utoipa::ToSchema;

#[derive(Clone, Debug, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[schema(as = JobRequest)]
pub enum Request {
    Sweep { spec: Box<Spec> },
    Explain(ExplainRequest),
    Study(StudyRequest),
    Split(SplitRequest),
    Audit(AuditRequest),
    Detect(DetectRequest),
    Entropy(EntropyRequest),
    Odds(OddsRequest),
}

/// Takes a bundle apart on a spec's benchmarks.
#[derive(Clone, Debug, ToSchema)]
pub struct SplitRequest {
    pub spec: Box<Spec>,
    pub profile: String,
    /// In percent.
    #[schema(minimum = 0)]
    pub budget: Option<f64>,
    /// Members to take first.
    pub priority: Option<Vec<String>>,
}

/// Picks one variant of a sweep: by its row's id, or by as many of the rest as that takes.
#[derive(Clone, Debug, ToSchema)]
pub struct ExplainRequest {
    pub sweep: String,
    #[schema(value_type = Option<String>)]
    variant: Option<u32>,
    #[schema(value_type = Option<indexmap::IndexMap<String, Value>>)]
    at: Option<Point>,
    profile: Option<String>,
    compiler: Option<String>,
    opt: Option<Opt>,
}

#[derive(Clone, Debug, Default, ToSchema)]
pub struct StudyRequest {
    #[schema(min_items = 1)]
    compilers: Option<Vec<String>>,
    /// By default, `precise`.
    effort: Option<Effort>,
    #[schema(value_type = Option<u64>)]
    seed: Option<Seed>,
}

impl Request {
    pub fn read(document: &Document) -> Result<Self, InputError> {
        Self::read_root(&document.root()).map_err(|error| document.locate(error))
    }

    /// From flags or a form, whose values are all text.
    pub fn of_fields<'a>(
        fields: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InputError> {
        let mut document = Document::empty();
        fields
            .into_iter()
            .for_each(|(key, text)| document.set(&[key], Data::Text(text.to_owned())));
        Self::read(&document)
    }

    fn read_root(root: &Field<'_>) -> Result<Self, InputError> {
        let missing = |key: &str| InputError::field(key, format!("`{key}` is missing; add it"));
        let row_id = |field: &Field<'_>| {
            u32::try_from(field.integer()?).map_err(|_| field.expected("a row's id"))
        };
        match root.read("kind", Field::text)?.ok_or_else(|| missing("kind"))?.as_str() {
            "sweep" => {
                root.only(&["kind", "spec"])?;
                Ok(Self::Sweep {
                    spec: root
                        .read("spec", Spec::read_root)?
                        .ok_or_else(|| missing("spec"))?
                        .into(),
                })
            }
            "explain" => {
                root.only(&["kind", "sweep", "variant", "at", "profile", "compiler", "opt"])?;
                Ok(Self::Explain(ExplainRequest {
                    sweep: root.read("sweep", Field::text)?.ok_or_else(|| missing("sweep"))?,
                    variant: root.read("variant", row_id)?,
                    at: root.read("at", |field| field.entries(Value::read))?,
                    profile: root.read("profile", Field::text)?,
                    compiler: root.read("compiler", Field::text)?,
                    opt: root.read("opt", spec::opt)?,
                }))
            }
            "study" => {
                root.only(&["kind", "compilers", "effort", "seed"])?;
                Ok(Self::Study(StudyRequest {
                    compilers: root.read("compilers", spec::compilers)?,
                    effort: root.read("effort", spec::effort)?,
                    seed: root.read("seed", spec::seed)?,
                }))
            }
            "split" => {
                root.only(&["kind", "spec", "profile", "budget", "priority"])?;
                Ok(Self::Split(SplitRequest {
                    spec: root
                        .read("spec", Spec::read_root)?
                        .ok_or_else(|| missing("spec"))?
                        .into(),
                    profile: root
                        .read("profile", Field::text)?
                        .ok_or_else(|| missing("profile"))?,
                    budget: root.read("budget", Field::number)?,
                    priority: root.read("priority", |field| {
                        field.items().iter().map(Field::text).collect()
                    })?,
                }))
            }
            "audit" => AuditRequest::read(root).map(Self::Audit),
            "detect" => DetectRequest::read(root).map(Self::Detect),
            "entropy" => EntropyRequest::read(root).map(Self::Entropy),
            "odds" => OddsRequest::read(root).map(Self::Odds),
            other => Err(InputError::field(
                "kind",
                unknown(
                    "kind of job",
                    other,
                    <crate::job::Kind as strum::VariantNames>::VARIANTS.iter().copied(),
                ),
            )),
        }
    }
}

impl ExplainRequest {
    pub fn filter(&self) -> Filter {
        Filter {
            variant: self.variant,
            params: self.at.clone().unwrap_or_default(),
            profiles: Vec::from_iter(self.profile.clone()),
            compilers: Vec::from_iter(self.compiler.clone()),
            opts: Vec::from_iter(self.opt),
            ..Filter::default()
        }
    }
}

impl StudyRequest {
    /// The parts of a spec that a study takes.
    pub fn spec(self) -> Spec {
        Spec {
            compilers: self.compilers.unwrap_or_default(),
            effort: self.effort.unwrap_or(Effort::Precise),
            seed: self.seed,
            ..Spec::default()
        }
    }
}
