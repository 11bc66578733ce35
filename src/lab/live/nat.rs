//! NAT in a router's kernel: turning it on through nf_tables, and reading its table from connection tracking.

use std::io;
use std::net::SocketAddr;

use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, Nla};
use netlink_packet_netfilter::conntrack::{
    ConntrackAttribute, ConntrackMessage, IPTuple, ProtoTuple, Protocol, Tuple,
};
use netlink_packet_netfilter::nftables::{
    ChainAttribute, ChainMessage, Cmp, DataAttribute, Expressions, Hook, HookNumber, InetHookNumber, Meta,
    MetaKey, NfTablesMessage, Operator, Register, RuleAttribute, RuleMessage, TableAttribute, TableMessage,
};
use netlink_packet_netfilter::none::ControlMessage;
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterMessageInner, NetfilterProtoFamily,
};
use netlink_sys::protocols::NETLINK_NETFILTER;
use nix::net::if_::if_nametoindex;

use super::namespace::sysctl_if_present;
use crate::base::netlink::Netlink;
use crate::lab::Error;
use crate::lab::link::LoggedProtocol;
use crate::lab::outcome::NatMapping;
use crate::lab::topology::NodeName;

const TABLE: &str = "lab";
const CHAIN: &str = "postrouting";
/// The attribute that holds an ICMP echo's identifier, from linux/netfilter/nfnetlink_conntrack.h.
const CTA_PROTO_ICMP_ID: u16 = 4;

/// The refusal for a kernel that would not do NAT.
pub(super) fn refusal(error: io::Error) -> Error {
    Error::Refused {
        cause: format!("cannot turn on NAT: {error}"),
        remedy: "For a live run, load the kernel's NAT: sudo modprobe -a nft_masq nft_chain_nat".to_owned(),
    }
}

fn ipv4_message(message: impl Into<NetfilterMessageInner>) -> NetfilterMessage {
    NetfilterMessage::new(NetfilterHeader::new(NetfilterProtoFamily::IPv4, 0, 0), message)
}

/// Gives each IPv4 flow that leaves through `device` the address of that interface. In nft's words, the rule is
/// `oif DEVICE masquerade`. Call this in the router's namespace.
pub(super) fn masquerade(device: &str) -> io::Result<()> {
    let table = TableMessage { attributes: vec![TableAttribute::Name(TABLE.to_owned())] };
    let hook = vec![
        Hook::Number(HookNumber::Inet(InetHookNumber::PostRouting)),
        Hook::Priority(libc::NF_IP_PRI_NAT_SRC as u32),
    ];
    let chain = ChainMessage {
        attributes: vec![
            ChainAttribute::Table(TABLE.to_owned()),
            ChainAttribute::Name(CHAIN.to_owned()),
            ChainAttribute::Type("nat".to_owned()),
            ChainAttribute::Hook(hook),
        ],
    };
    let index = DataAttribute::Value(if_nametoindex(device)?.to_ne_bytes().to_vec());
    let expressions = [
        Expressions::Meta(vec![Meta::Key(MetaKey::Oif), Meta::DestinationRegister(Register::Reg1)]),
        Expressions::Cmp(vec![
            Cmp::SourceRegister(Register::Reg1),
            Cmp::Op(Operator::Equal),
            Cmp::Data(index),
        ]),
        Expressions::Other { expression_type: "masq".to_owned(), attributes: Vec::new() },
    ];
    let rule = RuleMessage {
        attributes: vec![
            RuleAttribute::Table(TABLE.to_owned()),
            RuleAttribute::Chain(CHAIN.to_owned()),
            RuleAttribute::Expressions(expressions.map(Into::into).to_vec()),
        ],
    };

    // nf_tables takes changes only in a batch, which names it as the subsystem.
    let batch_header =
        NetfilterHeader::new(NetfilterProtoFamily::Unspec, 0, libc::NFNL_SUBSYS_NFTABLES as u16);
    let batch_edge =
        |edge| (NetfilterMessage::new(batch_header.clone(), NetfilterMessageInner::None(edge)), 0);
    let create = |object| (ipv4_message(NetfilterMessageInner::NfTables(object)), NLM_F_CREATE | NLM_F_ACK);
    Netlink::open(NETLINK_NETFILTER)?.change([
        batch_edge(ControlMessage::BatchBegin),
        create(NfTablesMessage::NewTable(table)),
        create(NfTablesMessage::NewChain(chain)),
        create(NfTablesMessage::NewRule(rule)),
        batch_edge(ControlMessage::BatchEnd),
    ])?;
    // A corrupted packet would otherwise pass untranslated.
    sysctl_if_present("netfilter/nf_conntrack_checksum", 0)
}

