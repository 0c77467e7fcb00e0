//! The randomness of a process's regions, as an article.

use crate::article::{Article, Block};
use crate::chart::{Maps, Matrix, Square, Theme};
use crate::table::Table;
use model::jobs::entropy::Entropy;
use model::jobs::odds::USUAL_RATE;
use model::sweep::answer::{Answer, AnswerKind};

pub fn headline(found: &Entropy) -> String {
    let main = ["stack", "heap", "mmap", "library", "executable"];
    let bits: Vec<_> = main
        .iter()
        .filter_map(|name| Some(format!("{name} {:.1}", found.regions.get(*name)?.bits)))
        .collect();
    let guessing = found.regions.get("library").map(|library| {
        // Half of the values are tried on average.
        let seconds = (library.bits.round() - 1.0).exp2().max(1.0) / USUAL_RATE;
        format!(
            " At {USUAL_RATE} guesses a second, a library's address that stays the same is found in {} on average.",
            crate::odds::duration(seconds)
        )
    });
    format!("Random bits: {}.{}", bits.join(", "), guessing.unwrap_or_default())
}

/// The bits of the canary and of a library's address, as `odds` takes them.
pub fn secrets(found: &Entropy) -> [u32; 2] {
    let library = found.regions.get("library").map_or(0.0, |library| library.bits);
    [found.canary.bits.round() as u32, library.round() as u32]
}

fn answers(found: &Entropy) -> Block {
    let [canary, address] = secrets(found);
    let command = format!("coalmine odds --canary-bits {canary} --address-bits {address}");
    let next = Answer::next("see the odds of each way of guessing", command);
    Block::Answers(vec![Answer::new(AnswerKind::Result, headline(found)), next])
}

fn distance_square(found: &Entropy, from: &str, to: &str) -> Option<Square> {
    let bits =
        found.distances.iter().find(|distance| distance.from == from && distance.to == to)?.bits;
    Some(Square { text: format!("{bits:.1}"), shade: (bits > 0.0).then_some((0, bits / 44.0)) })
}

fn distances(found: &Entropy, theme: Theme) -> Matrix {
    let names: Vec<&String> = found.regions.keys().collect();
    let columns = &names[..names.len() - 1];
    let rows = &names[1..];
    Matrix {
        title: "Random bits of the distance between two regions".to_owned(),
        caption: "Where it is 0, one address gives the other away.".to_owned(),
        columns: columns.iter().map(|name| name.replace('_', " ")).collect(),
        rows: rows
            .iter()
            .map(|to| {
                (
                    to.replace('_', " "),
                    columns.iter().map(|from| distance_square(found, from, to)).collect(),
                )
            })
            .collect(),
        theme,
    }
}

fn share_or_not(is_shared: bool) -> &'static str {
    if is_shared { "share" } else { "do not share" }
}

pub fn article(found: &Entropy, theme: Theme) -> Article {
    let regions = found.regions.iter().map(|(name, region)| (name.replace('_', " "), region.bits));
    let rows = regions
        .chain([("canary".to_owned(), found.canary.bits)])
        .map(|(name, bits)| [name, format!("{bits:.1}")]);
    let blocks = vec![
        answers(found),
        Block::Text(format!(
            "From {} under {}, built by {}, on kernel {}. Forked children {} their canary, and {} their layout.",
            model::units::counted(found.starts.into(), "start"),
            found.profile,
            found.compiler,
            found.host.kernel,
            share_or_not(found.fork.shares_canary),
            share_or_not(found.fork.shares_layout),
        )),
        Block::Table(Table::new(["region", "bits"], rows)),
        Block::Chart(Box::new(Maps {
            title: format!("Memory maps under {}", found.profile),
            maps: found.maps.clone(),
            theme,
        })),
        Block::Matrix(distances(found, theme)),
    ];
    Article { title: "Randomness".to_owned(), blocks }
}
