//! Mnemonics from IANA's DNS parameters, and the hash by which questions are matched.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::decode::names::{ValueNames, name_of};

// The types of record that the code names.
pub(crate) const A: u16 = 1;
pub(crate) const NS: u16 = 2;
pub(crate) const CNAME: u16 = 5;
pub(crate) const SOA: u16 = 6;
pub(crate) const NULL: u16 = 10;
pub(crate) const PTR: u16 = 12;
pub(crate) const HINFO: u16 = 13;
pub(crate) const MX: u16 = 15;
pub(crate) const TXT: u16 = 16;
pub(crate) const AAAA: u16 = 28;
pub(crate) const SRV: u16 = 33;
pub(crate) const NAPTR: u16 = 35;
pub(crate) const DNAME: u16 = 39;
pub(crate) const OPT: u16 = 41;
pub(crate) const DS: u16 = 43;
pub(crate) const SSHFP: u16 = 44;
pub(crate) const RRSIG: u16 = 46;
pub(crate) const NSEC: u16 = 47;
pub(crate) const DNSKEY: u16 = 48;
pub(crate) const NSEC3: u16 = 50;
pub(crate) const NSEC3PARAM: u16 = 51;
pub(crate) const TLSA: u16 = 52;
pub(crate) const CDS: u16 = 59;
pub(crate) const CDNSKEY: u16 = 60;
pub(crate) const SVCB: u16 = 64;
pub(crate) const HTTPS: u16 = 65;
pub(crate) const SPF: u16 = 99;
pub(crate) const IXFR: u16 = 251;
pub(crate) const AXFR: u16 = 252;
pub(crate) const ANY: u16 = 255;
pub(crate) const CAA: u16 = 257;

// The response codes that the code names.
pub(crate) const NOERROR: u16 = 0;
pub(crate) const FORMERR: u16 = 1;
pub(crate) const NXDOMAIN: u16 = 3;
pub(crate) const NOTIMP: u16 = 4;
pub(crate) const REFUSED: u16 = 5;
pub(crate) const YXDOMAIN: u16 = 6;
pub(crate) const YXRRSET: u16 = 7;
pub(crate) const NXRRSET: u16 = 8;
pub(crate) const NOTAUTH: u16 = 9;
pub(crate) const BADVERS: u16 = 16;
pub(crate) const BADCOOKIE: u16 = 23;

// The opcodes that the code names.
pub(crate) const QUERY: u16 = 0;
pub(crate) const NOTIFY: u16 = 4;
pub(crate) const UPDATE: u16 = 5;

/// Whether a response code is the server's failure. The others say what exists and what does not.
pub(crate) fn is_failure(rcode: u16) -> bool {
    !matches!(rcode, NOERROR | NXDOMAIN | YXDOMAIN | YXRRSET | NXRRSET)
}

/// Whether a client meets a response code by asking the same server in another way: without EDNS (RFC 6891 section
/// 7), with an older version of it, or with the server's cookie (RFC 7873 section 5.3).
pub(crate) fn is_negotiation(rcode: u16) -> bool {
    matches!(rcode, FORMERR | NOTIMP | BADVERS | BADCOOKIE)
}

#[rustfmt::skip]
pub(crate) const TYPES: ValueNames = &[
    (1, "A"), (2, "NS"), (5, "CNAME"), (6, "SOA"), (10, "NULL"), (11, "WKS"), (12, "PTR"), (13, "HINFO"), (15, "MX"),
    (16, "TXT"), (17, "RP"), (18, "AFSDB"), (24, "SIG"), (25, "KEY"), (28, "AAAA"), (29, "LOC"), (33, "SRV"),
    (35, "NAPTR"), (37, "CERT"), (39, "DNAME"), (41, "OPT"), (43, "DS"), (44, "SSHFP"), (45, "IPSECKEY"),
    (46, "RRSIG"), (47, "NSEC"), (48, "DNSKEY"), (49, "DHCID"), (50, "NSEC3"), (51, "NSEC3PARAM"), (52, "TLSA"),
    (53, "SMIMEA"), (59, "CDS"), (60, "CDNSKEY"), (61, "OPENPGPKEY"), (62, "CSYNC"), (63, "ZONEMD"), (64, "SVCB"),
    (65, "HTTPS"), (99, "SPF"), (249, "TKEY"), (250, "TSIG"), (251, "IXFR"), (252, "AXFR"), (255, "ANY"),
    (256, "URI"), (257, "CAA"),
];

#[rustfmt::skip]
pub(crate) const RCODES: ValueNames = &[
    (0, "NOERROR"), (1, "FORMERR"), (2, "SERVFAIL"), (3, "NXDOMAIN"), (4, "NOTIMP"), (5, "REFUSED"), (6, "YXDOMAIN"),
    (7, "YXRRSET"), (8, "NXRRSET"), (9, "NOTAUTH"), (10, "NOTZONE"), (16, "BADVERS"), (23, "BADCOOKIE"),
];

pub(crate) const OPCODES: ValueNames =
    &[(0, "Query"), (1, "Inverse query"), (2, "Status"), (4, "Notify"), (5, "Update")];
pub(crate) const CLASSES: ValueNames = &[(1, "IN"), (3, "CH"), (4, "HS"), (254, "NONE"), (255, "ANY")];

#[rustfmt::skip]
pub(crate) const EDNS_OPTIONS: ValueNames = &[
    (3, "NSID"), (5, "DAU"), (6, "DHU"), (7, "N3U"), (8, "Client subnet"), (9, "Expire"), (10, "Cookie"),
    (11, "TCP keep-alive"), (12, "Padding"), (13, "Chain"), (14, "Key tag"), (15, "Extended error"),
];

#[rustfmt::skip]
pub(crate) const SERVICE_KEYS: ValueNames = &[
    (0, "mandatory"), (1, "alpn"), (2, "no-default-alpn"), (3, "port"), (4, "ipv4hint"), (5, "ech"), (6, "ipv6hint"),
    (7, "dohpath"),
];

/// The name of `number`, or `prefix` and the number as in RFC 3597.
pub(crate) fn mnemonic(names: ValueNames, prefix: &str, number: u16) -> Cow<'static, str> {
    name_of(names, number).map_or_else(|| format!("{prefix}{number}").into(), Cow::Borrowed)
}

pub(crate) fn type_name(number: u16) -> Cow<'static, str> {
    mnemonic(TYPES, "TYPE", number)
}

pub(crate) fn rcode_name(number: u16) -> Cow<'static, str> {
    mnemonic(RCODES, "RCODE", number)
}

/// The opcode as dig writes it, such as "UPDATE".
pub(crate) fn opcode_name(number: u16) -> Cow<'static, str> {
    mnemonic(&[(0, "QUERY"), (1, "IQUERY"), (2, "STATUS"), (4, "NOTIFY"), (5, "UPDATE")], "OPCODE", number)
}

/// A hash of a name and a type of record, which is the same whatever the name's case.
pub(crate) fn question_hash(name: &str, kind: u16) -> u64 {
    // A fold has no early exit, which lets the compiler check many bytes at once.
    let has_capitals = name.bytes().fold(false, |any, byte| any | byte.is_ascii_uppercase());
    let lower_case = if has_capitals { name.to_ascii_lowercase().into() } else { Cow::from(name) };
    FixedState::default().hash_one((lower_case, kind))
}