/// One direction of a tracked flow.
struct FlowTuple {
    protocol: LoggedProtocol,
    source: SocketAddr,
    destination: SocketAddr,
}

impl FlowTuple {
    fn read(parts: &[Tuple]) -> FlowTuple {
        let unknown = SocketAddr::from(([0; 4], 0));
        let mut tuple = FlowTuple { protocol: LoggedProtocol::Other, source: unknown, destination: unknown };
        for part in parts {
            match part {
                Tuple::Ip(addresses) => addresses.iter().for_each(|address| tuple.read_address(address)),
                Tuple::Proto(fields) => fields.iter().for_each(|field| tuple.read_transport(field)),
                _ => {}
            }
        }
        tuple
    }

    fn read_address(&mut self, address: &IPTuple) {
        match *address {
            IPTuple::SourceAddress(ip) => self.source.set_ip(ip),
            IPTuple::DestinationAddress(ip) => self.destination.set_ip(ip),
            _ => {}
        }
    }

    fn read_transport(&mut self, field: &ProtoTuple) {
        match field {
            ProtoTuple::Protocol(Protocol::Tcp) => self.protocol = LoggedProtocol::Tcp,
            ProtoTuple::Protocol(Protocol::Udp) => self.protocol = LoggedProtocol::Udp,
            ProtoTuple::Protocol(Protocol::Icmp) => self.protocol = LoggedProtocol::Icmp,
            ProtoTuple::SourcePort(port) => self.source.set_port(*port),
            ProtoTuple::DestinationPort(port) => self.destination.set_port(*port),
            ProtoTuple::Other(other)
                if other.kind() == CTA_PROTO_ICMP_ID && other.value_len() == size_of::<u16>() =>
            {
                let mut identifier = [0; size_of::<u16>()];
                other.emit_value(&mut identifier);
                self.source.set_port(u16::from_be_bytes(identifier));
                self.destination.set_port(u16::from_be_bytes(identifier));
            }
            _ => {}
        }
    }
}

/// The row of the NAT's table for one tracked flow, or `None` if the flow is not translated.
fn mapping(router: &NodeName, flow: &[ConntrackAttribute]) -> Option<NatMapping> {
    let mut original = None;
    let mut reply = None;
    for attribute in flow {
        match attribute {
            ConntrackAttribute::CtaTupleOrig(parts) => original = Some(FlowTuple::read(parts)),
            ConntrackAttribute::CtaTupleReply(parts) => reply = Some(FlowTuple::read(parts)),
            _ => {}
        }
    }
    let FlowTuple { protocol, source: inside, destination: remote } = original?;
    // Replies are expected at whatever the router put in place of the source.
    let outside = reply?.destination;
    (inside != outside).then(|| NatMapping { router: router.clone(), protocol, inside, outside, remote })
}

/// The flows that `router` is translating now. `netfilter` must have been opened in its namespace.
pub(super) fn read_table(router: &NodeName, netfilter: &Netlink) -> io::Result<Vec<NatMapping>> {
    let mut table = Vec::new();
    for message in netfilter.dump(ipv4_message(ConntrackMessage::Get(Vec::new())))? {
        if let NetfilterMessageInner::Conntrack(ConntrackMessage::New(flow)) = &message.inner {
            table.extend(mapping(router, flow));
        }
    }
    Ok(table)
}
