//! Questions on Ethernet, ARP, IP, fragments and ICMP.

use super::markdown::{code, elapsed, list, millis, table};
use super::seen::{Seen, Survey};
use super::{Question, asked};
use crate::decode::Proto;
use crate::fields::{Role, anatomy};
use crate::report::Report;
use crate::store::Store;

const LISTED_HOPS: usize = 30;

pub fn link(survey: &Survey) -> Vec<Question> {
    let frame = survey.sample.as_ref().or(survey.arp.first());
    let frame = frame.filter(|frame| frame.packet(|packet| packet.layers[0].proto == Proto::Ethernet));
    let is_request = |arp: &&Seen| arp.int("arp.opcode") == Some(1);
    let answered =
        survey.arp.iter().enumerate().filter(|(_, arp)| is_request(arp)).find_map(|(place, request)| {
            let answers = |reply: &&Seen| {
                reply.int("arp.opcode") == Some(2)
                    && reply.raw("arp.src.proto_ipv4") == request.raw("arp.dst.proto_ipv4")
                    && reply.raw("arp.dst.proto_ipv4") == request.raw("arp.src.proto_ipv4")
            };
            Some((request, survey.arp[place..].iter().find(answers)?))
        });
    asked([
        frame.and_then(addresses),
        frame.and_then(overhead),
        answered.map(|(request, _)| request).or(survey.arp.iter().find(is_request)).and_then(arp_request),
        answered.and_then(|(request, reply)| arp_reply(request, reply)),
    ])
}

fn addresses(frame: &Seen) -> Option<Question> {
    let [src, dst, kind] = ["eth.src", "eth.dst", "eth.type"].map(|name| frame.show(name));
    Some(Question::new(
        format!(
            "What are the source and destination Ethernet addresses of frame {}? What is its type field, and what \
             does that name?",
            frame.number()
        ),
        format!(
            "From {} to {}. The type is {}, which names the next header. These addresses belong to this link \
             alone: where an IP address is on another network, the Ethernet address is a router's.",
            src?, dst?, kind?
        ),
        "eth",
        [frame.number()],
    ))
}

fn overhead(frame: &Seen) -> Option<Question> {
    let parts = frame.0.with_view(anatomy);
    let payload = parts.iter().find(|part| part.role == Role::Payload)?.range.clone();
    frame.packet(|packet| packet.fault.is_none()).then_some(())?;
    let headers = parts.iter().take_while(|part| part.role != Role::Payload);
    let sum: Vec<_> = headers.map(|part| format!("{} ({})", part.range.len(), part.name)).collect();
    let len = frame.0.meta.wire_len;
    Some(Question::new(
        format!(
            "How many bytes of headers come before the payload of frame {}? What share of the frame is \
             payload?",
            frame.number()
        ),
        format!(
            "{} = {} bytes. The payload is {} of {len} bytes: {:.1}%.",
            sum.join(" + "),
            payload.start,
            payload.len(),
            payload.len() as f64 * 100.0 / f64::from(len)
        ),
        &format!("frame.len == {len}"),
        [frame.number()],
    ))
}

fn arp_request(request: &Seen) -> Option<Question> {
    let (asker, wanted) = (request.show("arp.src.proto_ipv4")?, request.show("arp.dst.proto_ipv4")?);
    let purpose = if asker == wanted { ", which is its own: it is announcing it" } else { "" };
    let sent = match request.raw("eth.dst").first().map(String::as_str) {
        Some("ff:ff:ff:ff:ff:ff") => {
            "It goes to `ff:ff:ff:ff:ff:ff`, the broadcast address, so that every host on \
                                      the link hears it."
                .to_owned()
        }
        Some(known) => {
            format!("It goes to {} alone, to check an address that the sender has cached.", code(known))
        }
        None => String::new(),
    };
    let also = if sent.is_empty() { "" } else { " To which Ethernet address is it sent, and why?" };
    Some(Question::new(
        format!(
            "Frame {} is an ARP message. What is its opcode, who asks, and about which address?{also}",
            request.number()
        ),
        format!(
            "Opcode 1, a request. {asker} at {} asks about {wanted}{purpose}. {sent}",
            request.show("arp.src.hw_mac")?
        ),
        "arp.opcode == 1",
        [request.number()],
    ))
}

