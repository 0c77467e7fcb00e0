//! A split as an article.

use crate::article::{self, Article, Block};
use crate::chart::{Forest, NoFigure, Theme, Tree};
use crate::table::Table;
use model::jobs::split::{BundleCosts, Choice, Cost, FlagCost, MemberCost, Split};
use model::sweep::answer::{Answer, AnswerKind};

pub fn article(split: &Split, theme: Theme) -> Article {
    let line = |panel: &BundleCosts, member: &MemberCost| {
        let taken = panel.choice.as_ref().map_or("", |choice| taken(choice, &member.name));
        [
            panel.opt.with(&panel.compiler),
            member.name.clone(),
            member.alone.describe(),
            member.left_out.describe(),
            taken.to_owned(),
        ]
    };
    let lines = split
        .panels
        .iter()
        .flat_map(|panel| panel.members.iter().map(move |member| (panel, member)))
        .flat_map(|(panel, member)| {
            let of_flag = |one: &FlagCost| {
                let name = format!("{}: {}", member.name, one.flag);
                [
                    panel.opt.with(&panel.compiler),
                    name,
                    one.alone.describe(),
                    String::new(),
                    String::new(),
                ]
            };
            std::iter::once(line(panel, member)).chain(member.flags.iter().map(of_flag))
        });
    let mut table =
        Table::new(["compiler", "member", "added alone [95%]", "left out [95%]", "taken"], lines);
    if split.budget_pct.is_none() {
        std::iter::once(&mut table.header).chain(&mut table.rows).for_each(|line| drop(line.pop()));
    }
    let answer = |line: &str| Answer::new(AnswerKind::Result, line.to_owned());
    let sentences = match &split.sentences[..] {
        [] => std::slice::from_ref(&split.headline),
        apart => apart,
    };
    let mut blocks = vec![Block::Answers(sentences.iter().map(|one| answer(one)).collect())];
    blocks.extend(
        split.panels.iter().map(|panel| Block::Chart(Box::new(forest(split, panel, theme)))),
    );
    blocks.push(Block::Table(table));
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
    let tree = |label: &str, cost: &Cost| Tree {
        unit: "%",
        label: label.to_owned(),
        series: label.to_owned(),
        pct: cost.pct.ok_or_else(|| NoFigure(cost.describe())),
    };
    let each = |cost: fn(&MemberCost) -> &Cost| {
        panel.members.iter().map(|member| tree(&member.name, cost(member))).collect()
    };
    let taken = panel.choice.iter().filter(|choice| choice.sweep.is_some()).map(|choice| {
        let label = if choice.is_recommended() { "those taken" } else { "those tried" };
        tree(label, &choice.measured)
    });
    Forest {
        title: format!("{} with {}", split.profile, panel.opt.with(&panel.compiler)),
        x_title: format!(
            "mean overhead, with 95% intervals{}",
            if split.budget_pct.is_some() { "; the budget is dashed" } else { "" }
        ),
        groups: vec![
            (
                "together".to_owned(),
                std::iter::once(tree("all members", &panel.whole)).chain(taken).collect(),
            ),
            ("added alone".to_owned(), each(|member| &member.alone)),
            ("left out".to_owned(), each(|member| &member.left_out)),
        ],
        limit: split.budget_pct,
        theme,
    }
}
