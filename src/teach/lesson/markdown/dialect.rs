//! Rewrites a lab file's Markdown as CommonMark with GitHub's tables, in which only the blocks that a lesson has can
//! start.

use super::marks::{BAR, DIAGRAM, LINE_START, PADDING};

const FENCE: &str = "```";
/// CommonMark allows an item's number this many digits.
const MAX_NUMBER_DIGITS: usize = 9;

/// The start of a list item.
pub(super) struct ListItem<'a> {
    /// `None` after a bullet.
    number: Option<u64>,
    text: &'a str,
}

pub(super) fn list_item(line: &str) -> Option<ListItem<'_>> {
    let (marker, text) = line.split_once(' ')?;
    if matches!(marker, "-" | "*" | "+") {
        return Some(ListItem { number: None, text });
    }
    let digits = marker.strip_suffix(['.', ')'])?;
    let is_number = digits.len() <= MAX_NUMBER_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some(ListItem { number: Some(digits.parse().ok().filter(|_| is_number)?), text })
}

/// What the lines so far leave open.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Nothing,
    /// A paragraph whose last line does not announce a list with a colon.
    Paragraph,
    /// A list of bullets, with the number of the item that it follows, if it is inside a numbered list.
    Bullets(Option<u64>),
    /// A numbered list, with the number of its last item.
    Numbers(u64),
}

impl Open {
    /// Whether `line`, which looks like `item`, is one. A wrapped sentence may well have a line that starts with "5. "
    /// or "+ ".
    fn accepts(self, item: &ListItem, line: &str) -> bool {
        match (self, item.number) {
            (Open::Nothing, _) => true,
            (Open::Numbers(last) | Open::Bullets(Some(last)), Some(number)) => {
                number == last + 1 || number == 1
            }
            (_, Some(_)) => false,
            (Open::Paragraph, None) => line.starts_with('-'),
            (_, None) => true,
        }
    }
}

pub(super) fn to_commonmark(text: &str) -> String {
    let mut commonmark = String::new();
    let mut open = Open::Nothing;
    let mut lines = text.lines().peekable();
    while let Some(indented) = lines.next() {
        let line = indented.trim();
        let was_open = std::mem::replace(&mut open, Open::Nothing);
        // The line is trimmed, so a space here has followed at least one `#`.
        if let Some(title) = line.trim_start_matches('#').strip_prefix(' ') {
            commonmark += &format!("# {}\n", title.trim_start());
        } else if line.starts_with('|') {
            let mut rows = vec![line];
            while let Some(row) = lines.next_if(|next| next.trim_start().starts_with('|')) {
                rows.push(row.trim());
            }
            commonmark += &format!("\n{}\n", table_with_rule(&rows));
        } else if line.starts_with(FENCE) && !line.trim_start_matches('`').contains('`') {
            commonmark += &fenced_code(indented, &mut lines);
        } else if line.starts_with(DIAGRAM) {
            commonmark += &format!("\n{line}\n\n");
        } else if line.is_empty() {
            commonmark.push('\n');
        } else if let Some(item) = list_item(line)
            && was_open.accepts(&item, line)
        {
            open = match (item.number, was_open) {
                (Some(number), _) => Open::Numbers(number),
                (None, Open::Numbers(last)) => Open::Bullets(Some(last)),
                (None, Open::Bullets(last)) => Open::Bullets(last),
                (None, _) => Open::Bullets(None),
            };
            commonmark += &match item.number {
                // Only an empty line lets any number but 1 end a paragraph.
                Some(number) => format!("\n{number}. {LINE_START}{}\n", item.text),
                None => format!("- {LINE_START}{}\n", item.text),
            };
        } else {
            open = match was_open {
                Open::Nothing | Open::Paragraph if line.ends_with(':') => Open::Nothing,
                Open::Nothing => Open::Paragraph,
                other => other,
            };
            commonmark += &format!("{LINE_START}{line}\n");
        }
    }
    commonmark
}

/// The code that follows the line `opening`, without that line's indentation. It uses up `lines` to the closing fence.
fn fenced_code<'a>(opening: &str, lines: &mut impl Iterator<Item = &'a str>) -> String {
    let fence = opening.trim_start();
    let indent = &opening[..opening.len() - fence.len()];
    let fence = &fence[..fence.len() - fence.trim_start_matches('`').len()];
    let mut code = format!("\n{fence}\n");
    for line in lines.take_while(|line| !line.trim_start().starts_with(fence)) {
        code += line.strip_prefix(indent).unwrap_or(line);
        code.push('\n');
    }
    code + fence + "\n"
}

/// `row` with a stand-in for each bar that is text: one after a backslash, or inside code, as in `tcp || udp`.
fn without_inner_bars(row: &str) -> String {
    let row = row.replace("\\|", BAR.encode_utf8(&mut [0; 4]));
    let stretches: Vec<_> = row.split('`').collect();
    let mut protected = Vec::new();
    for (index, stretch) in stretches.iter().enumerate() {
        // The last stretch follows a backtick that nothing closes.
        let is_code = index % 2 == 1 && index + 1 < stretches.len();
        protected.push(if is_code {
            stretch.replace('|', BAR.encode_utf8(&mut [0; 4]))
        } else {
            stretch.to_string()
        });
    }
    protected.join("`")
}

/// A table with exactly one rule, under its headings. Those are padded to the widest row, since the parser would drop
/// the cells beyond them.
fn table_with_rule(lines: &[&str]) -> String {
    let is_rule = |line: &str| line.contains('-') && line.chars().all(|c| "|-: ".contains(c));
    let mut rows = Vec::new();
    for line in lines.iter().filter(|line| !is_rule(line)) {
        let line = without_inner_bars(line);
        let cells = line[1..].strip_suffix('|').unwrap_or(&line[1..]);
        // The space keeps a backslash at the end of a cell from escaping its bar.
        rows.push(format!("|{} |", cells.replace('|', " |")));
    }
    let columns_of = |row: &String| row.matches('|').count() - 1;
    let Some(columns) = rows.iter().map(columns_of).max() else { return String::new() };
    let padding = format!("{PADDING}|").repeat(columns - columns_of(&rows[0]));
    rows[0] += &padding;
    rows.insert(1, format!("|{}", "-|".repeat(columns)));
    rows.join("\n") + "\n"
}
