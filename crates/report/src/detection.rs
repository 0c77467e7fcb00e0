//! The matrix of bugs and profiles, the trade-off and the protectors' thresholds, as an article.

use crate::article::{Article, Block};
use crate::chart::{Dot, Matrix, Scatter, Square, Theme};
use crate::table::{Table, or_empty};
use indexmap::{IndexMap, IndexSet};
use model::jobs::detect::{BugOutcome, Cell, CostSource, Detection, Score, Threshold};
use model::profile::Opt;
use model::sweep::answer::{Answer, AnswerKind};
use model::units::{joined, listed};

type CompilerLevel<'a> = (&'a str, Opt);

/// Profiles side by side in one table or picture.
const MOST_COLUMNS: usize = 6;

fn title((compiler, opt): CompilerLevel<'_>) -> String {
    opt.with(compiler)
}

/// A sentence for each compiler and level, and one for each profile with exemptions.
fn sentences(found: &Detection) -> Vec<String> {
    let exempting: IndexSet<String> = found.profiles.iter().filter_map(exemptions).collect();
    panels(found).map(|(panel, scores)| sentence(found, panel, &scores)).chain(exempting).collect()
}

fn profiles_where(scores: &[&Score], test: impl Fn(&Score) -> bool) -> String {
    listed(scores.iter().filter(|score| test(score)).map(|score| score.profile.clone()))
}

fn sentence(found: &Detection, panel: CompilerLevel<'_>, scores: &[&Score]) -> String {
    let best = profiles_where(scores, |score| score.best);
    let most = scores.iter().filter_map(|score| score.stopped).max();
    let verdict = if !best.is_empty() {
        format!("the best trade-offs of cost against bugs stopped are {best}")
    } else if let Some(stopped) = most {
        format!(
            "the most that a profile stops is {stopped} of {} bugs: {}",
            found.bugs.len(),
            profiles_where(scores, |score| score.stopped == most)
        )
    } else {
        "no profile is supported".to_owned()
    };
    let mut sentence = format!("With {}, {verdict}.", title(panel));
    let failed = profiles_where(scores, |score| {
        score.cost.as_ref().is_some_and(|cost| cost.failure.is_some())
    });
    if !failed.is_empty() {
        sentence += &format!(" The sweep failed under {failed}.");
    }
    sentence
}

fn exemptions(score: &Score) -> Option<String> {
    if score.exempt.is_empty() {
        return None;
    }
    Some(format!(
        "{} exempts some functions from {}, so it is credited only with the bugs that it stops in those too.",
        score.profile,
        joined(score.exempt.iter().map(ToString::to_string))
    ))
}

pub fn headline(found: &Detection) -> String {
    sentences(found).join(" ")
}

/// Those that stop most come first.
fn ranking(found: &Detection) -> Table {
    let mut totals = IndexMap::<&str, u32>::new();
    for score in &found.profiles {
        let most = totals.entry(&score.profile).or_default();
        *most = score.stopped.unwrap_or(0).max(*most);
    }
    totals.sort_by(|_, a, _, b| b.cmp(a));
    let panels: Vec<_> = panels(found).collect();
    let mut rows = Vec::new();
    for profile in totals.into_keys() {
        let mut row = vec![profile.to_owned()];
        for (_, scores) in &panels {
            let score = scores.iter().find(|score| score.profile == profile);
            row.push(match score.and_then(|score| score.stopped) {
                Some(stopped) => format!("{stopped} of {}", found.bugs.len()),
                None => "unsupported".to_owned(),
            });
        }
        rows.push(row);
    }
    let columns = panels.iter().map(|(panel, _)| format!("stopped with {}", title(*panel)));
    Table { header: std::iter::once("profile".to_owned()).chain(columns).collect(), rows }
}

fn words(cell: &Cell) -> String {
    match (cell.outcome, &cell.by) {
        (Some(BugOutcome::Detected), Some(by)) => format!("detected: {by}"),
        (Some(outcome), _) => outcome.to_string(),
        (None, _) => "unknown".to_owned(),
    }
}

