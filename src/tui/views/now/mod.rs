//! The present of live input: the last minute's figures, what is wrong, and what is newest.
//!
//! ```text
//!  Failing now: the worst finding is "Server error", at 10.0.0.2:80.
//! ─ Last minute ─────────────────────────────────────────────────────
//!  rate, RTT, loss, requests, failures and latency, a bar a second
//! ─ Trouble ─────────────────────────────────────────────────────────
//!  requests that hang, findings, and findings that are over
//! ─ Newest failures ─────────────────────────────────────────────────
//! ─ Newest flows ────────────────────────────────────────────────────
//! ```

mod items;
mod pulse;

use std::sync::Arc;

use ratatui::layout::Rect;

use self::items::{Item, ItemId};
use super::{Link, Subject, View};
use crate::base::units::{Period, TimeDelta};
use crate::report::now::{LAST_MINUTE, Now, NowSink, OVER_AFTER};
use crate::scope::TimeRange;
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::narrowing::{Folding, ScopeId};
use crate::tui::screen::{Cut, Screen, cells, wrap};
use crate::tui::task::{BackgroundValue, Progress, error_message};
use crate::tui::theme::{BAD, DIM};
use crate::tui::widgets::{Cursor, draw_cut_off};

/// The view's only pane.
const PANE: usize = 0;
/// The lists need this many rows, and the strips give way to them.
const LEAST_LIST_ROWS: u16 = 6;
/// From this height on, each strip has two rows.
const ROWS_FOR_TALL_STRIPS: u16 = 36;
/// The most rows for the sentence of the selected trouble.
const EXPLANATION_ROWS: u16 = 3;

/// The last minute within the scope's range, as far as it is still held.
fn fold(folding: &Folding, progress: &Progress) -> anyhow::Result<Now> {
    let fold_last = |length: TimeDelta| {
        let mut replay = folding.replay();
        let range = replay.scope.range.period(replay.store.start().unwrap_or_default());
        let end = replay.history.now().unwrap_or_default().min(range.end);
        let earliest = range.start.max(replay.held_since().unwrap_or(TimeDelta::ZERO));
        let period = Period { start: (end - length).max(earliest).min(end), end };
        replay.scope.range = TimeRange::of_period(period);
        let is_past = Some(end) < replay.history.now();
        let sink = replay.run(NowSink::new(period), |done, all| progress.report(done, all))?;
        anyhow::Ok(Now { is_past, ..sink.finish() })
    };
    Ok(fold_last(LAST_MINUTE)?.with_findings_of(fold_last(OVER_AFTER)?))
}

/// The tab of the present.
#[derive(Default)]
pub(crate) struct NowView {
    now: BackgroundValue<ScopeId, Result<Arc<Now>, String>>,
    /// While a failure or a flow is selected, those two lists are drawn from this, so that they stand still.
    held: Option<Arc<Now>>,
    /// `None` keeps the cursor on the first row, which has whatever is worst.
    selected: Option<ItemId>,
    /// How many failures and flows the last draw had room for.
    room: [usize; 2],
    /// Scrolls the troubles.
    trouble_scroll: Cursor,
}

impl NowView {
    fn now(&self) -> Option<&Arc<Now>> {
        self.now.get()?.as_ref().ok()
    }

    /// The troubles, the failures and the flows that can be selected.
    fn lists(&self) -> [Vec<Item<'_>>; 3] {
        let Some(now) = self.now() else { return Default::default() };
        let newest = self.held.as_ref().unwrap_or(now);
        let [failure_rows, flow_rows] = self.room;
        let failures =
            newest.failures.iter().take(failure_rows).map(|failure| Item::Failure(failure.as_ref()));
        [
            items::troubles(now),
            failures.collect(),
            newest.flows.iter().take(flow_rows).map(Item::Flow).collect(),
        ]
    }

    /// The index of the selected item among those of all the lists. If it has gone, the cursor is back at the top.
    fn position(&self) -> usize {
        let ids: Vec<_> = self.lists().concat().into_iter().map(Item::id).collect();
        let find = |selected: ItemId| {
            ids.iter()
                .position(|&id| id == selected)
                .or_else(|| ids.iter().position(|id| id.is_like(selected)))
        };
        self.selected.and_then(find).unwrap_or(0)
    }

