//! DHCP.

use super::prelude::*;
use crate::decode::dhcp::{self, BOOT_FILE, SERVER_NAME};
use crate::decode::names::{Names, name_of};
use crate::decode::reader::{Reader, be32, ipv4};

#[rustfmt::skip]
const MESSAGE_TYPES: Names = &[
    (1, "Discover"), (2, "Offer"), (3, "Request"), (4, "Decline"), (5, "ACK"), (6, "NAK"), (7, "Release"), (8, "Inform"),
];
#[rustfmt::skip]
const OPTION_NAMES: Names = &[
    (1, "Subnet mask"), (3, "Router"), (6, "DNS servers"), (12, "Host name"), (15, "Domain name"), (26, "MTU"),
    (28, "Broadcast address"), (42, "NTP servers"), (43, "Vendor information"), (50, "Requested address"),
    (51, "Lease time"), (52, "Overload"), (53, "Message type"), (54, "Server identifier"), (55, "Parameter request list"),
    (56, "Message"), (57, "Maximum message size"), (58, "Renewal time"), (59, "Rebinding time"), (60, "Vendor class"),
    (61, "Client identifier"), (81, "Client FQDN"), (82, "Relay agent information"), (119, "Domain search"),
    (121, "Classless routes"),
];

fields! {
    HEADER {
        TYPE = field("dhcp.type", "Direction", Dec, "Whether a client or a server sent it.").at(0, 1).named(&[(1, "Boot request"), (2, "Boot reply")]);
        HW_TYPE = field("dhcp.hw.type", "Hardware type", Hex(2), "The kind of link address; 1 is Ethernet.").at(1, 1);
        HOPS = field("dhcp.hops", "Hops", Dec, "Relays that have passed it on.").at(3, 1);
        ID = field("dhcp.id", "Transaction", Hex(8), "Chosen by the client, and repeated in every message of the exchange.").at(4, 4);
        SECS = field("dhcp.secs", "Seconds elapsed", Dec, "How long the client has been trying.").at(8, 2);
        BROADCAST = field("dhcp.flags.bc", "Broadcast", Bool, "The client can receive only broadcasts until it has an address.").bits(10, 2, 0x8000);
        CLIENT = field("dhcp.ip.client", "Client address", Ipv4, "The address that the client already has.").at(12, 4);
        YOUR = field("dhcp.ip.your", "Your address", Ipv4, "The address that the server offers or grants.").at(16, 4);
        SERVER = field("dhcp.ip.server", "Next server", Ipv4, "Where to boot from.").at(20, 4);
        RELAY = field("dhcp.ip.relay", "Relay", Ipv4, "The router that passed the request to a server on another link.").at(24, 4);
        MAC = field("dhcp.hw.mac_addr", "Client MAC", Mac, "The client's network card.").at(28, 6);
    }
    OTHER {
        DHCP = field("dhcp", "DHCP", Protocol, "Lends a host an address, and tells it its router and DNS servers.");
        HOST = field("dhcp.server", "Server name", Text, "The name of the server to boot from.");
        FILE = field("dhcp.file", "Boot file", Text, "The file to boot.");
        OPTION = field("dhcp.option.type", "Option", Dec, "One setting, or a request for some.").named(OPTION_NAMES);
        VALUE = field("dhcp.option.value", "Value", Bytes, "The value of an option that is not decoded further.");
        MESSAGE_TYPE = field("dhcp.option.dhcp", "Message type", Dec, "The step: discover, offer, request, then ACK.").named(MESSAGE_TYPES);
        MASK = field("dhcp.option.subnet_mask", "Subnet mask", Ipv4, "Which addresses are on this link.");
        ROUTER = field("dhcp.option.router", "Router", Ipv4, "Where to send packets for other networks.");
        DNS_SERVER = field("dhcp.option.domain_name_server", "DNS server", Ipv4, "A resolver to ask for names.");
        HOSTNAME = field("dhcp.option.hostname", "Host name", Text, "The client's name.");
        DOMAIN = field("dhcp.option.domain_name", "Domain name", Text, "The domain to add to short names.");
        REQUESTED = field("dhcp.option.requested_ip_address", "Requested address", Ipv4, "The address that the client wants.");
        LEASE = field("dhcp.option.ip_address_lease_time", "Lease time", Dec, "Seconds for which the address is lent.");
        SERVER_ID = field("dhcp.option.dhcp_server_id", "Server identifier", Ipv4, "The server whose offer this concerns.");
        ITEM = field("dhcp.option.request_list_item", "Requested option", Dec, "A setting that the client would like.").named(OPTION_NAMES);
        RENEWAL = field("dhcp.option.renewal_time_value", "Renewal time", Dec, "Seconds until the client should ask to keep the address.");
        REBINDING = field("dhcp.option.rebinding_time_value", "Rebinding time", Dec, "Seconds until the client should ask any server.");
        VENDOR = field("dhcp.option.vendor_class_id", "Vendor class", Text, "The kind of client.");
    }
}

fn option(out: &mut Out, code: u8, mut value: Reader) {
    let (field, width) = match code {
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
    while out.take(field, &mut value, width).is_some() {}
}

fn step(message: &[u8]) -> &'static str {
    dhcp::message_type(message).map_or("BOOTP", |kind| name_of(MESSAGE_TYPES, kind).unwrap_or("Other"))
}

pub fn walk(out: &mut Out) {
    if !out.wants("dhcp") {
        return;
    }
    let message = out.data;
    let mut out = out.open(&DHCP, 0..message.len(), format_args!("DHCP {}", step(message)));
    out.fixed(HEADER);
    for (field, area) in [(&HOST, SERVER_NAME), (&FILE, BOOT_FILE)] {
        let len = Reader::within(message, area.clone())
            .bytes()
            .iter()
            .take_while(|byte| byte.is_ascii_graphic())
            .count();
        if len > 1 {
            out.read(field, area.start..area.start + len);
        }
    }
    for (code, value) in dhcp::options(message) {
        out.add(&OPTION, value.at() - 2..value.range().end, code);
        option(&mut out.under(), code, value);
    }
}

pub fn describe(info: &mut String, message: &[u8]) -> fmt::Result {
    write!(info, "{}, transaction {:#010x}", step(message), be32(message, 4).unwrap_or(0))?;
    ipv4(message, 16)
        .filter(|address| !address.is_unspecified())
        .map_or(Ok(()), |address| write!(info, ", address {address}"))
}
