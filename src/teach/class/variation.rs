//! Changes a lab's plan a little for each student, so that one student's answers are of no use to another.

use clap::ValueEnum;
use fastrand::Rng;

use crate::base::units::TimeDelta;
use crate::lab::link::{LinkDirection, LinkPath};
use crate::lab::quantity::{Count, Rate, Size, Time};
use crate::lab::settings::PathSettings;
use crate::lab::topology::Topology;
use crate::lab::{Action, Error, LinkSettings, Plan};

/// A delay, a rate or a size is off by up to this share either way. The lab then still shows what it was written to.
const SPREAD: f64 = 0.3;
/// Every MTU is lowered by one amount, of up to this many bytes. Their differences, which routing shows, are kept.
const MOST_MTU_CUT: u64 = 200;
/// The smallest MTUs that IPv4 and IPv6 allow here.
const LEAST_MTU_FOR_IPV4: u64 = 576;
const LEAST_MTU_FOR_IPV6: u64 = 1280;
/// The IP header with that of UDP or ICMP.
const IPV4_DATAGRAM_HEADERS: u64 = 20 + 8;
const IPV6_DATAGRAM_HEADERS: u64 = 40 + 8;
/// A faster link is one that the lab does not mean to fill, and raising its rate would only load the machine.
const FASTEST_VARIED_RATE: Rate = Rate(50_000_000);

/// Something that differs from student to student, unless the teacher keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Aspect {
    Addresses,
    Delays,
    Rates,
    Sizes,
    Mtu,
    Losses,
}

/// A student's own version of `plan`, in which all but the aspects that are `kept` are changed at random.
pub(super) fn vary(plan: &Plan, kept: &[Aspect], random: &mut Rng) -> Result<Plan, Error> {
    let (network, hosts) = plan.resolve()?;
    let varies = |aspect| !kept.contains(&aspect);
    let mut plan = plan.clone();
    if varies(Aspect::Addresses) {
        plan.network.address_seed = Some(random.u64(..));
    }
    let smallest_mtu = smallest_mtu(&plan, &network);
    let (least_mtu, headers) = if hosts.ipv6 {
        (LEAST_MTU_FOR_IPV6, IPV6_DATAGRAM_HEADERS)
    } else {
        (LEAST_MTU_FOR_IPV4, IPV4_DATAGRAM_HEADERS)
    };
    let mut cut = 0;
    if varies(Aspect::Mtu) {
        cut = random.u64(0..=smallest_mtu.saturating_sub(least_mtu).min(MOST_MTU_CUT));
        lower_mtus(&mut plan, &network, cut);
    }
    if varies(Aspect::Sizes) {
        let usual_room = smallest_mtu - headers;
        let scaling = SizeScaling { factor: factor(random), usual_room, room: usual_room - cut };
        plan.steps.iter_mut().for_each(|step| scaling.apply(&mut step.action));
    }
    for (index, link) in network.links.iter().enumerate() {
        let delay_factor = factor(random);
        let rate_factor = factor(random);
        // A scheduled delay or jitter was chosen to go with those that the link starts with.
        let changes = &link.settings.schedule;
        let is_delay_scheduled =
            changes.iter().any(|change| change.settings.delay.or(change.settings.jitter).is_some());
        change_paths(&mut plan, &network, index, |path| PathSettings {
            delay: (varies(Aspect::Delays) && !is_delay_scheduled)
                .then(|| scaled_time(path.delay, delay_factor)),
            jitter: (varies(Aspect::Delays) && !is_delay_scheduled)
                .then(|| scaled_time(path.jitter, delay_factor)),
            rate: varies(Aspect::Rates).then(|| scaled_rate(path.rate, rate_factor)),
            ..PathSettings::default()
        });
        if varies(Aspect::Losses) {
            settings_of(&mut plan, &network, index).seed = Some(Count(random.u32(..)));
        }
    }
    Ok(plan)
}

