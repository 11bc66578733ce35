//! The definition of a field: its name, type, description and place in its header.

use std::ops::Range;

use super::Value;
use crate::decode::names::ValueNames;
use crate::decode::reader::{array, ipv4, ipv6, uint};

/// The type of a field's value, which decides how it is read, compared and printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    /// A whole layer, such as `tcp`. Its value is the layer's bytes.
    Protocol,
    /// A field that is present or absent and has no value, such as `tcp.analysis.retransmission`.
    Presence,
    /// An integer that is printed in decimal.
    Dec,
    /// An integer that is printed in hexadecimal, with this many digits.
    Hex(u8),
    Bool,
    Float,
    Mac,
    Ipv4,
    Ipv6,
    Bytes,
    Text,
    /// A length of time.
    Seconds,
    /// A date and time of day.
    Date,
}

impl FieldType {
    /// What the field reference and error messages call the type.
    pub(crate) fn name(self) -> &'static str {
        match self {
            FieldType::Protocol => "protocol",
            FieldType::Presence => "present or not",
            FieldType::Dec | FieldType::Hex(_) => "integer",
            FieldType::Bool => "1 or 0",
            FieldType::Float => "number",
            FieldType::Mac => "MAC address",
            FieldType::Ipv4 => "IPv4 address",
            FieldType::Ipv6 => "IPv6 address",
            FieldType::Bytes => "bytes",
            FieldType::Text => "text",
            FieldType::Seconds => "seconds",
            FieldType::Date => "date",
        }
    }
}

/// One field of a protocol, as filters, columns, the detail tree and the reference know it.
#[derive(Debug)]
pub(crate) struct Field {
    /// The name in filters, such as `tcp.srcport`.
    pub name: &'static str,
    /// The name in the detail tree, such as "Source port".
    pub label: &'static str,
    pub field_type: FieldType,
    /// One sentence that explains the field to a student.
    pub meaning: &'static str,
    /// Names for particular values, such as "TCP" for an `ip.proto` of 6.
    pub value_names: ValueNames,
    /// The value decides which protocol the next layer is.
    pub is_next_layer_selector: bool,
    /// The value depends on later frames, so a file must be read to its end first.
    pub needs_later_frames: bool,
    /// The field's bytes, counted from the start of its header, if they are always the same.
    pub(super) fixed_range: Option<Range<usize>>,
    /// The field's bits within `fixed_range`, or 0 if it takes them all.
    pub(super) mask: u64,
    /// The tree shows the field as a child of the one before it.
    pub(super) is_nested: bool,
    /// Another field that gets the same value, as `ip.addr` gets that of `ip.src`.
    pub(super) alias: Option<&'static Field>,
}

/// Each field is a static, so two are equal only if they have the same address.
impl PartialEq for Field {
    fn eq(&self, other: &Field) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Starts the definition of a field. The `const` methods of [`Field`] add the rest.
pub(crate) const fn field(
    name: &'static str,
    label: &'static str,
    field_type: FieldType,
    meaning: &'static str,
) -> Field {
    Field {
        name,
        label,
        field_type,
        meaning,
        value_names: &[],
        is_next_layer_selector: false,
        needs_later_frames: false,
        fixed_range: None,
        mask: 0,
        is_nested: false,
        alias: None,
    }
}

impl Field {
    /// Says that the field always lies in these bytes of its header.
    pub(crate) const fn bytes(self, range: Range<usize>) -> Field {
        Field { fixed_range: Some(range), ..self }
    }

    /// Narrows the field to these bits of its bytes.
    pub(crate) const fn mask(self, mask: u64) -> Field {
        Field { mask, ..self }
    }

    /// Shows the field as a child of the one before it.
    pub(crate) const fn nested(self) -> Field {
        Field { is_nested: true, ..self }
    }

    /// Gives names to particular values.
    pub(crate) const fn with_names(self, names: ValueNames) -> Field {
        Field { value_names: names, ..self }
    }

    /// Says that the value selects the next layer's protocol, and gives names to particular values.
    pub(crate) const fn selects_next_layer(self, names: ValueNames) -> Field {
        Field { value_names: names, is_next_layer_selector: true, ..self }
    }

    /// Reports each value of this field as a value of `alias` too.
    pub(crate) const fn with_alias(self, alias: &'static Field) -> Field {
        Field { alias: Some(alias), ..self }
    }

    /// Says that the value is known only once later frames have been analyzed.
    pub(crate) const fn set_by_later_frames(self) -> Field {
        Field { needs_later_frames: true, ..self }
    }

    /// One of 64 bits, chosen by a hash of the field's address. A set of fields is roughly the union of their bits.
    #[inline]
    pub(crate) fn bit(&self) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (std::ptr::from_ref(self).addr() as u64).wrapping_mul(GOLDEN_RATIO);
        1 << (hash >> (u64::BITS - u64::BITS.ilog2()))
    }

    /// The part of the name before the first dot, such as "tcp".
    pub(crate) fn protocol(&self) -> &'static str {
        self.name.split('.').next().unwrap_or(self.name)
    }

    /// The section of its protocol that the field belongs to, or "" if it is in none.
    ///
    /// Only TCP has a section. `tcp.analysis.*` is the commonest filter on large captures, and this lets the walker
    /// skip the header's many fields for it.
    pub(crate) fn section(&self) -> &'static str {
        let is_in_tcp_header = self.name.starts_with("tcp.") && !self.name.starts_with("tcp.analysis");
        if is_in_tcp_header { TCP_HEADER_SECTION } else { "" }
    }

    /// Reads the field's type from `bytes`, in network order. Of an integer, `mask` selects bits unless it is 0.
    ///
    /// `None` if `bytes` are too few for an address. A type with no wire format, such as a time, gives `Present`.
    pub(crate) fn read<'a>(&self, bytes: &'a [u8], mask: u64) -> Option<Value<'a>> {
        Some(match self.field_type {
            FieldType::Dec | FieldType::Hex(_) | FieldType::Bool if mask != 0 => {
                let bits = (uint(bytes) & mask) >> mask.trailing_zeros();
                Value::Int(bits as i64)
            }
            FieldType::Dec | FieldType::Hex(_) | FieldType::Bool => Value::Int(uint(bytes) as i64),
            FieldType::Mac => Value::Mac(array(bytes, 0)?),
            FieldType::Ipv4 => Value::Ip(ipv4(bytes, 0)?.into()),
            FieldType::Ipv6 => Value::Ip(ipv6(bytes, 0)?.into()),
            FieldType::Text => Value::Text(String::from_utf8_lossy(bytes)),
            FieldType::Bytes | FieldType::Protocol => Value::Bytes(bytes.into()),
            FieldType::Presence | FieldType::Float | FieldType::Seconds | FieldType::Date => Value::Present,
        })
    }
}

/// The section that holds every TCP field except `tcp.analysis.*`.
pub(crate) const TCP_HEADER_SECTION: &str = "tcp.header";

/// Defines each field as a static, each group as a list of its fields, and `FIELDS` as the list of groups.
///
/// ```text
/// fields! {
///     HEADER {
///         LENGTH = field("udp.length", "Length", Dec, "Header and payload together.").bytes(4..6);
///     }
/// }
/// ```
macro_rules! fields {
    ($($group:ident { $($id:ident = $definition:expr;)* })*) => {
        $(
            $(pub(crate) static $id: Field = $definition;)*
            pub(crate) static $group: &[&Field] = &[$(&$id),*];
        )*
        pub(crate) static FIELDS: &[&[&Field]] = &[$($group),*];
    };
}
pub(crate) use fields;
