//! What to run: a network, and the steps that its hosts take.
//!
//! The names of these fields and variants are the keys of plans and lab files, which are a released format.

mod action;
mod step;

use serde::{Deserialize, Serialize};

pub(crate) use self::action::{
    Action, Bulk, Dhcp, Fetch, HostName, Lookup, Ping, RecordType, TlsVersion, Traceroute, TransferSize, Wait,
};
pub(crate) use self::step::{PlanStep, StepKeys};
use super::Error;
use super::quantity::{Size, Time};
use super::settings::{HostConfig, HostSettings, LinkSettings};
use super::topology::{NetworkSettings, NodeName, Topology};

/// Keeps a lab, and the lesson written about it, to a size that can be run and read.
const MAX_STEPS: usize = 100;

/// One run of the lab network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Plan {
    /// The settings of the network's main link.
    pub link: LinkSettings,
    pub hosts: HostSettings,
    pub network: NetworkSettings,
    /// Bytes of each frame that the captures keep; all by default.
    pub snap_len: Option<Size<64, 65_535>>,
    /// Steps that are unfinished after this long fail, and the run ends with what it has.
    pub time_limit: Time<100, 600_000>,
    pub steps: Vec<PlanStep>,
}

impl Default for Plan {
    fn default() -> Self {
        Plan {
            link: LinkSettings::default(),
            hosts: HostSettings::default(),
            network: NetworkSettings::default(),
            snap_len: None,
            time_limit: Time::millis(60_000),
            steps: Vec::new(),
        }
    }
}

impl Plan {
    /// Parses a plan in TOML. The error for a mistake quotes its line.
    pub(crate) fn from_toml(text: &str) -> Result<Plan, Error> {
        toml::from_str(text).map_err(|error| Error::Settings(error.to_string().trim_end().to_owned()))
    }

    /// Parses a plan in JSON, which may start with a byte order mark.
    pub(crate) fn from_json(text: &str) -> Result<Plan, Error> {
        let text = text.trim_start_matches('\u{feff}');
        serde_json::from_str(text).map_err(|error| Error::Settings(error.to_string()))
    }

    /// Lays the flags `link` and `hosts` over whatever the plan sets.
    pub(crate) fn apply_flags(&mut self, link: &LinkSettings, hosts: &HostSettings) {
        let own_link = self.network.take_main_settings(self.link.clone());
        self.link = link.clone().laid_over(own_link);
        self.hosts = hosts.clone().over(self.hosts.clone());
    }

    /// Checks the plan as a whole, and returns the network and hosts that it would run on, with defaults filled in.
    pub(crate) fn resolve(&self) -> Result<(Topology, HostConfig), Error> {
        self.check_bounds()?;
        let network = self.network.resolve(&self.link, self.hosts.host_mtu)?;
        let hosts = self.hosts.resolve(&network)?;
        self.check_steps(&network)?;
        Ok((network, hosts))
    }

    /// The hosts that start without an IPv4 address, since one of their steps asks for it.
    pub(crate) fn dhcp_clients(&self) -> impl Iterator<Item = &NodeName> {
        self.steps.iter().filter(|step| matches!(step.action, Action::Dhcp(_))).map(|step| &step.host)
    }

    /// Values are held to their bounds as they are parsed, so a plan built in code is printed and parsed again.
    fn check_bounds(&self) -> Result<(), Error> {
        let json = serde_json::to_string(self).map_err(|error| Error::Settings(error.to_string()))?;
        Plan::from_json(&json)?;
        Ok(())
    }

    /// Whether the step at `index` needs an address that its host leases only later in the same chain of steps.
    fn comes_before_its_address(&self, index: usize) -> bool {
        let step = &self.steps[index];
        let needs_ipv4 =
            !matches!(step.action, Action::Pause(_) | Action::Dhcp(_)) && self.hosts.ipv6 != Some(true);
        let mut rest_of_chain = self.steps[index + 1..].iter().take_while(|later| later.start.is_none());
        needs_ipv4
            && rest_of_chain.any(|later| later.host == step.host && matches!(later.action, Action::Dhcp(_)))
    }

