//! A split as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Forest, ForestRow, Theme};
use crate::table::Table;
use model::jobs::split::{BundleCosts, Choice, Split};
use model::sweep::answer::{Answer, AnswerKind};

/// A line for each member, followed by one for each of its flags.
fn table(split: &Split) -> Table {
    let mut lines = Vec::new();
    for panel in &split.panels {
        let compiler = panel.opt.with(&panel.compiler);
        for member in &panel.members {
            let taken = panel.choice.as_ref().map_or("", |choice| taken(choice, &member.name));
            lines.push([
                compiler.clone(),
                member.name.clone(),
                member.alone.describe(),
                member.left_out.describe(),
                taken.to_owned(),
            ]);
            for cost in &member.flags {
                let name = format!("{}: {}", member.name, cost.flag);
                lines.push([
                    compiler.clone(),
                    name,
                    cost.alone.describe(),
                    String::new(),
                    String::new(),
                ]);
            }
        }
    }
    let mut table =
        Table::new(["compiler", "member", "added alone [95%]", "left out [95%]", "taken"], lines);
    // Members are only taken to fit a budget.
    if split.budget_pct.is_none() {
        table.header.pop();
        for row in &mut table.rows {
            row.pop();
        }
    }
    table
}

pub fn article(split: &Split, theme: Theme) -> Article {
    let sentences = match &split.sentences[..] {
        [] => std::slice::from_ref(&split.headline),
        sentences => sentences,
    };
    let answers = sentences.iter().map(|text| Answer::new(AnswerKind::Result, text.clone()));
    let mut blocks = vec![Block::Answers(answers.collect())];
    blocks.extend(
        split.panels.iter().map(|panel| Block::Chart(Box::new(forest(split, panel, theme)))),
    );
    blocks.push(Block::Table(table(split)));
    blocks.push(Block::Text("Added alone is over the baseline. Left out is the rest over the whole bundle, so a saving is negative. Each interval holds on its own, not all at once.".to_owned()));
    for panel in &split.panels {
        let compiler = panel.opt.with(&panel.compiler);
        blocks.push(Block::Text(format!(
            "Sweep {} has each benchmark with {compiler}.",
            panel.sweep
        )));
        if let Some(flags) =
            panel.choice.as_ref().filter(|one| one.is_recommended()).and_then(to_add)
        {
            blocks.extend([
                Block::Text(format!("To add for the members taken, with {compiler}:")),
                Block::Log(flags),
            ]);
        }
    }
    blocks.extend(article::warnings(&split.warnings));
    Article { title: format!("{}, member by member", split.profile), blocks }
}

fn taken(choice: &Choice, member: &String) -> &'static str {
    if !choice.is_recommended() {
        "cannot tell"
    } else if choice.members.contains(member) {
        "yes"
    } else {
        "no"
    }
}

/// Splits that were stored before there were two variables have one list.
fn to_add(choice: &Choice) -> Option<String> {
    let variables = choice.cflags.as_ref().zip(choice.ldflags.as_ref());
    variables
        .map(|(cflags, ldflags)| format!("CFLAGS += {cflags}\nLDFLAGS += {ldflags}"))
        .or(choice.flags.clone())
}

fn forest(split: &Split, panel: &BundleCosts, theme: Theme) -> Forest {
    let mut together = vec![ForestRow::of_cost("all members", &panel.whole)];
    if let Some(choice) = panel.choice.as_ref().filter(|choice| choice.sweep.is_some()) {
        let label = if choice.is_recommended() { "those taken" } else { "those tried" };
        together.push(ForestRow::of_cost(label, &choice.measured));
    }
    let alone = panel.members.iter().map(|member| ForestRow::of_cost(&member.name, &member.alone));
    let left_out =
        panel.members.iter().map(|member| ForestRow::of_cost(&member.name, &member.left_out));
    Forest {
        title: format!("{} with {}", split.profile, panel.opt.with(&panel.compiler)),
        x_title: format!(
            "mean overhead, with 95% intervals{}",
            if split.budget_pct.is_some() { "; the budget is dashed" } else { "" }
        ),
        groups: vec![
            ("together".to_owned(), together),
            ("added alone".to_owned(), alone.collect()),
            ("left out".to_owned(), left_out.collect()),
        ],
        limit: split.budget_pct,
        theme,
    }
}
