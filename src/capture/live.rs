//! Frames from a network interface, through libpcap.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use pcap::{Active, Capture, Linktype, Packet, Precision};

use super::batch::Batch;
use super::devices::{self, ANY_INTERFACE};
use super::info::InfoUpdate;
use super::input::ByteCount;
use super::notes::{NoteTaker, WithNotes};
use super::read_ahead::Producer;
use super::writer::WHOLE_FRAMES;
use super::{Error, Frame, Interface, LinkType, Source, SourceInfo, Stopper};
use crate::base::units::{TimeDelta, Timestamp};

/// Holds a burst of about 400,000 small packets even if none is read meanwhile.
const DEFAULT_BUFFER_BYTES: u32 = 64 * 1024 * 1024;
/// The kernel hands over a partly filled block after this long. Immediate mode would be quicker,
/// but gives each packet a slot of the whole snap length, so that a burst of hundreds overflows it.
const BLOCK_TIMEOUT: Duration = Duration::from_millis(25);
/// How long to go on reading after a stop: several block timeouts, so that the last block is handed over.
const DRAIN_TIME: Duration = Duration::from_millis(150);
/// The pause between reads of an idle interface. It is shorter than the block timeout, and so adds little delay.
const IDLE_SLEEP: Duration = Duration::from_millis(10);
/// Whether to ask for times in nanoseconds. Elsewhere libpcap may refuse, and the pcap crate does not tell when it has.
const HAS_NANOSECONDS: bool = cfg!(target_os = "linux");

/// What to capture, and for how long.
#[derive(Clone, Debug)]
pub(crate) struct LiveSettings {
    pub interface: String,
    /// A capture filter in tcpdump's language.
    pub filter: Option<String>,
    /// The most bytes to keep of each frame.
    pub snap_len: u32,
    /// The size of the kernel's buffer.
    pub buffer_bytes: u32,
    /// Also capture frames that are addressed to other hosts.
    pub promiscuous: bool,
    /// Stop after this long.
    pub duration: Option<Duration>,
}

impl LiveSettings {
    /// Settings to capture every frame on `interface` whole, until stopped.
    pub(crate) fn new(interface: &str) -> LiveSettings {
        LiveSettings {
            interface: interface.to_owned(),
            filter: None,
            snap_len: WHOLE_FRAMES,
            buffer_bytes: DEFAULT_BUFFER_BYTES,
            promiscuous: true,
            duration: None,
        }
    }
}

impl Source {
    /// Starts capturing in the calling thread's network namespace. No packet sent after it returns is missed.
    pub(crate) fn live(settings: &LiveSettings) -> Result<Source, Error> {
        OpenInterface::open(settings)?.start(None)
    }
}

/// An interface that is being captured on, while nothing has been read from it yet. Only opening it needs privileges.
pub(crate) struct OpenInterface<'a> {
    settings: &'a LiveSettings,
    capture: Capture<Active>,
}

impl OpenInterface<'_> {
    /// Opens an interface in the calling thread's network namespace. The kernel keeps its frames from now on.
    pub(crate) fn open(settings: &LiveSettings) -> Result<OpenInterface<'_>, Error> {
        Ok(OpenInterface { settings, capture: activate(settings)? })
    }

    /// Starts to read the frames. With a `note_taker`, each comes with its note.
    pub(crate) fn start(self, note_taker: Option<Box<dyn NoteTaker>>) -> Result<Source, Error> {
        let OpenInterface { settings, capture } = self;
        let name = &settings.interface;
        let link = LinkType::normalised(capture.get_datalink().0 as u16);
        let info = SourceInfo {
            names: vec![name.clone()],
            format: "live".to_owned(),
            interfaces: vec![Interface { name: Some(name.clone()), link, snap_len: Some(settings.snap_len) }],
            dropped: Some(0),
            is_live: true,
            is_interface: true,
            ..SourceInfo::default()
        };
        let stopper = Stopper::default();
        let bytes_read = ByteCount::default();
        if let Some(duration) = settings.duration {
            stopper.clone().stop_after(duration);
        }
        let producer = InterfaceReader {
            name: name.clone(),
            capture,
            link,
            stopper: stopper.clone(),
            bytes_read: bytes_read.clone(),
            dropped: 0,
        };
        let source = match note_taker {
            Some(taker) => Source::start(WithNotes::new(producer, taker), info, bytes_read, None)?,
            None => Source::start(producer, info, bytes_read, None)?,
        };
        Ok(source.with_stopper(stopper))
    }
}

