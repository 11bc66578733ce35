//! The DHCP messages that lease an address (RFC 2131, section 2), with the options of RFC 2132 that the lab uses.

use std::net::Ipv4Addr;
use std::ops::Range;

use ipnet::Ipv4Net;

use crate::lab::outcome::Lease;

// The fixed fields that the lab sets. The others stay zero.
const OP: usize = 0;
const HARDWARE_TYPE: usize = 1;
const HARDWARE_LEN: usize = 2;
const XID: Range<usize> = 4..8;
const FLAGS: usize = 10;
const YOUR_ADDRESS: Range<usize> = 16..20;
const CLIENT_MAC: Range<usize> = 28..34;
const MAGIC_COOKIE: Range<usize> = 236..240;

const BOOTREQUEST: u8 = 1;
const BOOTREPLY: u8 = 2;
const ETHERNET: u8 = 1;
/// Asks for replies by broadcast, since the client's kernel drops what is sent to an address that it does not have yet.
const BROADCAST_FLAG: u8 = 0x80;
const COOKIE: [u8; 4] = [99, 130, 83, 99];
/// The length of a BOOTP message, which relays may insist on (RFC 1542, section 2.1).
const MIN_LEN: usize = 300;

const PAD: u8 = 0;
const SUBNET_MASK: u8 = 1;
const ROUTER: u8 = 3;
const NAME_SERVER: u8 = 6;
const REQUESTED_ADDRESS: u8 = 50;
const LEASE_TIME: u8 = 51;
const MESSAGE_TYPE: u8 = 53;
const SERVER_ID: u8 = 54;
const PARAMETER_REQUEST_LIST: u8 = 55;
const END: u8 = 255;

/// The four steps of the exchange, with their numbers on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MessageType {
    Discover = 1,
    Offer = 2,
    Request = 3,
    Ack = 5,
}

/// One DHCP message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Message {
    pub kind: MessageType,
    /// The client's number for the whole exchange.
    pub xid: u32,
    pub client_mac: [u8; 6],
    /// What the server offers or grants, or the offer that the client takes up. A request is parsed without it.
    pub lease: Option<Lease>,
}

impl Message {
    fn is_from_server(&self) -> bool {
        matches!(self.kind, MessageType::Offer | MessageType::Ack)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![0; MAGIC_COOKIE.end];
        bytes[OP] = if self.is_from_server() { BOOTREPLY } else { BOOTREQUEST };
        bytes[HARDWARE_TYPE] = ETHERNET;
        bytes[HARDWARE_LEN] = self.client_mac.len() as u8;
        bytes[XID].copy_from_slice(&self.xid.to_be_bytes());
        bytes[FLAGS] = BROADCAST_FLAG;
        bytes[CLIENT_MAC].copy_from_slice(&self.client_mac);
        bytes[MAGIC_COOKIE].copy_from_slice(&COOKIE);

        push_option(&mut bytes, MESSAGE_TYPE, &[self.kind as u8]);
        if let Some(lease) = self.lease {
            push_option(&mut bytes, SERVER_ID, &lease.dhcp_server.octets());
            if self.is_from_server() {
                bytes[YOUR_ADDRESS].copy_from_slice(&lease.address.addr().octets());
                push_option(&mut bytes, LEASE_TIME, &lease.seconds.to_be_bytes());
                push_option(&mut bytes, SUBNET_MASK, &lease.address.netmask().octets());
                if let Some(router) = lease.router {
                    push_option(&mut bytes, ROUTER, &router.octets());
                }
                push_option(&mut bytes, NAME_SERVER, &lease.name_server.octets());
            } else {
                push_option(&mut bytes, REQUESTED_ADDRESS, &lease.address.addr().octets());
            }
        }
        if !self.is_from_server() {
            push_option(&mut bytes, PARAMETER_REQUEST_LIST, &[SUBNET_MASK, ROUTER, NAME_SERVER]);
        }
        bytes.push(END);
        bytes.resize(bytes.len().max(MIN_LEN), PAD);
        bytes
    }

    /// Returns `None` for anything but a whole message of one of the four types.
    pub(super) fn parse(bytes: &[u8]) -> Option<Message> {
        if bytes.get(MAGIC_COOKIE)? != COOKIE {
            return None;
        }
        let options = &bytes[MAGIC_COOKIE.end..];
        let kinds = [MessageType::Discover, MessageType::Offer, MessageType::Request, MessageType::Ack];
        let number = *find_option(options, MESSAGE_TYPE)?.first()?;
        Some(Message {
            kind: kinds.into_iter().find(|&kind| kind as u8 == number)?,
            xid: u32::from_be_bytes(bytes[XID].try_into().ok()?),
            client_mac: bytes[CLIENT_MAC].try_into().ok()?,
            lease: parse_lease(bytes[YOUR_ADDRESS].try_into().ok()?, options),
        })
    }
}

fn push_option(bytes: &mut Vec<u8>, code: u8, value: &[u8]) {
    bytes.extend([code, value.len() as u8]);
    bytes.extend(value);
}

fn find_option(mut options: &[u8], wanted: u8) -> Option<&[u8]> {
    loop {
        options = match options {
            [PAD, rest @ ..] => rest,
            [code, len, rest @ ..] if *code != END => {
                let (value, rest) = rest.split_at_checked(usize::from(*len))?;
                if *code == wanted {
                    return Some(value);
                }
                rest
            }
            _ => return None,
        };
    }
}

fn parse_lease(your_address: [u8; 4], options: &[u8]) -> Option<Lease> {
    let word = |code| find_option(options, code)?.first_chunk::<4>().copied();
    let address = |code| word(code).map(Ipv4Addr::from);
    Some(Lease {
        address: Ipv4Net::with_netmask(your_address.into(), address(SUBNET_MASK)?).ok()?,
        dhcp_server: address(SERVER_ID)?,
        router: address(ROUTER),
        name_server: address(NAME_SERVER)?,
        seconds: u32::from_be_bytes(word(LEASE_TIME)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offer_reads_back_and_no_cut_of_it_gives_another_lease() {
        let router = Ipv4Addr::new(192, 168, 1, 1);
        let lease = Lease {
            address: "192.168.1.2/24".parse().unwrap(),
            dhcp_server: router,
            router: Some(router),
            name_server: Ipv4Addr::new(192, 0, 2, 2),
            seconds: 3600,
        };
        let offer = Message { kind: MessageType::Offer, xid: 7, client_mac: [2; 6], lease: Some(lease) };
        let bytes = offer.encode();
        assert_eq!(Message::parse(&bytes), Some(offer));
        for len in 0..bytes.len() {
            let parsed = Message::parse(&bytes[..len]).and_then(|message| message.lease);
            assert!(parsed.is_none_or(|parsed| parsed == lease), "{len}");
        }
    }
}
