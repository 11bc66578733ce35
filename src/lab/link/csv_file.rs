//! A link's log in its released form, link.csv.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{Delivery, Fate, Link, LinkDirection, LogEntry, LoggedPacket, LoggedProtocol};
use crate::base::units::{TimeDelta, Timestamp};

/// The first line of link.csv, which names the fields of [`CsvRow`]. A later release may add columns at the end.
const CSV_HEADER: &str = "time,direction,bytes,protocol,source,source_port,destination,destination_port,ip_id,\
                          payload_bytes,seq,ack,tcp_flags,fate,queued_ms,delay_ms,held,duplicated,\
                          corrupted,marked,transmission_ms";

/// One line of link.csv. What a frame does not have is an empty cell.
#[derive(Serialize, Deserialize)]
struct CsvRow {
    /// Seconds since the Unix epoch, with nine decimals.
    time: String,
    direction: LinkDirection,
    bytes: u32,
    protocol: LoggedProtocol,
    source: Option<IpAddr>,
    source_port: Option<u16>,
    destination: Option<IpAddr>,
    destination_port: Option<u16>,
    ip_id: Option<u32>,
    payload_bytes: u32,
    seq: Option<u32>,
    ack: Option<u32>,
    /// In hexadecimal, as in `0x12`.
    tcp_flags: Option<String>,
    fate: CsvFate,
    queued_ms: Option<String>,
    /// The whole time from entering the link to arriving.
    delay_ms: Option<String>,
    held: Option<bool>,
    duplicated: Option<bool>,
    // A log may lack the columns from here on.
    corrupted: Option<bool>,
    marked: Option<bool>,
    transmission_ms: Option<String>,
}

/// The word for each [`Fate`] in link.csv.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CsvFate {
    Delivered,
    Lost,
    QueueFull,
    Aqm,
    Router,
    TooBig,
    /// The released word for [`Fate::DroppedByRule`].
    Picked,
    Stranded,
}

fn format_millis(time: TimeDelta) -> String {
    format!("{:.3}", time.as_millis())
}

fn parse_millis(text: &str) -> Option<TimeDelta> {
    Some(TimeDelta::from_secs_f64(text.parse::<f64>().ok()? / 1e3))
}

/// Parses seconds with nine decimals. An f64 could not hold them exactly.
fn parse_time(text: &str) -> Option<Timestamp> {
    let (secs, nanos) = text.split_once('.')?;
    Some(Timestamp(nanos.parse().ok()?) + TimeDelta::secs(secs.parse().ok()?))
}

impl CsvRow {
    fn from_entry(&LogEntry { time, direction, packet, fate }: &LogEntry) -> CsvRow {
        let is_ip = packet.is_ip();
        let is_tcp = packet.protocol == LoggedProtocol::Tcp;
        let port = |address: SocketAddr| (address.port() > 0).then_some(address.port());
        let mut row = CsvRow {
            time: TimeDelta(time.0).to_string(),
            direction,
            bytes: packet.len,
            protocol: packet.protocol,
            source: is_ip.then_some(packet.source.ip()),
            source_port: port(packet.source),
            destination: is_ip.then_some(packet.destination.ip()),
            destination_port: port(packet.destination),
            ip_id: packet.ip_id,
            payload_bytes: packet.payload_len,
            seq: is_tcp.then_some(packet.seq),
            ack: is_tcp.then_some(packet.ack),
            tcp_flags: is_tcp.then(|| format!("{:#04x}", packet.tcp_flags)),
            fate: match fate {
                Fate::Delivered(_) => CsvFate::Delivered,
                Fate::Lost => CsvFate::Lost,
                Fate::QueueFull => CsvFate::QueueFull,
                Fate::DroppedByAqm { .. } => CsvFate::Aqm,
                Fate::DroppedByRouter => CsvFate::Router,
                Fate::TooBig => CsvFate::TooBig,
                Fate::DroppedByRule => CsvFate::Picked,
                Fate::Stranded => CsvFate::Stranded,
            },
            queued_ms: None,
            delay_ms: None,
            held: None,
            duplicated: None,
            corrupted: None,
            marked: None,
            transmission_ms: None,
        };
        match fate {
            Fate::Delivered(delivery) => {
                row.queued_ms = Some(format_millis(delivery.queued));
                row.delay_ms = Some(format_millis(delivery.arrival - time));
                row.held = Some(delivery.held);
                row.duplicated = Some(delivery.duplicated);
                row.corrupted = Some(delivery.corrupted);
                row.marked = Some(delivery.marked);
                row.transmission_ms = Some(format_millis(delivery.transmission));
            }
            Fate::DroppedByAqm { queued } => row.queued_ms = Some(format_millis(queued)),
            _ => {}
        }
        row
    }

