//! The view of a sweep's page, which lives in its address.

use crate::api::query::{ChartParams, Query};
use crate::pairs::Pairs;
use model::input::InputError;
use model::subject::param::Value;
use model::sweep::filter::{Column, Filter, SortOrder, Zoom};
use report::chart::View;

/// What the API's chart routes take too.
const CHART: &[&str] =
    &["x", "scale", "unit", "panels", "kind", "y", "from", "to", "hide", "screen"];
/// These filter the charts and the table alike, as does each `at.NAME`.
const PANELS: &[&str] = &["compiler", "opt"];
const ROWS: &[&str] = &["profile", "status", "verdict"];
const AT: &str = "at.";

pub struct Address {
    pub pairs: Pairs,
    pub view: View,
    pub filter: Filter,
    pub order: SortOrder,
    /// The table's page, from 0.
    pub page: u32,
}

/// Whether it is a number with commas between its thousands, as the page itself writes them.
fn is_grouped(text: &str) -> bool {
    text.replace(',', "")
        .trim()
        .parse()
        .is_ok_and(|number| model::units::count(number) == text.trim())
}

/// The parameter and value of an `at.NAME=VALUE`.
fn param_filter((name, value): &(String, String)) -> Option<(String, Value)> {
    Some((name.strip_prefix(AT)?.to_owned(), Value::Text(value.trim().to_owned())))
}

fn is_carried(name: &str, is_for_table: bool) -> bool {
    match name {
        "page" | "screen" => false,
        "hide" | "sort" | "order" => true,
        _ => ROWS.contains(&name) != is_for_table,
    }
}

impl Address {
    pub fn read(query: Option<String>) -> Result<Self, InputError> {
        let mut pairs = Pairs::of_form(query.unwrap_or_default().as_bytes());
        for (name, value) in &mut pairs.0 {
            if (["from", "to"].contains(&name.as_str()) || name.starts_with(AT))
                && is_grouped(value)
            {
                *value = value.replace(',', "");
            }
        }
        let named = pairs
            .0
            .iter()
            .filter(|(name, _)| [CHART, PANELS, ROWS].concat().contains(&name.as_str()));
        let Query::<ChartParams>(mut filter, chart) =
            Query::read(&Pairs(named.cloned().collect()).encoded())?;
        filter.params = pairs.0.iter().filter_map(param_filter).collect();
        let by = pairs.words::<Column>("sort")?.and_then(|columns| columns.first().copied());
        let order = SortOrder {
            by: by.unwrap_or(Column::Point),
            is_descending: pairs.get("order") == "desc",
        };
        let page = pairs.number("page", model::limits::VARIANTS as u32)?.unwrap_or(0);
        let view = View::from(chart);
        filter.hidden.clone_from(&view.hidden);
        Ok(Self { pairs, view, filter, order, page })
    }

    /// Charts keep every profile, which the legend toggles, and the whole of their x-axis.
    pub fn chart_filter(&self, swept: Option<&String>) -> Filter {
        let Filter { compilers, opts, mut params, .. } = self.filter.clone();
        params.retain(|name, _| Some(name) != self.view.x.as_ref().or(swept));
        Filter { compilers, opts, params, ..Filter::default() }
    }

    /// This address with some values changed. An empty one is removed.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let mut pairs = self.pairs.clone();
        pairs.0.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        for (name, value) in changes.iter().filter(|(_, value)| !value.is_empty()) {
            pairs.push(name, value);
        }
        format!("?{}", pairs.encoded())
    }

    pub fn at(&self, name: &str, number: impl ToString) -> String {
        self.with(&[(name, &number.to_string())])
    }

    pub fn unzoomed(&self) -> String {
        self.with(&[("from", ""), ("to", ""), ("page", "")])
    }

    pub fn only_failures(&self, status: impl ToString) -> String {
        self.with(&[
            ("status", &status.to_string()),
            ("verdict", ""),
            ("profile", ""),
            ("hide", ""),
            ("from", ""),
            ("to", ""),
            ("page", ""),
        ])
    }

    pub fn toggling(&self, series: &str) -> String {
        let mut hidden = self.view.hidden.clone();
        match hidden.iter().position(|known| known == series) {
            Some(index) => drop(hidden.remove(index)),
            None => hidden.push(series.to_owned()),
        }
        self.with(&[("hide", &hidden.join(",")), ("page", "")])
    }

    /// `ascending` or `descending`, if the table is sorted by this column.
    pub fn direction(&self, column: &Column) -> Option<&'static str> {
        let order = Some(self.order).filter(|order| order.by == *column)?;
        Some(if order.is_descending { "descending" } else { "ascending" })
    }

    pub fn sorting(&self, column: &Column) -> String {
        let order = if self.direction(column) == Some("ascending") { "desc" } else { "" };
        self.with(&[("sort", &column.to_string()), ("order", order), ("page", "")])
    }

    /// The query with which the API gives the table's rows.
    pub fn rows_query(&self) -> String {
        let mut pairs = self.api_query(&[PANELS, ROWS, &["hide"]].concat(), &self.filter);
        let Zoom { param, from, to } = &self.filter.zoom;
        if let Some(name) = param {
            pairs.push("x", name);
        }
        if let Some(from) = from {
            pairs.push("from", from);
        }
        if let Some(to) = to {
            pairs.push("to", to);
        }
        pairs.encoded()
    }

    /// The query with which the API draws these charts.
    pub fn chart_query(&self, swept: Option<&String>) -> String {
        self.api_query(&[PANELS, CHART].concat(), &self.chart_filter(swept)).encoded()
    }

    fn api_query(&self, names: &[&str], filter: &Filter) -> Pairs {
        let mut pairs = self.pairs.clone();
        pairs.0.retain(|(name, _)| names.contains(&name.as_str()));
        for (name, value) in &filter.params {
            pairs.push("at", format!("{name}={value}"));
        }
        pairs
    }

    /// The hidden fields with which one of the page's two forms keeps the other's settings.
    pub fn carried(&self, is_for_table: bool) -> Vec<&(String, String)> {
        self.pairs.0.iter().filter(|(name, _)| is_carried(name, is_for_table)).collect()
    }
}
