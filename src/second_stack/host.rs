//! One host: a smoltcp interface, its one TCP socket, the application on it, and a capture.

use std::cell::Cell;
use std::mem;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::bail;
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::socket::tcp::{CongestionControl, Socket, SocketBuffer};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpCidr};

use super::applications::Application;
use super::device::QueueDevice;
use crate::base::units::Timestamp;
use crate::lab::link::ETHERNET_HEADER_LEN;
use crate::lab::outcome::HostCapture;
use crate::lab::settings::{BufferSize, Congestion, HostConfig};
use crate::lab::{Host, Plan};

const CLIENT_PORT: u16 = 49152;
const SERVER_PORT: u16 = 5001;
/// smoltcp's buffers do not grow, so they start large enough to need window scaling.
const DEFAULT_BUFFER_LEN: usize = 256 * 1024;
const ETHERTYPE_IPV4: u16 = 0x0800;
const ETHERTYPE_IPV6: u16 = 0x86dd;

thread_local! {
    /// The clock of the timestamps option (RFC 7323). smoltcp reads it through a function with no arguments.
    static TIMESTAMP_CLOCK: Cell<u32> = const { Cell::new(0) };
}

/// The last byte of each of a host's addresses, as in the lab.
fn host_number(role: Host) -> u8 {
    if role == Host::Client { 1 } else { 2 }
}

fn ip_address(role: Host, ipv6: bool) -> IpAddr {
    if ipv6 {
        Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, host_number(role).into()).into()
    } else {
        Ipv4Addr::new(192, 0, 2, host_number(role)).into()
    }
}

fn ethernet_header(sender: Host, ipv6: bool) -> Vec<u8> {
    let receiver = if sender == Host::Client { Host::Server } else { Host::Client };
    let ethertype = if ipv6 { ETHERTYPE_IPV6 } else { ETHERTYPE_IPV4 };
    let mut header = Vec::new();
    header.extend([0x00, 0x00, 0x5e, 0x00, 0x53, host_number(receiver)]);
    header.extend([0x00, 0x00, 0x5e, 0x00, 0x53, host_number(sender)]);
    header.extend(ethertype.to_be_bytes());
    header
}

fn instant(time: Timestamp) -> Instant {
    Instant::from_micros(time.0 / 1000)
}

fn buffer(size: Option<BufferSize>) -> SocketBuffer<'static> {
    let len = size.map_or(DEFAULT_BUFFER_LEN, |size| size.0 as usize);
    SocketBuffer::new(vec![0; len])
}

fn new_socket(settings: &HostConfig) -> anyhow::Result<Socket<'static>> {
    let mut socket = Socket::new(buffer(settings.receive_buffer), buffer(settings.send_buffer));
    socket.set_nagle_enabled(settings.nagle);
    socket.set_congestion_control(match settings.congestion {
        Congestion::Reno => CongestionControl::Reno,
        Congestion::Cubic => CongestionControl::Cubic,
        Congestion::Bbr => bail!("smoltcp has no BBR: choose reno or cubic"),
    });
    if settings.timestamps {
        socket.set_tsval_generator(Some(|| TIMESTAMP_CLOCK.get()));
    }
    Ok(socket)
}

pub(crate) struct SmoltcpHost {
    device: QueueDevice,
    interface: Interface,
    sockets: SocketSet<'static>,
    socket: SocketHandle,
    application: Box<dyn Application>,
    /// When the application asked to run again.
    application_poll_at: Option<Timestamp>,
    ethernet_header: Vec<u8>,
    snap_len: usize,
    pub capture: HostCapture,
}

impl SmoltcpHost {
    /// A client that is about to send its SYN, or a server that listens.
    pub(crate) fn new(
        role: Host,
        plan: &Plan,
        application: Box<dyn Application>,
        now: Timestamp,
    ) -> anyhow::Result<SmoltcpHost> {
        let (network, settings) = plan.resolve()?;
        let link = network.main_settings();
        let mtu = if role == Host::Client { settings.client_mtu } else { settings.server_mtu };
        let mut device = QueueDevice::new(mtu.0 as usize);

        let mut config = Config::new(HardwareAddress::Ip);
        // The initial sequence number comes from this.
        config.random_seed = u64::from(link.seed) << 8 | u64::from(host_number(role));
        let mut interface = Interface::new(config, &mut device, instant(now));
        let prefix_len = if settings.ipv6 { 64 } else { 24 };
        let address = IpCidr::new(ip_address(role, settings.ipv6).into(), prefix_len);
        interface.update_ip_addrs(|addresses| addresses.extend([address]));

        let mut socket = new_socket(&settings)?;
        if role == Host::Client {
            let server = (ip_address(Host::Server, settings.ipv6), SERVER_PORT);
            socket.connect(interface.context(), server, CLIENT_PORT)?;
        } else {
            socket.listen(SERVER_PORT)?;
        }
        let mut sockets = SocketSet::new(Vec::new());
        let socket = sockets.add(socket);

        Ok(SmoltcpHost {
            device,
            interface,
            sockets,
            socket,
            application,
            application_poll_at: None,
            ethernet_header: ethernet_header(role, settings.ipv6),
            snap_len: plan.snap_len.map_or(usize::MAX, |len| len.0 as usize),
            capture: HostCapture::default(),
        })
    }

    /// Adds a frame that this host sent or received to its capture.
    pub(crate) fn capture_frame(&mut self, now: Timestamp, frame: &[u8]) {
        let kept = frame.len().min(self.snap_len);
        self.capture.push(now, frame.len() as u32, &frame[..kept]);
    }

    /// Takes a frame from the link. TCP sees it at the next [`Self::poll`].
    pub(crate) fn on_frame(&mut self, now: Timestamp, frame: &[u8]) {
        self.capture_frame(now, frame);
        self.device.received.push_back(frame[ETHERNET_HEADER_LEN..].to_vec());
    }

    /// Lets TCP and the application do what is due, and gives the frames that they send.
    pub(crate) fn poll(&mut self, now: Timestamp) -> Vec<Vec<u8>> {
        TIMESTAMP_CLOCK.set(instant(now).total_millis() as u32);
        // The application runs between input and output, so that an answer can carry the ACK.
        self.interface.poll_ingress_single(instant(now), &mut self.device, &mut self.sockets);
        let socket = self.sockets.get_mut::<Socket>(self.socket);
        let is_established = socket.may_send() || socket.may_recv();
        self.application_poll_at = if is_established { self.application.poll(now, socket) } else { None };
        self.interface.poll(instant(now), &mut self.device, &mut self.sockets);

        let packets = mem::take(&mut self.device.transmitted);
        packets.iter().map(|packet| [&self.ethernet_header[..], packet].concat()).collect()
    }

    /// When a TCP timer or the application next has work, if no frame comes first.
    pub(crate) fn poll_at(&mut self, now: Timestamp) -> Option<Timestamp> {
        let timer = self.interface.poll_at(instant(now), &self.sockets);
        let timer = timer.map(|due| Timestamp(due.total_micros() * 1000));
        timer.into_iter().chain(self.application_poll_at).min()
    }
}
