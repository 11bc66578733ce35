//! The protocols that the user has declared some ports to carry, in the words of tshark's `-d`.

use std::ops::RangeInclusive;

use super::AppProtocol;
use crate::base::ports::{PortLayer, PortRule};
use crate::base::text::listed;
use crate::flow::{Pair, Side};

const SELECTORS: [(&str, PortLayer); 3] =
    [("tcp.port", PortLayer::Tcp), ("udp.port", PortLayer::Udp), ("tls.port", PortLayer::Tls)];

/// A protocol that the user has declared for a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Declared {
    pub protocol: AppProtocol,
    /// The side whose port was named.
    pub server: Side,
}

impl Declared {
    /// The protocols that a flow may carry: the declared one, or else all.
    pub(super) fn candidates(declared: &Option<Declared>) -> &[AppProtocol] {
        match declared {
            Some(declared) => std::slice::from_ref(&declared.protocol),
            None => AppProtocol::ALL,
        }
    }
}

/// The user's rules, each with its protocol. Most runs have none.
#[derive(Clone, Debug, Default)]
pub(crate) struct DecodeAs(Vec<(PortRule, AppProtocol)>);

impl DecodeAs {
    pub(crate) fn new(rules: &[PortRule]) -> DecodeAs {
        let mut resolved = Vec::new();
        for rule in rules {
            if let Some(protocol) = protocol_named(rule.layer, rule.protocol) {
                resolved.push((rule.clone(), protocol));
            }
        }
        DecodeAs(resolved)
    }

    /// What is declared for a flow between `ports`. Of several rules that fit, the last holds.
    #[inline]
    pub(crate) fn find(&self, layer: PortLayer, ports: Pair<u16>) -> Option<Declared> {
        for (rule, protocol) in self.0.iter().rev().filter(|(rule, _)| rule.layer == layer) {
            let is_named = |side: &Side| rule.ports.iter().any(|range| range.contains(&ports[*side]));
            // A range may hold both ports, and then the lower is more likely the server's.
            if let Some(server) = Side::BOTH.into_iter().filter(is_named).min_by_key(|&side| ports[side]) {
                return Some(Declared { protocol: *protocol, server });
            }
        }
        None
    }
}

/// The protocols that can run directly on `layer`.
fn protocols_on(layer: PortLayer) -> impl Iterator<Item = AppProtocol> {
    AppProtocol::ALL.iter().copied().filter(move |protocol| {
        let description = protocol.description();
        match layer {
            PortLayer::Tcp | PortLayer::Tls => description.probe_stream.is_some(),
            PortLayer::Udp => description.probe_datagram.is_some() || description.declared_datagram.is_some(),
        }
    })
}

/// The protocol that goes by `name` in a filter or a report. Wireshark once called TLS "ssl".
fn protocol_named(layer: PortLayer, name: &str) -> Option<AppProtocol> {
    let name = if name == "ssl" { "tls" } else { name };
    let has_own_name =
        |protocol: &AppProtocol| protocol.filter_name() == name || protocol.name().eq_ignore_ascii_case(name);
    let has_prefix = |protocol: &AppProtocol| protocol.description().field_prefixes.contains(&name);
    protocols_on(layer).find(has_own_name).or_else(|| protocols_on(layer).find(has_prefix))
}

