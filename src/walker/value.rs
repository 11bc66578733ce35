//! A field's value, and tshark's way of printing it.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::net::IpAddr;

use data_encoding::HEXLOWER;

use super::{Field, FieldType};
use crate::base::text::{printable, write_hex, write_ip};
use crate::base::units::{FrameNo, TimeDelta, Timestamp};

/// The value of one occurrence of a field.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Value<'a> {
    /// The field is there, and has no value.
    Present,
    Int(i64),
    Float(f64),
    Mac([u8; 6]),
    Ip(IpAddr),
    Bytes(Cow<'a, [u8]>),
    Text(Cow<'a, str>),
    TimeDelta(TimeDelta),
    Date(Timestamp),
}

/// Implements `From` for each type that walkers pass as a value.
macro_rules! value_from {
    ($($source:ty => |$value:ident| $make:expr;)*) => {
        $(impl<'a> From<$source> for Value<'a> {
            fn from($value: $source) -> Self {
                $make
            }
        })*
    };
}

value_from! {
    bool => |value| Value::Int(value.into());
    u8 => |value| Value::Int(value.into());
    u16 => |value| Value::Int(value.into());
    u32 => |value| Value::Int(value.into());
    u64 => |value| Value::Int(value as i64);
    usize => |value| Value::Int(value as i64);
    i64 => |value| Value::Int(value);
    FrameNo => |value| Value::Int(value.0.into());
    TimeDelta => |value| Value::TimeDelta(value);
    IpAddr => |value| Value::Ip(value);
    String => |value| Value::Text(value.into());
    &'a str => |value| Value::Text(value.into());
    Cow<'a, str> => |value| Value::Text(value);
}

/// Displays bytes in hexadecimal with colons between them, as MAC addresses are written.
pub(crate) struct ColonHex<'a>(pub &'a [u8]);

impl ColonHex<'_> {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        let mut separator = "";
        for &byte in self.0 {
            out.write_str(separator)?;
            write_hex(out, byte.into(), 2)?;
            separator = ":";
        }
        Ok(())
    }
}

impl Display for ColonHex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f)
    }
}

impl Value<'_> {
    /// Copies what the value borrows from its frame.
    pub(crate) fn into_owned(self) -> Value<'static> {
        match self {
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Present => Value::Present,
            Value::Int(number) => Value::Int(number),
            Value::Float(number) => Value::Float(number),
            Value::Mac(address) => Value::Mac(address),
            Value::Ip(address) => Value::Ip(address),
            Value::TimeDelta(span) => Value::TimeDelta(span),
            Value::Date(time) => Value::Date(time),
        }
    }

    /// Displays the value as tshark's `-T fields` does. The text is safe for a terminal and has no tab or line break.
    pub(crate) fn display(&self, field: &'static Field) -> impl Display {
        fmt::from_fn(move |f| self.write(f, field))
    }

    /// Writes what [`Value::display`] shows. It avoids `write!` for the commonest types, since a tree has so many.
    pub(crate) fn write(&self, out: &mut impl Write, field: &'static Field) -> fmt::Result {
        match (self, field.field_type) {
            (_, FieldType::Protocol) => out.write_str(field.name),
            (Value::Present, _) => out.write_str("1"),
            (Value::Int(number), FieldType::Hex(digits)) => {
                out.write_str("0x")?;
                write_hex(out, *number as u64, digits.into())
            }
            (Value::Int(number), _) => out.write_str(itoa::Buffer::new().format(*number)),
            (Value::Float(number), _) => write!(out, "{number}"),
            (Value::Mac(address), _) => ColonHex(address).write(out),
            (Value::Ip(address), _) => write_ip(out, *address),
            (Value::Bytes(bytes), _) => HEXLOWER.encode_write(bytes, out),
            (Value::Text(text), _) => out.write_str(&printable(text)),
            (Value::TimeDelta(span), _) => write!(out, "{span}"),
            (Value::Date(time), _) => {
                let time = jiff::Timestamp::from_nanosecond(time.0.into()).map_err(|_| fmt::Error)?;
                write!(out, "{}", time.strftime("%b %e, %Y %H:%M:%S.%N UTC"))
            }
        }
    }

    /// Formats the value with its text unescaped, for an output such as JSON that has escapes of its own.
    pub(crate) fn to_unescaped_string(&self, field: &'static Field) -> String {
        match self {
            Value::Text(text) => text.to_string(),
            _ => self.display(field).to_string(),
        }
    }
}
