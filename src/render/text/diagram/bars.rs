//! Diagrams of horizontal bars, in characters.

use unicode_width::UnicodeWidthStr;

use super::{layer_style, style_of};
use crate::base::text::{duration, percent, printable, shorten};
use crate::render::page::PageColumn::{Left, Right, Shrinking};
use crate::render::page::{ACCENT, BOLD, DIM, Page, StyledText, WARN, styled};
use crate::view::{Bar, Cuts, FlightMap, Hue, LayerName, SegmentKind, Share, StackedBars, Waterfall};

/// The patterns of a stacked bar's parts, which tell them apart without colour.
const FILLS: [&str; 5] = ["█", "░", "▓", "▒", "#"];
/// The columns that a waterfall's labels and figures need.
const WATERFALL_LABEL_COLUMNS: usize = 44;
// Bars stop growing with the terminal at these widths, beyond which they are harder to compare and no more exact.
const LONGEST_WATERFALL: usize = 56;
const LONGEST_STACKED_BAR: usize = 64;
const LONGEST_CUT_BAR: usize = 80;
/// The width of the whole that [`shares`] divides. Its labels are long.
const SHARES_COLUMNS: usize = 20;

/// A bar from `start` to `end`, which are shares of `columns`, after the spaces that lead up to it. A bar too short
/// for one column is a thin line.
fn floating_bar(start: f64, end: f64, columns: usize) -> String {
    let [from, to] = [start, end].map(|share| (share.clamp(0.0, 1.0) * columns as f64).round() as usize);
    let bar = if to > from { "█".repeat(to - from) } else { "▏".to_owned() };
    " ".repeat(from) + &bar
}

/// Draws a row for each phase, with the longest in another colour, and one for the total.
pub(crate) fn waterfall(page: &mut Page, waterfall: &Waterfall) {
    let columns = page.width.saturating_sub(WATERFALL_LABEL_COLUMNS).clamp(10, LONGEST_WATERFALL);
    let mut rows = Vec::new();
    for bar in waterfall.bars() {
        let style = if waterfall.is_longest(bar) { WARN } else { ACCENT };
        rows.push(vec![
            bar.phase.label().into(),
            duration(bar.duration).into(),
            percent(waterfall.share(bar.duration)).into(),
            styled(style, floating_bar(waterfall.share(bar.start), waterfall.share(bar.end()), columns)),
        ]);
    }
    rows.push(vec![styled(BOLD, "Total"), styled(BOLD, duration(waterfall.total()))]);
    page.table(&[Left(""), Right(""), Right(""), Left("")], rows);
}

/// Draws a row for each share, whose bar starts where the last one ended.
pub(crate) fn shares(page: &mut Page, shares: &[Share]) {
    let mut rows = Vec::new();
    let mut start = 0.0;
    for share in shares {
        let bar = floating_bar(start, start + share.share, SHARES_COLUMNS);
        rows.push(vec![share.meaning.into(), percent(share.share).into(), styled(ACCENT, bar)]);
        start += share.share;
    }
    page.table(&[Shrinking(""), Right(""), Left("")], rows);
}

/// Draws a row for each flight, with a character for each segment whatever its size.
pub(crate) fn flights(page: &mut Page, map: &FlightMap) {
    let symbol = |kind| match kind {
        SegmentKind::Original => '■',
        SegmentKind::Lost => '□',
        SegmentKind::Retransmission => '×',
    };
    let mut rows = Vec::new();
    for flight in &map.flights {
        let boxes: String = flight.segments.iter().map(|segment| symbol(segment.kind)).collect();
        rows.push(vec![
            flight.number.map(|number| number.to_string()).unwrap_or_default().into(),
            duration(flight.time).into(),
            flight.first_frame.into(),
            flight.segments.len().into(),
            styled(ACCENT, boxes),
        ]);
    }
    let mut columns = FlightMap::HEADINGS.map(Right).to_vec();
    columns.push(Shrinking(""));
    page.table(&columns, rows);
    let legend = SegmentKind::ALL.map(|kind| format!("{} {}", symbol(kind), kind.label()));
    page.paragraph(2, DIM, &legend.join("  "));
    page.paragraph(2, DIM, format!("Each box is a frame. {}", map.caption).trim_end());
}

