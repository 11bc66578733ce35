//! MySQL's packets, and the numbers and strings in them. Numbers are little-endian.

use serde::{Deserialize, Serialize};

use crate::decode::reader::Reader;

/// The payload's length in three bytes, and a sequence number.
pub(super) const HEADER_LEN: usize = 4;
/// A payload of this length goes on in the next packet.
pub(super) const MAX_PAYLOAD_LEN: usize = 0xff_ffff;

// The first byte of a packet from the server.
pub(super) const OK: u8 = 0x00;
pub(super) const MORE_AUTH_DATA: u8 = 0x01;
pub(super) const PROTOCOL_VERSION: u8 = 10;
pub(super) const LOCAL_INFILE: u8 = 0xfb;
/// It also starts the OK that has taken EOF's place, and a request to switch the way of logging in.
pub(super) const EOF: u8 = 0xfe;
pub(super) const ERROR: u8 = 0xff;

/// An EOF is no longer than this, and an OK is no shorter than that.
pub(super) const EOF_LEN: usize = 5;
pub(super) const LEAST_OK_LEN: usize = 7;

/// The capabilities that the parser needs, of those in a greeting or a login.
pub(super) mod capability {
    pub(crate) const CONNECT_WITH_DB: u64 = 0x8;
    pub(crate) const COMPRESS: u64 = 0x20;
    pub(crate) const PROTOCOL_41: u64 = 0x200;
    pub(crate) const SSL: u64 = 0x800;
    pub(crate) const PLUGIN_AUTH: u64 = 1 << 19;
    pub(crate) const DEPRECATE_EOF: u64 = 1 << 24;
    pub(crate) const ZSTD: u64 = 1 << 26;
    pub(crate) const QUERY_ATTRIBUTES: u64 = 1 << 27;
}

/// The flags of the server's status, in OK and EOF.
pub(super) mod status {
    pub(crate) const IN_TRANSACTION: u64 = 0x1;
    pub(crate) const MORE_RESULTS: u64 = 0x8;
    pub(crate) const NO_INDEX_USED: u64 = 0x20;
    pub(crate) const CURSOR_EXISTS: u64 = 0x40;
    pub(crate) const NO_BACKSLASH_ESCAPES: u64 = 0x200;
}

/// What a packet is. Its own bytes do not say, so the parser works that out from the ones before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Greeting,
    SslRequest,
    Login,
    AuthSwitch,
    /// Either side's part in proving who the client is.
    AuthData,
    Command,
    Ok,
    Error,
    Eof,
    PrepareOk,
    ColumnCount,
    Column,
    Row,
    /// The server asks for the file of LOAD DATA LOCAL.
    FileRequest,
    FileData,
    /// MariaDB says how far a statement has come.
    Progress,
    /// More of a payload that is too long for one packet.
    Continuation,
    Other,
}

/// A packet, as far as it was captured and kept.
#[derive(Clone, Copy)]
pub(super) struct Packet<'a> {
    /// The payload's length as it was sent.
    pub len: usize,
    pub sequence: u8,
    pub payload: Reader<'a>,
}

impl<'a> Packet<'a> {
    /// The packet at the start of `bytes`, if they hold its header.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Packet<'a>> {
        let mut rest = Reader::new(bytes);
        let len = read_number(&mut rest, 3)? as usize;
        let sequence = rest.u8()?;
        Some(Packet { len, sequence, payload: rest.take_up_to(len) })
    }

    pub(super) fn first_byte(self) -> Option<u8> {
        self.payload.bytes().first().copied()
    }

    /// The payload after its first byte.
    pub(super) fn body(self) -> Reader<'a> {
        let mut body = self.payload;
        body.take_up_to(1);
        body
    }

    /// Whether the payload goes on after the bytes that were kept.
    pub(super) fn is_cut(self) -> bool {
        self.payload.bytes().len() < self.len || self.len == MAX_PAYLOAD_LEN
    }

    /// Whether it is an EOF of the old kind, which also follows the definitions of columns.
    pub(super) fn is_eof(self) -> bool {
        self.first_byte() == Some(EOF) && self.len <= EOF_LEN
    }

    /// Whether it is an EOF or the OK in its place. A row starts with that byte only if a value fills the packet.
    pub(super) fn ends_rows(self) -> bool {
        self.first_byte() == Some(EOF) && self.len < MAX_PAYLOAD_LEN
    }

    /// The status flags of an OK or an EOF.
    pub(super) fn status(self) -> Option<u64> {
        let mut rest = self.body();
        if self.is_eof() {
            let _warnings = rest.take(2)?;
        } else {
            let _affected_rows = read_packed(&mut rest)?;
            let _insert_id = read_packed(&mut rest)?;
        }
        read_number(&mut rest, 2)
    }

    /// The number of an error.
    pub(super) fn error_code(self) -> Option<u16> {
        let code = read_number(&mut self.body(), 2)?;
        (self.first_byte() == Some(ERROR)).then_some(code as u16)
    }

    /// The capabilities in a login or a request for TLS.
    pub(super) fn client_capabilities(self) -> u64 {
        let read = |width| read_number(&mut { self.payload }, width).unwrap_or(0);
        // Before version 4.1 they took two bytes.
        if read(2) & capability::PROTOCOL_41 == 0 { read(2) } else { read(4) }
    }
}

/// Reads a number that is `width` bytes wide.
pub(super) fn read_number(rest: &mut Reader, width: usize) -> Option<u64> {
    let bytes = rest.take(width)?.bytes();
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Reads a length-encoded integer, whose first byte is its value or gives its width.
pub(super) fn read_packed(rest: &mut Reader) -> Option<u64> {
    match rest.u8()? {
        value @ ..=0xfa => Some(value.into()),
        0xfc => read_number(rest, 2),
        0xfd => read_number(rest, 3),
        0xfe => read_number(rest, 8),
        _ => None,
    }
}

/// Reads a string that follows its length.
pub(super) fn read_string<'a>(rest: &mut Reader<'a>) -> Option<Reader<'a>> {
    let len = read_packed(rest)?;
    rest.take(usize::try_from(len).ok()?)
}
