//! What the terminal shows of a sweep.

use crate::rig;
use coalmine_engine::executor::fake::Fake;
use report::{Format, summary};

#[tokio::test]
async fn the_summary_fits_a_screen_however_many_curves_there_are() {
    let rig = rig(Fake::planting("ssp-all", 3.0)).await;
    let spec = "profiles = ['ssp-strong', 'ssp-all', 'lto']\ngenerator = 'dummy'
        params = { n = { from = 1, to = 12 }, dummy = { from = 1, to = 12 } }";
    let found = rig.sweep(spec).await.summary;
    let brief = summary::brief(&found);
    assert!(brief.lines().count() <= 40, "{brief}");
    assert!(brief.lines().all(|line| line.chars().count() <= 120), "{brief}");
    assert!(brief.contains(&format!("coalmine show {} --all", found.sweep.job.id)), "{brief}");
    assert!(summary::whole(&found, Format::Table).lines().count() > 36);
}