/// The part at `index` of a stacked bar, `columns` wide.
fn fill(index: usize, columns: usize) -> StyledText {
    let index = index % FILLS.len();
    styled(style_of(Hue::nth(index)), FILLS[index].repeat(columns))
}

/// The bars' labels, cut to a third of the page and padded to one width, with a margin on each side.
fn padded_labels<'a>(page: &Page, bars: impl IntoIterator<Item = &'a Bar>) -> Vec<String> {
    let labels: Vec<_> =
        bars.into_iter().map(|bar| shorten(&printable(&bar.label), page.width / 3).into_owned()).collect();
    let width = widest(&labels);
    labels.iter().map(|label| format!("  {label}{}  ", " ".repeat(width - label.width()))).collect()
}

fn widest(texts: &[String]) -> usize {
    texts.iter().map(|text| text.width()).max().unwrap_or(0)
}

/// The column at which each part of `bar` ends, on a scale where `longest` takes `columns`.
fn part_ends(bar: &Bar, longest: f64, columns: usize) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut sum = 0.0;
    for part in &bar.parts {
        sum += part.unwrap_or(0.0).max(0.0);
        ends.push(((sum / longest * columns as f64).round() as usize).min(columns));
    }
    ends
}

/// Draws each bar after its total, with a legend if the parts have names.
pub(crate) fn stacked(page: &mut Page, StackedBars { unit, legend, bars }: &StackedBars) {
    let labels = padded_labels(page, bars);
    let totals: Vec<_> = bars.iter().map(|bar| unit.show(bar.total())).collect();
    let total_width = widest(&totals);
    let columns = page.width.saturating_sub(widest(&labels) + total_width + 2).min(LONGEST_STACKED_BAR);
    let longest = Bar::largest_total(bars);
    for ((bar, label), total) in bars.iter().zip(labels).zip(totals) {
        let mut line = vec![format!("{label}{total:>total_width$}  ").into()];
        let mut start = 0;
        for (index, end) in part_ends(bar, longest, columns).into_iter().enumerate() {
            line.push(fill(index, end.saturating_sub(start)));
            start = end;
        }
        page.line(line);
    }
    if legend.len() > 1 {
        stacked_legend(page, legend);
    }
}

/// Names the pattern of each part, on as many lines as that takes.
fn stacked_legend(page: &mut Page, names: &[String]) {
    let mut line = Vec::new();
    let mut used = 0;
    for (index, name) in names.iter().enumerate() {
        let width = name.width() + 4;
        if used > 0 && used + width > page.width {
            page.line(std::mem::take(&mut line));
            used = 0;
        }
        line.extend(["  ".into(), fill(index, 1), styled(DIM, format_args!(" {name}"))]);
        used += width;
    }
    page.line(line);
}

/// Draws each bar as a ruler with a mark at every cut, after the number of its parts. Layers are named under it.
pub(crate) fn cuts(page: &mut Page, Cuts { title, rows }: &Cuts) {
    /// The columns for the number of parts, and for the ruler's last mark.
    const MARGIN: usize = 8;
    if !title.is_empty() {
        page.paragraph(2, BOLD, title);
    }
    let bars = || rows.iter().map(|row| &row.bar);
    let labels = padded_labels(page, bars());
    let mut columns = page.width.saturating_sub(widest(&labels) + MARGIN).min(LONGEST_CUT_BAR);
    let longest = Bar::largest_total(bars());

    // Narrow parts get a whole number of columns, or rounding would make equal ones look unequal.
    let largest_part = bars().flat_map(|bar| &bar.parts).flatten().copied().fold(0.0, f64::max);
    let parts_across = longest / largest_part;
    if let columns_per_part @ 1.0..4.0 = columns as f64 / parts_across {
        columns = (columns_per_part.floor() * parts_across).round() as usize;
    }

    for (row, label) in rows.iter().zip(labels) {
        let ends = part_ends(&row.bar, longest, columns);
        let ruler = ruler(&row.bar, &ends);
        // Layers are named, so their number would say nothing.
        let count = if row.layers.is_empty() { row.bar.parts.len().to_string() } else { String::new() };
        let lead = format!("{label}{count:>4}  ");
        let indent = lead.width();
        if row.layers.is_empty() {
            page.line([lead.into(), styled(ACCENT, ruler)]);
        } else {
            page.line([lead.into()].into_iter().chain(in_layer_colours(&ruler, &ends, &row.layers)));
            page.paragraph(indent, DIM, &row.sum());
        }
    }
}

