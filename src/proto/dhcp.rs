//! DHCP (RFC 2131). Each message stands alone, so the parser only says which side is the client.

use serde::{Deserialize, Serialize};

use super::message::Dissect;
use super::parser::{Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed};
use super::protocol::ProtocolDescription;
use super::{AppProtocol, MessageContext};
use crate::decode::dhcp::{self, BOOT_FILE, SERVER_NAME};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::{Reader, be32, ipv4};
use crate::walker::prelude::*;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["dhcp"],
    fields: &[FIELDS],
    probe_datagram: Some(probe),
    declared_datagram: Some(|| Box::new(DhcpParser)),
    ..ProtocolDescription::named("DHCP")
};

const SERVER_PORT: u16 = 67;
const CLIENT_PORT: u16 = 68;
/// The first byte of a message from a client.
const BOOTREQUEST: u8 = 1;
/// The first byte of a message from a server.
const BOOTREPLY: u8 = 2;
const TRANSACTION_ID_AT: usize = 4;
const YOUR_ADDRESS_AT: usize = 16;
/// An option's code and length come before its value.
const OPTION_HEADER_LEN: usize = 2;

fn probe(datagram: &Datagram, ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    let has_port = ports.contains(&SERVER_PORT) || ports.contains(&CLIENT_PORT);
    let has_opcode = matches!(datagram.payload.first(), Some(&(BOOTREQUEST | BOOTREPLY)));
    if has_port && has_opcode { Some(Box::new(DhcpParser)) } else { None }
}

#[derive(Clone)]
struct DhcpParser;

impl DatagramParser for DhcpParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        let client = match datagram.payload.first() {
            Some(&BOOTREQUEST) => datagram.from,
            Some(&BOOTREPLY) => !datagram.from,
            _ => return DatagramRole::Other,
        };
        parsed.client.get_or_insert(client);
        // The frame that completes a datagram is the one that shows it.
        if datagram.part != DatagramPart::FirstFragment {
            cx.events.add_in_payload(DhcpMessage, 0..datagram.payload.len());
        }
        DatagramRole::Other
    }
}

#[rustfmt::skip]
const MESSAGE_TYPES: ValueNames = &[
    (1, "Discover"), (2, "Offer"), (3, "Request"), (4, "Decline"), (5, "ACK"), (6, "NAK"), (7, "Release"), (8, "Inform"),
];
#[rustfmt::skip]
const OPTION_NAMES: ValueNames = &[
    (1, "Subnet mask"), (3, "Router"), (6, "DNS servers"), (12, "Host name"), (15, "Domain name"), (26, "MTU"),
    (28, "Broadcast address"), (42, "NTP servers"), (43, "Vendor information"), (50, "Requested address"),
    (51, "Lease time"), (52, "Overload"), (53, "Message type"), (54, "Server identifier"), (55, "Parameter request list"),
    (56, "Message"), (57, "Maximum message size"), (58, "Renewal time"), (59, "Rebinding time"), (60, "Vendor class"),
    (61, "Client identifier"), (81, "Client FQDN"), (82, "Relay agent information"), (119, "Domain search"),
    (121, "Classless routes"),
];

