//! A sweep's JSON in databases and archives: one flat object for every kind of subject.
//!
//! Releases have stored this form, so fields may be added, with defaults, and never changed.

use crate::ids::{CompilerId, PerBuild};
use crate::sweep::build::{Build, Compiler};
use crate::sweep::revision::Revision;
use crate::sweep::runs::Survey;
use crate::sweep::slurm::Slurm;
use crate::sweep::source::SourcesJson;
use crate::sweep::spec::Spec;
use crate::sweep::stored::{Harness, Sweep};
use crate::sweep::subject::{GeneratorSubject, ProgramSubject, Subject};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
struct SweepJson {
    spec: Spec,
    generator: String,
    generator_source: String,
    compilers: Vec<Compiler>,
    builds: PerBuild<Build>,
    points: u32,
    chunks: u32,
    params: Vec<String>,
    numeric: Vec<String>,
    swept: Option<String>,
    curve_points: u32,
    varied: Vec<String>,
    harness: Harness,
    #[serde(flatten)]
    sources: SourcesJson,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<Revision>,
    #[serde(default)]
    survey: Option<Survey>,
    #[serde(default)]
    slurm: Option<Slurm>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    imported: bool,
}

impl From<Sweep> for SweepJson {
    fn from(mut sweep: Sweep) -> Self {
        let compilers = sweep.listed_compilers();
        // In this form every build names a compiler, so those of `versus` name the placeholder.
        for build in &mut sweep.builds {
            build.compiler.get_or_insert(CompilerId::new(0));
        }
        let curve_points = sweep.curve_points();
        let (generator, programs) = match sweep.subject {
            Subject::Generator(generator) => (generator, ProgramSubject::default()),
            Subject::Programs(programs) => (GeneratorSubject::default(), programs),
        };
        Self {
            spec: sweep.spec,
            generator: generator.name,
            generator_source: generator.source,
            compilers,
            builds: sweep.builds,
            points: sweep.points,
            chunks: sweep.chunks,
            params: sweep.params,
            numeric: sweep.numeric,
            swept: generator.swept,
            curve_points,
            varied: generator.varied,
            harness: sweep.harness,
            sources: programs.sources.into(),
            revision: programs.revision,
            survey: programs.survey,
            slurm: sweep.slurm,
            notes: sweep.notes,
            imported: sweep.imported,
        }
    }
}

impl From<SweepJson> for Sweep {
    fn from(mut json: SweepJson) -> Self {
        if json.spec.is_versus() {
            // Earlier releases listed a real compiler here. It stays, so that exports are unchanged.
            json.compilers.retain(|compiler| *compiler != Compiler::placeholder());
            for build in &mut json.builds {
                build.compiler = None;
            }
        }
        let subject = if json.spec.is_program() {
            Subject::Programs(ProgramSubject {
                sources: json.sources.into(),
                revision: json.revision,
                survey: json.survey,
            })
        } else {
            Subject::Generator(GeneratorSubject {
                name: json.generator,
                source: json.generator_source,
                swept: json.swept,
                curve_points: json.curve_points,
                varied: json.varied,
            })
        };
        Self {
            spec: json.spec,
            subject,
            compilers: json.compilers.into(),
            builds: json.builds,
            points: json.points,
            chunks: json.chunks,
            params: json.params,
            numeric: json.numeric,
            harness: json.harness,
            slurm: json.slurm,
            notes: json.notes,
            imported: json.imported,
        }
    }
}

impl Serialize for Sweep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SweepJson::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Sweep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SweepJson::deserialize(deserializer).map(Self::from)
    }
}