/// Opens the interface with its filter applied, for reads that do not block.
fn activate(settings: &LiveSettings) -> Result<Capture<Active>, Error> {
    let name = settings.interface.as_str();
    let open_error = |error| devices::open_error(name, &error);
    let open = |promiscuous| {
        Capture::from_device(name)?
            .snaplen(settings.snap_len.min(WHOLE_FRAMES) as i32)
            .buffer_size(settings.buffer_bytes.try_into().unwrap_or(i32::MAX))
            .timeout(BLOCK_TIMEOUT.as_millis() as i32)
            .precision(if HAS_NANOSECONDS { Precision::Nano } else { Precision::Micro })
            .promisc(promiscuous)
            .open()
    };
    let promiscuous = settings.promiscuous && name != ANY_INTERFACE;
    // Where promiscuous mode is not supported libpcap only warns, but the pcap crate fails. So retry without it.
    let mut capture = open(promiscuous).or_else(|_| open(false)).map_err(open_error)?;
    if name == ANY_INTERFACE {
        // Version 2 of the cooked header tells each packet's interface. An older libpcap keeps version 1.
        let _ = capture.set_datalink(Linktype(LinkType::LINUX_SLL2.0.into()));
    }
    #[cfg(target_os = "linux")]
    if name == "lo" {
        ignore_outgoing(&capture);
    }
    // Even an empty filter is needed: it is what makes the kernel apply the snap length.
    let filter = settings.filter.as_deref().unwrap_or_default();
    let optimize = true;
    capture.filter(filter, optimize).map_err(|error| devices::filter_error(filter, &error))?;
    // A blocking read cannot be relied on to return while the link is idle.
    capture.setnonblock().map_err(open_error)
}

/// Asks the kernel not to capture packets as they leave.
///
/// Linux shows a loopback packet leaving and arriving. libpcap skips the first copy, but only after
/// it has taken room in the buffer or been counted as a drop. Kernels before 4.20 refuse this, harmlessly.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ignore_outgoing(capture: &Capture<Active>) {
    use std::os::fd::AsRawFd;
    let on: libc::c_int = 1;
    let value = (&raw const on).cast();
    let len = size_of_val(&on) as libc::socklen_t;
    // SAFETY: the descriptor is open while `capture` is borrowed, and `value` points to `len` readable bytes.
    unsafe {
        libc::setsockopt(capture.as_raw_fd(), libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, value, len)
    };
}

/// The producer for a live interface.
struct InterfaceReader {
    name: String,
    capture: Capture<Active>,
    link: LinkType,
    stopper: Stopper,
    bytes_read: ByteCount,
    /// libpcap's count of drops when it was last asked. It wraps.
    dropped: u32,
}

impl InterfaceReader {
    /// Copies frames until the batch is full or the kernel has no more. Returns whether the capture goes on.
    fn read_available(&mut self, batch: &mut Batch) -> Result<bool, pcap::Error> {
        let stopped_for = self.stopper.stopped_for();
        let is_drain_time_over = stopped_for.is_some_and(|elapsed| elapsed >= DRAIN_TIME);
        let stop_time =
            stopped_for.map(|elapsed| Timestamp::now() - TimeDelta::from_secs_f64(elapsed.as_secs_f64()));
        while !batch.is_full() {
            let frame = match self.capture.next_packet() {
                Ok(packet) => to_frame(&packet, self.link),
                Err(pcap::Error::TimeoutExpired) => return Ok(!is_drain_time_over),
                Err(error) => return Err(error),
            };
            // A frame from after the stop shows that all earlier ones have been read.
            if stop_time.is_some() && frame.meta.time > stop_time {
                return Ok(false);
            }
            batch.push_copy(&frame);
        }
        Ok(true)
    }
}

impl Producer for InterfaceReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let has_more = self.read_available(batch);
        let captured_bytes = batch.frames().map(|frame| frame.data.len() as u64).sum();
        self.bytes_read.fetch_add(captured_bytes, Ordering::Relaxed);
        if let Ok(stats) = self.capture.stats() {
            let new_drops = stats.dropped.wrapping_sub(self.dropped);
            batch.contents.updates.push(InfoUpdate::Dropped(new_drops.into()));
            self.dropped = stats.dropped;
        }
        if batch.is_empty() {
            thread::sleep(IDLE_SLEEP);
        }
        has_more.map_err(|error| devices::capture_error(&self.name, &error))
    }
}

// The fields of a `timeval` are narrower than 64 bits on some systems.
#[allow(clippy::useless_conversion)]
fn to_frame<'a>(packet: &Packet<'a>, link: LinkType) -> Frame<'a> {
    let timeval = packet.header.ts;
    // With nanosecond precision, `tv_usec` holds nanoseconds.
    let tick = if HAS_NANOSECONDS { TimeDelta(1) } else { TimeDelta::micros(1) };
    let time = Timestamp(0) + TimeDelta::secs(timeval.tv_sec.into()) + tick * timeval.tv_usec.into();
    let mut frame = Frame::new(time, link, packet.data);
    frame.meta.wire_len = packet.header.len;
    frame
}