fields! {
    HEADER {
        TYPE = field("dhcp.type", "Direction", Dec, "Whether a client or a server sent it.").bytes(0..1).with_names(&[(1, "Boot request"), (2, "Boot reply")]);
        HW_TYPE = field("dhcp.hw.type", "Hardware type", Hex(2), "The kind of link address; 1 is Ethernet.").bytes(1..2);
        HOPS = field("dhcp.hops", "Hops", Dec, "Relays that have passed it on.").bytes(3..4);
        ID = field("dhcp.id", "Transaction", Hex(8), "Chosen by the client, and repeated in every message of the exchange.").bytes(TRANSACTION_ID_AT..TRANSACTION_ID_AT + 4);
        SECS = field("dhcp.secs", "Seconds elapsed", Dec, "How long the client has been trying.").bytes(8..10);
        BROADCAST = field("dhcp.flags.bc", "Broadcast", Bool, "The client can receive only broadcasts until it has an address.").bytes(10..12).mask(0x8000);
        CLIENT = field("dhcp.ip.client", "Client address", Ipv4, "The address that the client already has.").bytes(12..16);
        YOUR = field("dhcp.ip.your", "Your address", Ipv4, "The address that the server offers or grants.").bytes(YOUR_ADDRESS_AT..YOUR_ADDRESS_AT + 4);
        SERVER = field("dhcp.ip.server", "Next server", Ipv4, "Where to boot from.").bytes(20..24);
        RELAY = field("dhcp.ip.relay", "Relay", Ipv4, "The router that passed the request to a server on another link.").bytes(24..28);
        MAC = field("dhcp.hw.mac_addr", "Client MAC", Mac, "The client's network card.").bytes(28..34);
    }
    OTHER {
        DHCP = field("dhcp", "DHCP", Protocol, "Lends a host an address, and tells it its router and DNS servers.");
        HOST = field("dhcp.server", "Server name", Text, "The name of the server to boot from.");
        FILE = field("dhcp.file", "Boot file", Text, "The file to boot.");
        OPTION = field("dhcp.option.type", "Option", Dec, "One setting, or a request for some.").with_names(OPTION_NAMES);
        VALUE = field("dhcp.option.value", "Value", Bytes, "The value of an option that is not decoded further.");
        MESSAGE_TYPE = field("dhcp.option.dhcp", "Message type", Dec, "The step: discover, offer, request, then ACK.").with_names(MESSAGE_TYPES);
        MASK = field("dhcp.option.subnet_mask", "Subnet mask", Ipv4, "Which addresses are on this link.");
        ROUTER = field("dhcp.option.router", "Router", Ipv4, "Where to send packets for other networks.");
        DNS_SERVER = field("dhcp.option.domain_name_server", "DNS server", Ipv4, "A resolver to ask for names.");
        HOSTNAME = field("dhcp.option.hostname", "Host name", Text, "The client's name.");
        DOMAIN = field("dhcp.option.domain_name", "Domain name", Text, "The domain to add to short names.");
        REQUESTED = field("dhcp.option.requested_ip_address", "Requested address", Ipv4, "The address that the client wants.");
        LEASE = field("dhcp.option.ip_address_lease_time", "Lease time", Dec, "Seconds for which the address is lent.");
        SERVER_ID = field("dhcp.option.dhcp_server_id", "Server identifier", Ipv4, "The server whose offer this concerns.");
        ITEM = field("dhcp.option.request_list_item", "Requested option", Dec, "A setting that the client would like.").with_names(OPTION_NAMES);
        RENEWAL = field("dhcp.option.renewal_time_value", "Renewal time", Dec, "Seconds until the client should ask to keep the address.");
        REBINDING = field("dhcp.option.rebinding_time_value", "Rebinding time", Dec, "Seconds until the client should ask any server.");
        VENDOR = field("dhcp.option.vendor_class_id", "Vendor class", Text, "The kind of client.");
    }
}

/// A DHCP message, all of which is in its own bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DhcpMessage;

impl Dissect for DhcpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Dhcp
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        let message = out.data;
        let mut out = out.read_subtree(&DHCP, 0..message.len(), format_args!("DHCP {}", type_name(message)));
        out.read_fixed(HEADER);
        for (field, area) in [(&HOST, SERVER_NAME), (&FILE, BOOT_FILE)] {
            // The area holds a name that ends at a zero byte, unless options have overflowed into it.
            let bytes = Reader::within(message, area.clone()).bytes();
            let name_len = bytes.iter().take_while(|byte| byte.is_ascii_graphic()).count();
            // One printable byte is more likely an option's code than a name.
            if name_len > 1 {
                out.read(field, area.start..area.start + name_len);
            }
        }
        for (code, value) in dhcp::options(message) {
            out.add(&OPTION, value.position() - OPTION_HEADER_LEN..value.range().end, code);
            walk_option_value(&mut out.children(), code, value);
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        let transaction_id = be32(message, TRANSACTION_ID_AT).unwrap_or(0);
        write!(info, "{}, transaction {transaction_id:#010x}", type_name(message))?;
        if let Some(address) = ipv4(message, YOUR_ADDRESS_AT)
            && !address.is_unspecified()
        {
            write!(info, ", address {address}")?;
        }
        Ok(())
    }
}

/// The message's type, such as "Discover". A message without one is plain BOOTP.
fn type_name(message: &[u8]) -> &'static str {
    match dhcp::message_type(message) {
        Some(kind) => name_of(MESSAGE_TYPES, kind).unwrap_or("Other"),
        None => "BOOTP",
    }
}

/// Adds an option's value, which is text, raw bytes, or a list of items of one width (RFC 2132).
fn walk_option_value(out: &mut FieldWriter, code: u8, mut value: Reader) {
    let (field, item_width) = match code {
        1 => (&MASK, 4),
        3 => (&ROUTER, 4),
        6 => (&DNS_SERVER, 4),
        50 => (&REQUESTED, 4),
        51 => (&LEASE, 4),
        53 => (&MESSAGE_TYPE, 1),
        54 => (&SERVER_ID, 4),
        55 => (&ITEM, 1),
        58 => (&RENEWAL, 4),
        59 => (&REBINDING, 4),
        12 => return out.read(&HOSTNAME, value.range()),
        15 => return out.read(&DOMAIN, value.range()),
        60 => return out.read(&VENDOR, value.range()),
        _ => return out.read(&VALUE, value.range()),
    };
    while out.read_next(field, &mut value, item_width).is_some() {}
}
