//! The limits and units that each side announces in its TLS handshake (RFC 9000 section 18).

use super::frame::{RESET_TOKEN_LEN, StreamId};
use super::packet::{read_sized, read_varint};
use crate::base::units::TimeDelta;
use crate::decode::reader::Reader;
use crate::flow::ConnectionId;

/// The TLS extensions that carry them: version 1's, and the drafts'.
pub(crate) const EXTENSIONS: [u16; 2] = [0x39, 0xffa5];

pub(super) const MAX_IDLE_TIMEOUT: u64 = 0x01;
const STATELESS_RESET_TOKEN: u64 = 0x02;
pub(super) const INITIAL_MAX_DATA: u64 = 0x04;
pub(super) const INITIAL_MAX_STREAM_DATA_BIDI_LOCAL: u64 = 0x05;
pub(super) const INITIAL_MAX_STREAM_DATA_BIDI_REMOTE: u64 = 0x06;
pub(super) const INITIAL_MAX_STREAM_DATA_UNI: u64 = 0x07;
pub(super) const ACK_DELAY_EXPONENT: u64 = 0x0a;
const PREFERRED_ADDRESS: u64 = 0x0d;

const DEFAULT_ACK_DELAY_EXPONENT: u64 = 3;
const MAX_ACK_DELAY_EXPONENT: u64 = 20;
/// A preferred address starts with an IPv4 and an IPv6 address, each with its port.
const PREFERRED_ADDRESSES_LEN: usize = 4 + 2 + 16 + 2;
/// Longer times are cut to this many of their units, so that no sum overflows.
const MAX_TIME_UNITS: u64 = u32::MAX as u64;

/// The last bytes of a datagram by which a side says that it has forgotten the connection (RFC 9000 section 10.3).
pub(super) type ResetToken = [u8; RESET_TOKEN_LEN];

/// What one side announced. Its limits apply to the data that it receives.
#[derive(Clone, Debug, Default)]
pub(super) struct Parameters {
    /// The silence after which it forgets the connection.
    pub idle_timeout: Option<TimeDelta>,
    pub reset_token: Option<ResetToken>,
    /// The id for a client that moves to the server's preferred address.
    pub preferred_id: Option<ConnectionId>,
    pub max_data: u64,
    max_data_of_own_stream: u64,
    max_data_of_peer_stream: u64,
    max_data_of_one_way_stream: u64,
    ack_delay_exponent: u64,
}

impl Parameters {
    /// Reads the data of the TLS extension, as far as it is sound.
    pub(super) fn parse(extension: Reader) -> Parameters {
        let mut parameters =
            Parameters { ack_delay_exponent: DEFAULT_ACK_DELAY_EXPONENT, ..Parameters::default() };
        for (id, value) in entries(extension) {
            parameters.set(id, value);
        }
        parameters
    }

    fn set(&mut self, id: u64, mut value: Reader) {
        let number = read_varint(&mut value.clone()).unwrap_or(0);
        match id {
            MAX_IDLE_TIMEOUT if number > 0 => {
                self.idle_timeout = Some(TimeDelta::millis(number.min(MAX_TIME_UNITS) as i64));
            }
            STATELESS_RESET_TOKEN => self.reset_token = value.bytes().try_into().ok(),
            INITIAL_MAX_DATA => self.max_data = number,
            INITIAL_MAX_STREAM_DATA_BIDI_LOCAL => self.max_data_of_own_stream = number,
            INITIAL_MAX_STREAM_DATA_BIDI_REMOTE => self.max_data_of_peer_stream = number,
            INITIAL_MAX_STREAM_DATA_UNI => self.max_data_of_one_way_stream = number,
            ACK_DELAY_EXPONENT => self.ack_delay_exponent = number.min(MAX_ACK_DELAY_EXPONENT),
            PREFERRED_ADDRESS => {
                value.take_up_to(PREFERRED_ADDRESSES_LEN);
                self.preferred_id = value.length_prefixed(1).and_then(|id| id.bytes().try_into().ok());
            }
            _ => {}
        }
    }

    /// How many bytes of a new stream this side will take. It `is_client` or the server.
    pub(super) fn max_stream_data(&self, id: StreamId, is_client: bool) -> u64 {
        if !id.is_bidirectional() {
            self.max_data_of_one_way_stream
        } else if id.is_opened_by_client() == is_client {
            self.max_data_of_own_stream
        } else {
            self.max_data_of_peer_stream
        }
    }
}

/// The id and the value of each parameter in the data of the TLS extension.
pub(super) fn entries(mut extension: Reader<'_>) -> impl Iterator<Item = (u64, Reader<'_>)> {
    std::iter::from_fn(move || Some((read_varint(&mut extension)?, read_sized(&mut extension)?)))
}

/// The time that the delay field of an ACK frame stands for, given its sender's parameters if they are known.
pub(super) fn ack_delay(field: u64, parameters: Option<&Parameters>) -> TimeDelta {
    let exponent = parameters.map_or(DEFAULT_ACK_DELAY_EXPONENT, |parameters| parameters.ack_delay_exponent);
    TimeDelta::micros((field.min(MAX_TIME_UNITS) << exponent) as i64)
}
