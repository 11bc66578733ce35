//! The checks whose truth the built-in programs know, or a router.

use std::collections::HashSet;
use std::net::SocketAddr;

use super::checker::{BOTH_SIDES, Checker, Expected, PathEnd, ROUGH_PARTS, sum};
use super::tcp::HOST_DELAY;
use crate::base::amount::Unit;
use crate::base::units::{FlowId, TimeDelta};
use crate::lab::echo::{EchoMessage, EchoTransport};
use crate::lab::link::LoggedProtocol;
use crate::lab::outcome::{BulkResult, PingResult, TracedHop};
use crate::lab::plan::TlsVersion;
use crate::lab::{Host, StepResult};
use crate::metrics::flow::TransportProtocol;
use crate::teach::lesson::frame_queries::{count_frames, field_values};
use crate::teach::lesson::run::CapturedStep;
use crate::teach::lesson::sender_figures::Transfer;

/// RFC 768.
const UDP_HEADER_LEN: u64 = 8;

/// The ids of the host's TCP flows in one capture.
fn tcp_flow_ids(end: &PathEnd) -> HashSet<FlowId> {
    end.flows(TransportProtocol::Tcp).map(|flow| flow.id).collect()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

impl Checker<'_> {
    pub(super) fn check_steps(&mut self) {
        let steps = self.steps();
        let results: Vec<_> = steps.iter().filter_map(CapturedStep::result).collect();
        // The user's own programs add fetches and lookups that no step knows of.
        if self.run.outcome.truth.exit_code.is_none() || !self.path.host.is_client() {
            self.check_fetches(&results);
            self.check_lookups(&results);
        }
        for step in &steps {
            match step.result() {
                Some(&StepResult::Datagram { client, size, arrived }) => {
                    self.check_datagram(step, client, if arrived { size } else { 0 });
                }
                Some(StepResult::Bulk(bulk)) => self.check_goodput(step, bulk),
                Some(StepResult::Traceroute(hops)) => self.check_traceroute(step, hops),
                _ => {}
            }
        }
        self.check_udp_echoes(&results);
        self.check_pings(&results);
        self.check_nat();
    }

    /// Checks the bodies of plain HTTP fetches, and the TLS versions of the others.
    fn check_fetches(&mut self, results: &[&StepResult]) {
        let mut body_sizes = Vec::new();
        let mut tls_versions = Vec::new();
        for result in results {
            let StepResult::Fetch(fetched) = result else { continue };
            match fetched.tls {
                None => body_sizes.extend(fetched.responses.iter().map(|response| response.body_bytes)),
                Some((version, _)) => {
                    tls_versions.push(if version == TlsVersion::V1_2 { "1.2" } else { "1.3" })
                }
            }
        }
        if !body_sizes.is_empty() {
            let expected = Expected::exactly("HTTP body bytes", "client", body_sizes.iter().sum());
            self.check(expected, &BOTH_SIDES, |end| {
                let own = tcp_flow_ids(end);
                let exchanges =
                    end.capture.report.http.iter().filter(|exchange| own.contains(&exchange.flow));
                sum(exchanges.map(|exchange| exchange.body_bytes))
            });
        }
        if !tls_versions.is_empty() {
            let expected =
                Expected::exactly("TLS handshakes, by version", "client", tls_versions.len() as u64);
            self.check(expected, &BOTH_SIDES, |end| {
                let own = tcp_flow_ids(end);
                // Handshakes are paired with fetches in order, and count only if their versions match.
                let handshakes =
                    end.capture.report.tls.iter().filter(|handshake| own.contains(&handshake.flow));
                let pairs = handshakes.zip(&tls_versions);
                let matching =
                    pairs.filter(|(handshake, version)| handshake.version.as_deref() == Some(version));
                Some(matching.count() as f64)
            });
        }
    }

    fn check_lookups(&mut self, results: &[&StepResult]) {
        let lookups: Vec<_> = results
            .iter()
            .filter_map(|result| match result {
                StepResult::Lookup(lookup) => Some(lookup),
                StepResult::Fetch(fetched) => fetched.lookup.as_ref(),
                _ => None,
            })
            .collect();
        if lookups.is_empty() {
            return;
        }
        let records = lookups.iter().map(|lookup| lookup.answers.len() as u64).sum();
        self.check(Expected::exactly("DNS records received", "client", records), &[Host::Client], |end| {
            sum(end.capture.report.dns.iter().map(|lookup| Some(lookup.answers.len() as u64)))
        });
        // Asking again over TCP, after a truncated answer, is a repeat too.
        let repeats =
            lookups.iter().map(|lookup| u64::from(lookup.retries) + u64::from(lookup.over_tcp)).sum();
        self.check(Expected::exactly("DNS queries repeated", "client", repeats), &[Host::Client], |end| {
            sum(end.capture.report.dns.iter().map(|lookup| Some(lookup.retries.into())))
        });
    }

    fn check_datagram(&mut self, step: &CapturedStep, client: SocketAddr, arrived_bytes: u64) {
        // A datagram that the link repeated is in the capture twice, and the server reports it once.
        if self.path.totals.up.duplicated > 0 {
            return;
        }
        let client = self.path.seen_by_server(client);
        // A flow counts a datagram by its first fragment, but a frame has UDP's fields only once the datagram is whole.
        let whole = format!("udp.srcport == {} && !icmp && !icmpv6", client.port());
        let lengths = field_values(&step.seen_in(self.run.server()), "udp.length", &whole).ok();
        let payload_len = |length: minijinja::Value| u64::try_from(length).ok()?.checked_sub(UDP_HEADER_LEN);
        let measured = lengths.and_then(|lengths| sum(lengths.into_iter().map(payload_len)));
        let expected = Expected::exactly("Datagram bytes that arrived", "server", arrived_bytes);
        self.check_step(step, expected, Host::Server, measured);
    }

    /// Checks the goodput of a bulk transfer against the capture at its receiver.
    fn check_goodput(&mut self, step: &CapturedStep, bulk: &BulkResult) {
        let (Some(truth), Some(transfer)) = (bulk.goodput_bps, Transfer::of(step)) else { return };
        let receiver = transfer.direction.reversed().sender();
        let flow = transfer.flow_in(self.end(receiver).capture);
        let measured = flow.and_then(|flow| flow.main_direction().goodput_bps).map(|rate| rate as f64);
        let tolerance = truth / ROUGH_PARTS;
        let expected =
            Expected { figure: "Goodput", unit: Unit::Rate, known_by: "receiver", truth, tolerance };
        self.check_step(step, expected, receiver, measured);
    }

    fn check_traceroute(&mut self, step: &CapturedStep, hops: &[Option<TracedHop>]) {
        let routers = hops.iter().rev().skip(1).flatten().count() as u64;
        let measured =
            count_frames(step, "icmp.type == 11 || icmpv6.type == 3").ok().map(|count| count as f64);
        self.check_step(
            step,
            Expected::exactly("Routers that answered", "client", routers),
            Host::Client,
            measured,
        );
    }

    /// Checks the median round trip of all pings together.
    fn check_pings(&mut self, results: &[&StepResult]) {
        let mut round_trips = Vec::new();
        for result in results {
            if let StepResult::Ping(PingResult { messages, .. }) = result {
                round_trips.extend(messages.iter().filter_map(EchoMessage::rtt).map(TimeDelta::as_millis));
            }
        }
        let Some(truth) = median(round_trips) else { return };
        let field = if self.run.outcome.truth.hosts.ipv6 { "icmpv6.resptime" } else { "icmp.resptime" };
        let times =
            field_values(&CapturedStep::whole_run(self.run, self.path), field, "").unwrap_or_default();
        let measured = median(times.iter().filter_map(|time| time.to_string().parse().ok()).collect());
        let tolerance = HOST_DELAY.as_millis().max(truth / ROUGH_PARTS);
        let expected =
            Expected { figure: "Median ping", unit: Unit::Time, known_by: "client", truth, tolerance };
        self.check(expected, &[Host::Client], |_| measured);
    }

    /// Checks that the server saw the host's TCP connections come from where the NAT nearest to it says.
    fn check_nat(&mut self) {
        let own: HashSet<_> =
            self.path.totals.flows.iter().map(|flow| self.path.seen_by_server(flow.client)).collect();
        let server = self.run.outcome.truth.network.server();
        let table = self.run.outcome.truth.nat.iter();
        let tcp =
            table.filter(|row| row.protocol == LoggedProtocol::Tcp && server.has_address(row.remote.ip()));
        let translated: HashSet<_> =
            tcp.filter(|row| own.contains(&row.outside)).map(|row| (row.outside, row.remote)).collect();
        if translated.is_empty() {
            return;
        }
        let expected = Expected::exactly("TCP connections translated", "NAT", translated.len() as u64);
        self.check(expected, &[Host::Server], |end| {
            let seen =
                end.flows(TransportProtocol::Tcp).map(|flow| (flow.client.address(), flow.server.address()));
            Some(seen.collect::<HashSet<_>>().intersection(&translated).count() as f64)
        });
    }

    /// Checks the replies to all echo steps over UDP together.
    fn check_udp_echoes(&mut self, results: &[&StepResult]) {
        let mut sockets = Vec::new();
        let mut replies = 0;
        for result in results {
            let StepResult::Echo(echoed) = result else { continue };
            for run in echoed.runs.iter().filter(|run| run.transport == EchoTransport::Udp) {
                let summary = run.summary();
                replies += summary.delivered + summary.duplicated;
                if let Some(socket) = run.client {
                    sockets.push(socket);
                }
            }
        }
        if sockets.is_empty() {
            return;
        }
        self.check(
            Expected::roughly("UDP replies in all steps", "client", replies),
            &[Host::Client],
            |end| {
                let own =
                    end.flows(TransportProtocol::Udp).filter(|flow| sockets.contains(&flow.client.address()));
                sum(own.map(|flow| Some(flow.server_to_client.volume.data_segments)))
            },
        );
    }
}
