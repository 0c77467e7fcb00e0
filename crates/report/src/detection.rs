//! The matrix of bugs and profiles, the trade-off and the protectors' thresholds, as an article.

use crate::article::{Article, Block};
use crate::chart::{Dot, Matrix, Scatter, Square, Theme};
use crate::table::Table;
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
    let sentence = |(panel, scores): (CompilerLevel<'_>, Vec<&Score>)| {
        let names = |test: &dyn Fn(&Score) -> bool| {
            listed(scores.iter().filter(|score| test(score)).map(|score| score.profile.clone()))
        };
        let best = names(&|score| score.best);
        let failed = names(&|score| score.cost.as_ref().is_some_and(|cost| cost.failure.is_some()));
        let most = scores.iter().filter_map(|score| score.stopped).max();
        let found = match most {
            _ if !best.is_empty() => {
                format!("the best trade-offs of cost against bugs stopped are {best}")
            }
            Some(stopped) => format!(
                "the most that a profile stops is {stopped} of {} bugs: {}",
                found.bugs.len(),
                names(&|score| score.stopped == most)
            ),
            None => "no profile is supported".to_owned(),
        };
        let failed =
            if failed.is_empty() { failed } else { format!(" The sweep failed under {failed}.") };
        format!("With {}, {found}.{failed}", title(panel))
    };
    let exempting: IndexSet<String> = found.profiles.iter().filter_map(exemptions).collect();
    panels(found).map(sentence).chain(exempting).collect()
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
    let row = |profile: &&str| {
        let stopped = |(_, scores): &(_, Vec<&Score>)| {
            let own = scores
                .iter()
                .find(|score| score.profile == *profile)
                .and_then(|score| score.stopped);
            own.map_or("unsupported".to_owned(), |stopped| {
                format!("{stopped} of {}", found.bugs.len())
            })
        };
        std::iter::once((*profile).to_owned()).chain(panels.iter().map(stopped)).collect()
    };
    let columns = panels.iter().map(|(panel, _)| format!("stopped with {}", title(*panel)));
    Table {
        header: std::iter::once("profile".to_owned()).chain(columns).collect(),
        rows: totals.keys().map(row).collect(),
    }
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
    let cells = |score: &Score| {
        found
            .cells
            .iter()
            .filter(|cell| (&*cell.compiler, cell.opt) == panel && cell.profile == score.profile)
            .collect::<Vec<_>>()
    };
    let columns: Vec<Vec<&Cell>> = scores.iter().map(|score| cells(score)).collect();
    let row = |(index, bug): (usize, &model::jobs::detect::Bug)| {
        (
            bug.name.clone(),
            columns.iter().map(|cells| cells.get(index).map(|cell| square(cell))).collect(),
        )
    };
    let total = |score: &&Score| Some(Square { text: score.stopped?.to_string(), shade: None });
    Block::Matrix(Matrix {
        title: format!("What became of each bug, with {}", title(panel)),
        caption: "A crash counts as stopped, but for bugs whose harm is the crash itself."
            .to_owned(),
        columns: scores.iter().map(|score| score.profile.clone()).collect(),
        rows: found
            .bugs
            .iter()
            .enumerate()
            .map(row)
            .chain([("stopped".to_owned(), scores.iter().map(total).collect())])
            .collect(),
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

fn tradeoff(
    found: &Detection,
    source: &CostSource,
    panel: CompilerLevel<'_>,
    scores: &[&Score],
    theme: Theme,
) -> [Block; 2] {
    let dot = |score: &&Score| {
        let cost = score.cost.as_ref()?;
        let remark = match cost.overhead_pct {
            _ if cost.baseline == score.profile => " (baseline)".to_owned(),
            _ if cost.baseline != source.baseline => format!(" (over {})", cost.baseline),
            None => " (same code)".to_owned(),
            Some(_) => String::new(),
        };
        let at = cost.at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
        Some(Dot {
            label: format!("{}{at}{remark}", score.profile),
            pct: score.price()?,
            height: score.stopped?,
            is_best: score.best,
        })
    };
    let row = |score: &&Score| {
        [
            score.profile.clone(),
            score.stopped.unwrap_or_default().to_string(),
            cost_words(score),
            if score.best { "best" } else { "" }.to_owned(),
        ]
    };
    let scatter = Scatter {
        title: format!("What each profile costs and stops: {}, {}", source.name, title(panel)),
        caption: format!(
            "Coloured: the best trade-offs. Bars: 95% intervals. Costs on {}. The bugs are examples, not a measure of risk.",
            source.cpu
        ),
        x_title: format!("mean overhead over {}", source.baseline),
        y_title: format!("bugs stopped, of {}", found.bugs.len()),
        dots: scores.iter().filter_map(dot).collect(),
        theme,
    };
    [
        Block::Chart(Box::new(scatter)),
        Block::Table(Table::new(
            ["profile", "stopped", "cost", "trade-off"],
            scores.iter().map(row),
        )),
    ]
}

fn thresholds(all: &[Threshold], panel: CompilerLevel<'_>, theme: Theme) -> Block {
    let own = || all.iter().filter(|threshold| (&*threshold.compiler, threshold.opt) == panel);
    let square = |threshold: &Threshold| match threshold.from_elements.zip(threshold.from_bytes) {
        Some((1, _)) => Square { text: "any size".to_owned(), shade: Some((0, 0.8)) },
        Some((elements, bytes)) => {
            Square { text: format!("from [{elements}], {bytes}"), shade: Some((0, 0.2)) }
        }
        None => Square { text: "never".to_owned(), shade: None },
    };
    let row = |element: &String| {
        (
            element.clone(),
            own()
                .filter(|threshold| threshold.element == *element)
                .map(|threshold| Some(square(threshold)))
                .collect(),
        )
    };
    Block::Matrix(Matrix {
        title: format!("The local arrays that get a canary, with {}", title(panel)),
        caption: "Read from the machine code, for arrays of 1 to 4,096 elements.".to_owned(),
        columns: own()
            .map(|threshold| threshold.profile.clone())
            .collect::<IndexSet<String>>()
            .into_iter()
            .collect(),
        rows: own()
            .map(|threshold| &threshold.element)
            .collect::<IndexSet<&String>>()
            .into_iter()
            .map(row)
            .collect(),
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
    let section = |(panel, scores): (CompilerLevel<'_>, Vec<&Score>)| {
        [Block::Heading(format!("Cost on sweep {}, with {}", source.sweep, title(panel)))]
            .into_iter()
            .chain(tradeoff(found, source, panel, &scores, theme))
    };
    panels(found).flat_map(section).collect()
}

/// The part that is worth a picture of its own: the trade-off, where there are costs.
pub fn picture(found: &Detection, theme: Theme) -> Article {
    match found.cost {
        Some(_) => Article { title: String::new(), blocks: tradeoffs(found, theme) },
        None => article(found, theme),
    }
}

pub fn cells(found: &Detection) -> Table {
    let row = |cell: &Cell| {
        let outcome = cell.outcome.map(|outcome| outcome.to_string());
        [
            cell.bug.clone(),
            cell.profile.clone(),
            cell.compiler.clone(),
            cell.opt.to_string(),
            outcome.unwrap_or_default(),
            cell.by.clone().unwrap_or_default(),
            cell.stopped.to_string(),
        ]
    };
    Table::new(
        ["bug", "profile", "compiler", "opt", "outcome", "by", "stopped"],
        found.cells.iter().map(row),
    )
}

pub fn article(found: &Detection, theme: Theme) -> Article {
    let answers = sentences(found).into_iter().map(|text| Answer::new(AnswerKind::Result, text));
    let mut blocks = vec![Block::Answers(answers.collect())];
    blocks.extend(tradeoffs(found, theme));
    blocks.extend(found.cost.is_none().then(|| Block::Table(ranking(found))));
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
