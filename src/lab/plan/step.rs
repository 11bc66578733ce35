//! One step of a plan: an action, and when and where it is taken.

use serde::{Deserialize, Serialize};

use super::action::{Action, Bulk, DatagramSize, Dhcp, Fetch, Lookup, Ping, Traceroute, Wait};
use crate::lab::echo;
use crate::lab::quantity::Time;
use crate::lab::settings::Congestion;
use crate::lab::topology::NodeName;

/// An action with its time and place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StepKeys<Option<String>>", into = "StepKeys<Option<String>>")]
pub(crate) struct PlanStep {
    /// When it begins, counted from the start of the run. If unset, it begins when the step before it has ended.
    pub start: Option<Time<0, 600_000>>,
    /// The host that takes it.
    pub host: NodeName,
    /// The congestion control at both ends of its connections, if that is not the hosts' own.
    pub congestion: Option<Congestion>,
    pub action: Action,
}

/// A step as a file has it, with exactly one of the keys that name an action. They are spelled out here because
/// `serde(flatten)` on an enum would lose the place of a mistake.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StepKeys<Name> {
    /// A lab's explanation knows a step by its name. A bare plan needs none.
    #[serde(skip_serializing)]
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Time<0, 600_000>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<NodeName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    congestion: Option<Congestion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fetch: Option<Fetch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<Lookup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    echo: Option<echo::Settings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bulk: Option<Bulk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    datagram: Option<DatagramSize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ping: Option<Ping>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceroute: Option<Traceroute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dhcp: Option<Dhcp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<Wait>,
}

impl<Name> StepKeys<Name> {
    /// The step that these keys describe. The error says what is wrong with them.
    pub(crate) fn to_step(&self) -> Result<PlanStep, &'static str> {
        let actions = [
            self.fetch.clone().map(Action::Fetch),
            self.lookup.clone().map(Action::Lookup),
            self.echo.clone().map(Action::Echo),
            self.bulk.clone().map(Action::Bulk),
            self.datagram.map(Action::Datagram),
            self.ping.clone().map(Action::Ping),
            self.traceroute.clone().map(Action::Traceroute),
            self.dhcp.clone().map(Action::Dhcp),
            self.pause.map(Action::Pause),
        ];
        let mut actions = actions.into_iter().flatten();
        let (Some(action), None) = (actions.next(), actions.next()) else {
            return Err(
                "give this step exactly one of fetch, lookup, echo, bulk, datagram, ping, traceroute, dhcp or pause",
            );
        };
        let host = self.host.clone().unwrap_or_else(NodeName::client);
        Ok(PlanStep { start: self.start, host, congestion: self.congestion, action })
    }
}

impl TryFrom<StepKeys<Option<String>>> for PlanStep {
    type Error = &'static str;
    fn try_from(keys: StepKeys<Option<String>>) -> Result<PlanStep, Self::Error> {
        keys.to_step()
    }
}

impl From<PlanStep> for StepKeys<Option<String>> {
    fn from(PlanStep { start, host, congestion, action }: PlanStep) -> Self {
        let host = (!host.is_client()).then_some(host);
        let mut keys = StepKeys { start, host, congestion, ..StepKeys::default() };
        match action {
            Action::Fetch(fetch) => keys.fetch = Some(fetch),
            Action::Lookup(lookup) => keys.lookup = Some(lookup),
            Action::Echo(echo) => keys.echo = Some(echo),
            Action::Bulk(bulk) => keys.bulk = Some(bulk),
            Action::Datagram(size) => keys.datagram = Some(size),
            Action::Ping(ping) => keys.ping = Some(ping),
            Action::Traceroute(traceroute) => keys.traceroute = Some(traceroute),
            Action::Dhcp(dhcp) => keys.dhcp = Some(dhcp),
            Action::Pause(time) => keys.pause = Some(time),
        }
        keys
    }
}
