//! Tells the user when a job on a stored sweep works on a source that has been edited since.

use crate::Result;
use crate::run::Run;
use lab::program::edited::changed_files;
use model::sweep::Sweep;
use model::sweep::finding::{Warning, WarningKind};
use model::units::listed;
use std::path::Path;

/// One for each program whose folder has changed. They are also announced at once, so that the user
/// can stop a long job.
pub fn changes(run: &Run, sweep: &Sweep, sweep_id: &str) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    for (program, copied) in sweep.spec.program.0.iter().zip(sweep.sources()) {
        let folder = program.source.as_deref().map(Path::new).filter(|source| source.is_dir());
        let (Some(folder), Some(snapshot)) = (folder, &copied.digest) else {
            continue;
        };
        let files = changed_files(folder, snapshot)?;
        if files.is_empty() {
            continue;
        }
        let of = program.name.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        let text = format!(
            "The source{of} has changed since sweep {sweep_id}: {}. This result is about the source as that sweep copied it; for the present one, run the sweep again.",
            listed(files)
        );
        run.reporter.notice(text.clone());
        warnings.push(Warning { kind: WarningKind::Note, text });
    }
    Ok(warnings)
}
