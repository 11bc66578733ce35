//! The tabs: which there are, the digit that opens each, and the row that names them.
//!
//! After the packets, the overview and the findings comes a tab for each of the report's tables. Most captures have
//! no queries, pings or routes, so such a tab is named only when its table has rows. Its digit is the same either way.
//! Live input also has a tab for its present, which shares a digit with the overview.

use ratatui::layout::Rect;

use super::View;
use super::findings::FindingsView;
use super::now::NowView;
use super::overview::Overview;
use super::services::ServicesView;
use super::table::TableView;
use crate::report::tables::TableKind;
use crate::tui::capture::Capture;
use crate::tui::keys::Action;
use crate::tui::screen::{Line, Screen, span, width};
use crate::tui::theme::{ACCENT, DIM, INVERSE, PLAIN, STRONG};

const OVERVIEW_TAB: usize = 1;
/// The tab after those of the packets, the overview and the findings.
const FIRST_TABLE_TAB: usize = 3;
/// The tab of the digit 9. Any later tabs share that digit, which steps through them.
const LAST_DIGIT_TAB: usize = 8;
const SERVICES_TAB: usize = LAST_DIGIT_TAB;
/// A row narrower than this names only the current tab. The seven tabs that are always there just fit it.
const WIDTH_FOR_NAMES: u16 = 76;

/// The tables that have a tab, in order. The services come first of those under the last digit.
fn tables() -> Vec<TableKind> {
    let mut tables: Vec<_> = TableKind::shown().filter(|&table| table != TableKind::Services).collect();
    tables.insert(SERVICES_TAB - FIRST_TABLE_TAB, TableKind::Services);
    tables
}

/// The tab of live input's present. It is the last by its index, and is shown second.
pub(crate) fn now_tab() -> usize {
    FIRST_TABLE_TAB + TableKind::shown().count()
}

/// The views of the tabs after the packets, in order.
pub(crate) fn views_after_packets() -> Vec<Box<dyn View>> {
    let mut views: Vec<Box<dyn View>> = vec![Box::<Overview>::default(), Box::<FindingsView>::default()];
    for table in tables() {
        views.push(if table == TableKind::Services {
            Box::<ServicesView>::default()
        } else {
            Box::new(TableView::new(table))
        });
    }
    views.push(Box::<NowView>::default());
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

/// The tabs that are shown for `capture`, which always include the `current` one.
fn labels(capture: &Capture, current: usize, counts_findings: bool) -> Vec<TabLabel> {
    let report = capture.report();
    let findings = match report.findings.len() {
        count @ 1.. if counts_findings => format!("Findings ({count})"),
        _ => "Findings".to_owned(),
    };
    let mut labels = vec![
        TabLabel { index: 0, name: Some("Packets".to_owned()), is_empty: false },
        TabLabel { index: OVERVIEW_TAB, name: Some("Overview".to_owned()), is_empty: false },
        TabLabel { index: 2, name: Some(findings), is_empty: report.findings.is_empty() },
    ];
    if capture.status.info.is_live {
        labels.insert(
            OVERVIEW_TAB,
            TabLabel { index: now_tab(), name: Some("Now".to_owned()), is_empty: false },
        );
    }
    for (index, table) in (FIRST_TABLE_TAB..).zip(tables()) {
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

/// The tab that the digit 2 opens when the `current` one is open.
pub(crate) fn next_under_second_digit(capture: &Capture, current: usize) -> usize {
    if capture.status.info.is_live && current != now_tab() { now_tab() } else { OVERVIEW_TAB }
}

/// The tab that the digit 9 opens when the `current` one is open: the next of those that share the digit. With none to
/// show it is that of the services, which has rows even when none of them is notable.
pub(crate) fn next_under_last_digit(capture: &Capture, current: usize) -> usize {
    let mut sharing: Vec<_> = labels(capture, current, false).iter().map(|label| label.index).collect();
    sharing.retain(|index| (LAST_DIGIT_TAB..now_tab()).contains(index));
    let next = sharing.iter().find(|&&index| index > current);
    next.or(sharing.first()).copied().unwrap_or(SERVICES_TAB)
}

/// The digit that opens `tab`.
fn digit_of(tab: usize) -> usize {
    let digits_tab = if tab == now_tab() { OVERVIEW_TAB } else { tab.min(LAST_DIGIT_TAB) };
    digits_tab + 1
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
        let digit = digit_of(self.index);
        let mut line = vec![span(digit_style, format!(" {digit} "))];
        if let Some(name) = &self.name {
            line.push(span(name_style, format!("{name} ")));
        }
        line
    }
}

/// Leaves one of the tabs that share the digit of `tab`: the `current` one, or else the first. A plus stands for the rest.
fn fold_shared_digit(labels: &mut Vec<TabLabel>, tab: usize, current: usize) {
    let sharing: Vec<_> =
        labels.iter().map(|label| label.index).filter(|&index| digit_of(index) == digit_of(tab)).collect();
    let [first, _, ..] = sharing[..] else { return };
    let kept = if sharing.contains(&current) { current } else { first };
    labels.retain(|label| label.index == kept || !sharing.contains(&label.index));
    if let Some(name) =
        labels.iter_mut().find(|label| label.index == kept).and_then(|label| label.name.as_mut())
    {
        name.push('+');
    }
}

/// Draws the tabs at the left of `row`, and cuts that part off it.
pub(crate) fn draw_row(screen: &mut Screen, row: &mut Rect, current: usize, capture: &Capture) {
    let has_names = row.width >= WIDTH_FOR_NAMES;
    let mut labels = labels(capture, current, has_names);
    let fits = |labels: &[TabLabel]| {
        labels.iter().map(|label| width(&label.line(current))).sum::<u16>() <= row.width
    };
    let drop_names = |labels: &mut Vec<TabLabel>, may_go: fn(&TabLabel) -> bool| {
        for place in 0..labels.len() {
            if labels[place].index != current && may_go(&labels[place]) && !(has_names && fits(labels)) {
                labels[place].name = None;
            }
        }
    };

    // The row gives up one thing after another until it fits, and what it gives up first is missed least.
    drop_names(&mut labels, |label| label.is_empty);
    if !has_names {
        drop_names(&mut labels, |_| true);
    }
    for digit in [LAST_DIGIT_TAB, OVERVIEW_TAB] {
        if !fits(&labels) {
            fold_shared_digit(&mut labels, digit, current);
        }
    }
    if has_names && !fits(&labels) {
        labels.retain(|label| label.name.is_some());
    }
    drop_names(&mut labels, |_| true);

    for label in labels {
        let place = screen.write_left(row, &label.line(current));
        screen.on_click(place, Action::Tab(label.index));
    }
}