fn factor(random: &mut Rng) -> f64 {
    1.0 + SPREAD * (2.0 * random.f64() - 1.0)
}

fn scaled_time<const MIN_MS: i64, const MAX_MS: i64>(
    time: Time<MIN_MS, MAX_MS>,
    factor: f64,
) -> Time<MIN_MS, MAX_MS> {
    let micros = (time.0.as_millis() * 1e3 * factor).round() as i64;
    Time(TimeDelta::micros(micros).clamp(TimeDelta::millis(MIN_MS), TimeDelta::millis(MAX_MS)))
}

fn scaled_rate(rate: Rate, factor: f64) -> Rate {
    if rate > FASTEST_VARIED_RATE {
        return rate;
    }
    // Parsing checks the bounds, and the slowest links stay as they are.
    format!("{:.0}bit", rate.0 as f64 * factor).parse().unwrap_or(rate)
}

/// Scales all of a plan's sizes by one factor, so that steps which a lab compares stay comparable.
struct SizeScaling {
    factor: f64,
    /// The largest datagram that needs no fragments, in the lab's own network and in the student's.
    usual_room: u64,
    room: u64,
}

impl SizeScaling {
    fn apply(&self, action: &mut Action) {
        match action {
            Action::Fetch(fetch) => self.scale(&mut fetch.size),
            Action::Bulk(bulk) => bulk.size.iter_mut().for_each(|size| self.scale(size)),
            Action::Echo(echo) => self.scale_datagram(&mut echo.size),
            Action::Datagram(size) => self.scale_datagram(size),
            Action::Ping(ping) => self.scale_datagram(&mut ping.size),
            Action::Lookup(_) | Action::Traceroute(_) | Action::Dhcp(_) | Action::Pause(_) => {}
        }
    }

    fn scale<const MIN: u64, const MAX: u64>(&self, size: &mut Size<MIN, MAX>) {
        size.0 = ((size.0 as f64 * self.factor).round() as u64).clamp(MIN, MAX);
    }

    /// A datagram is in fragments for every student or for none.
    fn scale_datagram<const MIN: u64, const MAX: u64>(&self, size: &mut Size<MIN, MAX>) {
        let is_whole = size.0 <= self.usual_room;
        self.scale(size);
        size.0 = if is_whole { size.0.min(self.room) } else { size.0.max(self.room + 1) };
    }
}

fn smallest_mtu(plan: &Plan, network: &Topology) -> u64 {
    let paths = network.links.iter().flat_map(|link| [&link.settings.up, &link.settings.down]);
    paths
        .map(|path| path.mtu.0)
        .chain(plan.hosts.host_mtu.map(|mtu| mtu.0))
        .min()
        .unwrap_or(LEAST_MTU_FOR_IPV4)
}

fn lower_mtus(plan: &mut Plan, network: &Topology, cut: u64) {
    for index in 0..network.links.len() {
        change_paths(plan, network, index, |path| PathSettings {
            mtu: Some(Size(path.mtu.0 - cut)),
            ..PathSettings::default()
        });
    }
    if let Some(host_mtu) = &mut plan.hosts.host_mtu {
        host_mtu.0 -= cut;
    }
}

/// Lays over each direction of a link what `change` makes of that direction as it is in `network`.
fn change_paths(
    plan: &mut Plan,
    network: &Topology,
    link: usize,
    change: impl Fn(&LinkPath) -> PathSettings,
) {
    let [up, down] =
        LinkDirection::BOTH.map(|direction| Some(change(network.links[link].settings.path(direction))));
    let settings = settings_of(plan, network, link);
    *settings = LinkSettings { up, down, ..LinkSettings::default() }.laid_over(settings.clone());
}

/// The settings of a link. Those of the main link are the plan's own, as a lab's plans have them.
fn settings_of<'a>(plan: &'a mut Plan, network: &Topology, link: usize) -> &'a mut LinkSettings {
    if link == network.main_link {
        return &mut plan.link;
    }
    plan.network.links.entry(network.links[link].name.clone()).or_default()
}
