//! Tells the 802.11 frames that the capturing radio received damaged. In monitor mode they are common.

use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::layout::{ByteRange, ethernet, radiotap};
use crate::decode::reader::little_endian;
use crate::decode::{Packet, Proto};

/// The frame check sequence (FCS) of an 802.11 frame.
pub(crate) struct Fcs {
    /// Where it lies in the frame.
    pub range: ByteRange,
    pub value: u32,
    /// Whether it is the frame's CRC. `None` for zero, which a driver puts in the frames that it sends itself.
    pub is_right: Option<bool>,
}

impl Packet<'_> {
    /// The FCS of the 802.11 frame, if the capture kept it.
    pub(crate) fn wlan_fcs(&self) -> Option<Fcs> {
        let layer = self.find(Proto::Wlan)?;
        let range = layer.end as usize..layer.end as usize + ethernet::FCS_LEN;
        let value = little_endian(self.data, range.clone())? as u32;
        // A driver's padding after the header was not on the air.
        let header_len = self.wlan().map_or(layer.header().len(), |header| header.len());
        let mut crc = flate2::Crc::new();
        crc.update(&self.bytes(layer.header())[..header_len]);
        crc.update(self.bytes(layer.payload()));
        Some(Fcs { range, value, is_right: (value != 0).then_some(value == crc.sum()) })
    }

    /// Whether it is an 802.11 frame that arrived damaged, so that nothing in it can be trusted.
    #[inline(always)]
    pub(crate) fn has_bad_fcs(&self) -> bool {
        self.is_wlan && self.is_damaged_wlan_frame()
    }

    /// Not every radio flags such a frame, and not every tool that claims an FCS kept the real one. So a wrong FCS counts
    /// unless the frame holds an IP packet whose own checksums find no fault.
    #[inline(never)]
    fn is_damaged_wlan_frame(&self) -> bool {
        if self.has_radiotap_flag(radiotap::BAD_FCS_BIT) {
            return true;
        }
        let is_wrong = self.wlan_fcs().is_some_and(|fcs| fcs.is_right == Some(false));
        is_wrong && !(self.is_sound_ip() && self.later_subframes().all(|packet| packet.is_sound_ip()))
    }

    fn is_sound_ip(&self) -> bool {
        let Some(ip) = &self.ip else { return false };
        let is_header_bad = self
            .own_layers()
            .iter()
            .filter(|layer| layer.proto == Proto::Ipv4 && !layer.quoted)
            .any(|layer| checksum::ipv4_header(self.bytes(layer.header())) == ChecksumStatus::Bad);
        self.transport.is_some()
            && !is_header_bad
            && checksum::transport(ip, self.ip_payload(ip)) != ChecksumStatus::Bad
    }
}
