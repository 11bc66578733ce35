//! Keeps the relay's own lateness from adding up along a path.
//!
//! A router's kernel forwards a frame during the very system call that delivers it. So a frame that leaves a router
//! during such a call is taken to enter its next link at the time when the delivered one was due.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::base::units::Timestamp;

/// As many as a port can have waiting.
const REMEMBERED_DELIVERIES: usize = 8192;

/// One delivery to a router.
struct Delivery {
    /// When the system call ran.
    during: RangeInclusive<Timestamp>,
    due: Timestamp,
}

/// A thread's latest deliveries to routers, oldest first.
#[derive(Default)]
pub(super) struct RouterDeliveries(VecDeque<Delivery>);

impl RouterDeliveries {
    pub(super) fn add(&mut self, during: RangeInclusive<Timestamp>, due: Timestamp) {
        if self.0.len() == REMEMBERED_DELIVERIES {
            self.0.pop_front();
        }
        self.0.push_back(Delivery { during, due });
    }

    /// When a frame that a router sent at `sent_at` would have been sent, had the relay been on time.
    pub(super) fn time_without_lateness(&self, sent_at: Timestamp) -> Timestamp {
        let index = self.0.partition_point(|delivery| *delivery.during.end() < sent_at);
        match self.0.get(index) {
            Some(delivery) if delivery.during.contains(&sent_at) => delivery.due,
            _ => sent_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_frame_that_was_sent_during_a_delivery_takes_its_due_time() {
        let mut deliveries = RouterDeliveries::default();
        deliveries.add(Timestamp(10)..=Timestamp(20), Timestamp(5));
        deliveries.add(Timestamp(30)..=Timestamp(40), Timestamp(6));
        let times = [9, 15, 25, 40, 41].map(|sent_at| deliveries.time_without_lateness(Timestamp(sent_at)).0);
        assert_eq!(times, [9, 5, 25, 6, 41]);
    }
}
