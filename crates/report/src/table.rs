//! Small tables, for a terminal, Markdown or CSV.

use crate::{Format, text};

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self {
            header: header.map(String::from).to_vec(),
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }

    /// `Format::Json` gives a plain table, as JSON is written from the data and not from tables.
    pub fn render(&self, format: Format) -> String {
        let lines = std::iter::once(&self.header).chain(&self.rows);
        match format {
            Format::Csv => csv_lines(
                lines.map(|line| line.iter().map(|cell| text::spreadsheet(cell)).collect()),
            ),
            Format::Markdown => {
                markdown_header(&self.header)
                    + &self.rows.iter().map(|row| markdown_line(row)).collect::<String>()
            }
            Format::Table | Format::Json => {
                let mut table = comfy_table::Table::new();
                table.load_preset(comfy_table::presets::NOTHING);
                table.add_rows(lines.map(|line| line.iter().map(|cell| text::plain(cell))));
                for column in table.column_iter_mut() {
                    column.set_padding((0, 2));
                }
                table.trim_fmt() + "\n"
            }
        }
    }
}

/// A cell that is empty where there is no value.
pub(crate) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn csv_lines(lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for line in lines {
        writer.write_record(line).expect("the lines are equally long");
    }
    String::from_utf8(writer.into_inner().expect("writing to memory cannot fail"))
        .expect("the cells are UTF-8")
}

pub(crate) fn markdown_header(header: &[String]) -> String {
    format!("{}|{}\n", markdown_line(header), "---|".repeat(header.len()))
}

pub(crate) fn markdown_line(cells: &[String]) -> String {
    let escaped: Vec<_> = cells.iter().map(|cell| text::markdown(cell)).collect();
    format!("| {} |\n", escaped.join(" | "))
}
