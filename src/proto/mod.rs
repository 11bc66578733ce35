//! Application protocols: streams and datagrams to messages and transactions.
//!
//! Each protocol is a file or folder that holds its parser, its transaction and its fields. This file lists them.
//! A new protocol needs its `mod` line and its line in the registry below, and nothing else outside its own file.

// What all protocols share.
pub(crate) mod coding;
pub(crate) mod decode_as;
pub(crate) mod delivery;
mod events;
pub(crate) mod feedback;
mod keys;
mod message;
mod message_buffer;
mod multiplex;
pub(crate) mod numbering;
mod parser;
mod protocol;
pub(crate) mod query;
pub(crate) mod registry;
mod session;
pub(crate) mod transaction;
pub(crate) mod transport;

// The protocols.
mod dhcp;
pub(crate) mod dns;
pub(crate) mod echo;
pub(crate) mod http;
mod http2;
mod http3;
mod iperf3;
mod mysql;
pub(crate) mod ntp;
mod postgresql;
pub(crate) mod quic;
mod redis;
mod rtp;
mod ssdp;
mod ssh;
pub(crate) mod tls;
pub(crate) mod websocket;

pub(crate) use self::events::{EventSink, Plaintext};
pub(crate) use self::keys::Keys;
pub(crate) use self::message::{Content, Dissect, Message, MessageContext, Reply, SummaryRole};
pub(crate) use self::parser::{
    Datagram, DatagramContext, DatagramPart, RawTransactions, Reading, StreamContext, StreamParser,
};
pub(crate) use self::session::{DatagramSession, StreamSession};
pub(crate) use self::transaction::{Extent, Turn};

// The registry: `Name = description => message type`. Protocols are probed in this order, and the first to
// recognise a flow's bytes gets the flow.
registry::register_protocols! {
    Http2 = http2::PROTOCOL => http2::Http2Message,
    Http3 = http3::PROTOCOL => http3::Http3Message,
    Grpc = http::grpc::PROTOCOL => http::grpc::GrpcMessage,
    Http = http::PROTOCOL => http::HttpMessage,
    WebSocket = websocket::PROTOCOL => websocket::WebSocketMessage,
    Ssh = ssh::PROTOCOL => ssh::SshMessage,
    PostgreSql = postgresql::PROTOCOL => postgresql::PostgresMessage,
    // Before TLS, since the header of a MySQL packet of about 790 bytes is also that of a TLS record.
    MySql = mysql::PROTOCOL => mysql::MySqlMessage,
    Tls = tls::PROTOCOL => tls::TlsMessage,
    Dns = dns::PROTOCOL => dns::DnsMessage,
    Mdns = dns::MDNS,
    Llmnr = dns::LLMNR,
    Quic = quic::PROTOCOL => quic::QuicMessage,
    Ssdp = ssdp::PROTOCOL => ssdp::SsdpMessage,
    Dhcp = dhcp::PROTOCOL => dhcp::DhcpMessage,
    Ntp = ntp::PROTOCOL => ntp::NtpMessage,
    Echo = echo::PROTOCOL => echo::EchoMessage,
    Redis = redis::PROTOCOL => redis::RedisMessage,
    // These need several datagrams to be sure, so they come after all that need one.
    Rtp = rtp::PROTOCOL => rtp::RtpMessage,
    Rtcp = rtp::RTCP => rtp::RtcpMessage,
    Iperf3 = iperf3::PROTOCOL => iperf3::Iperf3Message,
}
