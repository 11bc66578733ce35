//! Finds the frames that are worth a question, and reads their fields.

use super::markdown::code;
use crate::decode::icmp::Meaning;
use crate::decode::names::name_of;
use crate::decode::{Packet, Proto, Transport, decode, dhcp};
use crate::fields::{Field, Value, View, Wanted, registry};
use crate::store::{self, Store, Stored};
use crate::units::{FlowId, FrameNo, Span};

/// ARP and DHCP messages past this many are not looked at.
const CANDIDATES: usize = 64;

pub struct Seen(pub Stored);

impl Seen {
    /// `None` for a frame that was not kept.
    pub fn get(store: &Store, frame: FrameNo) -> Option<Seen> {
        store.get(frame).ok().map(Seen)
    }

    fn of(view: View) -> Seen {
        Seen(Stored::of(view))
    }

    pub fn number(&self) -> FrameNo {
        self.0.notes.number
    }

    pub fn time(&self) -> Span {
        self.0.notes.since_first
    }

    pub fn packet<T>(&self, read: impl FnOnce(&Packet) -> T) -> T {
        self.0.with_view(|view| read(&decode(view.frame)))
    }

    fn values(&self, name: &str) -> Vec<(&'static Field, Value<'static>)> {
        debug_assert!(registry::get(name).is_some(), "there is no field {name}");
        let Some(field) = registry::get(name) else { return Vec::new() };
        let mut wanted = Wanted::default();
        let slot = wanted.add(field);
        self.0.with_view(|view| wanted.collect(view));
        wanted.values(slot).iter().map(|value| (field, value.clone())).collect()
    }

    pub fn ints(&self, name: &str) -> Vec<i64> {
        let int = |(_, value)| if let Value::Int(number) = value { Some(number) } else { None };
        self.values(name).into_iter().filter_map(int).collect()
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.ints(name).first().copied()
    }

    /// The field's values as they were sent, which is not safe as Markdown.
    pub fn raw(&self, name: &str) -> Vec<String> {
        self.values(name).iter().map(|(field, value)| value.as_text(field)).collect()
    }

    /// The field's values as Markdown, with the names of numbers that have one.
    pub fn all(&self, name: &str) -> Vec<String> {
        let show = |(field, value): (&'static Field, Value)| match value {
            Value::Int(number) => match name_of(field.names, number as u64) {
                Some(name) => format!("{} ({name})", value.shown_as(field)),
                None => value.shown_as(field).to_string(),
            },
            _ => code(value.as_text(field)),
        };
        self.values(name).into_iter().map(show).collect()
    }

    pub fn show(&self, name: &str) -> Option<String> {
        self.all(name).into_iter().next()
    }
}

/// The first frame of each kind.
#[derive(Default)]
pub struct Survey {
    /// A whole IP packet outside any tunnel: from the main flow and with data, if there is one.
    pub sample: Option<Seen>,
    sample_rank: (bool, bool, bool),
    pub arp: Vec<Seen>,
    pub dhcp: Vec<Seen>,
    /// The fragment that completes a datagram.
    pub reassembled: Option<Seen>,
    pub echo_request: Option<Seen>,
    pub echo_reply: Option<Seen>,
    pub icmp_error: Option<Seen>,
    pub udp: Option<Seen>,
}

impl Survey {
    pub fn of(
        store: &Store,
        only: Option<FlowId>,
        main: Option<FlowId>,
        udp: Option<FlowId>,
    ) -> Result<Survey, store::Error> {
        let mut survey = Survey::default();
        store.visit(store.frames(), |view| {
            let flow = view.notes.flow.map(|flow| flow.id);
            if view.notes.copy_of.is_none() && (only.is_none() || flow == only) {
                survey.take(view, flow.is_some() && flow == main, flow.is_some() && flow == udp);
            }
        })?;
        Ok(survey)
    }

    fn take(&mut self, view: View, is_main: bool, is_main_udp: bool) {
        let (packet, notes) = (decode(view.frame), view.notes);
        let first = |place: &mut Option<Seen>| {
            place.get_or_insert_with(|| Seen::of(view));
        };
        if packet.find(Proto::Arp).is_some() && self.arp.len() < CANDIDATES {
            self.arp.push(Seen::of(view));
        }
        if notes.datagram.is_some() {
            first(&mut self.reassembled);
        }
        let headers = packet.layers.iter().filter(|layer| !layer.quoted);
        let is_plain = headers.filter(|layer| matches!(layer.proto, Proto::Ipv4 | Proto::Ipv6)).count() == 1;
        let is_whole = packet.ip.is_some_and(|ip| ip.fragment.is_none());
        let rank = (is_main, is_whole, !packet.payload().is_empty());
        if is_plain && packet.quoted_ip.is_none() && (self.sample.is_none() || rank > self.sample_rank) {
            (self.sample, self.sample_rank) = (Some(Seen::of(view)), rank);
        }
        match &packet.transport {
            Some(Transport::Udp(udp)) => {
                if is_main_udp && is_plain {
                    first(&mut self.udp);
                }
                if dhcp::is_dhcp(udp) && self.dhcp.len() < CANDIDATES {
                    self.dhcp.push(Seen::of(view));
                }
            }
            Some(Transport::Icmp(icmp)) => match icmp.meaning() {
                Meaning::EchoRequest { .. } => first(&mut self.echo_request),
                Meaning::EchoReply { .. } if notes.echo.is_some() => first(&mut self.echo_reply),
                _ if packet.quoted_ip.is_some() => first(&mut self.icmp_error),
                _ => {}
            },
            _ => {}
        }
    }
}
