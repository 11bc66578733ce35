//! MPLS and tunnel headers.

use super::prelude::*;
use crate::decode::names::ETHER_TYPES;
use crate::decode::{Layer, Proto};

fields! {
    LAYERS {
        MPLS = field("mpls", "MPLS label", Protocol, "Lets a provider's routers forward by a short label and not by address.");
        GRE = field("gre", "Generic Routing Encapsulation", Protocol, "A tunnel that carries any packet inside IP.");
        ERSPAN = field("erspan", "ERSPAN", Protocol, "A switch's mirror port, sent through a tunnel.");
        VXLAN = field("vxlan", "VXLAN", Protocol, "A tunnel that carries Ethernet frames inside UDP.");
        GENEVE = field("geneve", "Geneve", Protocol, "A tunnel that carries frames and options inside UDP.");
        KEY = field("gre.key", "Key", Hex(8), "Tells apart tunnels between the same two hosts.");
    }
    MPLS_HEADER {
        LABEL = field("mpls.label", "Label", Dec, "Chooses the path; each router swaps it.").bits(0, 4, 0xffff_f000);
        EXP = field("mpls.exp", "Traffic class", Dec, "The class by which routers queue the packet.").bits(0, 4, 0x0e00);
        BOTTOM = field("mpls.bottom", "Bottom of stack", Dec, "1 if the packet follows, 0 if another label does.").bits(0, 4, 0x0100).next(&[]);
        TTL = field("mpls.ttl", "Time to live", Dec, "Hops left before the packet is dropped.").at(3, 1);
    }
    GRE_HEADER {
        FLAGS = field("gre.flags_and_version", "Flags and version", Hex(4), "Says which optional fields follow.").at(0, 2);
        GRE_PROTO = field("gre.proto", "Protocol", Hex(4), "Names the protocol in the payload.").at(2, 2).next(ETHER_TYPES);
    }
    ERSPAN_HEADER {
        SPAN_ID = field("erspan.spanid", "Session", Dec, "Which of the switch's mirrors this is.").bits(2, 2, 0x03ff);
    }
    VXLAN_HEADER {
        VXLAN_FLAGS = field("vxlan.flags", "Flags", Hex(4), "Says that the network identifier is valid.").at(0, 2);
        VNI = field("vxlan.vni", "Network identifier", Dec, "The virtual network that the inner frame belongs to.").at(4, 3);
    }
    GENEVE_HEADER {
        GENEVE_PROTO = field("geneve.proto_type", "Protocol", Hex(4), "Names the protocol in the payload.").at(2, 2).next(ETHER_TYPES);
        GENEVE_VNI = field("geneve.vni", "Network identifier", Hex(6), "The virtual network that the inner frame belongs to.").at(4, 3);
    }
}

pub fn walk(out: &mut Out, layer: &Layer) {
    let (field, header) = match layer.proto {
        Proto::Mpls => (&MPLS, MPLS_HEADER),
        Proto::Gre => (&GRE, GRE_HEADER),
        Proto::Erspan => (&ERSPAN, ERSPAN_HEADER),
        Proto::Vxlan => (&VXLAN, VXLAN_HEADER),
        _ => (&GENEVE, GENEVE_HEADER),
    };
    let mut out = out.open(field, 0..layer.header().len(), format_args!("{}", field.label));
    out.fixed(header);
    if let Some(flags) = out.data.first().filter(|&flags| layer.proto == Proto::Gre && flags & 0x20 != 0) {
        let at = if flags & 0xc0 != 0 { 8 } else { 4 };
        out.read(&KEY, at..at + 4);
    }
}
