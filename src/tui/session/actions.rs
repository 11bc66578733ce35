//! What a session does for each action. Those that concern only the view on the screen are passed to it.

use super::Session;
use crate::base::units::FrameNo;
use crate::tui::keys::{Action, Way};
use crate::tui::lesson::{self, Reply};
use crate::tui::navigation::{PACKETS_TAB, StackedView};
use crate::tui::prompt::PromptKind;
use crate::tui::rows::FrameSet;
use crate::tui::search::{self, SearchTarget};
use crate::tui::theme::{self, PLAIN, WARN};
use crate::tui::views::{FlowPage, FlowView, Link, Packets, SegmentsView, View, tabs};

impl Session {
    pub(crate) fn on_action(&mut self, action: Action) {
        let had_notice = self.notice.take().is_some();
        if let Some(lesson) = self.lesson.as_mut().filter(|lesson| lesson.fills_screen()) {
            match lesson.on_action(action) {
                Reply::Nothing => return,
                Reply::Open(link) => return self.open_link(link),
                Reply::PassOn => {}
            }
        }
        match action {
            Action::Back => self.back(had_notice),
            Action::Tab(tab) => self.navigation.select_tab(tab),
            Action::NextSecondTab => self
                .navigation
                .select_tab(tabs::next_under_second_digit(&self.capture, self.navigation.tab())),
            Action::NextLastTab => {
                let next = tabs::next_under_last_digit(&self.capture, self.navigation.tab());
                self.navigation.select_tab(next);
            }
            Action::Filter => {
                let text = self.filter_text();
                self.open_prompt(PromptKind::Filter, text);
            }
            Action::ClearFilter => self.clear_filter(),
            Action::FilterByField if !self.navigation.shows_packets() => self.narrow_to_selected(),
            Action::Since | Action::Until => self.pick_end_of_range(action),
            Action::Range => self.open_prompt(PromptKind::Range, self.scope().range.to_string()),
            Action::GoTo => self.open_prompt(PromptKind::Frame, String::new()),
            Action::Frame(link) => self.open_link(link),
            Action::NextCapture(way) => self.open_next_capture(way),
            Action::Save => {
                if !self.warn_if_saving() {
                    self.navigation.show_packet_list();
                    self.open_prompt(PromptKind::Save, String::new());
                }
            }
            Action::NextMatch(way) if let Some(needle) = self.needle.clone() => {
                self.navigation.show_packet_list().needle = Some(needle.clone());
                self.start_search(SearchTarget::Bytes(needle), way);
            }
            Action::Search | Action::NextMatch(_) => self.open_prompt(PromptKind::Search, String::new()),
            Action::NextTrouble(way) if self.navigation.shows_packets() => {
                self.start_search(SearchTarget::TcpTrouble, way);
            }
            Action::NextFinding(way) => self.go_to_next_finding(way),
            // A flow's view that is open already only turns to another of its pages.
            Action::Flow | Action::Stream if self.navigation.current().is_flow() => {
                self.navigation.current().on_action(action, &self.capture);
            }
            Action::Flow | Action::Stream | Action::Segments => self.open_flow(action),
            Action::Pause => self.capture.is_paused = !self.capture.is_paused && self.capture.is_running(),
            Action::Stop => self.capture.stop(),
            Action::Lesson if let Some(lesson) = &mut self.lesson => lesson.resize(),
            Action::ScrollLesson(motion) if let Some(lesson) = &mut self.lesson => lesson.scroll(motion),
            Action::Lesson | Action::ScrollLesson(_) | Action::Pane(lesson::PANE) => {}
            _ => {
                if let Some(link) = self.navigation.current().on_action(action, &self.capture) {
                    self.follow_link(link);
                }
            }
        }
    }

    /// Undoes one thing: a running task, an opened view, a notice, a link from the lesson, the packet list's focus, the
    /// choice of tab, or else the scope.
    fn back(&mut self, had_notice: bool) {
        if let Some(running) = &self.user_task {
            return running.task.cancel();
        }
        let has_closed_view = self.navigation.pop();
        if has_closed_view || had_notice {
            return;
        }
        if let Some(lesson) = self.lesson.as_mut().filter(|lesson| lesson.was_left_by_link) {
            lesson.fill_screen();
        } else if self.navigation.tab() == PACKETS_TAB && self.navigation.packets.back() {
            // The list had only lost the focus.
        } else if self.navigation.tab() == self.navigation.home_tab {
            self.clear_filter();
        } else {
            self.navigation.select_tab(self.navigation.home_tab);
        }
    }

    /// Searches the listed packets, from the selected one.
    fn start_search(&mut self, target: SearchTarget, way: Way) {
        if self.warn_if_saving() {
            return;
        }
        let list = self.navigation.show_packet_list();
        let from = list.subject(&self.capture).frame.unwrap_or_default();
        self.user_task = Some(search::start(target, list.frame_set().clone(), from, way, &self.capture));
    }

    /// Shows `frame` in the list on the screen if it is there, and otherwise among all packets.
    pub(super) fn go_to(&mut self, frame: FrameNo) {
        if !self.capture.frames.contains(&frame.0) {
            return self.notify(WARN, format!("Frame {frame} is not among the packets held."));
        }
        if self.navigation.shows_packets() && self.navigation.packet_list().lists(frame, &self.capture) {
            self.navigation.packet_list().go_to(frame);
        } else {
            self.follow_link(Link::Packets(FrameSet::All, Some(frame)));
        }
    }

    fn follow_link(&mut self, link: Link) {
        match link {
            Link::Packets(set, frame) => {
                let packets = Packets::new(set, frame, &self.capture);
                self.navigation.push(StackedView::Packets(Box::new(packets)));
            }
            Link::View(view) => self.navigation.push(StackedView::Other(view)),
            Link::Filter(text) => self.open_prompt(PromptKind::Filter, text),
        }
    }

    /// Selects the first frame of the next finding, and shows the finding as a notice.
    fn go_to_next_finding(&mut self, way: Way) {
        let report = self.capture.report().clone();
        let count = report.findings.len();
        let index = way.step_or_start(self.finding_index, count);
        let Some(finding) = report.findings.get(index) else {
            return self.notify(PLAIN, self.capture.empty_message("findings"));
        };
        self.finding_index = Some(index);
        if let Some(&frame) = finding.frames.first() {
            self.go_to(frame);
        }
        let (_, style) = theme::severity(finding.severity);
        let title = finding.kind.title();
        self.notify(style, format!("Finding {} of {count}: {title}. {}", index + 1, finding.text));
    }

    /// Opens the view that `action` asks for, of the flow that the cursor is on.
    fn open_flow(&mut self, action: Action) {
        let subject = self.navigation.current().subject(&self.capture);
        let Some(flow) = subject.flow else {
            return self.notify(PLAIN, "Select a TCP or UDP packet, a flow or a message first.");
        };
        let view: Box<dyn View> = match action {
            Action::Segments => match SegmentsView::new(flow, subject.frame, &self.capture) {
                Some(view) => Box::new(view),
                None => return self.notify(PLAIN, format!("Flow {flow} has no HTTP message to map.")),
            },
            Action::Stream => Box::new(FlowView::new(flow, subject.frame, FlowPage::Stream)),
            _ if subject.frame.is_some() => Box::new(FlowView::new(flow, subject.frame, FlowPage::Ladder)),
            _ => Box::new(FlowView::new(flow, None, FlowPage::Summary)),
        };
        self.navigation.push(StackedView::Other(view));
    }
}
