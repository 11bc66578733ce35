//! Turns a MySQL client's login and commands into queries, and names each.

use std::sync::Arc;

use super::answer::Expected;
use super::packet::{MAX_PAYLOAD_LEN, Packet, Role, capability};
use super::session::{PREPARE_PREFIX, Progress, Sending, Session};
use super::{command, compression, probe};
use crate::proto::StreamContext;
use crate::proto::parser::Parsed;
use crate::proto::query::{LOGIN, Phase, Prepared, WireMessage};

impl Session {
    pub(super) fn on_login(
        &mut self,
        packet: Packet,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Role {
        let capabilities = packet.client_capabilities();
        // Only a login from before version 4.1 can be as short as a request for TLS.
        let is_old_login = !packet.is_cut() && capabilities & capability::SSL == 0;
        if packet.len <= probe::SSL_REQUEST_LEN && !is_old_login {
            return Role::SslRequest;
        }
        self.has_logged_in = true;
        self.will_compress = capabilities & (capability::COMPRESS | capability::ZSTD) != 0;
        self.phase = Phase::Queries;
        self.sending = Sending::AuthData;
        let progress = Progress { expected: Expected::Authentication, first_sequence: None };
        self.pending.open(progress, Some(LOGIN.into()), message, cx, parsed);
        Role::Login
    }

    /// Adds a packet to the newest query's request.
    pub(super) fn continue_request(&mut self, packet: Packet, message: &WireMessage) {
        let Some(query) = self.pending.newest() else { return };
        query.on_request(&message.extent);
        query.state.first_sequence = Some(packet.sequence.wrapping_add(1));
        query.is_clients_turn = matches!(self.sending, Sending::LongCommand { .. } | Sending::File);
    }

    pub(super) fn on_command(
        &mut self,
        packet: Packet,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        // A replica's acknowledgements get no answer.
        let code = packet.first_byte();
        if self.phase == Phase::Streaming || code == Some(command::REPLICA_ACK) {
            self.phase = Phase::Streaming;
            return;
        }
        if !self.has_logged_in && compression::is_frame(packet) {
            return self.stop_reading(parsed);
        }
        self.phase = Phase::Queries;
        let expected = match code {
            Some(command::QUIT | command::SEND_LONG_DATA | command::CLOSE_STATEMENT) => None,
            Some(command::CHANGE_USER) => Some(Expected::Authentication),
            Some(command::PREPARE) => Some(Expected::PrepareOk),
            Some(command::FIELD_LIST | command::FETCH) => Some(Expected::Rows),
            Some(command::STATISTICS) => Some(Expected::Statistics),
            Some(command::BINLOG_DUMP | command::BINLOG_DUMP_GTID) => Some(Expected::Binlog),
            _ => Some(Expected::Result),
        };
        let is_long = packet.len == MAX_PAYLOAD_LEN;
        self.sending = match expected {
            _ if is_long => Sending::LongCommand { is_query: expected.is_some() },
            Some(Expected::Authentication) => Sending::AuthData,
            _ => Sending::Commands,
        };
        match (code, command::statement_id(packet)) {
            (Some(command::CLOSE_STATEMENT), Some(id)) => self.statements.remove(id),
            (Some(command::CHANGE_USER | command::RESET_CONNECTION), _) => {
                self.statements = Prepared::default()
            }
            _ => {}
        }
        let Some(expected) = expected else { return };
        let name = self.name_command(packet);
        self.pending.open(Progress { expected, first_sequence: Some(1) }, name, message, cx, parsed);
        if let Some(query) = self.pending.newest() {
            query.is_housekeeping = code == Some(command::RESET_STATEMENT);
            query.is_clients_turn = is_long;
        }
    }

    /// What reports call a command. `None` if its code was not captured.
    fn name_command(&mut self, packet: Packet) -> Option<Arc<str>> {
        let prepared = || command::statement_id(packet).and_then(|id| self.statements.get(id));
        Some(match packet.first_byte()? {
            command::QUERY => command::sql_of(packet, self.syntax).hide_literals().into(),
            command::PREPARE => {
                let statement = command::sql_of(packet, self.syntax).hide_literals();
                self.statements.insert(command::LATEST_STATEMENT, statement.as_str().into());
                format!("{PREPARE_PREFIX}{statement}").into()
            }
            command::EXECUTE | command::BULK_EXECUTE => {
                prepared().unwrap_or_else(|| "EXECUTE (statement not captured)".into())
            }
            command::FETCH => {
                format!("FETCH {}", prepared().as_deref().unwrap_or("(statement not captured)")).into()
            }
            command::CHANGE_USER => LOGIN.into(),
            _ => format!("({})", command::name(packet).unwrap_or("unknown command").to_lowercase()).into(),
        })
    }
}
