//! The wire's end of one interface: a packet socket that receives what the interface sends, and sends it frames.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use pcap::{Active, Capture, Precision};
use socket2::Socket;

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{ETHERNET_HEADER_LEN, finish_offload};
use crate::lab::live::network::{Network, wire_device};
use crate::lab::settings::HostConfig;
use crate::lab::topology::InterfaceId;

/// Frames that a capture ring holds while the relay waits for a core: 0.2 s at 500 Mbit/s.
const RING_FRAMES: usize = 8192;
/// With offload each place in the ring takes 64 kB, so this leaves it fewer places.
const MAX_RING_BYTES: usize = 128 << 20;
/// The kernel starts a frame a little further into its place in the ring than libpcap allows for. With a snap length of
/// exactly the largest frame, that frame loses its last bytes at some MTUs, such as 1390.
const SNAP_LEN_MARGIN: usize = 16;
/// The largest IP packet that a host hands over with segmentation offload.
const MAX_OFFLOADED_PACKET_BYTES: usize = 1 << 16;

/// An open port.
pub(super) struct Port {
    socket: Capture<Active>,
    /// The size to cut TCP packets to, if the interface leaves segmentation to its network card.
    offload_mtu: Option<usize>,
}

impl Port {
    /// Opens a non-blocking packet socket. Call this in the wire namespace.
    pub(super) fn open(
        network: &Network,
        interface: InterfaceId,
        hosts: &HostConfig,
    ) -> Result<Port, pcap::Error> {
        // The MSS option holds both directions to the smaller MTU.
        let least_mtu = hosts.client_mtu.min(hosts.server_mtu).0 as usize;
        let offload_mtu = network.has_offload(interface, hosts).then_some(least_mtu);
        let max_packet_len = match offload_mtu {
            Some(_) => MAX_OFFLOADED_PACKET_BYTES,
            None => network.device_mtu(interface.link) as usize,
        };
        let max_frame_len = ETHERNET_HEADER_LEN + max_packet_len;
        let socket = Capture::from_device(wire_device(interface).as_str())?
            .immediate_mode(true)
            .snaplen((max_frame_len + SNAP_LEN_MARGIN) as i32)
            .buffer_size((max_frame_len * RING_FRAMES).min(MAX_RING_BYTES) as i32)
            .precision(Precision::Nano)
            .open()?;
        socket.direction(pcap::Direction::In)?;
        Ok(Port { socket: socket.setnonblock()?, offload_mtu })
    }

    /// The same socket, for whichever thread sends to the interface. A socket of its own would have each frame copied
    /// to this one.
    pub(super) fn sender(&self) -> io::Result<Socket> {
        Ok(self.socket.as_fd().try_clone_to_owned()?.into())
    }

    /// Gives `offer` the next frame that waits, as a network card would send it, with its time. Returns whether one did.
    pub(super) fn receive(&mut self, mut offer: impl FnMut(Timestamp, Vec<u8>)) -> Result<bool, pcap::Error> {
        let frame = match self.socket.next_packet() {
            Err(pcap::Error::TimeoutExpired) => return Ok(false),
            result => result?,
        };
        let time = received_at(frame.header);
        match self.offload_mtu {
            None => offer(time, frame.to_vec()),
            Some(mtu) => finish_offload(&frame, mtu).into_iter().for_each(|segment| offer(time, segment)),
        }
        Ok(true)
    }

    /// The frames for which the socket had no room.
    pub(super) fn dropped(&mut self) -> Result<u64, pcap::Error> {
        Ok(self.socket.stats()?.dropped.into())
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// When the kernel received a frame. Using this keeps the time that the relay took to read it out of the delay.
#[allow(clippy::useless_conversion, reason = "the fields have 32 bits on some targets")]
fn received_at(header: &pcap::PacketHeader) -> Timestamp {
    // At nanosecond precision, `tv_usec` holds nanoseconds.
    Timestamp(header.ts.tv_usec.into()) + TimeDelta::secs(header.ts.tv_sec.into())
}
