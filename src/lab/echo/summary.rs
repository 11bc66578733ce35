//! Adds up an echo run into the figures that reports show and `--json` prints.

use hdrhistogram::Histogram;
use serde::Serialize;

use super::{EchoMessage, EchoRun, EchoTransport};
use crate::base::units::TimeDelta;

const SIGNIFICANT_FIGURES: u8 = 3;

/// The spread of some times, in milliseconds. The extremes are exact, and the rest are good to three figures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Percentiles {
    pub min: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
    /// How many times there were.
    pub samples: u64,
}

impl Percentiles {
    /// Returns `None` if there are no times. A negative one counts as zero.
    pub(crate) fn of(times: impl IntoIterator<Item = TimeDelta>) -> Option<Percentiles> {
        let mut histogram = Histogram::<u64>::new(SIGNIFICANT_FIGURES).ok()?;
        // The histogram's own extremes are rounded.
        let mut min = TimeDelta(i64::MAX);
        let mut max = TimeDelta::ZERO;
        for time in times.into_iter().map(TimeDelta::at_least_zero) {
            histogram.record(time.0 as u64).ok()?;
            min = min.min(time);
            max = max.max(time);
        }
        if histogram.is_empty() {
            return None;
        }
        let millis_at =
            |quantile| TimeDelta(histogram.value_at_quantile(quantile) as i64).clamp(min, max).as_millis();
        Some(Percentiles {
            min: min.as_millis(),
            p50: millis_at(0.5),
            p95: millis_at(0.95),
            p99: millis_at(0.99),
            max: max.as_millis(),
            samples: histogram.len(),
        })
    }
}

/// The figures of one protocol's run. The fields' names are released, as JSON keys and in lesson templates.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct EchoSummary {
    pub protocol: EchoTransport,
    /// How long the handshake took, or `None` if no connection was made.
    pub setup_ms: Option<f64>,
    pub sent: u64,
    /// Messages whose reply came back.
    pub delivered: u64,
    /// Messages whose reply did not come back.
    pub lost: u64,
    /// Lost messages that never reached the server. It is unknown if the server could not say.
    pub lost_to_server: Option<u64>,
    /// Lost messages that reached the server, but whose reply was lost. It is unknown if the server could not say.
    pub lost_from_server: Option<u64>,
    /// Replies that came after a later message's.
    pub reordered: u64,
    /// Replies beyond the first for a message.
    pub duplicated: u64,
    /// Reads that it took to get the replies. TCP may join or split them.
    pub reads: u64,
    /// The round-trip times of the delivered messages.
    pub rtt_ms: Option<Percentiles>,
    /// Why the run ended early or got no reply.
    pub error: Option<String>,
}

impl EchoRun {
    fn count_messages(&self, test: impl Fn(&EchoMessage) -> bool) -> u64 {
        self.messages.iter().filter(|message| test(message)).count() as u64
    }

    /// Adds up the run's messages.
    pub(crate) fn summary(&self) -> EchoSummary {
        let sent = self.messages.len() as u64;
        let lost = self.count_messages(|message| message.replied.is_none());
        let knows_every_arrival = self.messages.iter().all(|message| message.reached_server.is_some());
        let lost_to_server =
            knows_every_arrival.then(|| self.count_messages(|message| message.reached_server == Some(false)));
        EchoSummary {
            protocol: self.transport,
            setup_ms: self.setup.map(TimeDelta::as_millis),
            sent,
            delivered: sent - lost,
            lost,
            lost_to_server,
            lost_from_server: lost_to_server.map(|lost_to_server| lost.saturating_sub(lost_to_server)),
            reordered: self.count_messages(|message| message.reordered),
            duplicated: self.messages.iter().map(|message| u64::from(message.duplicates)).sum(),
            reads: self.reads.len() as u64,
            rtt_ms: Percentiles::of(self.messages.iter().filter_map(EchoMessage::rtt)),
            error: self.error.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_good_to_three_figures_and_unknown_without_samples() {
        let found = Percentiles::of((1..=1000).map(TimeDelta::millis)).unwrap();
        assert_eq!([found.min, found.max], [1.0, 1000.0]);
        assert_eq!(found.samples, 1000);
        for (value, expected) in [(found.p50, 500.0), (found.p95, 950.0), (found.p99, 990.0)] {
            assert!((value / expected - 1.0).abs() < 0.001, "{value}");
        }
        assert_eq!(Percentiles::of([]), None);
    }
}
