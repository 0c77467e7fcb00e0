//! `--max-overhead`.

use crate::exit::Exit;
use crate::output::say;
use analysis::gate::{Gate, Standing};
use engine::Results;
use futures_util::TryStreamExt;

pub async fn judge(results: &Results, limit_pct: f64) -> anyhow::Result<Exit> {
    let mut gate = Gate::new(&results.summary, limit_pct);
    let mut pages = std::pin::pin!(results.rows_from(Default::default(), 0));
    while let Some(rows) = pages.try_next().await? {
        rows.iter().for_each(|row| gate.add(row));
    }
    Ok(announce(gate))
}

pub fn announce(gate: Gate) -> Exit {
    let (standing, sentence) = gate.finish();
    say(report::text::plain(&sentence));
    match standing {
        Standing::Below => Exit::Done,
        Standing::Unclear => Exit::GateCannotTell,
        Standing::NotMeasured => Exit::NotDone,
        Standing::Above => Exit::GateFailed,
    }
}
