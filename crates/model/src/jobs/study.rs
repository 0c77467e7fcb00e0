//! The hypotheses about why protected code can be faster, and the experiments that test them.

use crate::host::Host;
use crate::input::document::Field;
use crate::input::{InputError, fields};
use crate::profile::{Opt, OwnProfile};
use crate::seed::Seed;
use crate::subject::param::{Point, Value, Values};
use crate::sweep::finding::Warning;
use crate::sweep::row::Interval;
use crate::sweep::spec;
use crate::sweep::spec::{Effort, Spec};
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, ToSchema)]
pub struct StudyRequest {
    #[schema(min_items = 1)]
    compilers: Option<Vec<String>>,
    /// By default, `precise`.
    effort: Option<Effort>,
    #[schema(value_type = Option<u64>)]
    seed: Option<Seed>,
}

impl StudyRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "compilers", "effort", "seed"])?;
        Ok(Self {
            compilers: root.read("compilers", fields::compilers)?,
            effort: root.read("effort", spec::effort)?,
            seed: root.read("seed", fields::seed)?,
        })
    }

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

/// The input of a `study` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StudyPlan {
    pub compilers: Vec<String>,
    pub effort: Effort,
    pub seed: Seed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Study {
    pub host: Host,
    /// Each compiler's version.
    pub compilers: Vec<String>,
    pub command: String,
    pub headline: String,
    pub hypotheses: Vec<Experiment>,
    /// The supported factors, two at a time.
    pub pairs: Vec<Experiment>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Experiment {
    pub name: String,
    /// What was changed.
    pub about: String,
    /// The sweep that holds its rows.
    pub sweep: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub arms: Vec<Arm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    pub outcome: Outcome,
    pub text: String,
    /// How far the factor moves the overhead, in percentage points.
    pub effect_points: Option<Interval>,
    /// The index of the arm that decided it.
    pub arm: Option<usize>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Supported,
    Unclear,
    #[strum(serialize = "not supported")]
    NotSupported,
}

/// An experiment with one compiler, with or without probes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Arm {
    pub name: String,
    pub levels: Vec<Level>,
}

/// The overhead of `ssp-strong` at one value of a factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Level {
    pub label: String,
    #[schema(value_type = indexmap::IndexMap<String, Value>)]
    pub params: Point,
    pub pct: Interval,
    pub passes: u32,
}

/// One parameter of the `factors` generator, and the values to try.
#[derive(Clone, Debug)]
pub struct Factor {
    pub name: &'static str,
    pub about: &'static str,
    pub param: &'static str,
    pub values: Vec<Value>,
}

/// The profile whose two sides both probe their frames.
pub const WITH_PROBES: &str = "ssp-strong-with-probes";

/// The bytes of frame for each element, where the `caching` experiment writes one int a cache line.
const LINE: u64 = 64;

impl Factor {
    fn new(
        name: &'static str,
        about: &'static str,
        param: &'static str,
        values: Vec<Value>,
    ) -> Self {
        Self { name, about, param, values }
    }

    pub fn all(caches: &[Bytes]) -> Vec<Self> {
        let caches = if caches.is_empty() { &[Bytes(32 << 10), Bytes(1 << 20)] } else { caches };
        let sizes = caches
            .iter()
            .flat_map(|size| [size.0 / 2, size.0 * 2])
            .map(|size| size.min(crate::limits::FRAME.0));
        let lines: Vec<i64> = sizes.map(|size| (size / LINE) as i64).collect();
        vec![
            Self::new(
                "paging",
                "An untouched array takes the frame across page boundaries, with and without stack probes.",
                "dummy",
                numbers(&[500, 850, 1000, 2000, 4000, 10_000]),
            ),
            Self::new(
                "alignment",
                "The buffer starts at a fixed number of bytes past a cache line's start.",
                "shift",
                numbers(&[0, 1, 4, 16, 32, 60]),
            ),
            Self::new(
                "argument passing",
                "The function takes more arguments, past the six that fit in registers.",
                "args",
                numbers(&[0, 3, 6, 7, 12, 24]),
            ),
            Self::new(
                "inlining",
                "The loop is in a helper that is always or never inlined.",
                "inlining",
                words(&["always", "never"]),
            ),
            Self::new(
                "caching",
                "One int is written in each cache line of a frame that is half or twice a cache's size.",
                "lines",
                numbers(&lines),
            ),
            Self::new(
                "code placement",
                "The function starts at a fixed offset in a cache line, on both sides.",
                "offset",
                (0..64).step_by(4).map(Value::Int).collect(),
            ),
            Self::new(
                "order of locals",
                "The loop counter is left to the compiler, or held above or below the array on both sides.",
                "counter",
                words(&["free", "above", "below"]),
            ),
        ]
    }

    /// A level's name in a report.
    pub fn label(&self, value: &Value) -> String {
        match (self.param, value.as_int()) {
            ("dummy", Some(ints)) => Bytes(4 * ints as u64).to_string(),
            ("lines", Some(lines)) => Bytes(lines as u64 * LINE).to_string(),
            (param, _) => format!("{param} {value}"),
        }
    }
}

impl StudyPlan {
    /// The sweep that varies these factors and no others. It is unoptimised, as the published
    /// speed-ups were.
    pub fn spec(&self, name: &str, factors: &[&Factor]) -> Spec {
        let mut profiles = vec!["ssp-strong".to_owned()];
        if factors.iter().any(|factor| factor.param == "dummy") {
            profiles.push(WITH_PROBES.to_owned());
        }
        let has_large_frames = factors.iter().any(|factor| factor.param == "lines");
        let with_probes = OwnProfile {
            extends: Some("ssp-strong+clash".to_owned()),
            baseline: Some("clash".to_owned()),
            ..OwnProfile::default()
        };
        Spec {
            name: Some(name.to_owned()),
            generator: Some("factors".to_owned()),
            compilers: self.compilers.clone(),
            opt: vec![Opt::O0],
            profiles,
            effort: self.effort,
            // A frame larger than the last cache takes milliseconds a call.
            max_passes: (self.effort == Effort::Precise).then_some(if has_large_frames {
                12
            } else {
                64
            }),
            seed: Some(self.seed),
            params: factors
                .iter()
                .map(|factor| (factor.param.to_owned(), Values::List(factor.values.clone())))
                .collect(),
            profile: [(WITH_PROBES.to_owned(), with_probes)].into(),
            ..Spec::default()
        }
    }
}

fn numbers(values: &[i64]) -> Vec<Value> {
    values.iter().copied().map(Value::Int).collect()
}

fn words(values: &[&str]) -> Vec<Value> {
    values.iter().map(|&word| Value::Text(word.to_owned())).collect()
}
