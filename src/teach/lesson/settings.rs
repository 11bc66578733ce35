//! A run's link and hosts in words, as in "delay 20 ms, 10.0 Mbit/s, queue 100, MTU 1500, TCP cubic".

use super::AnalyzedRun;
use crate::base::text::{duration, rate};
use crate::base::units::TimeDelta;
use crate::lab::Truth;
use crate::lab::link::{Aqm, Link, LinkDirection, LinkPath};
use crate::lab::quantity::Probability;
use crate::lab::settings::value_name;
use crate::lab::topology::CLIENTS_LINK;

/// Describes a run in lines that each follow its name. Two hosts and their link take one line, and a network with
/// routers takes another for each link.
pub(super) fn describe(run: &AnalyzedRun) -> Vec<String> {
    let Truth { link, network, hosts, .. } = &run.outcome.truth;
    if !network.is_routed() {
        return vec![format!(": {}", [link_phrases(link), host_phrases(run)].concat().join(", "))];
    }
    let mut phrases = host_phrases(run);
    let scope = if hosts.ipv6 { " for IPv4 only" } else { "" };
    phrases.extend(network.nat.iter().map(|router| format!("NAT at {router}{scope}")));
    let mut lines = vec![format!(": {}", phrases.join(", "))];
    for link in &network.links {
        lines.push(format!(", link {}: {}", link.name, link_phrases(&link.settings).join(", ")));
    }
    lines
}

/// The congestion control, and any unusual setting of the hosts that affects TCP.
fn host_phrases(run: &AnalyzedRun) -> Vec<String> {
    let Truth { hosts, network, .. } = &run.outcome.truth;
    let mut algorithms = Vec::new();
    for step in &run.script.plan.steps {
        let name = value_name(&step.congestion.unwrap_or(hosts.congestion));
        if !algorithms.contains(&name) {
            algorithms.push(name);
        }
    }
    if algorithms.is_empty() {
        algorithms.push(value_name(&hosts.congestion));
    }
    let mut phrases = vec![format!("TCP {}", algorithms.join("/"))];
    let unusual = [
        (hosts.ipv6, "IPv6"),
        (hosts.nagle, "Nagle"),
        (hosts.offload, "offload"),
        (!hosts.sack, "no SACK"),
        (!hosts.timestamps, "no timestamps"),
    ];
    for (applies, phrase) in unusual {
        if applies {
            phrases.push(phrase.to_owned());
        }
    }
    if let Some(size) = hosts.send_buffer {
        phrases.push(format!("send buffer {size}"));
    }
    if let Some(size) = hosts.receive_buffer {
        phrases.push(format!("receive buffer {size}"));
    }
    if network.links[CLIENTS_LINK].settings.up.mtu != hosts.client_mtu {
        phrases.push(format!("host MTU {}", hosts.client_mtu.0));
    }
    phrases
}

/// A setting that both directions share is named once, and any other with its direction.
fn link_phrases(link: &Link) -> Vec<String> {
    let mut phrases = Vec::new();
    for (up, down) in path_phrases(&link.up).into_iter().zip(path_phrases(&link.down)) {
        if let Some(shared) = &up
            && up == down
        {
            phrases.push(shared.clone());
            continue;
        }
        for (phrase, direction) in [up, down].into_iter().zip(LinkDirection::BOTH) {
            if let Some(phrase) = phrase {
                phrases.push(format!("{phrase} {direction}"));
            }
        }
    }

    let acts_by_chance =
        |path: &LinkPath| path.loss.0 + path.reorder.0 + path.duplicate.0 + path.corrupt.0 > 0.0;
    if acts_by_chance(&link.up) || acts_by_chance(&link.down) {
        if link.data_only {
            phrases.push("data only".to_owned());
        }
        phrases.push(format!("seed {}", link.seed));
    }
    phrases.extend(link.drop.iter().map(|rule| format!("drop {rule}")));
    phrases.extend(link.schedule.iter().map(|change| {
        let direction = change.direction.map(|direction| format!(" {direction}")).unwrap_or_default();
        format!("from {} {}{direction}", duration(change.at.0), change.settings)
    }));
    phrases
}

/// A phrase for each setting of one direction, or `None` for one that is off.
fn path_phrases(path: &LinkPath) -> [Option<String>; 12] {
    let chance = |name: &str, share: f64| (share > 0.0).then(|| format!("{name} {}", Probability(share)));
    [
        Some(format!("delay {}", duration(path.delay.0))),
        (path.jitter.0 > TimeDelta::ZERO).then(|| format!("jitter {}", duration(path.jitter.0))),
        Some(rate(path.rate.0 as f64)),
        Some(format!("queue {}", path.queue)),
        (path.aqm != Aqm::Droptail).then(|| value_name(&path.aqm)),
        path.ecn.then(|| "ECN".to_owned()),
        Some(format!("MTU {}", path.mtu.0)),
        chance("loss", path.loss.0),
        (path.burst.0 > 1).then(|| format!("bursts of {}", path.burst)),
        chance("reorder", path.reorder.0),
        chance("duplicate", path.duplicate.0),
        chance("corrupt", path.corrupt.0),
    ]
}