    fn selected_item(&self) -> Option<Item<'_>> {
        self.lists().concat().get(self.position()).copied()
    }

    fn select(&mut self, position: usize) {
        let id = self.lists().concat().get(position).map(|item| item.id());
        self.selected = id.filter(|_| position > 0);
        let is_among_newest = matches!(self.selected, Some(ItemId::Failure(..) | ItemId::Flow(_)));
        self.held = self.held.take().or_else(|| self.now().cloned()).filter(|_| is_among_newest);
    }

    /// Divides `rows` among the lists, and returns how many the troubles get with their heading.
    fn share_rows(&mut self, rows: u16, now: &Now) -> u16 {
        let trouble_count = cells(items::troubles(now).len());
        let failure_count = cells(self.held.as_deref().unwrap_or(now).failures.len());
        // Each of the other lists keeps its heading and a row or two.
        let kept_for_others = if failure_count > 0 { 5 } else { 3 };
        let wanted = if trouble_count > 0 { trouble_count.saturating_add(1 + EXPLANATION_ROWS) } else { 0 };
        let trouble_rows = wanted.min(rows.saturating_sub(kept_for_others).max(rows.min(LEAST_LIST_ROWS)));

        let rest = rows - trouble_rows;
        let failure_rows = if failure_count > 0 { (failure_count + 1).min(rest.div_ceil(2)) } else { 0 };
        self.room = [failure_rows, rest - failure_rows].map(|rows| usize::from(rows.saturating_sub(1)));
        trouble_rows
    }

    fn draw_lists(&mut self, screen: &mut Screen, mut area: Rect, now: &Now) {
        let mut trouble_area = area.cut_top(self.share_rows(area.height, now));
        let position = self.position();
        let mut scroll = self.trouble_scroll;
        let [troubles, failures, flows] = self.lists();
        let (present, start) = (now.period.end, now.report.capture.start.unwrap_or_default());
        let draw_item = |screen: &mut Screen, row: Rect, item: Item, index: usize| {
            screen.line(row.padded(), &item.line(present, start));
            screen.on_click(row, Action::Pick(PANE, index));
            if index == position {
                screen.select(row, true);
            }
        };

        screen.heading(&mut trouble_area, "Trouble", "", false);
        let explanation_rows = EXPLANATION_ROWS.min(trouble_area.height.saturating_sub(1));
        // With the cursor further down, the worst trouble is the one that is explained.
        scroll.at = if position < troubles.len() { position } else { 0 };
        for index in scroll.visible_rows(troubles.len(), trouble_area.height - explanation_rows) {
            draw_item(screen, trouble_area.cut_top(1), troubles[index], index);
            if let Some((style, text)) = troubles[index].explanation(present).filter(|_| index == scroll.at) {
                let mut text_area = trouble_area.padded();
                text_area.cut_left(2);
                let lines = wrap(&text, text_area.width);
                let rows = trouble_area.cut_top(cells(lines.len()).min(explanation_rows));
                draw_cut_off(screen, text_area.cut_top(rows.height), style, lines);
            }
        }

        let note = if self.held.is_some() { "· held while selected; g lets go" } else { "· times in UTC" };
        let mut index = troubles.len();
        for (title, items) in [("Newest failures", failures), ("Newest flows", flows)] {
            if !items.is_empty() {
                screen.heading(&mut area, title, note, false);
            }
            for item in items {
                draw_item(screen, area.cut_top(1), item, index);
                index += 1;
            }
        }
        self.trouble_scroll = scroll;
    }
}

impl View for NowView {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        if self.now.key().is_some_and(|&scope| scope != capture.narrowing.id) {
            *self = NowView::default();
        }
        let Some(version) = capture.narrowing.input_version(&capture.status) else { return };
        let folding = capture.folding();
        let compute =
            move |progress: &Progress| fold(&folding, progress).map(Arc::new).map_err(error_message);
        self.now.update(screen, "Reading", (capture.narrowing.id, version), compute);

        let now = match self.now.get() {
            Some(Ok(now)) if now.report.capture.start.is_some() => now.clone(),
            Some(Err(failure)) => return screen.centred_message(area, BAD, failure),
            _ if capture.is_running() => {
                return screen.centred_message(area, DIM, &capture.waiting_message());
            }
            _ => return screen.centred_message(area, DIM, &capture.empty_message("packets")),
        };
        screen.line(area.cut_top(1).padded(), &pulse::verdict(&now));
        if area.height > pulse::STRIP_COUNT + LEAST_LIST_ROWS {
            let rows_each = if area.height >= ROWS_FOR_TALL_STRIPS { 2 } else { 1 };
            pulse::draw(screen, &mut area, &now, rows_each);
        }
        self.draw_lists(screen, area, &now);
    }

    fn on_action(&mut self, action: Action, _: &Capture) -> Option<Link> {
        let lengths = self.lists().map(|items| items.len());
        let position = self.position();
        match action {
            Action::Move(motion) => {
                let mut cursor = Cursor::at(position);
                cursor.move_by(motion, lengths.iter().sum());
                self.select(cursor.at);
            }
            Action::NextPane(way) => {
                let mut starts = vec![0, lengths[0], lengths[0] + lengths[1]];
                starts.dedup();
                let list = starts.iter().rposition(|&start| start <= position)?;
                self.select(starts[way.step(list, starts.len())]);
            }
            Action::Pick(_, index) if index != position => self.select(index),
            Action::Enter | Action::Pick(..) => return self.selected_item()?.link(),
            _ => {}
        }
        None
    }

    fn is_ready_for(&self, action: Action, capture: &Capture) -> bool {
        !action.acts_on_selection() || self.now.is_for(&capture.narrowing.id)
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Enter, "packets"),
            (Action::FilterByField, "only this"),
            (Action::NextLastTab, "services"),
            (Action::Filter, "filter"),
            (Action::NextPane(Way::Forward), "next list"),
            (Action::Flow, "flow"),
        ]
    }

    fn subject(&self, capture: &Capture) -> Subject {
        self.selected_item().map(|item| item.subject(capture)).unwrap_or_default()
    }

    fn filter_for_selected(&self, _: &Capture) -> Option<String> {
        self.selected_item()?.filter()
    }

    fn time_at_cursor(&self, _: &Capture) -> Option<Period> {
        self.selected_item()?.period(self.now()?.period.end)
    }

    fn follows_scope(&self) -> bool {
        true
    }
}
