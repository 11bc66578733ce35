//! Gets each output from the real binary, and reads tables back out of it.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use regex::Regex;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::capture::capture_with_every_table;
use crate::html::page_with_urls_of;
use crate::run::*;
use crate::support::terminal::PseudoTerminal;

/// A row's cells by their headings. An empty cell has an empty text.
pub(super) type ShownRow = HashMap<String, String>;

/// The capture in a file, and the JSON report that every other output is held to.
pub(super) struct Outputs {
    file: NamedTempFile,
    pub report: Value,
}

impl Outputs {
    pub(super) fn new() -> Outputs {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, capture_with_every_table().pcapng()).unwrap();
        let report = json_of(&["analyze", file.path().to_str().unwrap(), "--json"], b"");
        Outputs { file, report }
    }

    /// What `wirelab analyze` prints with these flags.
    pub(super) fn analyze(&self, flags: &[&str]) -> String {
        stdout_of(&[&["analyze", self.file.path().to_str().unwrap()], flags].concat(), b"")
    }

    pub(super) fn page(&self) -> String {
        page_with_urls_of(&capture_with_every_table())
    }

    /// The UI's screen after `keys`, on a terminal that has room for every column and row.
    ///
    /// `awaited` is some text that appears only once the view has been drawn.
    #[track_caller]
    pub(super) fn screen(&self, keys: &str, awaited: &str) -> String {
        let mut terminal =
            PseudoTerminal::run("exec \"$0\" \"$1\"", &[WIRELAB, self.file.path().to_str().unwrap()]);
        // The last tab appears with the last frames, so the whole capture has been analyzed by then.
        terminal.resize(200, 90).shows("9 Route");
        terminal.press(keys).screen_with(awaited)
    }
}

/// Some text of a line, and the columns of the screen that it takes.
struct PlacedText {
    text: String,
    columns: Range<usize>,
}

/// The cells of a line, which at least two spaces separate.
fn cells_of(line: &str) -> Vec<PlacedText> {
    let mut cells = Vec::new();
    let mut column = 0;
    for part in line.split("  ") {
        let len = part.chars().count();
        let text = part.trim().trim_end_matches(['▴', '▾']);
        if !text.is_empty() {
            cells.push(PlacedText { text: text.to_owned(), columns: column..column + len });
        }
        column += len + 2;
    }
    cells
}

/// The rows of the first table in `text` whose first column has this heading.
///
/// A cell belongs to the heading that it stands under. The table ends at a line with no cell under the first heading,
/// or with only one cell. The endpoints under a service are skipped.
pub(super) fn aligned_table(text: &str, first_heading: &str) -> Vec<ShownRow> {
    let is_headings = |cells: &Vec<PlacedText>| cells.len() > 2 && cells[0].text == first_heading;
    let mut lines = text.lines().map(cells_of).skip_while(|cells| !is_headings(cells));
    let Some(headings) = lines.next() else { return Vec::new() };

    let mut rows = Vec::new();
    for cells in lines.filter(|cells| cells.first().is_none_or(|cell| !cell.text.starts_with('·'))) {
        let mut row = ShownRow::new();
        for heading in &headings {
            let is_under = |cell: &&PlacedText| {
                cell.columns.start < heading.columns.end && heading.columns.start < cell.columns.end
            };
            let cell = cells.iter().find(is_under);
            row.insert(heading.text.clone(), cell.map(|cell| cell.text.clone()).unwrap_or_default());
        }
        if cells.len() < 2 || row[first_heading].is_empty() {
            break;
        }
        rows.push(row);
    }
    rows
}

/// The part of the text report from the heading `title` to the next empty line.
pub(super) fn text_section<'a>(report: &'a str, title: &str) -> &'a str {
    let heading = format!("{title}  ");
    report.split("\n\n").find(|section| section.starts_with(&heading)).unwrap_or_default()
}

/// The page's `<section>` that is headed `title`.
pub(super) fn page_section<'a>(page: &'a str, title: &str) -> &'a str {
    let heading = format!("<h2>{title} <");
    page.split("<section").find(|section| section.contains(&heading)).unwrap_or_default()
}

/// The rows of the first `<table>` in `html`.
pub(super) fn html_table(html: &str) -> Vec<ShownRow> {
    let cell = Regex::new("(?s)<t[hd](?: [^>]*)?>(.*?)</t[hd]>").unwrap();
    let texts_in =
        |row: &str| -> Vec<String> { cell.captures_iter(row).map(|found| html_text(&found[1])).collect() };
    let table = html.split("</table>").next().unwrap();
    let mut rows = table.split("<tr").skip(1).map(texts_in);
    let Some(headings) = rows.next() else { return Vec::new() };
    rows.map(|cells| headings.iter().cloned().zip(cells).collect()).collect()
}

/// The text that a browser shows for `html`, with two spaces after each cell and a line for each row or paragraph.
pub(super) fn html_text(html: &str) -> String {
    let mut text = String::new();
    let mut parts = html.split('<');
    text.extend(parts.next());
    for part in parts {
        let Some((tag, after_tag)) = part.split_once('>') else { continue };
        match tag {
            "/td" | "/th" | "/dt" => text.push_str("  "),
            "/tr" | "/dd" | "/p" | "/h2" | "/h3" => text.push('\n'),
            _ => {}
        }
        text.push_str(after_tag);
    }
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

/// The cells after `label` on the first line of `text` that starts with it.
#[track_caller]
pub(super) fn cells_after(text: &str, label: &str) -> Vec<String> {
    for line in text.lines() {
        if let [first, rest @ ..] = &cells_of(line)[..]
            && first.text == label
        {
            return rest.iter().map(|cell| cell.text.clone()).collect();
        }
    }
    panic!("no line starts with {label:?} in:\n{text}");
}
