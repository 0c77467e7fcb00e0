//! The odds of guessing, as an article.

use crate::article::{Article, Block};
use crate::chart::{Figure, Pane, Quantity, Series, Theme};
use crate::table::Table;
use model::jobs::odds::{Case, Guesses, Odds, SimulatedCase};
use model::sweep::row::Interval;
use model::units::{count, rounded, trimmed};

fn number(value: f64) -> String {
    match value {
        ..100.0 => trimmed(value),
        ..1e10 => count(value.round() as u64),
        _ => format!("{value:.2e}"),
    }
}

pub(crate) fn duration(seconds: f64) -> String {
    const YEAR: f64 = 365.25 * 86_400.0;
    match seconds {
        ..1.0 => model::units::time(seconds * 1e9),
        ..3600.0 => format!("{} s", number(seconds)),
        ..172_800.0 => format!("{} h", rounded(seconds / 3600.0)),
        ..YEAR => format!("{} days", rounded(seconds / 86_400.0)),
        _ if seconds < 1e4 * YEAR => format!("{} years", number(seconds / YEAR)),
        _ => format!("{:.2e} years", seconds / YEAR),
    }
}

pub fn headline(odds: &Odds) -> String {
    let Case { inherited, renewed, .. } = &odds.cases[0];
    format!(
        "Guessed a byte at a time, a canary of {} bits withstands {} guesses ({}) when it is inherited, and {} ({}) when it is renewed, at {} guesses a second.",
        odds.canary_bits,
        number(inherited.mean),
        duration(inherited.seconds),
        number(renewed.mean),
        duration(renewed.seconds),
        odds.rate
    )
}

fn both(case: &Case) -> [(&'static str, &Guesses); 2] {
    [("inherited", &case.inherited), ("renewed", &case.renewed)]
}

fn series((name, guesses): (&str, &Guesses)) -> Series {
    let points = guesses
        .quantiles
        .iter()
        .map(|at| (at.guesses.max(1.0).log2(), Interval::around(at.chance_pct, 0.0)));
    Series { name: name.to_owned(), points: points.collect() }
}

fn pane(case: &Case) -> Pane {
    Pane {
        title: format!("Guessing {}", case.guessing),
        x_title: "guesses, as a power of two".to_owned(),
        levels: Vec::new(),
        y_title: "chance of success".to_owned(),
        y: Quantity::Percent,
        series: both(case).map(series).into(),
    }
}

fn mean_row(case: &Case) -> [String; 4] {
    [
        case.guessing.to_string(),
        number(case.inherited.mean),
        number(case.renewed.mean),
        case.factor.map_or("-".to_owned(), number),
    ]
}

fn quantile(guesses: &Guesses, chance_pct: f64) -> String {
    guesses.at(chance_pct).map(number).unwrap_or_default()
}

fn distribution_rows(case: &Case) -> [[String; 7]; 2] {
    both(case).map(|(secret, guesses)| {
        [
            case.guessing.to_string(),
            secret.to_owned(),
            quantile(guesses, 10.0),
            quantile(guesses, 50.0),
            quantile(guesses, 99.0),
            duration(guesses.seconds),
            duration(guesses.population_seconds),
        ]
    })
}

fn check_row(check: &SimulatedCase) -> [String; 5] {
    [
        check.guessing.to_string(),
        if check.renewed { "renewed" } else { "inherited" }.to_owned(),
        format!("{:.1}", check.exact_mean),
        format!("{:.1} ± {:.1}", check.simulated_mean, check.standard_error),
        if check.agrees { "yes" } else { "no" }.to_owned(),
    ]
}

pub fn article(odds: &Odds, theme: Theme) -> Article {
    let simulation = &odds.simulation;
    let measured = odds.measured_under.as_ref();
    let blocks = vec![
        Block::lead(headline(odds)),
        Block::Text(format!(
            "The canary has {} random bits and the address {}.{} These are mean guesses. An inherited secret of N values counts as N / 2, as is usual; the exact mean is half a guess more.",
            odds.canary_bits,
            odds.address_bits,
            measured
                .map(|profile| format!(" What was not given was measured here, under {profile}."))
                .unwrap_or_default(),
        )),
        Block::Table(Table::new(
            ["guessing", "inherited", "renewed", "factor"],
            odds.cases.iter().map(mean_row),
        )),
        Block::Heading("Distribution and time".to_owned()),
        Block::Text(format!(
            "The guesses that suffice with each chance. Times are means at {} guesses a second: for one host, and for a population that doubles once in that time to reach {}.",
            odds.rate,
            count(odds.hosts.into())
        )),
        Block::Table(Table::new(
            ["guessing", "secret", "10%", "50%", "99%", "one host", "population"],
            odds.cases.iter().flat_map(distribution_rows),
        )),
        Block::Chart(Box::new(Figure {
            panes: odds.cases.iter().map(pane).collect(),
            baseline: None,
            theme,
        })),
        Block::Heading("Check by simulation".to_owned()),
        Block::Text(format!(
            "{} trials each, on a canary of {} bits and an address of {}, with seed {}. The ± is a standard error.",
            count(simulation.trials.into()),
            simulation.canary_bits,
            simulation.address_bits,
            simulation.seed
        )),
        Block::Table(Table::new(
            ["guessing", "secret", "exact mean", "simulated", "agrees"],
            simulation.checks.iter().map(check_row),
        )),
    ];
    Article { title: "Odds".to_owned(), blocks }
}
