//! The tables of lookups, exchanges, handshakes, pings and routes.

use super::{ROWS, listed};
use crate::metrics::Summary;
use crate::metrics::messages::{DnsRecord, HttpRecord, TlsRecord};
use crate::page::Column::{Left, Right, Shrinking};
use crate::page::{BAD, Cell, DIM, PLAIN, Page, UNKNOWN, WARN, or_unknown, styled};
use crate::report::Report;
use crate::text::{bytes, count, counted, duration, percent};

/// Fewer answers than this have no percentiles worth a row.
const SAMPLES_FOR_PERCENTILES: u64 = 10;
const SHOWN_SERVICES: usize = 3;

fn times(summary: &Summary) -> [Cell; 3] {
    [summary.p50, summary.p95, summary.max].map(|time| or_unknown(time, duration).into())
}

fn lookup_row(lookup: &DnsRecord) -> Vec<Cell> {
    let retries = if lookup.retries > 0 { counted(lookup.retries.into(), "retry") } else { String::new() };
    let style = if lookup.rcode.as_deref() == Some("NOERROR") {
        PLAIN
    } else if lookup.is_unicast {
        BAD
    } else {
        DIM
    };
    let latency = lookup.rcode.as_ref().map(|_| or_unknown(lookup.latency, duration)).unwrap_or_default();
    vec![
        lookup.frames[0].into(),
        (&lookup.name).into(),
        (&lookup.kind).into(),
        styled(style, lookup.outcome()),
        latency.into(),
        styled(WARN, retries),
    ]
}

fn exchange_row(exchange: &HttpRecord) -> Vec<Cell> {
    let status = match exchange.status {
        Some(status @ 400..) => styled(BAD, status),
        None if exchange.reset.is_some() => styled(WARN, "reset"),
        status => or_unknown(status, |status| status.to_string()).into(),
    };
    let is_partial = exchange.body_bytes.is_some() && !exchange.complete;
    vec![
        exchange.frames[0].into(),
        format!("{} {}", exchange.method.as_deref().unwrap_or(UNKNOWN), exchange.url()).into(),
        status,
        format!("{}{}", if is_partial { "≥" } else { "" }, or_unknown(exchange.body_bytes, bytes)).into(),
        or_unknown(exchange.segments, |segments| count(segments.into())).into(),
        or_unknown(exchange.latency.and(exchange.timing.server), duration).into(),
        or_unknown(exchange.latency.map(|_| exchange.timing.total), duration).into(),
    ]
}

fn handshake_row(handshake: &TlsRecord) -> Vec<Cell> {
    let outcome = match handshake.alerts.iter().find(|alert| alert.fatal) {
        Some(alert) => styled(BAD, &alert.description),
        None => {
            handshake.cipher_suite.as_deref().map_or(UNKNOWN, |suite| suite.trim_start_matches("TLS_")).into()
        }
    };
    vec![
        handshake.frames[0].into(),
        handshake.peer().into(),
        match &handshake.quic {
            Some(quic) => format!("QUIC {}", quic.version.unwrap_or(UNKNOWN)).into(),
            None => handshake.version.as_deref().unwrap_or(UNKNOWN).into(),
        },
        outcome,
        handshake.alpn.as_deref().unwrap_or_default().into(),
        or_unknown(handshake.handshake, duration).into(),
        match handshake.undecrypted_reason {
            None => "yes".into(),
            Some(reason) if handshake.decrypted => styled(WARN, format!("part: {}", reason.label())),
            Some(reason) => styled(DIM, reason.label()),
        },
    ]
}

