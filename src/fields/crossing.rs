//! Where a frame crossed the capturing host: on which interface, and in which direction.

use std::borrow::Cow;

use super::AnnotatedFrame;
use crate::base::text::printable;
use crate::capture::{ANY_INTERFACE, Interface, LinkType};
use crate::decode::{cooked_interface_index, is_cooked_outgoing};

/// The directions in pcapng's packet flags.
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

/// Whether the frames of a capture with these interfaces can differ in the interface that they crossed.
pub(crate) fn has_several_interfaces(interfaces: &[Interface]) -> bool {
    match interfaces {
        [] => false,
        [only] => only.link == LinkType::LINUX_SLL2 || only.link.may_be_pktap(),
        _ => true,
    }
}

impl<'a> AnnotatedFrame<'a> {
    /// The interface that the frame crossed, safe for a terminal. `interfaces` are those of its capture.
    ///
    /// Where no name is known, `if3` is the index that the capturing host gave the interface, and `#1` is its place in
    /// the capture.
    pub(crate) fn interface_label(self, interfaces: &'a [Interface]) -> Cow<'a, str> {
        if let Some(name) = self.annotations.host.as_ref().and_then(|note| note.interface_name.as_deref()) {
            return printable(name);
        }
        let meta = &self.frame.meta;
        if meta.link.may_be_pktap()
            && let Some(header) = self.decode().pktap()
        {
            return printable(&String::from_utf8_lossy(header.name(&header.interface_name)))
                .into_owned()
                .into();
        }
        let recorded =
            interfaces.get(meta.interface as usize).and_then(|interface| interface.name.as_deref());
        match (recorded.filter(|name| !name.is_empty()), cooked_interface_index(self.frame)) {
            (None | Some(ANY_INTERFACE), Some(index)) => format!("if{index}").into(),
            (Some(name), _) => printable(name),
            (None, None) => format!("#{}", meta.interface).into(),
        }
    }

    /// "In" if the capturing host received the frame and "Out" if it sent it, where the capture says.
    #[inline]
    pub(crate) fn direction_label(self) -> Option<&'static str> {
        let is_outgoing = match self.frame.meta.direction() {
            Some(INBOUND) => false,
            Some(OUTBOUND) => true,
            _ if self.frame.meta.link.may_be_pktap() => self.decode().is_outgoing()?,
            _ => is_cooked_outgoing(self.frame)?,
        };
        Some(if is_outgoing { "Out" } else { "In" })
    }
}
