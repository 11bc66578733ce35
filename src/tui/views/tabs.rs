//! The tabs: which there are, the digit that opens each, and the row that names them.
//!
//! After the packets, the overview and the findings comes a tab for each of the report's tables. Most captures have
//! no queries, pings or routes, so such a tab is named only when its table has rows. Its digit is the same either way.

use ratatui::layout::Rect;

use super::View;
use super::findings::FindingsView;
use super::overview::Overview;
use super::table::TableView;
use crate::report::Report;
use crate::report::tables::TableKind;
use crate::tui::keys::Action;
use crate::tui::screen::{Line, Screen, span, width};
use crate::tui::theme::{ACCENT, DIM, INVERSE, PLAIN, STRONG};

/// The tab after those of the packets, the overview and the findings.
const FIRST_TABLE_TAB: usize = 3;
/// The tab of the digit 9. Any later tabs share that digit, which steps through them.
const LAST_DIGIT_TAB: usize = 8;
/// A row narrower than this names only the current tab. The seven tabs that are always there just fit it.
const WIDTH_FOR_NAMES: u16 = 76;

/// The views of the tabs after the packets, in order.
pub(crate) fn views_after_packets() -> Vec<Box<dyn View>> {
    let mut views: Vec<Box<dyn View>> = vec![Box::<Overview>::default(), Box::<FindingsView>::default()];
    for table in TableKind::shown() {
        views.push(Box::new(TableView::new(table)));
    }
    views
}

/// A tab as the row of tabs has it.
struct TabLabel {
    /// Its place among all tabs, counting those that are hidden.
    index: usize,
    /// `None` where there is room only for its digit.
    name: Option<String>,
    is_empty: bool,
}

/// The tabs that are shown for `report`, which always include the `current` one.
fn labels(report: &Report, current: usize, counts_findings: bool) -> Vec<TabLabel> {
    let findings = match report.findings.len() {
        count @ 1.. if counts_findings => format!("Findings ({count})"),
        _ => "Findings".to_owned(),
    };
    let mut labels = vec![
        TabLabel { index: 0, name: Some("Packets".to_owned()), is_empty: false },
        TabLabel { index: 1, name: Some("Overview".to_owned()), is_empty: false },
        TabLabel { index: 2, name: Some(findings), is_empty: report.findings.is_empty() },
    ];
    for (index, table) in (FIRST_TABLE_TAB..).zip(TableKind::shown()) {
        let is_permanent = match table {
            TableKind::Flows => true,
            TableKind::Transactions(kind) => kind.presentation.has_permanent_tab,
            _ => false,
        };
        let is_empty = table.notable(report) == 0;
        if is_permanent || !is_empty || index == current {
            labels.push(TabLabel { index, name: Some(table.title().to_owned()), is_empty });
        }
    }
    labels
}

/// The tab that the digit 9 opens when the `current` one is open: the next of those that share the digit.
pub(crate) fn next_under_last_digit(report: &Report, current: usize) -> usize {
    let mut sharing: Vec<_> = labels(report, current, false).iter().map(|label| label.index).collect();
    sharing.retain(|&index| index >= LAST_DIGIT_TAB);
    let next = sharing.iter().find(|&&index| index > current);
    next.or(sharing.first()).copied().unwrap_or_else(services_tab)
}

/// The tab of the services, which has rows even when none of them is notable.
fn services_tab() -> usize {
    FIRST_TABLE_TAB + TableKind::shown().take_while(|&table| table != TableKind::Services).count()
}

impl TabLabel {
    fn line(&self, current: usize) -> Line {
        let (digit_style, name_style) = if self.index == current {
            (STRONG.patch(INVERSE), STRONG.patch(INVERSE))
        } else if self.is_empty {
            (DIM, DIM)
        } else {
            (ACCENT, PLAIN)
        };
        let digit = self.index.min(LAST_DIGIT_TAB) + 1;
        let mut line = vec![span(digit_style, format!(" {digit} "))];
        if let Some(name) = &self.name {
            line.push(span(name_style, format!("{name} ")));
        }
        line
    }
}

/// Draws the tabs at the left of `row`, and cuts that part off it.
pub(crate) fn draw_row(screen: &mut Screen, row: &mut Rect, current: usize, report: &Report) {
    let has_names = row.width >= WIDTH_FOR_NAMES;
    let mut labels = labels(report, current, has_names);
    // Names give way until the row fits: first those of empty tabs, then the others from the left, since the tabs
    // that come and go are the ones that need their names.
    let mut giving_way: Vec<_> = (0..labels.len()).filter(|&place| labels[place].index != current).collect();
    giving_way.sort_by_key(|&place| !labels[place].is_empty);
    for place in giving_way {
        let needed: u16 = labels.iter().map(|label| width(&label.line(current))).sum();
        if has_names && needed <= row.width {
            break;
        }
        labels[place].name = None;
    }
    for label in labels {
        let place = screen.write_left(row, &label.line(current));
        screen.on_click(place, Action::Tab(label.index));
    }
}