/// Divides `ruler` at `ends`, and gives each stretch its layer's colour.
fn in_layer_colours(ruler: &str, ends: &[usize], layers: &[LayerName]) -> Vec<StyledText> {
    let mut rest = ruler.chars();
    let mut taken = 0;
    let mut stretches = Vec::new();
    for (layer, &end) in layers.iter().zip(ends) {
        let stretch: String = rest.by_ref().take((end + 1).saturating_sub(taken)).collect();
        stretches.push(styled(layer_style(layer.role), stretch));
        taken = end + 1;
    }
    stretches
}

/// A line with a mark at each of `ends`, and between two marks the size of that part if it fits.
fn ruler(bar: &Bar, ends: &[usize]) -> String {
    let mut line = vec!['─'; ends.iter().max().map_or(0, |last| last + 1)];
    let mut start = 0;
    for (part, &end) in bar.parts.iter().zip(ends) {
        line[start] = if start == 0 { '├' } else { '┼' };
        line[end] = '┤';
        let size = part.map(|size| size.to_string()).unwrap_or_default();
        if start + size.len() < end {
            let centred = (start + end + 1 - size.len()) / 2;
            line.splice(centred..centred + size.len(), size.chars());
        }
        start = end;
    }
    line.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::super::drawn;
    use super::*;
    use crate::base::amount::Unit;
    use crate::view::{Chart, CutRow, Diagram};

    fn bar(label: &str, parts: &[f64]) -> Bar {
        Bar { label: label.to_owned(), parts: parts.iter().copied().map(Some).collect() }
    }

    fn stacked(unit: Unit, bars: &[Bar]) -> Diagram {
        Diagram::Bars(StackedBars { unit, legend: Vec::new(), bars: bars.to_vec() })
    }

    fn cuts(bars: &[Bar]) -> Diagram {
        let rows = bars.iter().map(|bar| CutRow { bar: bar.clone(), layers: Vec::new() });
        Diagram::Cuts(Cuts { title: String::new(), rows: rows.collect() })
    }

    #[test]
    fn bars_and_cuts_are_to_scale() {
        let bars = vec![bar("a", &[10.0, 30.0]), bar("b", &[20.0])];
        assert_eq!(drawn(17, stacked(Unit::Count, &bars)), "  a  40  ██░░░░░░\n  b  20  ████\n");
        assert_eq!(drawn(25, cuts(&bars)), "  a     2  ├10┼───30───┤\n  b     1  ├─20──┤\n");
    }

    #[test]
    fn odd_values_and_narrow_pages_are_drawn_without_a_panic() {
        let bars =
            [bar("a", &[0.0, -1.0, f64::MAX, f64::MAX, f64::NAN, 1.0]), bar("", &[]), bar("b", &[0.0])];
        for width in [0, 5, 40] {
            let diagrams =
                [stacked(Unit::Time, &bars), cuts(&bars), Diagram::Chart(Chart::of_lists(Unit::Rate, &bars))];
            for diagram in diagrams {
                assert!(drawn(width, diagram).lines().count() >= bars.len());
            }
        }
    }
}
