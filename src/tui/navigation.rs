//! Which view is on the screen: the tabs, and the stack of views that were opened from one of them.

use super::views::{Packets, View};

/// The first tab is the list of all packets.
pub(crate) const PACKETS_TAB: usize = 0;
/// The most steps back that are remembered. Each holds its view's data.
const MAX_STACK_LEN: usize = 12;

/// A view that was opened from another. A packet list keeps its type, because filters, searches and saves act on it.
pub(crate) enum StackedView {
    Packets(Box<Packets>),
    Other(Box<dyn View>),
}

/// All the views of a session.
pub(crate) struct Navigation {
    /// The view of [`PACKETS_TAB`].
    pub packets: Packets,
    /// The views of the tabs after that one.
    other_tabs: Vec<Box<dyn View>>,
    /// The tab that the session opens on, and that Esc comes back to.
    pub home_tab: usize,
    tab: usize,
    /// The views that lie over the tab's own, with the one on the screen last.
    stack: Vec<StackedView>,
}

impl Navigation {
    pub(crate) fn new(packets: Packets, other_tabs: Vec<Box<dyn View>>, home_tab: usize) -> Navigation {
        Navigation { packets, other_tabs, home_tab, tab: home_tab, stack: Vec::new() }
    }

    pub(crate) fn tab(&self) -> usize {
        self.tab
    }

    /// Shows a tab's own view, and closes any that were opened. A tab that does not exist is ignored.
    pub(crate) fn select_tab(&mut self, tab: usize) {
        if tab <= self.other_tabs.len() {
            self.tab = tab;
            self.stack.clear();
        }
    }

    /// The view that is on the screen.
    pub(crate) fn current(&mut self) -> &mut dyn View {
        match self.stack.last_mut() {
            Some(StackedView::Packets(packets)) => packets.as_mut(),
            Some(StackedView::Other(view)) => view.as_mut(),
            None if self.tab == PACKETS_TAB => &mut self.packets,
            None => self.other_tabs[self.tab - 1].as_mut(),
        }
    }

    /// Opens `view` over the current one.
    pub(crate) fn push(&mut self, view: StackedView) {
        if self.stack.len() == MAX_STACK_LEN {
            self.stack.remove(0);
        }
        self.stack.push(view);
    }

    /// Closes the view that was opened last. Returns whether there was one.
    pub(crate) fn pop(&mut self) -> bool {
        self.stack.pop().is_some()
    }

    /// Whether the view on the screen was opened from another.
    pub(crate) fn can_pop(&self) -> bool {
        !self.stack.is_empty()
    }

    /// The packet list on the screen, if it was opened from another view. The scope does not narrow such a list.
    pub(crate) fn opened_packet_list(&mut self) -> Option<&mut Packets> {
        match self.stack.last_mut()? {
            StackedView::Packets(packets) => Some(packets),
            StackedView::Other(_) => None,
        }
    }

    /// Whether the view on the screen is a packet list.
    pub(crate) fn shows_packets(&self) -> bool {
        match self.stack.last() {
            Some(view) => matches!(view, StackedView::Packets(_)),
            None => self.tab == PACKETS_TAB,
        }
    }

    /// The packet list that is on the screen, or else the first tab's.
    pub(crate) fn packet_list(&mut self) -> &mut Packets {
        match self.stack.last_mut() {
            Some(StackedView::Packets(packets)) => packets,
            _ => &mut self.packets,
        }
    }

    /// Goes to the first tab unless a packet list is on the screen, and returns the list that then is.
    pub(crate) fn show_packet_list(&mut self) -> &mut Packets {
        if !self.shows_packets() {
            self.select_tab(PACKETS_TAB);
        }
        self.packet_list()
    }
}
