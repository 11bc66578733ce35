//! Each frame's fate, and link.csv.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::{Direction, Packet, Protocol};
use crate::units::{Span, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Delivered {
        /// When it is due at the other host. A duplicate follows at once.
        arrival: Timestamp,
        /// Its wait for the transmitter.
        queued: Span,
        /// Held back to be overtaken, whether or not another frame came by.
        held: bool,
        duplicated: bool,
    },
    /// Random or burst loss.
    Lost,
    QueueFull,
    TooBig,
    /// Dropped because the settings chose it.
    Picked,
    /// Still on its way when a run was cut short. It counts as neither delivered nor dropped.
    Stranded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// When the frame entered the link.
    pub time: Timestamp,
    pub direction: Direction,
    pub packet: Packet,
    pub fate: Fate,
}

impl Entry {
    pub fn arrival(&self) -> Option<Timestamp> {
        match self.fate {
            Fate::Delivered { arrival, .. } => Some(arrival),
            _ => None,
        }
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn write_csv(log: &[Entry], mut out: impl Write) -> io::Result<()> {
    writeln!(
        out,
        "time,direction,bytes,protocol,source,source_port,destination,destination_port,ip_id,\
         payload_bytes,seq,ack,tcp_flags,fate,queued_ms,delay_ms,held,duplicated"
    )?;
    for Entry { time, direction, packet, fate } in log {
        write!(out, "{},{direction},{},{}", Span(time.0), packet.len, packet.protocol.name())?;
        let is_ip = !packet.destination.ip().is_unspecified();
        for end in [packet.source, packet.destination] {
            write!(out, ",{},{}", cell(is_ip.then(|| end.ip())), cell((end.port() > 0).then(|| end.port())))?;
        }
        write!(out, ",{},{},", cell(packet.ip_id), packet.payload_len)?;
        match packet.protocol {
            Protocol::Tcp => write!(out, "{},{},{:#04x},", packet.seq, packet.ack, packet.tcp_flags),
            _ => write!(out, ",,,"),
        }?;
        match *fate {
            Fate::Delivered { arrival, queued, held, duplicated } => {
                let (queued, delay) = (queued.as_millis(), (arrival - *time).as_millis());
                writeln!(out, "delivered,{queued:.3},{delay:.3},{held},{duplicated}")
            }
            Fate::Lost => writeln!(out, "lost,,,,"),
            Fate::QueueFull => writeln!(out, "queue_full,,,,"),
            Fate::TooBig => writeln!(out, "too_big,,,,"),
            Fate::Stranded => writeln!(out, "stranded,,,,"),
            Fate::Picked => writeln!(out, "picked,,,,"),
        }?;
    }
    out.flush()
}