fn square(cell: &Cell) -> Square {
    let colour = match cell.outcome {
        Some(BugOutcome::Detected) => 0,
        Some(BugOutcome::Neutralised) => 2,
        _ => 4,
    };
    Square { text: words(cell), shade: cell.stopped.then_some((colour, 0.6)) }
}

fn matrix(found: &Detection, panel: CompilerLevel<'_>, scores: &[&Score], theme: Theme) -> Block {
    let mut columns: Vec<Vec<&Cell>> = Vec::new();
    for score in scores {
        let in_panel = found.cells.iter().filter(|cell| (&*cell.compiler, cell.opt) == panel);
        columns.push(in_panel.filter(|cell| cell.profile == score.profile).collect());
    }
    let mut rows = Vec::new();
    for (index, bug) in found.bugs.iter().enumerate() {
        let squares = columns.iter().map(|cells| cells.get(index).copied().map(square));
        rows.push((bug.name.clone(), squares.collect()));
    }
    let totals = scores.iter().map(|score| Some(Square::grey(score.stopped?.to_string())));
    rows.push(("stopped".to_owned(), totals.collect()));
    Block::Matrix(Matrix {
        title: format!("What became of each bug, with {}", title(panel)),
        caption: "A crash counts as stopped, but for bugs whose harm is the crash itself."
            .to_owned(),
        columns: scores.iter().map(|score| score.profile.clone()).collect(),
        rows,
        theme,
    })
}

fn cost_words(score: &Score) -> String {
    let Some(cost) = &score.cost else { return "not measured".to_owned() };
    let at = cost.at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
    match (&cost.failure, cost.overhead_pct) {
        (Some(failure), _) => format!("failed: {failure}"),
        (None, Some(pct)) => format!("{} over {}{at}", pct.describe("%"), cost.baseline),
        (None, None) if cost.baseline == score.profile => "baseline".to_owned(),
        (None, None) => format!("same code{at}"),
    }
}

fn dot(score: &Score, source: &CostSource) -> Option<Dot> {
    let cost = score.cost.as_ref()?;
    let remark = if cost.baseline == score.profile {
        " (baseline)".to_owned()
    } else if cost.baseline != source.baseline {
        format!(" (over {})", cost.baseline)
    } else if cost.overhead_pct.is_none() {
        " (same code)".to_owned()
    } else {
        String::new()
    };
    let at = cost.at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
    Some(Dot {
        label: format!("{}{at}{remark}", score.profile),
        pct: score.price()?,
        height: score.stopped?,
        is_best: score.best,
    })
}

fn tradeoff_row(score: &Score) -> [String; 4] {
    [
        score.profile.clone(),
        score.stopped.unwrap_or_default().to_string(),
        cost_words(score),
        if score.best { "best" } else { "" }.to_owned(),
    ]
}

fn tradeoff(
    found: &Detection,
    source: &CostSource,
    panel: CompilerLevel<'_>,
    scores: &[&Score],
    theme: Theme,
) -> [Block; 2] {
    let scatter = Scatter {
        title: format!("What each profile costs and stops: {}, {}", source.name, title(panel)),
        caption: format!(
            "Coloured: the best trade-offs. Bars: 95% intervals. Costs on {}. The bugs are examples, not a measure of risk.",
            source.cpu
        ),
        x_title: format!("mean overhead over {}", source.baseline),
        y_title: format!("bugs stopped, of {}", found.bugs.len()),
        dots: scores.iter().filter_map(|score| dot(score, source)).collect(),
        theme,
    };
    [
        Block::Chart(Box::new(scatter)),
        Block::Table(Table::new(
            ["profile", "stopped", "cost", "trade-off"],
            scores.iter().copied().map(tradeoff_row),
        )),
    ]
}

fn threshold_square(threshold: &Threshold) -> Square {
    match threshold.from_elements.zip(threshold.from_bytes) {
        Some((1, _)) => Square { text: "any size".to_owned(), shade: Some((0, 0.8)) },
        Some((elements, bytes)) => {
            Square { text: format!("from [{elements}], {bytes}"), shade: Some((0, 0.2)) }
        }
        None => Square::grey("never"),
    }
}

