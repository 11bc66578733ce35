//! What a line of the detail tree means, given its value.
//!
//! A flag's own meaning says what holds when it is set. Beside a clear flag, that would be false.

use super::{DetailNode, DetailTree, Value};

/// What holds when each flag is clear.
const WHEN_CLEAR: &[(&str, &str)] = &[
    ("dhcp.flags.bc", "The client does not ask for its replies to be broadcast."),
    ("dns.flags.authenticated", "The server does not claim to have checked the answer with DNSSEC."),
    (
        "dns.flags.authoritative",
        "The server does not claim to be the zone's own; the answer may be from a cache.",
    ),
    ("dns.flags.recavail", "The server does not offer to find answers for its clients."),
    ("dns.flags.recdesired", "The server is asked only for what it knows already."),
    ("dns.flags.response", "This is a query, and not an answer."),
    ("dns.flags.truncated", "The sender left nothing out for lack of room."),
    ("dns.resp.cache_flush", "In mDNS, this record adds to older ones, and does not replace them."),
    ("dns.resp.z.do", "The sender does not ask for signatures."),
    ("dns.retransmission", "This repeats no earlier query or answer."),
    ("eth.dst.ig", "The frame is for one host, and is no broadcast or multicast."),
    ("gtp.flags.e", "No extension header comes before the packet."),
    ("gtp.flags.s", "The sequence number is absent, or not in use."),
    ("http.request", "This is no request."),
    ("http.response", "This is no response."),
    ("http2.flags.ack.ping", "This is a ping, and not the answer to one."),
    ("http2.flags.ack.settings", "These are the sender's own settings, and no acknowledgment."),
    ("http2.flags.eh", "The headers go on in a CONTINUATION frame."),
    ("http2.flags.end_stream", "The sender's request or response does not end here."),
    ("http2.flags.padded", "The frame has no padding."),
    ("http2.flags.priority", "No priority comes before the headers."),
    ("ip.flags.df", "A router may split the packet into fragments."),
    ("ip.flags.mf", "No fragment follows: this is a whole datagram, or the last fragment of one."),
    ("ipv6.fraghdr.more", "No fragment follows this one."),
    ("quic.fixed_bit", "It may be clear only if the other end has allowed that."),
    ("quic.key_phase", "Flips each time that the sender changes to new keys."),
    ("quic.stream.fin", "The sender's half of the stream goes on after these bytes."),
    ("quic.spin_bit", "Flips once a round trip, if both ends take part."),
    ("radiotap.flags.badfcs", "The radio does not say that the frame is damaged."),
    ("mysql.caps.compress_zsd", "Packets will not be compressed with zstd."),
    ("mysql.caps.cp", "Packets will not be compressed with zlib."),
    ("mysql.caps.deprecate_eof", "Results will end with an EOF packet."),
    ("mysql.caps.query_attrs", "A query will carry nothing but its SQL."),
    ("mysql.caps.sl", "The connection will not switch to TLS."),
    ("mysql.stat.it", "The session is not in a transaction."),
    ("mysql.stat.mr", "No other result of this query follows."),
    ("mysql.stat.ni", "The server does not say that it read a whole table."),
    ("pgsql.frontend", "The server sent the message."),
    ("rtcp.padding", "The packet has no padding."),
    ("rtp.ext", "No header extension follows."),
    ("rtp.marker", "The packet neither starts speech nor ends a picture."),
    ("rtp.padding", "The packet has no padding."),
    ("rtpevent.end_of_event", "The key is still held down."),
    ("tcp.flags.ack", "The acknowledgment number is not in use."),
    ("tcp.flags.ae", "Clear unless the hosts count congestion marks."),
    ("tcp.flags.cwr", "The sender does not say that it has slowed down for a congestion mark."),
    ("tcp.flags.ece", "No congestion mark is echoed; in a SYN, the host does not ask for them."),
    ("tcp.flags.fin", "This segment does not end the sender's data."),
    ("tcp.flags.push", "The receiver need not hand this to the program at once."),
    ("tcp.flags.reset", "This segment does not refuse or abort the connection."),
    ("tcp.flags.syn", "This segment does not open the connection."),
    ("tcp.flags.urg", "The urgent pointer is not in use."),
    ("vlan.dei", "The frame is not marked to be dropped first under congestion."),
    ("vxlan.flags", "No flag is set, so the network identifier is not valid."),
    ("websocket.fin", "More fragments of this message will follow."),
    ("websocket.mask", "The payload is not scrambled, as a server's never is."),
    ("websocket.pmc", "This frame does not start a compressed message."),
    ("wlan.fc.fromds", "The frame does not come from the wired network."),
    ("wlan.fc.protected", "The radio link does not encrypt the payload."),
    ("wlan.fc.pwrmgt", "The sender stays awake."),
    ("wlan.fc.retry", "This is the radio's first try at the frame."),
    ("wlan.fc.tods", "The frame does not go toward the wired network."),
    ("wlan.fixed.capabilities.privacy", "The sender does not say that the network encrypts its data frames."),
    ("wlan.qos.amsdupresent", "The body is no list of packets."),
    ("wlan_rsna_eapol.keydes.key_info.install", "The station is not told to start using a key."),
    ("wlan_rsna_eapol.keydes.key_info.key_ack", "The station sent this."),
    ("wlan_rsna_eapol.keydes.key_info.key_mic", "The message has no MIC to prove who sent it."),
    ("wlan_rsna_eapol.keydes.key_info.key_type", "The handshake is for the key that protects broadcasts."),
    ("wlan_rsna_eapol.keydes.key_info.secure", "The sender does not have all its keys yet."),
];

