//! The data of each type of record, as a list of items that serves both its fields and its text.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::ops::Range;

use data_encoding::{BASE32HEX_NOPAD, BASE64, HEXUPPER};

use super::message::Entry;
use super::name::Name;
use super::names::{self, mnemonic, type_name};
use crate::base::text::write_ip;
use crate::decode::reader::{Reader, uint};

/// How one item of a record's data is encoded, and so how it is written as text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Address,
    DomainName,
    /// A number of this many bytes.
    Uint(usize),
    RecordType,
    /// Seconds since 1970.
    Time,

    // These follow their length in one byte.
    Text,
    UnquotedText,
    Salt,
    Base32Hash,

    // These take all the bytes that are left.
    TextToEnd,
    Hex,
    Base64,
    TypeBitmap,

    // These repeat until no bytes are left.
    Texts,
    ServiceParameters,
    EdnsOptions,
}

impl Encoding {
    fn repeats(self) -> bool {
        matches!(self, Encoding::Texts | Encoding::ServiceParameters | Encoding::EdnsOptions)
    }

    /// Reads one item of `record`'s data.
    fn read<'a>(self, reader: &mut Reader<'a>, record: &Entry) -> Option<ItemValue<'a>> {
        use Encoding::*;
        Some(match self {
            Address => {
                reader.take_up_to(usize::MAX);
                ItemValue::Address(record.address()?)
            }
            DomainName => ItemValue::Name(Name::read(reader)?),
            Uint(width) => ItemValue::Number(reader.uint(width)?),
            RecordType => ItemValue::Number(reader.uint(2)?),
            Time => ItemValue::Number(reader.uint(4)?),
            Text | Texts | UnquotedText | Salt | Base32Hash => {
                ItemValue::Bytes(reader.length_prefixed(1)?.bytes())
            }
            TextToEnd | Hex | Base64 | TypeBitmap => ItemValue::Bytes(reader.take_up_to(usize::MAX).bytes()),
            ServiceParameters | EdnsOptions => {
                ItemValue::Keyed { key: reader.u16()?, value: reader.length_prefixed(2)? }
            }
        })
    }
}

/// The items that a type of record holds, in order. It is empty for a type that wirelab does not know.
fn layout(kind: u16) -> &'static [Encoding] {
    use Encoding::*;
    match kind {
        names::A | names::AAAA => &[Address],
        names::NS | names::CNAME | names::PTR | names::DNAME => &[DomainName],
        names::SOA => &[DomainName, DomainName, Uint(4), Uint(4), Uint(4), Uint(4), Uint(4)],
        names::HINFO => &[Text, Text],
        names::MX => &[Uint(2), DomainName],
        names::TXT | names::SPF => &[Texts],
        names::SRV => &[Uint(2), Uint(2), Uint(2), DomainName],
        names::NAPTR => &[Uint(2), Uint(2), Text, Text, Text, DomainName],
        names::OPT => &[EdnsOptions],
        names::DS | names::CDS => &[Uint(2), Uint(1), Uint(1), Hex],
        names::SSHFP => &[Uint(1), Uint(1), Hex],
        names::RRSIG => &[RecordType, Uint(1), Uint(1), Uint(4), Time, Time, Uint(2), DomainName, Base64],
        names::NSEC => &[DomainName, TypeBitmap],
        names::DNSKEY | names::CDNSKEY => &[Uint(2), Uint(1), Uint(1), Base64],
        names::NSEC3 => &[Uint(1), Uint(1), Uint(2), Salt, Base32Hash, TypeBitmap],
        names::NSEC3PARAM => &[Uint(1), Uint(1), Uint(2), Salt],
        names::TLSA => &[Uint(1), Uint(1), Uint(1), Hex],
        names::SVCB | names::HTTPS => &[Uint(2), DomainName, ServiceParameters],
        names::CAA => &[Uint(1), UnquotedText, TextToEnd],
        _ => &[],
    }
}

pub(super) enum ItemValue<'a> {
    Address(IpAddr),
    Name(Name<'a>),
    Number(u64),
    Bytes(&'a [u8]),
    /// An SVCB parameter or an EDNS option.
    Keyed {
        key: u16,
        value: Reader<'a>,
    },
}

/// One item of a record's data, such as the preference of an MX record.
pub(super) struct RdataItem<'a> {
    /// Its place in its type's layout.
    pub index: usize,
    /// Where it lies in the message.
    pub range: Range<usize>,
    pub value: ItemValue<'a>,
    encoding: Encoding,
}