fn thresholds(all: &[Threshold], panel: CompilerLevel<'_>, theme: Theme) -> Block {
    let mut columns = IndexSet::new();
    let mut rows = IndexMap::<String, Vec<_>>::new();
    for threshold in all.iter().filter(|threshold| (&*threshold.compiler, threshold.opt) == panel) {
        columns.insert(threshold.profile.clone());
        rows.entry(threshold.element.clone()).or_default().push(Some(threshold_square(threshold)));
    }
    Block::Matrix(Matrix {
        title: format!("The local arrays that get a canary, with {}", title(panel)),
        caption: "Read from the machine code, for arrays of 1 to 4,096 elements.".to_owned(),
        columns: columns.into_iter().collect(),
        rows: rows.into_iter().collect(),
        theme,
    })
}

fn panels(found: &Detection) -> impl Iterator<Item = (CompilerLevel<'_>, Vec<&Score>)> {
    let chunks = found.profiles.chunk_by(|a, b| a.compiler_and_level() == b.compiler_and_level());
    chunks.map(|scores| {
        (
            scores[0].compiler_and_level(),
            scores.iter().filter(|score| score.stopped.is_some()).collect(),
        )
    })
}

fn tradeoffs(found: &Detection, theme: Theme) -> Vec<Block> {
    let Some(source) = &found.cost else { return Vec::new() };
    let mut blocks = Vec::new();
    for (panel, scores) in panels(found) {
        blocks.push(Block::Heading(format!(
            "Cost on sweep {}, with {}",
            source.sweep,
            title(panel)
        )));
        blocks.extend(tradeoff(found, source, panel, &scores, theme));
    }
    blocks
}

/// The part that is worth a picture of its own: the trade-off, where there are costs.
pub fn picture(found: &Detection, theme: Theme) -> Article {
    match found.cost {
        Some(_) => Article { title: String::new(), blocks: tradeoffs(found, theme) },
        None => article(found, theme),
    }
}

fn cell_row(cell: &Cell) -> [String; 7] {
    [
        cell.bug.clone(),
        cell.profile.clone(),
        cell.compiler.clone(),
        cell.opt.to_string(),
        or_empty(cell.outcome),
        cell.by.clone().unwrap_or_default(),
        cell.stopped.to_string(),
    ]
}

pub fn cells(found: &Detection) -> Table {
    let header = ["bug", "profile", "compiler", "opt", "outcome", "by", "stopped"];
    Table::new(header, found.cells.iter().map(cell_row))
}

pub fn article(found: &Detection, theme: Theme) -> Article {
    let answers = sentences(found).into_iter().map(|text| Answer::new(AnswerKind::Result, text));
    let mut blocks = vec![Block::Answers(answers.collect())];
    blocks.extend(tradeoffs(found, theme));
    if found.cost.is_none() {
        blocks.push(Block::Table(ranking(found)));
    }
    for (panel, mut scores) in panels(found) {
        scores.sort_by_key(|score| std::cmp::Reverse(score.stopped));
        blocks.push(Block::Heading(title(panel)));
        let columns = scores.len().div_ceil(scores.len().div_ceil(MOST_COLUMNS).max(1)).max(1);
        blocks.extend(scores.chunks(columns).map(|scores| matrix(found, panel, scores, theme)));
        blocks.push(thresholds(&found.thresholds, panel, theme));
    }
    blocks.extend(found.profiles.iter().filter_map(|score| {
        let why = crate::text::shortened(score.unsupported.as_ref()?, 200);
        Some(Block::Warning(format!(
            "{} is unsupported with {}: {why}",
            score.profile,
            title(score.compiler_and_level())
        )))
    }));
    blocks.extend(found.cells.iter().filter_map(|cell| {
        Some(Block::Warning(format!(
            "{} under {} with {}: {}",
            cell.bug,
            cell.profile,
            title((&cell.compiler, cell.opt)),
            cell.detail.as_ref()?
        )))
    }));
    let about = found.bugs.iter().map(|bug| [bug.name.clone(), bug.about.clone()]);
    blocks.extend([
        Block::Heading("The bugs".to_owned()),
        Block::Table(Table::new(["bug", "what it does"], about)),
    ]);
    Article { title: "What each profile stops".to_owned(), blocks }
}
