//! The keys and prompts that change the scope which all of a session's views share.

use super::Session;
use crate::base::units::TimeDelta;
use crate::fields::filter::SyntaxError;
use crate::scope::{Scope, ScopeFilter, TimePoint, TimeRange};
use crate::tui::keys::Action;
use crate::tui::rows::{FrameSet, Rows};
use crate::tui::theme::PLAIN;

impl Session {
    pub(super) fn scope(&self) -> &Scope {
        &self.capture.narrowing.scope
    }

    /// Narrows every view to `scope`, and closes those that were opened from a tab.
    pub(super) fn set_scope(&mut self, scope: Scope) {
        self.capture.narrowing.set(scope, &self.capture.handle);
        self.navigation.packets.set_rows(self.capture.narrowing.rows.clone(), &self.capture);
        self.navigation.select_tab(self.navigation.tab());
        self.finding_index = None;
    }

    /// The text that the filter's prompt starts with.
    pub(super) fn filter_text(&mut self) -> String {
        match self.navigation.opened_packet_list() {
            Some(list) => list.frame_set().text(),
            None => self.scope().filter_text().to_owned(),
        }
    }

    /// Filters a packet list that was opened from another view, if one is on the screen, and else every view.
    pub(super) fn set_filter(&mut self, text: &str) -> Result<(), SyntaxError> {
        match self.navigation.opened_packet_list() {
            Some(list) => {
                list.set_rows(Rows::new(FrameSet::filter(text)?, &self.capture.handle), &self.capture)
            }
            None => self.set_scope(Scope { filter: ScopeFilter::parse(text)?, range: self.scope().range }),
        }
        Ok(())
    }

    /// Shows all packets in a list that was opened from another view, if one is on the screen, and else everything.
    pub(super) fn clear_filter(&mut self) {
        match self.navigation.opened_packet_list() {
            Some(list) => list.set_rows(Rows::default(), &self.capture),
            None if self.capture.narrowing.scope.is_everything() => {}
            None => self.set_scope(Scope::default()),
        }
    }

    pub(super) fn set_range(&mut self, range: TimeRange) {
        self.set_scope(Scope { filter: self.scope().filter.clone(), range });
    }

    /// Narrows further to the host, service or flow that is selected.
    pub(super) fn narrow_to_selected(&mut self) {
        let Some(selected) = self.navigation.current().filter_for_selected(&self.capture) else {
            return self.notify(PLAIN, "Select a host, a service, a flow or a request first.");
        };
        let text = match self.scope().filter_text() {
            "" => selected,
            current if current.ends_with(&selected) => return,
            current => format!("({current}) && {selected}"),
        };
        match ScopeFilter::parse(&text) {
            Ok(filter) => self.set_scope(Scope { filter, range: self.scope().range }),
            Err(mistake) => self.notify(PLAIN, mistake.message),
        }
    }

    /// Makes the time at the cursor the end of the range that `action` names.
    pub(super) fn pick_end_of_range(&mut self, action: Action) {
        let Some(period) = self.navigation.current().time_at_cursor(&self.capture) else {
            return self.notify(
                PLAIN,
                "Select a packet, a row or a point of a chart first, or type a range with r.",
            );
        };
        // Nobody wants to read a chart's column to the nanosecond, so the range is widened to whole microseconds.
        let micros = |time: TimeDelta| time.0.div_euclid(TimeDelta::micros(1).0);
        let mut range = self.scope().range;
        if action == Action::Since {
            range.since = Some(TimePoint::Offset(TimeDelta::micros(micros(period.start))));
        } else {
            range.until = Some(TimePoint::Offset(TimeDelta::micros(micros(period.end - TimeDelta(1)) + 1)));
        }
        if range.is_backward() {
            return self
                .notify(PLAIN, "That would end the range before it starts. x shows everything again.");
        }
        self.set_range(range);
    }
}