/// The items of a record's data. `None` if its type is unknown, or the data does not fit its type.
pub(super) fn items<'a>(record: &Entry<'a>) -> Option<Vec<RdataItem<'a>>> {
    let mut reader = record.data;
    let mut items = Vec::new();
    for (index, &encoding) in layout(record.kind).iter().enumerate() {
        let read_item = |reader: &mut Reader<'a>| {
            let start = reader.position();
            let value = encoding.read(reader, record)?;
            Some(RdataItem { index, range: start..reader.position(), value, encoding })
        };
        if encoding.repeats() {
            while !reader.is_empty() {
                items.push(read_item(&mut reader)?);
            }
        } else {
            items.push(read_item(&mut reader)?);
        }
    }
    reader.is_empty().then_some(items)
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The types of record in a bitmap, which has a window of up to 256 bits for each high byte (RFC 4034 section 4.1.2).
fn type_bitmap_text(bitmap: &[u8]) -> String {
    let mut reader = Reader::new(bitmap);
    let mut types = Vec::new();
    while let Some(high_byte) = reader.u8()
        && let Some(window) = reader.length_prefixed(1)
    {
        for low_byte in 0..=u8::MAX {
            let Some(byte) = window.bytes().get(usize::from(low_byte / 8)) else { break };
            if byte & (0x80 >> (low_byte % 8)) != 0 {
                types.push(type_name(u16::from_be_bytes([high_byte, low_byte])));
            }
        }
    }
    types.join(" ")
}

/// The value of an SVCB parameter as text (RFC 9460 section 7).
fn service_value_text(key: u16, mut value: Reader) -> String {
    const MANDATORY: u16 = 0;
    const ALPN: u16 = 1;
    const PORT: u16 = 3;
    const IPV4_HINT: u16 = 4;
    const ECH: u16 = 5;
    const IPV6_HINT: u16 = 6;
    let bytes = value.bytes();
    match key {
        MANDATORY => {
            let keys = std::iter::from_fn(|| value.u16());
            joined(keys.map(|key| mnemonic(names::SERVICE_KEYS, "key", key)), ",")
        }
        ALPN => {
            let ids = std::iter::from_fn(|| value.length_prefixed(1));
            joined(ids.map(|id| String::from_utf8_lossy(id.bytes())), ",")
        }
        PORT => uint(bytes).to_string(),
        IPV4_HINT => joined(bytes.as_chunks::<4>().0.iter().copied().map(IpAddr::from), ","),
        ECH => BASE64.encode(bytes),
        IPV6_HINT => joined(bytes.as_chunks::<16>().0.iter().copied().map(IpAddr::from), ","),
        _ => bytes.escape_ascii().to_string(),
    }
}

/// Writes an item as zone files and dig do.
impl Display for RdataItem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.value, self.encoding) {
            (ItemValue::Address(address), _) => address.fmt(f),
            (ItemValue::Name(name), _) => name.fmt(f),
            (ItemValue::Number(kind), Encoding::RecordType) => type_name(*kind as u16).fmt(f),
            (ItemValue::Number(seconds), Encoding::Time) => {
                let time = jiff::Timestamp::from_second(*seconds as i64).map_err(|_| fmt::Error)?;
                time.strftime("%Y%m%d%H%M%S").fmt(f)
            }
            (ItemValue::Number(number), _) => number.fmt(f),
            (ItemValue::Bytes([]), Encoding::Salt) => f.write_str("-"),
            (ItemValue::Bytes(bytes), Encoding::Salt | Encoding::Hex) => {
                HEXUPPER.encode_display(bytes).fmt(f)
            }
            (ItemValue::Bytes(bytes), Encoding::Base32Hash) => BASE32HEX_NOPAD.encode_display(bytes).fmt(f),
            (ItemValue::Bytes(bytes), Encoding::Base64) => BASE64.encode_display(bytes).fmt(f),
            (ItemValue::Bytes(bytes), Encoding::TypeBitmap) => type_bitmap_text(bytes).fmt(f),
            (ItemValue::Bytes(bytes), Encoding::UnquotedText) => bytes.escape_ascii().fmt(f),
            (ItemValue::Bytes(bytes), _) => {
                let escaped = String::from_utf8_lossy(bytes).replace('\\', "\\\\").replace('"', "\\\"");
                write!(f, "\"{escaped}\"")
            }
            (ItemValue::Keyed { key, value }, Encoding::EdnsOptions) => {
                let name = mnemonic(names::EDNS_OPTIONS, "option", *key);
                write!(f, "{name}={}", HEXUPPER.encode_display(value.bytes()))
            }
            (ItemValue::Keyed { key, value }, _) => {
                let name = mnemonic(names::SERVICE_KEYS, "key", *key);
                if value.is_empty() {
                    name.fmt(f)
                } else {
                    write!(f, "{name}={}", service_value_text(*key, *value))
                }
            }
        }
    }
}

/// A record's data as text. Data of an unknown type is written in hex, in the form that RFC 3597 gives.
pub(super) fn text(record: &Entry) -> String {
    if let Some(address) = record.address() {
        // Addresses are most of all answers, and `to_string` would reallocate twice for one of IPv4.
        let mut text = String::with_capacity("255.255.255.255".len());
        let _cannot_fail = write_ip(&mut text, address);
        return text;
    }
    if let Some(items) = items(record) {
        return joined(items, " ");
    }
    let data = record.data.bytes();
    format!("\\# {} {}", data.len(), HEXUPPER.encode_display(data)).trim_end().to_owned()
}
