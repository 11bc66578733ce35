//! What 802.11's numbers mean (IEEE 802.11-2020 9.2.4.1 and 9.4.1).

use std::fmt;

use crate::decode::names::{ValueNames, name_of};

/// By [`super::WlanHeader::type_and_subtype`].
#[rustfmt::skip]
pub(crate) const FRAME_KINDS: ValueNames = &[
    (0x00, "Association Request"), (0x01, "Association Response"), (0x02, "Reassociation Request"),
    (0x03, "Reassociation Response"), (0x04, "Probe Request"), (0x05, "Probe Response"), (0x06, "Timing Advertisement"),
    (0x08, "Beacon frame"), (0x09, "ATIM"), (0x0a, "Disassociation"), (0x0b, "Authentication"),
    (0x0c, "Deauthentication"), (0x0d, "Action"), (0x0e, "Action No Ack"), (0x12, "Trigger"),
    (0x14, "Beamforming Report Poll"), (0x15, "NDP Announcement"), (0x17, "Control Wrapper"),
    (0x18, "Block Ack Request"), (0x19, "Block Ack"), (0x1a, "Power-Save poll"), (0x1b, "Request-to-send"),
    (0x1c, "Clear-to-send"), (0x1d, "Acknowledgement"), (0x1e, "CF-End"), (0x1f, "CF-End + CF-Ack"), (0x20, "Data"),
    (0x24, "Null function (No data)"), (0x28, "QoS Data"), (0x2c, "QoS Null function (No data)"), (0x30, "DMG Beacon"),
];

#[rustfmt::skip]
pub(crate) const ALGORITHMS: ValueNames = &[
    (0, "Open System"), (1, "Shared Key"), (2, "Fast BSS Transition"), (3, "SAE"), (4, "FILS"), (5, "FILS"), (6, "FILS"),
    (7, "PASN"), (128, "LEAP"),
];

/// The answers to a request to authenticate or to associate.
#[rustfmt::skip]
pub(crate) const STATUS_CODES: ValueNames = &[
    (0, "Successful"), (1, "Unspecified failure"), (10, "Capabilities not supported"),
    (11, "No earlier association to move"), (12, "Denied for a reason outside the standard"),
    (13, "Authentication algorithm not supported"), (14, "Authentication step out of order"),
    (15, "Challenge failed"), (16, "Timed out waiting for the next step"), (17, "No room for more stations"),
    (18, "Station lacks a basic rate"), (19, "Station lacks short preambles"), (22, "Spectrum management required"),
    (23, "Power capability not acceptable"), (24, "Supported channels not acceptable"),
    (25, "Station lacks short slots"), (27, "Station lacks 802.11n"), (28, "Key holder unreachable"),
    (30, "Refused for now; try again later"), (31, "Management frame protection does not match"),
    (32, "Unspecified QoS failure"), (33, "Not enough bandwidth"), (34, "Poor channel conditions"),
    (35, "Station lacks QoS"), (37, "Request declined"), (38, "Invalid parameters"), (40, "Invalid element"),
    (41, "Invalid group cipher"), (42, "Invalid pairwise cipher"), (43, "Invalid key management suite"),
    (44, "RSN version not supported"), (45, "Invalid RSN capabilities"), (46, "Cipher suite against policy"),
    (51, "Listen interval too long"), (53, "Cached key not known"), (54, "Invalid mobility domain"),
    (55, "Invalid fast transition element"), (72, "Invalid RSN element"), (76, "Anti-clogging token required"),
    (77, "Cyclic group not supported"), (82, "Another access point is suggested"), (92, "Refused for an external reason"),
    (93, "Access point out of memory"), (104, "Station lacks 802.11ac"), (112, "FILS authentication failed"),
    (113, "Authentication server not known"), (123, "Password identifier not known"),
    (126, "SAE uses hash-to-element"), (127, "SAE uses a public key"),
];

/// The reasons for ending an authentication or an association.
#[rustfmt::skip]
pub(crate) const REASON_CODES: ValueNames = &[
    (1, "Unspecified"), (2, "Previous authentication no longer valid"), (3, "Sender is leaving"), (4, "Inactivity"),
    (5, "No room for all stations"), (6, "Frame from a station that is not authenticated"),
    (7, "Frame from a station that is not associated"), (8, "Sender is leaving the network"),
    (9, "Station is not authenticated"), (10, "Power capability not acceptable"),
    (11, "Supported channels not acceptable"), (12, "Moved to another access point"), (13, "Invalid element"),
    (14, "Integrity check failed"), (15, "Four-way handshake timed out"), (16, "Group key handshake timed out"),
    (17, "Handshake differs from association"), (18, "Invalid group cipher"), (19, "Invalid pairwise cipher"),
    (20, "Invalid key management suite"), (21, "RSN version not supported"), (22, "Invalid RSN capabilities"),
    (23, "802.1X authentication failed"), (24, "Cipher suite against policy"), (32, "Unspecified QoS reason"),
    (33, "Not enough bandwidth"), (34, "Too many frames not acknowledged"), (36, "Station is leaving or resetting"),
    (39, "Timed out"), (46, "Access limit reached"), (47, "External service requirements"),
    (49, "Cached key not known"), (71, "Signal too weak"),
];

/// The reason with which an access point that is overloaded drops a station.
pub(crate) const REASON_NO_ROOM: u16 = 5;

/// Displays a number with its meaning, such as "15 (Challenge failed)", or alone if `names` lacks it.
pub(crate) fn with_meaning(names: ValueNames, code: u16) -> impl fmt::Display {
    fmt::from_fn(move |f| match name_of(names, code) {
        Some(meaning) => write!(f, "{code} ({meaning})"),
        None => write!(f, "{code}"),
    })
}
