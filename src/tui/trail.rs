//! The tabs, and the trail of views that leads from one of them to what is on the screen.

use super::views::{Packets, View};

/// Steps back that are remembered. Each holds its view's data.
const MAX_TRAIL: usize = 12;

/// A view that was reached from another.
pub enum Stop {
    Packets(Box<Packets>),
    Other(Box<dyn View>),
}

/// The first tab is the packets.
pub struct Views {
    pub packets: Packets,
    pub others: Vec<Box<dyn View>>,
    pub tab: usize,
    pub trail: Vec<Stop>,
}

impl Views {
    pub fn current(&mut self) -> &mut dyn View {
        match (self.trail.last_mut(), self.tab.checked_sub(1)) {
            (Some(Stop::Packets(packets)), _) => &mut **packets,
            (Some(Stop::Other(view)), _) => &mut **view,
            (None, Some(other)) => &mut *self.others[other],
            (None, None) => &mut self.packets,
        }
    }

    pub fn push(&mut self, stop: Stop) {
        self.trail.drain(..self.trail.len().saturating_sub(MAX_TRAIL - 1));
        self.trail.push(stop);
    }

    pub fn shows_packets(&self) -> bool {
        self.trail.last().map_or(self.tab == 0, |stop| matches!(stop, Stop::Packets(_)))
    }

    /// The packet list that is on the screen, or else the first tab's.
    pub fn list(&mut self) -> &mut Packets {
        match self.trail.last_mut() {
            Some(Stop::Packets(packets)) => packets,
            _ => &mut self.packets,
        }
    }

    /// Brings that list to the screen.
    pub fn show_list(&mut self) -> &mut Packets {
        if !self.shows_packets() {
            self.trail.clear();
            self.tab = 0;
        }
        self.list()
    }
}