fn arp_reply(request: &Seen, reply: &Seen) -> Option<Question> {
    Some(Question::new(
        format!(
            "Which frame answers the ARP request in frame {}? What does it say, and how long did it take?",
            request.number()
        ),
        format!(
            "Frame {}, with opcode 2: {} is at {}. It took {}.",
            reply.number(),
            reply.show("arp.src.proto_ipv4")?,
            reply.show("arp.src.hw_mac")?,
            elapsed(request.time(), reply.time())
        ),
        "arp",
        [request.number(), reply.number()],
    ))
}

pub fn ip(survey: &Survey, store: &Store) -> Vec<Question> {
    let sample = survey.sample.as_ref();
    asked([
        sample.and_then(header),
        sample.and_then(lengths),
        survey.reassembled.as_ref().and_then(|last| fragments(last, store)),
    ])
}

fn header(frame: &Seen) -> Option<Question> {
    let (kind, limit, [src, dst, ttl, next]) = match frame.int("ip.version").and(frame.int("ip.ttl")) {
        Some(_) => ("ip", "time to live", ["ip.src", "ip.dst", "ip.ttl", "ip.proto"]),
        None => ("ipv6", "hop limit", ["ipv6.src", "ipv6.dst", "ipv6.hlim", "ipv6.nxt"]),
    };
    let [src, dst, ttl, next] = [src, dst, ttl, next].map(|name| frame.show(name));
    Some(Question::new(
        format!(
            "What are the source and destination IP addresses of frame {}? What is its {limit}, and which protocol \
             does its IP header say comes next?",
            frame.number()
        ),
        format!(
            "From {} to {}. The {limit} is {}; each router takes one off. Next comes protocol {}.",
            src?, dst?, ttl?, next?
        ),
        kind,
        [frame.number()],
    ))
}

fn lengths(frame: &Seen) -> Option<Question> {
    let number = frame.number();
    let text = format!(
        "How long are the IP header and the IP payload of frame {number}? Is it a fragment, and how can \
         you tell?"
    );
    let is_fragment = frame.packet(|packet| packet.ip.map(|ip| ip.fragment.is_some()))?;
    let verdict = if is_fragment { "It is a fragment" } else { "It is no fragment" };
    // Segmentation offload can leave a length of 0, from which nothing can be worked out.
    if let Some(header) = frame.int("ip.hdr_len") {
        let at = frame.packet(|packet| packet.find(Proto::Ipv4).map(|layer| layer.start as usize))?;
        let total = i64::from(crate::decode::reader::be16(&frame.0.data, at + 2)?);
        let answer = format!(
            "The header has {header} bytes. The total length is {total}, so the payload has {total} − {header} = {} \
             bytes. {verdict}: the more-fragments flag is {} and the offset is {}.",
            total - header,
            frame.int("ip.flags.mf")?,
            frame.int("ip.frag_offset")?
        );
        return (total >= header).then(|| Question::new(text, answer, "ip", [number]));
    }
    let payload = frame.int("ipv6.plen").filter(|&len| len > 0)?;
    let reason = match frame.int("ipv6.fraghdr.more").zip(frame.int("ipv6.fraghdr.offset")) {
        Some((more, offset)) => {
            format!("its fragment header has a more-fragments flag of {more} and an offset of {offset}")
        }
        None => "it has no fragment header".to_owned(),
    };
    let answer = format!(
        "An IPv6 header always has 40 bytes. The payload length is {payload}, so the packet has 40 + {payload} = {} \
         bytes. {verdict}: {reason}.",
        40 + payload
    );
    Some(Question::new(text, answer, "ipv6", [number]))
}

fn fragments(last: &Seen, store: &Store) -> Option<Question> {
    let (datagram, mut pieces) = (last.0.notes.datagram.as_ref()?, Vec::new());
    for &frame in &datagram.frames {
        let ip = Seen::get(store, frame)?.packet(|packet| packet.ip)?;
        pieces.push((frame, ip.fragment?, ip.payload_len, ip.src.is_ipv4()));
    }
    pieces.sort_by_key(|(_, fragment, ..)| fragment.offset_bytes);
    let &(_, end, end_len, is_v4) = pieces.iter().find(|(_, fragment, ..)| !fragment.more)?;
    let rows = pieces.iter().map(|&(frame, fragment, len, _)| {
        let offset = u32::from(fragment.offset_bytes);
        [frame.0, offset / 8, offset, len, fragment.more.into()].map(|number| number.to_string())
    });
    let answer = format!(
        "They share the identification {:#06x}. The offset field counts units of 8 bytes, and the last fragment has \
         no more-fragments flag.\n\n{}\n\nThe whole payload ends where the last fragment does: \
         {} + {end_len} = {} bytes.",
        end.id,
        table(["Frame", "Offset field", "Offset in bytes", "Payload bytes", "More fragments"], rows),
        end.offset_bytes,
        u32::from(end.offset_bytes) + end_len
    );
    let text = format!(
        "Frame {} is a fragment. Which frames make up its datagram, and what ties them together? Give each one's \
         offset, payload length and more-fragments flag. How long is the whole payload?",
        datagram.frames.first()?
    );
    let kind = format!("{} == {:#06x}", if is_v4 { "ip.id" } else { "ipv6.fraghdr.ident" }, end.id);
    Some(Question::new(text, answer, &kind, datagram.frames.iter().copied()))
}