pub fn all(page: &mut Page, report: &Report) {
    let counts = report.capture.counts;
    if !report.dns.is_empty() {
        page.heading("DNS", listed(report.dns.len(), counts.dns_lookups, "slowest"));
        let columns =
            [Right("Frame"), Shrinking("Name"), Left("Type"), Shrinking("Answer"), Right("Time"), Left("")];
        page.table(&columns, report.dns.iter().map(|lookup| lookup_row(lookup)));
    }
    if !report.http.is_empty() {
        page.heading("HTTP", listed(report.http.len(), counts.http_exchanges, "slowest"));
        let columns = [
            Right("Frame"),
            Shrinking("Request"),
            Right("Status"),
            Right("Body"),
            Right("Segs"),
            Right("Server"),
            Right("Total"),
        ];
        page.table(&columns, report.http.iter().map(|exchange| exchange_row(exchange)));
    }
    if !report.tls.is_empty() {
        page.heading("TLS", listed(report.tls.len(), counts.tls_handshakes, "slowest"));
        let columns = [
            Right("Frame"),
            Shrinking("Server"),
            Left("Version"),
            Shrinking("Cipher"),
            Shrinking("ALPN"),
            Right("Handshake"),
            Shrinking("Decrypted"),
        ];
        page.table(&columns, report.tls.iter().map(|handshake| handshake_row(handshake)));
        let mut told = Vec::new();
        for reason in report.tls.iter().filter_map(|handshake| handshake.undecrypted_reason) {
            if !told.contains(&reason) {
                told.push(reason);
                page.paragraph(2, DIM, &format!("Not decrypted ({}): {}", reason.label(), reason.advice()));
            }
        }
        if let [only] = &report.tls[..]
            && let Some(certificate) = &only.certificate
        {
            let (from, to) = (certificate.not_before.to_the_second(), certificate.not_after.to_the_second());
            page.paragraph(
                2,
                DIM,
                &format!(
                    "Certificate for {}, issued by {}, valid from {from} to {to}",
                    certificate.subject, certificate.issuer
                ),
            );
        }
    }
    let busy = report
        .services
        .iter()
        .take(SHOWN_SERVICES)
        .take_while(|service| service.latency.samples >= SAMPLES_FOR_PERCENTILES);
    let rows: Vec<_> = busy
        .map(|service| {
            let name = service.name.clone().unwrap_or_else(|| service.server.to_string());
            [service.protocol.into(), name.into(), count(service.latency.samples).into()]
                .into_iter()
                .chain(times(&service.latency))
                .collect()
        })
        .collect();
    if !rows.is_empty() {
        page.heading("Latency by service", listed(rows.len(), report.services.len() as u64, "busiest"));
        page.table(
            &[
                Left("Proto"),
                Shrinking("Server"),
                Right("Answers"),
                Right("Median"),
                Right("95%"),
                Right("Max"),
            ],
            rows,
        );
    }
}

pub fn probes(page: &mut Page, report: &Report) {
    if !report.pings.is_empty() {
        page.heading("Ping", listed(report.pings.len().min(ROWS), report.pings.len() as u64, "first"));
        let rows = report.pings.iter().take(ROWS).map(|ping| {
            let lost = styled(
                if ping.lost > 0 { WARN } else { PLAIN },
                percent(ping.lost as f64 / ping.sent as f64),
            );
            [ping.client.into(), ping.server.into(), count(ping.sent).into(), lost]
                .into_iter()
                .chain(times(&ping.rtt))
                .collect()
        });
        page.table(
            &[
                Shrinking("From"),
                Shrinking("To"),
                Right("Sent"),
                Right("Lost"),
                Right("Median"),
                Right("95%"),
                Right("Max"),
            ],
            rows,
        );
    }
    for trace in report.traceroutes.iter().take(2) {
        page.heading(
            "Route",
            format_args!(
                "{} to {}{}",
                trace.client,
                trace.target,
                if trace.reached { "" } else { ", not reached" }
            ),
        );
        let rows = trace.hops.iter().map(|hop| {
            let address = hop.address.map_or_else(|| styled(DIM, "no answer"), Cell::from);
            vec![
                hop.ttl.into(),
                address,
                hop.rtt.min.map(duration).unwrap_or_default().into(),
                hop.rtt.max.map(duration).unwrap_or_default().into(),
            ]
        });
        page.table(&[Right("Hop"), Left("Address"), Right("Best"), Right("Worst")], rows);
    }
}
