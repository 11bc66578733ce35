//! Turns the common forms of a capture filter into a display filter, to suggest to someone who mixed them up.

const KEYWORDS: [&str; 9] = ["host", "net", "port", "portrange", "src", "dst", "ether", "greater", "less"];

pub fn resembles(text: &str) -> bool {
    text.split_whitespace().any(|word| KEYWORDS.contains(&word))
        || text.contains("tcpflags")
        || text.contains("icmptype")
}

/// One primitive, such as `tcp dst port 80`.
fn primitive(words: &[&str]) -> Option<String> {
    let (protocol, words) = match words {
        [protocol @ ("tcp" | "udp" | "ip" | "ip6" | "ether"), rest @ ..] if !rest.is_empty() => {
            (Some(*protocol), rest)
        }
        _ => (None, words),
    };
    let (side, words) = match words {
        [side @ ("src" | "dst"), rest @ ..] => (Some(*side), rest),
        _ => (None, words),
    };
    let port = |test: String| match (protocol, side.unwrap_or_default()) {
        (Some(protocol @ ("tcp" | "udp")), side) => format!("{protocol}.{side}port {test}"),
        (_, side) => format!("(tcp.{side}port {test} or udp.{side}port {test})"),
    };
    let address = |address: &str| {
        let family = if protocol == Some("ether") {
            "eth"
        } else if address.contains(':') {
            "ipv6"
        } else {
            "ip"
        };
        format!("{family}.{} == {address}", side.unwrap_or("addr"))
    };
    Some(match words {
        ["port", number] => port(format!("== {number}")),
        ["portrange", range] => port(format!("in {{{}}}", range.replace('-', ".."))),
        ["host" | "net", value] => address(value),
        [value] if side.is_some() => address(value),
        ["greater", len] => format!("frame.len >= {len}"),
        ["less", len] => format!("frame.len <= {len}"),
        ["vlan", id] => format!("vlan.id == {id}"),
        ["ip6"] => "ipv6".to_owned(),
        ["icmp6"] => "icmpv6".to_owned(),
        [name @ ("tcp" | "udp" | "ip" | "icmp" | "arp" | "vlan" | "mpls")] => (*name).to_owned(),
        _ => return None,
    })
}

pub fn translate(text: &str) -> Option<String> {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let words: Vec<_> = spaced.split_whitespace().collect();
    let is_glue = |word: &str| matches!(word, "and" | "or" | "not" | "&&" | "||" | "!" | "(" | ")");
    let runs = words.chunk_by(|a, b| !is_glue(a) && !is_glue(b));
    let parts: Option<Vec<_>> =
        runs.map(|run| if is_glue(run[0]) { Some(run[0].to_owned()) } else { primitive(run) }).collect();
    Some(parts?.join(" ").replace("( ", "(").replace(" )", ")"))
}
