//! Turns the list of protocols into types, and lists the kinds of transaction that they yield.

use super::AppProtocol;
use super::transaction::TransactionKind;
use crate::decode::{ip, names};

/// Defines [`AppProtocol`] and [`super::MessageKind`] from lines of `Name = description => message type`.
///
/// Both are enums so that the store can write a frame's annotations to a file and read them back.
macro_rules! register_protocols {
    ($($name:ident = $description:path $(=> $message:ty)?,)*) => {
        /// An application protocol that wirelab recognises.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub(crate) enum AppProtocol {
            $($name,)*
        }

        impl AppProtocol {
            /// Every protocol, in the order in which they are probed.
            pub(crate) const ALL: &[AppProtocol] = &[$(AppProtocol::$name),*];

            /// Its name, its fields and how to recognise it.
            #[inline]
            pub(crate) const fn description(self) -> &'static protocol::ProtocolDescription {
                match self {
                    $(AppProtocol::$name => &$description,)*
                }
            }
        }

        /// What a parser knew about a message that the message's own bytes do not say.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub(crate) enum MessageKind {
            $($($name($message),)?)*
        }

        impl MessageKind {
            /// The protocol's own code for showing the message.
            pub(crate) fn dissector(&self) -> &dyn message::Dissect {
                match self {
                    $($(MessageKind::$name(message) => message as &$message,)?)*
                }
            }
        }

        $($(impl From<$message> for MessageKind {
            fn from(message: $message) -> MessageKind {
                MessageKind::$name(message)
            }
        })?)*
    };
}
pub(super) use register_protocols;

impl AppProtocol {
    /// The protocol's name as people write it.
    pub(crate) fn name(self) -> &'static str {
        self.description().name
    }

    /// The name that stands for the protocol in a display filter.
    pub(crate) fn filter_name(self) -> &'static str {
        self.description().field_prefixes.first().copied().unwrap_or_default()
    }
}

/// The service that usually listens on a port of TCP or UDP. It says nothing of what the bytes are.
pub(crate) fn service_on_port(ip_protocol: u8, port: u16) -> Option<&'static str> {
    let listens_there = |protocol: &&AppProtocol| protocol.description().tcp_port == Some(port);
    if ip_protocol == ip::TCP
        && let Some(protocol) = AppProtocol::ALL.iter().find(listens_there)
    {
        return Some(protocol.name());
    }
    names::service(ip_protocol, port)
}

/// Passes the report's lists of transactions to the macro `$define`, each as `list, count: Type = KIND`.
/// `list` and `count` name its fields in the report, and its keys in JSON.
///
/// It is a macro so that [`crate::report::Report`] can have a typed field for each list.
macro_rules! with_transaction_kinds {
    ($define:ident) => {
        $define! {
            dns, dns_lookups: crate::proto::dns::DnsTransaction = crate::proto::dns::LOOKUPS,
            http, http_exchanges: crate::proto::http::HttpTransaction = crate::proto::http::EXCHANGES,
            tls, tls_handshakes: crate::proto::tls::TlsTransaction = crate::proto::tls::HANDSHAKES,
            queries, queries: crate::proto::query::Query = crate::proto::query::QUERIES,
            websockets, websocket_sessions: crate::proto::websocket::WebSocketTransaction = crate::proto::websocket::SESSIONS,
            ntp, ntp_requests: crate::proto::ntp::NtpExchange = crate::proto::ntp::EXCHANGES,
        }
    };
}
pub(crate) use with_transaction_kinds;

macro_rules! define_kind_list {
    ($($list:ident, $count:ident: $transaction:ty = $kind:path,)*) => {
        /// Every kind of transaction, in the order in which reports show them.
        pub(crate) const TRANSACTION_KINDS: &[&TransactionKind] = &[$(&$kind),*];
    };
}
with_transaction_kinds!(define_kind_list);
