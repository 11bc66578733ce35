//! The VLAN or virtual network that a packet travels in. Two tenants may use the same addresses.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::reader::{be16, be32};
use super::{Packet, Proto};

const VLAN_ID_MASK: u16 = 0x0fff;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant {
    /// Of the innermost VXLAN or Geneve tunnel; 0 for none.
    vni: u32,
    /// The two innermost tags inside that tunnel, outer first; 0 for none, as in a tag that gives only a priority.
    vlans: [u16; 2],
}

impl Tenant {
    pub const NONE: Tenant = Tenant { vni: 0, vlans: [0; 2] };

    pub fn vni(self) -> Option<u32> {
        (self.vni != 0).then_some(self.vni)
    }

    /// Outer first.
    pub fn vlans(self) -> impl Iterator<Item = u16> {
        self.vlans.into_iter().filter(|&id| id != 0)
    }
}

impl Packet<'_> {
    #[inline(always)]
    pub fn tenant(&self) -> Tenant {
        let mut tenant = Tenant::NONE;
        for layer in &self.layers {
            match layer.proto {
                Proto::Vlan | Proto::ServiceVlan if !layer.quoted => {
                    let id = be16(self.bytes(layer.header()), 0).unwrap_or(0) & VLAN_ID_MASK;
                    if id != 0 {
                        tenant.vlans = [tenant.vlans[1], id];
                    }
                }
                Proto::Vxlan | Proto::Geneve if !layer.quoted => {
                    tenant =
                        Tenant { vni: be32(self.bytes(layer.header()), 4).unwrap_or(0) >> 8, ..Tenant::NONE };
                }
                _ => {}
            }
        }
        tenant
    }
}

/// "VNI 101, VLAN 10.30"
impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vlans: Vec<_> = self.vlans().map(|id| id.to_string()).collect();
        let vni = self.vni().map(|vni| format!("VNI {vni}"));
        let vlan = (!vlans.is_empty()).then(|| format!("VLAN {}", vlans.join(".")));
        f.write_str(&vni.into_iter().chain(vlan).collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Tenant {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_struct("Tenant", 2)?;
        object.serialize_field("vni", &self.vni())?;
        object.serialize_field("vlans", &self.vlans().collect::<Vec<_>>())?;
        object.end()
    }
}
