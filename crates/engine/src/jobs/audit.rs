//! The `audit` job: the protections that some files show.

use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::run::{Run, Shortfall, WorkResult};
use crate::{Engine, Result};
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::audit::{Audit, AuditRequest, AuditedFile, Unread};
use model::sweep::answer::{Answer, AnswerKind};
use report::article::Article;
use report::chart::Theme;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub struct AuditInput {
    #[serde(rename = "audit")]
    files: Files,
}

#[derive(Serialize, Deserialize)]
struct Files {
    /// Where relative paths start.
    folder: String,
    paths: Vec<String>,
}

impl JobKind for AuditInput {
    const NAME: &'static str = "audit";
    const TOPIC: Topic = Topic::Benefit;

    type Request = AuditRequest;

    fn read(request: &Field<'_>) -> Result<AuditRequest, InputError> {
        AuditRequest::read(request)
    }

    fn prepare(request: AuditRequest, _preparation: &Preparation) -> Result<Self> {
        let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { files: Files { folder, paths: request.files } })
    }

    fn name(&self) -> String {
        match &self.files.paths[..] {
            [only] => format!("Audit of {only}"),
            all => format!("Audit of {}", model::units::counted(all.len() as u64, "file")),
        }
    }

    fn expected_seconds(&self) -> f64 {
        5.0
    }

    fn needs(&self) -> Needs {
        Needs { reads_files: true, ..Needs::default() }
    }

    fn run(self, run: &Run) -> WorkResult {
        let Files { folder, paths } = self.files;
        let places: Vec<PathBuf> = paths.iter().map(|path| Path::new(&folder).join(path)).collect();
        let read = lab::protection::audit::files(&places, &run.cancel, |share| {
            run.reporter.progress(share);
        })?;
        let mut audit = Audit::default();
        for (path, read) in paths.into_iter().zip(read) {
            match read {
                Ok(file) => audit.files.push(AuditedFile { path, ..file }),
                Err(error) => audit.errors.push(Unread { path, message: error.to_string() }),
            }
        }
        run.finish(&audit, &report::audit::headline(&audit))
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Audit>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Audit>()]
    }
}

impl ShowAsArticle for Audit {
    fn article(&self, theme: Theme) -> Article {
        report::audit::article(self, theme)
    }

    fn answers(&self) -> Vec<Answer> {
        vec![Answer::new(AnswerKind::Result, report::audit::headline(self))]
    }

    fn shortfall(&self) -> Option<Shortfall> {
        let messages = self.errors.iter().map(|error| format!("{}: {}", error.path, error.message));
        (!self.errors.is_empty()).then(|| Shortfall::BadInput(messages.collect()))
    }
}
