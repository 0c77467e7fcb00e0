//! A variant's samples, layout by layout.

use crate::chart::{Figure, Pane, Quantity, Series, Theme};
use model::sweep::row::Interval;
use model::sweep::variant::Samples;

/// More dots than this hide each other, and swell the page.
pub const MOST_LAYOUTS: usize = 512;

fn series((name, samples): &(&str, &Samples)) -> Series {
    let times = samples.ns.iter().take(MOST_LAYOUTS).map(|&ns| Interval::around(ns.into(), 0.0));
    Series { name: (*name).to_owned(), points: (1..).map(f64::from).zip(times).collect() }
}

fn ranked_series(side: &(&str, &Samples)) -> Series {
    let mut sorted = series(side);
    sorted.points.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
    for (rank, point) in (1..).zip(&mut sorted.points) {
        point.0 = rank.into();
    }
    sorted
}

fn pane(title: &str, x_title: &str, series: Vec<Series>) -> Pane {
    Pane {
        title: title.to_owned(),
        x_title: x_title.to_owned(),
        levels: Vec::new(),
        y_title: "median time".to_owned(),
        y: Quantity::Time,
        series,
    }
}

/// Each side has a name and its samples.
pub fn figure(sides: &[(&str, &Samples)], baseline: &str) -> Figure {
    let panes = vec![
        pane("As they were timed", "layout", sides.iter().map(series).collect()),
        pane(
            "From fastest to slowest",
            "rank of the layout",
            sides.iter().map(ranked_series).collect(),
        ),
    ];
    Figure { panes, baseline: Some(baseline.to_owned()), theme: Theme::Light }
}
