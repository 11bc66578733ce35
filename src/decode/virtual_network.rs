//! The VLAN or overlay network that a packet travels in. Hosts in two of them may use the same addresses.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::layout::{ByteRange, geneve, vlan, vxlan};
use super::reader::{be16, be32};
use super::{Packet, Proto};

/// The VNI and VLAN ids that tell one virtual network from another. Reports call it a flow's `tenant`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VirtualNetwork {
    /// The network identifier of the innermost VXLAN or Geneve tunnel, or 0 for none.
    vni: u32,
    /// The ids of the two innermost VLAN tags inside that tunnel, outer first, or 0 for none.
    vlans: [u16; 2],
}

impl VirtualNetwork {
    /// The network of a packet that has no tag and is in no overlay.
    pub(crate) const NONE: VirtualNetwork = VirtualNetwork { vni: 0, vlans: [0; 2] };

    /// The network identifier of the innermost VXLAN or Geneve tunnel.
    pub(crate) fn vni(self) -> Option<u32> {
        (self.vni != 0).then_some(self.vni)
    }

    /// The VLAN ids, outer first.
    pub(crate) fn vlans(self) -> impl Iterator<Item = u16> {
        self.vlans.into_iter().filter(|&id| id != 0)
    }

    /// The untagged network inside a tunnel whose `header` has its VNI in `vni_field`.
    #[inline(always)]
    fn inside_tunnel(header: &[u8], vni_field: ByteRange) -> VirtualNetwork {
        // The VNI is three bytes, and a reserved byte follows it.
        let vni = be32(header, vni_field.start).unwrap_or(0) >> 8;
        VirtualNetwork { vni, ..VirtualNetwork::NONE }
    }
}

impl Packet<'_> {
    /// The virtual network that the packet's innermost IP header belongs to.
    #[inline(always)]
    pub(crate) fn virtual_network(&self) -> VirtualNetwork {
        let mut network = VirtualNetwork::NONE;
        if self.is_plain_ethernet() {
            return network;
        }
        for layer in &self.layers {
            match layer.proto {
                Proto::Vlan | Proto::ServiceVlan if !layer.quoted => {
                    let tag = be16(self.bytes(layer.header()), vlan::TAG_CONTROL.start).unwrap_or(0);
                    let id = tag & vlan::ID_MASK;
                    // A tag with id 0 gives only a priority.
                    if id != 0 {
                        network.vlans = [network.vlans[1], id];
                    }
                }
                Proto::Vxlan if !layer.quoted => {
                    network = VirtualNetwork::inside_tunnel(self.bytes(layer.header()), vxlan::VNI);
                }
                Proto::Geneve if !layer.quoted => {
                    network = VirtualNetwork::inside_tunnel(self.bytes(layer.header()), geneve::VNI);
                }
                _ => {}
            }
        }
        network
    }
}

/// Such as "VNI 101, VLAN 10.30".
impl fmt::Display for VirtualNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if let Some(vni) = self.vni() {
            parts.push(format!("VNI {vni}"));
        }
        let vlans: Vec<_> = self.vlans().map(|id| id.to_string()).collect();
        if !vlans.is_empty() {
            parts.push(format!("VLAN {}", vlans.join(".")));
        }
        f.write_str(&parts.join(", "))
    }
}

impl Serialize for VirtualNetwork {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("VirtualNetwork", 2)?;
        object.serialize_field("vni", &self.vni())?;
        object.serialize_field("vlans", &self.vlans().collect::<Vec<_>>())?;
        object.end()
    }
}