    fn check_steps(&self, network: &Topology) -> Result<(), Error> {
        if self.steps.len() > MAX_STEPS {
            return Err(Error::Settings(format!("a lab has at most {MAX_STEPS} steps: split this one")));
        }
        for (number, step) in (1..).zip(&self.steps) {
            let host = &step.host;
            if !network.clients().any(|known| known == host) {
                let known: Vec<_> = network.clients().map(NodeName::to_string).collect();
                return Err(Error::Settings(format!(
                    "step {number} is taken by {host}, but only a host that talks to the server can take one: choose {}",
                    known.join(" or ")
                )));
            }
            if matches!(step.action, Action::Dhcp(_))
                && self.dhcp_clients().filter(|&other| other == host).count() > 1
            {
                return Err(Error::Settings(format!("{host} has more than one dhcp step: keep the first")));
            }
            if self.comes_before_its_address(number - 1) {
                return Err(Error::Settings(format!(
                    "{host} has no address yet in step {number}: put its dhcp step first"
                )));
            }
            if step.start.is_some_and(|start| start.0 >= self.time_limit.0) {
                return Err(Error::Settings(format!(
                    "step {number} would start after the run's time limit of {}: raise time_limit",
                    self.time_limit
                )));
            }
            if let Action::Bulk(Bulk { size: None, time: None, .. }) = step.action {
                return Err(Error::Settings(format!(
                    "the bulk transfer in step {number} has no end: give it size = \"2MB\" or time = \"3s\""
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::quantity::Rate;

    #[test]
    fn a_mistake_is_shown_in_its_line_with_the_remedy() {
        for (text, expected) in [
            ("[link]\nloss = '1%'\ndelay = 20", ["line 3", "write 20ms"]),
            ("[link.up]\ndealy = '2ms'", ["line 2", "`delay`"]),
            ("[[steps]]\nfetch.size = '9 parsecs'", ["line 2", "as in 9kB"]),
            ("[[steps]]\nlookup.name = 'example.com'", ["line 2", "try www.lab.test"]),
        ] {
            let message = Plan::from_toml(text).unwrap_err().to_string();
            assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        }
    }

    #[test]
    fn a_step_needs_one_action_and_a_host_that_can_take_it() {
        for (step, expected) in [
            ("{ start = '1s' }", "exactly one of"),
            ("{ pause = '1s', ping = {} }", "exactly one of"),
            ("{ host = 'server', ping = {} }", "choose client"),
            ("{ start = '2min', ping = {} }", "raise time_limit"),
            ("{ dhcp = {} }, { dhcp = {} }", "more than one dhcp"),
            ("{ ping = {} }, { dhcp = {} }", "client has no address yet in step 1"),
        ] {
            let resolved = Plan::from_toml(&format!("steps = [{step}]")).and_then(|plan| plan.resolve());
            assert!(resolved.unwrap_err().to_string().contains(expected), "{step}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let plain = "[link]\ndelay = \"5ms\"\n";
        let saved = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        assert_eq!(Plan::from_toml(&saved).unwrap(), Plan::from_toml(plain).unwrap());
    }

    #[test]
    fn a_plan_built_in_code_is_held_to_the_same_bounds() {
        let mut plan = Plan::default();
        plan.link.rate = Some(Rate(0));
        assert!(plan.resolve().unwrap_err().to_string().contains("from 8kbit to 1gbit"));
    }

    #[test]
    fn a_label_may_be_as_long_as_dns_allows() {
        let is_name = |len| HostName::try_from(format!("{}.test", "a".repeat(len))).is_ok();
        assert_eq!([0, 63, 64].map(is_name), [false, true, false]);
    }
}
