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

    /// JSON is written from the data itself, so it is given as a table here.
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
                table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
                table.trim_fmt() + "\n"
            }
        }
    }
}

pub(crate) fn csv_lines(lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    lines
        .into_iter()
        .for_each(|line| writer.write_record(line).expect("the lines are equally long"));
    String::from_utf8(writer.into_inner().expect("memory takes it all")).expect("text went in")
}

pub(crate) fn markdown_header(header: &[String]) -> String {
    format!("{}|{}\n", markdown_line(header), "---|".repeat(header.len()))
}

pub(crate) fn markdown_line(cells: &[String]) -> String {
    format!(
        "| {} |\n",
        cells.iter().map(|cell| text::markdown(cell)).collect::<Vec<_>>().join(" | ")
    )
}