/// A field that says nothing unless a flag of its header is set.
struct GuardedField {
    name: &'static str,
    flag: &'static str,
    meaning_without_flag: &'static str,
}

const GUARDED_FIELDS: [GuardedField; 3] = [
    GuardedField { name: "tcp.ack", flag: "tcp.flags.ack", meaning_without_flag: NO_ACK },
    GuardedField { name: "tcp.ack_raw", flag: "tcp.flags.ack", meaning_without_flag: NO_ACK },
    GuardedField {
        name: "tcp.urgent_pointer",
        flag: "tcp.flags.urg",
        meaning_without_flag: "Not in use, since the URG flag is clear.",
    },
];
const NO_ACK: &str = "Not in use, since the ACK flag is clear.";

fn when_clear(name: &str) -> Option<&'static str> {
    WHEN_CLEAR.iter().find(|(flag, _)| *flag == name).map(|&(_, meaning)| meaning)
}

impl DetailTree {
    /// A sentence that explains `node`, which is one of this tree's, and that is true of its value.
    pub(crate) fn meaning_of(&self, node: &DetailNode) -> &'static str {
        let name = node.field.name;
        if let Some(guarded) = GUARDED_FIELDS.iter().find(|guarded| guarded.name == name) {
            // A tunnel or an ICMP error may bring a second header, whose flags are further away.
            let flags = self
                .nodes
                .iter()
                .filter(|flag| flag.field.name == guarded.flag && flag.buffer == node.buffer);
            let flag = flags.min_by_key(|flag| flag.range.start.abs_diff(node.range.start));
            if flag.is_some_and(|flag| flag.value == Value::Int(0)) {
                return guarded.meaning_without_flag;
            }
        }
        match when_clear(name) {
            Some(meaning) if node.value == Value::Int(0) => meaning,
            _ => node.field.meaning,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::{FieldType, registry};

    #[test]
    fn every_flag_says_what_holds_when_it_is_clear() {
        for field in registry::all().iter().filter(|field| field.field_type == FieldType::Bool) {
            assert!(when_clear(field.name).is_some(), "add {} to WHEN_CLEAR", field.name);
        }
        let guarded = GUARDED_FIELDS.iter().flat_map(|guarded| [guarded.name, guarded.flag]);
        for name in WHEN_CLEAR.iter().map(|&(name, _)| name).chain(guarded) {
            assert!(registry::get(name).is_some(), "there is no field {name}");
        }
    }
}
