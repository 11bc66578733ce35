//! The header of an NTP packet (RFC 5905 section 7.3), and its timestamps.

use std::ops::Range;

use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::reader::array;

pub(super) const MODE_CLIENT: u8 = 3;
pub(super) const MODE_SERVER: u8 = 4;
pub(super) const MODE_CONTROL: u8 = 6;
pub(super) const MODE_PRIVATE: u8 = 7;
pub(super) const HEADER_LEN: usize = 48;
pub(super) const REFERENCE_ID: Range<usize> = 12..16;
pub(super) const REFERENCE_TIME_AT: usize = 16;
pub(super) const ORIGIN_AT: usize = 24;
pub(super) const RECEIVE_AT: usize = 32;
pub(super) const TRANSMIT_AT: usize = 40;
/// The leap indicator and the stratum of a clock that is not synchronized.
const LEAP_UNKNOWN: u8 = 3;
const STRATUM_UNSYNCHRONIZED: u8 = 16;
/// The seconds from 1900, where NTP's time starts, to 1970.
const UNIX_EPOCH_SECS: i64 = 2_208_988_800;

pub(super) fn mode(first_byte: u8) -> u8 {
    first_byte & 0x07
}

pub(super) fn version(first_byte: u8) -> u8 {
    first_byte >> 3 & 0x07
}

/// Seconds since 1900 in the upper half, and their fraction in the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NtpTime(u64);

impl NtpTime {
    pub(super) fn at(bytes: &[u8], offset: usize) -> Option<NtpTime> {
        array(bytes, offset).map(u64::from_be_bytes).map(NtpTime)
    }

    pub(crate) fn from_secs(secs: u32) -> NtpTime {
        NtpTime(u64::from(secs) << 32)
    }

    /// The time between 1968 and 2104 that it stands for (RFC 4330 section 3); `None` for zero, which means no time.
    pub(crate) fn timestamp(self) -> Option<Timestamp> {
        if self.0 == 0 {
            return None;
        }
        let secs = (self.0 >> 32) as i64;
        let is_after_2036 = secs < 1 << 31;
        let since_1900 = if is_after_2036 { secs + (1 << 32) } else { secs };
        let nanos = ((self.0 & u64::from(u32::MAX)) * 1_000_000_000) >> 32;
        Some(Timestamp(nanos as i64) + TimeDelta::secs(since_1900 - UNIX_EPOCH_SECS))
    }
}

/// A packet that asks for the time or gives it.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimePacket {
    pub mode: u8,
    pub version: u8,
    pub stratum: u8,
    leap: u8,
    reference_id: [u8; 4],
    /// In an answer: the request's transmit time, the time at which it came, and the time at which this left.
    pub origin: NtpTime,
    pub receive: NtpTime,
    pub transmit: NtpTime,
}

impl TimePacket {
    /// `None` for the control and private modes, which have other headers, and for a packet that is cut short.
    pub(super) fn parse(bytes: &[u8]) -> Option<TimePacket> {
        let &[first, stratum] = bytes.first_chunk()?;
        if mode(first) >= MODE_CONTROL {
            return None;
        }
        Some(TimePacket {
            mode: mode(first),
            version: version(first),
            stratum,
            leap: first >> 6,
            reference_id: array(bytes, REFERENCE_ID.start)?,
            origin: NtpTime::at(bytes, ORIGIN_AT)?,
            receive: NtpTime::at(bytes, RECEIVE_AT)?,
            transmit: NtpTime::at(bytes, TRANSMIT_AT)?,
        })
    }

    /// The code of a kiss-of-death: an answer of stratum 0 with letters for its reference (RFC 5905 section 7.4).
    pub(super) fn kiss_code(&self) -> Option<&str> {
        let code = std::str::from_utf8(&self.reference_id).ok()?.trim_end_matches('\0');
        let is_code = !code.is_empty() && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
        (self.mode == MODE_SERVER && self.stratum == 0 && is_code).then_some(code)
    }

    /// Whether it refuses its client. The codes INIT and STEP only say why the server has no time yet.
    pub(super) fn is_refusal(&self) -> bool {
        self.kiss_code().is_some_and(|code| !matches!(code, "INIT" | "STEP"))
    }

    /// Whether its sender claims to know the time.
    pub(super) fn is_synchronized(&self) -> bool {
        self.leap != LEAP_UNKNOWN && (1..STRATUM_UNSYNCHRONIZED).contains(&self.stratum)
    }
}