    /// Returns `None` if a cell is malformed, or one that the fate needs is empty.
    fn into_entry(self, link: &Link) -> Option<LogEntry> {
        let address = |ip: Option<IpAddr>, port: Option<u16>| {
            SocketAddr::new(ip.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port.unwrap_or(0))
        };
        let time = parse_time(&self.time)?;
        let tcp_flags = match &self.tcp_flags {
            Some(hex) => u8::from_str_radix(hex.strip_prefix("0x")?, 16).ok()?,
            None => 0,
        };
        let packet = LoggedPacket {
            len: self.bytes,
            protocol: self.protocol,
            source: address(self.source, self.source_port),
            destination: address(self.destination, self.destination_port),
            ip_id: self.ip_id,
            payload_len: self.payload_bytes,
            seq: self.seq.unwrap_or(0),
            ack: self.ack.unwrap_or(0),
            tcp_flags,
        };
        let fate = match self.fate {
            CsvFate::Delivered => Fate::Delivered(Delivery {
                arrival: time + parse_millis(&self.delay_ms?)?,
                queued: parse_millis(&self.queued_ms?)?,
                transmission: match &self.transmission_ms {
                    Some(millis) => parse_millis(millis)?,
                    None => link.path(self.direction).rate.time_for(self.bytes.into()),
                },
                held: self.held?,
                duplicated: self.duplicated?,
                corrupted: self.corrupted.unwrap_or(false),
                marked: self.marked.unwrap_or(false),
            }),
            CsvFate::Aqm => Fate::DroppedByAqm { queued: parse_millis(&self.queued_ms?)? },
            CsvFate::Router => Fate::DroppedByRouter,
            CsvFate::Lost => Fate::Lost,
            CsvFate::QueueFull => Fate::QueueFull,
            CsvFate::TooBig => Fate::TooBig,
            CsvFate::Picked => Fate::DroppedByRule,
            CsvFate::Stranded => Fate::Stranded,
        };
        Some(LogEntry { time, direction: self.direction, packet, fate })
    }
}

/// Writes the log as link.csv.
pub(crate) fn write_csv(log: &[LogEntry], mut out: impl Write) -> io::Result<()> {
    // The csv crate would write no header for an empty log.
    writeln!(out, "{CSV_HEADER}")?;
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    for entry in log {
        writer.serialize(CsvRow::from_entry(entry))?;
    }
    writer.flush()
}

/// Reads what [`write_csv`] wrote for `link`, with delays to the microsecond. The error is the number of a wrong line.
pub(crate) fn read_csv(text: &str, link: &Link) -> Result<Vec<LogEntry>, usize> {
    const FIRST_LINE_AFTER_HEADER: usize = 2;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let mut log = Vec::new();
    for (line, row) in (FIRST_LINE_AFTER_HEADER..).zip(reader.deserialize::<CsvRow>()) {
        let entry = row.ok().and_then(|row| row.into_entry(link));
        log.push(entry.ok_or(line)?);
    }
    Ok(log)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::LinkSettings;

    const ROWS: &str = "\
1700000000.000000001,up,74,tcp,192.0.2.1,40000,192.0.2.2,80,7,0,4294967295,0,0x02,delivered,0.125,10.006,false,true,\
true,false,0.006
1700000000.250000000,down,120,udp,2001:db8::2,53,2001:db8::1,50000,,58,,,,picked,,,,,,,
1700000001.000000000,up,42,arp,,,,,,0,,,,queue_full,,,,,,,
1700000001.000000000,up,42,arp,,,,,,0,,,,aqm,104.000,,,,,,
";

    fn read(csv: &str) -> Result<Vec<LogEntry>, usize> {
        read_csv(csv, &LinkSettings::default().resolve().unwrap())
    }

    #[test]
    fn a_log_is_written_as_it_was_read() {
        for rows in [ROWS, ""] {
            let csv = format!("{CSV_HEADER}\n{rows}");
            let mut written = Vec::new();
            write_csv(&read(&csv).unwrap(), &mut written).unwrap();
            assert_eq!(String::from_utf8(written).unwrap(), csv);
        }
    }

    #[test]
    fn added_columns_are_ignored_and_a_wrong_line_is_named() {
        let csv = format!("{CSV_HEADER}\n{ROWS}");
        assert_eq!(read(&csv.replace('\n', ",more\r\n")), read(&csv));
        assert_eq!(read(&csv.replace("picked", "mislaid")), Err(3));
    }

    #[test]
    fn a_log_without_the_last_columns_takes_its_transmission_times_from_the_rate() {
        let (header, _) = CSV_HEADER.split_once(",corrupted").unwrap();
        let row = "1700000000.000000000,up,1250,arp,,,,,,0,,,,delivered,0.000,10.100,false,false";
        let delivery = read(&format!("{header}\n{row}\n")).unwrap()[0].delivery().unwrap();
        assert_eq!(delivery.transmission, TimeDelta::micros(100));
        assert!(!delivery.corrupted && !delivery.marked);
    }
}