pub fn icmp(survey: &Survey, store: &Store, report: &Report) -> Vec<Question> {
    let reply = survey.echo_reply.as_ref();
    let request = reply.and_then(|reply| Seen::get(store, reply.0.notes.echo?.to));
    let error = survey.icmp_error.as_ref();
    asked([
        request.as_ref().or(survey.echo_request.as_ref()).and_then(echo_request),
        request.as_ref().zip(reply).and_then(|(request, reply)| echo_reply(request, reply)),
        error.and_then(icmp_error),
        error.and_then(|error| route(error, report)),
    ])
}

/// The protocol's name in filters, and the message's type and code.
fn icmp_kind(frame: &Seen) -> Option<(&'static str, String)> {
    ["icmp", "icmpv6"].into_iter().find_map(|name| {
        let [kind, code] = ["type", "code"].map(|field| frame.show(&format!("{name}.{field}")));
        Some((name, format!("type {}, code {}", kind?, code?)))
    })
}

fn echo_request(request: &Seen) -> Option<Question> {
    let (name, kind) = icmp_kind(request)?;
    let id = request.int("icmp.ident").or(request.int("icmpv6.echo.identifier"))?;
    let seq = request.int("icmp.seq").or(request.int("icmpv6.echo.sequence_number"))?;
    Some(Question::new(
        format!(
            "Frame {} is a ping. What are its ICMP type and code? It has no port numbers, so how is a reply matched \
             to it?",
            request.number()
        ),
        format!("It has {kind}. A reply repeats its identifier, {id}, and its sequence number, {seq}."),
        name,
        [request.number()],
    ))
}

fn echo_reply(request: &Seen, reply: &Seen) -> Option<Question> {
    let (name, kind) = icmp_kind(reply)?;
    Some(Question::new(
        format!(
            "Which frame answers the ping in frame {}, with what type and code, and after how long?",
            request.number()
        ),
        format!("Frame {}, with {kind}, after {}.", reply.number(), elapsed(request.time(), reply.time())),
        name,
        [request.number(), reply.number()],
    ))
}

fn icmp_error(error: &Seen) -> Option<Question> {
    let ((name, kind), (ip, quoted)) =
        (icmp_kind(error)?, error.packet(|packet| packet.ip.zip(packet.quoted_ip))?);
    Some(Question::new(
        format!(
            "Frame {} is an ICMP message about another packet. Who sent it, what are its type and code, and how does \
             its receiver know which packet is meant?",
            error.number()
        ),
        format!(
            "{} sent it, with {kind}. It quotes the start of that packet, which went from {} to {} with \
             protocol {}.",
            code(ip.src),
            code(quoted.src),
            code(quoted.dst),
            quoted.protocol
        ),
        name,
        [error.number()],
    ))
}

/// The first hops of the traceroute that `error` is part of.
fn route(error: &Seen, report: &Report) -> Option<Question> {
    let (ip, quoted) = error.packet(|packet| packet.ip.zip(packet.quoted_ip))?;
    let trace =
        report.traceroutes.iter().find(|trace| (trace.client, trace.target) == (quoted.src, quoted.dst))?;
    let hop = trace.hops.iter().take(LISTED_HOPS).find(|hop| hop.address == Some(ip.src))?;
    let routers = trace
        .hops
        .iter()
        .take(LISTED_HOPS)
        .map(|hop| format!("{} {}", hop.ttl, hop.address.map_or_else(|| "(no answer)".to_owned(), code)));
    Some(Question::new(
        format!(
            "Frame {} answers a traceroute. At which hop is its sender, and what is the least round trip to there? \
             List who answers at each hop.",
            error.number()
        ),
        format!(
            "Hop {}, {} away and back. A probe sent with a time to live of n runs out at the nth router, which says \
             so. By hop: {}.",
            hop.ttl,
            millis(hop.rtt.min?),
            list(routers)
        ),
        icmp_kind(error)?.0,
        [error.number()],
    ))
}
