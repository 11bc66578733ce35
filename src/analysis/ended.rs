//! What the analysis has finished with, and the records that it makes.
//!
//! Making records needs nothing of the analysis, so another thread may do it.

use super::flow::Flow;
use crate::app::{dns, http, tls};
use crate::flow::Pair;
use crate::metrics::Record;
use crate::metrics::messages::{DnsRecord, HttpRecord, Setting, TlsRecord};
use crate::units::Timestamp;

pub struct Ended {
    pub(super) what: What,
    /// The times of the capture's first frame, and of the latest.
    pub(super) start: Timestamp,
    pub(super) now: Timestamp,
}

pub(super) enum What {
    /// With the names of its ends. Its TLS handshakes are still in it.
    Flow(Flow, Pair<Option<String>>),
    Lookup(dns::Lookup),
    Exchanges(Vec<http::Exchange>, Setting),
    QuicHandshake(Box<tls::Handshake>, Setting),
}

impl Ended {
    pub fn make_records(self, records: &mut Vec<Record>) {
        let of_handshake =
            |handshake, setting: &Setting| Record::Tls(Box::new(TlsRecord::new(handshake, setting)));
        match self.what {
            What::Flow(mut flow, names) => {
                let setting = flow.setting(self.start);
                if let Some(tcp) = &mut flow.tcp {
                    tcp.session.take_tls(&mut |handshake| records.push(of_handshake(handshake, &setting)));
                }
                records.push(Record::Flow(Box::new(flow.record(names, self.start, self.now))));
            }
            What::Lookup(lookup) => {
                records.push(Record::Dns(Box::new(DnsRecord::new(lookup, self.start, self.now))))
            }
            What::Exchanges(exchanges, setting) => {
                let record = |exchange| Record::Http(Box::new(HttpRecord::new(exchange, &setting)));
                records.extend(exchanges.into_iter().map(record));
            }
            What::QuicHandshake(handshake, setting) => records.push(of_handshake(*handshake, &setting)),
        }
    }
}
