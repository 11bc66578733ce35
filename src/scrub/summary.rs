//! Counts what is kept and what is not, and says so.

use super::pseudonyms::Pseudonyms;
use crate::base::text::{bytes, count, counted, listed};
use crate::capture::{Frame, SourceInfo};
use crate::decode::{Layer, NextLayer, Packet, Proto};

/// The totals of one scrubbed copy.
#[derive(Default)]
pub(super) struct Tally {
    frames: u64,
    captured_bytes: u64,
    kept_bytes: u64,
    /// How many headers of each protocol were kept, in order of appearance.
    headers: Vec<(Proto, u64)>,
    frame_comments: u64,
    /// Frames that end before a header that is unknown, malformed or in doubt.
    unread_frames: u64,
    /// Frames of which not even the link header was kept.
    empty_frames: u64,
    pub damaged_frames: u64,
}

impl Tally {
    pub(super) fn on_frame(&mut self, original: &Frame, kept_len: usize) {
        self.frames += 1;
        self.captured_bytes += original.data.len() as u64;
        self.kept_bytes += kept_len as u64;
        self.frame_comments += original.comments.len() as u64;
        self.empty_frames += u64::from(kept_len == 0);
    }

    /// Notes that `kept` are the layers that are kept of `packet`.
    pub(super) fn on_packet(&mut self, packet: &Packet, kept: &[Layer]) {
        use NextLayer::{EtherType, IpProtocol, PppProtocol, Sap};
        let is_unknown = matches!(packet.next, EtherType(_) | Sap(_) | PppProtocol(_) | IpProtocol(_));
        let ends_early = is_unknown || kept.len() < packet.layers.len();
        self.unread_frames += u64::from(ends_early && !kept.is_empty());
    }

    pub(super) fn on_header(&mut self, proto: Proto) {
        match self.headers.iter_mut().find(|(known, _)| *known == proto) {
            Some((_, count)) => *count += 1,
            None => self.headers.push((proto, 1)),
        }
    }

    /// A line on the whole copy, and then a labelled line for each thing that there is to say.
    pub(super) fn describe(&self, pseudonyms: &Pseudonyms, source: &SourceInfo, output_name: &str) -> String {
        let mut text = format!(
            "Wrote {} to {output_name}, with {} of the {} captured.\n",
            counted(self.frames, "frame"),
            bytes(self.kept_bytes),
            bytes(self.captured_bytes)
        );
        let lines = [
            ("Kept:", Some(self.kept())),
            ("Mapped:", mapped(pseudonyms)),
            ("Removed:", Some(self.removed(source))),
            ("Cut early:", self.cut_early()),
            (
                "Still shows:",
                Some("ports, sizes, timing, VLAN and tunnel ids, and who shares a subnet".to_owned()),
            ),
        ];
        for (label, line) in lines {
            if let Some(line) = line {
                text += &format!("{label:<13}{line}.\n");
            }
        }
        text
    }

    fn kept(&self) -> String {
        let mut totals: Vec<(&str, u64)> = Vec::new();
        for &(proto, number) in &self.headers {
            match totals.iter_mut().find(|(name, _)| *name == header_name(proto)) {
                Some((_, total)) => *total += number,
                None => totals.push((header_name(proto), number)),
            }
        }
        let headers: Vec<_> =
            totals.iter().map(|&(name, total)| format!("{} {name}", count(total))).collect();
        if headers.is_empty() {
            return "times and lengths".to_owned();
        }
        format!("times, lengths and these headers: {}", listed(&headers, "and"))
    }

    fn removed(&self, source: &SourceInfo) -> String {
        let mut removed = Vec::new();
        let names = source.interfaces.iter().filter(|interface| interface.name.is_some()).count();
        let comments = self.frame_comments + source.comments.len() as u64;
        for (number, noun) in [(names as u64, "interface name"), (comments, "comment")] {
            if number > 0 {
                removed.push(counted(number, noun));
            }
        }
        if !source.tls_secrets.is_empty() {
            removed.push("the TLS keys".to_owned());
        }
        let always = "all payload, names, comments and keys";
        if removed.is_empty() {
            always.to_owned()
        } else {
            format!("{always}, among them {}", listed(&removed, "and"))
        }
    }

    fn cut_early(&self) -> Option<String> {
        let reasons = [
            (self.unread_frames, "at a header that is unknown or malformed"),
            (self.damaged_frames, "that arrived damaged"),
            (self.empty_frames, "to nothing, for lack of a link header that wirelab can read"),
        ];
        let parts: Vec<_> = reasons
            .into_iter()
            .filter(|&(frames, _)| frames > 0)
            .map(|(frames, reason)| format!("{} {reason}", counted(frames, "frame")))
            .collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

/// The name under which a header is counted. Some share one, such as the two kinds of VLAN tag.
fn header_name(proto: Proto) -> &'static str {
    match proto {
        Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions => "IPv6 extension",
        Proto::WlanManagement => "802.11 management",
        _ => proto.name(),
    }
}

fn mapped(pseudonyms: &Pseudonyms) -> Option<String> {
    let mut parts = Vec::new();
    let mut total = 0;
    for (kind, changed) in pseudonyms.counts().into_iter().filter(|(_, changed)| changed.count > 0) {
        let bound = if changed.is_lower_bound { "at least " } else { "" };
        parts.push(format!("{bound}{} {kind}", count(changed.count)));
        total += changed.count;
    }
    let noun = if total == 1 { "address" } else { "addresses" };
    (total > 0).then(|| format!("{} {noun}, with a random key that was not saved", listed(&parts, "and")))
}
