//! `doctor`: what this host is, and what it can measure.

use crate::args::Global;
use crate::exit::Exit;
use crate::{output, signals};
use engine::doctor;
use model::host::Host;
use model::sweep::build::Ability;
use model::sweep::finding::Warning;
use report::table::Table;
use report::text;
use serde::Serialize;

#[derive(Serialize)]
struct Diagnosis {
    host: Host,
    database: String,
    compilers: Vec<Ability>,
    resolution: Vec<doctor::Resolution>,
    warnings: Vec<Warning>,
}

pub async fn doctor(global: &Global) -> anyhow::Result<Exit> {
    let lacks = doctor::lacks();
    anyhow::ensure!(lacks.is_empty(), "to measure, this host needs {}", lacks.join(" and "));
    let cancel = signals::stop()?;
    output::say("Trying each compiler, and timing controls, takes some seconds.");
    let (compilers, (resolution, warnings)) = engine::blocking(move || {
        let compilers = doctor::abilities(&cancel)?;
        let measured = if compilers.is_empty() {
            Default::default()
        } else {
            doctor::resolution(&cancel, &|| output::say(crate::progress::WAITING))?
        };
        anyhow::Ok((compilers, measured))
    })
    .await?;
    let diagnosis = Diagnosis {
        host: doctor::host(),
        database: global.database()?.display().to_string(),
        compilers,
        resolution,
        warnings,
    };
    output::table(global.format(), &diagnosis, Table::new(["doctor", ""], lines(&diagnosis)))?;
    anyhow::ensure!(
        !diagnosis.compilers.is_empty(),
        "no C compiler was found on PATH; install GCC or Clang"
    );
    Ok(Exit::Done)
}

fn lines(diagnosis: &Diagnosis) -> Vec<[String; 2]> {
    let mut lines: Vec<[String; 2]> =
        diagnosis.host.facts().into_iter().map(|(name, fact)| [name.to_owned(), fact]).collect();
    lines.push(["database".to_owned(), diagnosis.database.clone()]);
    for Ability { compiler, unsupported, left_out } in &diagnosis.compilers {
        lines.push([compiler.name.clone(), compiler.version.clone()]);
        let lacking =
            unsupported.iter().map(|(profile, reason)| format!("no `{profile}`: {reason}"));
        let partial = left_out
            .iter()
            .map(|(bundle, members)| format!("`{bundle}` goes without {}", members.join(", ")));
        lines.extend(
            lacking.chain(partial).map(|line| [String::new(), text::shortened(&line, 140)]),
        );
    }
    lines
        .extend(diagnosis.resolution.iter().map(|found| ["resolves".to_owned(), found.describe()]));
    lines.extend(
        diagnosis.warnings.iter().map(|warning| ["warning".to_owned(), warning.text.clone()]),
    );
    lines
}