/// Reads a rule such as `udp.port==8053,dns`. The error says what was expected.
pub(crate) fn parse_rule(text: &str) -> Result<PortRule, String> {
    const FORM: &str = "expected SELECTOR==PORTS,PROTOCOL, such as udp.port==8053,dns";
    let (selector, rest) = text.split_once('=').ok_or(FORM)?;
    let selector = selector.trim();
    let Some(&(_, layer)) = SELECTORS.iter().find(|(name, _)| *name == selector) else {
        let choices = SELECTORS.map(|(name, _)| name.to_owned());
        return Err(format!("the selector must be {}", listed(&choices, "or")));
    };
    let rest = rest.strip_prefix('=').unwrap_or(rest);
    let (ports, name) = rest.rsplit_once(',').unwrap_or((rest, ""));
    let Some(protocol) = protocol_named(layer, name.trim()) else {
        let mut choices: Vec<_> = protocols_on(layer).map(|known| known.filter_name().to_owned()).collect();
        choices.sort();
        choices.dedup();
        return Err(format!(
            "after {selector}, the ports and a comma, name one of {}",
            listed(&choices, "or")
        ));
    };
    let Some(ports) = ports.split(',').map(parse_ports).collect() else {
        return Err("expected ports up to 65535, as 8053, a range as 8000-8010, or a first port and a count as 8000:3"
            .to_owned());
    };
    Ok(PortRule { layer, ports, protocol: protocol.filter_name() })
}

/// Reads `8053`, `8000-8010`, or `8000:3` for three ports.
fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    let number = |digits: &str| digits.trim().parse::<u16>().ok();
    let range = if let Some((first, last)) = text.split_once('-') {
        number(first)?..=number(last)?
    } else if let Some((first, count)) = text.split_once(':') {
        let first = number(first)?;
        first..=first.checked_add(number(count)?.checked_sub(1)?)?
    } else {
        number(text)?..=number(text)?
    };
    (!range.is_empty()).then_some(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(rules: &[&str], layer: PortLayer, ports: [u16; 2]) -> Option<(AppProtocol, Side)> {
        let rules: Vec<_> = rules.iter().map(|rule| parse_rule(rule).unwrap()).collect();
        DecodeAs::new(&rules).find(layer, Pair(ports)).map(|found| (found.protocol, found.server))
    }

    #[test]
    fn ports_are_written_as_for_tshark() {
        let ports = |text: &str| parse_rule(&format!("udp.port{text},dns")).ok().map(|rule| rule.ports);
        assert_eq!(ports("==53"), Some(vec![53..=53]));
        assert_eq!(ports("=8000-8010"), Some(vec![8000..=8010]));
        assert_eq!(ports(" == 8000:3"), Some(vec![8000..=8002]));
        assert_eq!(ports("==1,5-6"), Some(vec![1..=1, 5..=6]));
        for wrong in ["==", "==65536", "==9-8", "==8000:0", "==65535:2", "==x", "===53"] {
            assert_eq!(ports(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn errors_list_the_choices() {
        assert!(parse_rule("ip.proto==6,dns").unwrap_err().contains("tcp.port, udp.port or tls.port"));
        let for_udp = parse_rule("udp.port==80,http2").unwrap_err();
        assert!(for_udp.contains("dhcp, dns") && !for_udp.contains("http2"), "{for_udp}");
    }

    #[test]
    fn the_last_rule_that_fits_a_flow_holds() {
        let rules = ["udp.port==8000-8010,dns", "udp.port==8005,quic", "tcp.port==8001,ssl"];
        let udp = |ports| declared(&rules, PortLayer::Udp, ports);
        assert_eq!(udp([40_000, 8001]), Some((AppProtocol::Dns, Side::Second)));
        assert_eq!(udp([8005, 40_000]), Some((AppProtocol::Quic, Side::First)));
        assert_eq!(udp([40_000, 8011]), None);
        assert_eq!(declared(&rules, PortLayer::Tcp, [40_000, 8001]), Some((AppProtocol::Tls, Side::Second)));
        assert_eq!(declared(&rules, PortLayer::Tls, [40_000, 8001]), None);
    }

    #[test]
    fn each_protocol_that_is_offered_is_the_one_that_its_name_selects() {
        for (selector, layer) in SELECTORS {
            for protocol in protocols_on(layer) {
                let rule = format!("{selector}==9,{}", protocol.filter_name());
                assert_eq!(declared(&[&rule], layer, [9, 10]), Some((protocol, Side::First)), "{rule}");
            }
        }
    }
}
