//! What to run: a link, two hosts, and steps that the client takes in turn.

use serde::{Deserialize, Serialize};

use super::link::{Direction, Link};
use super::quantity::{Count, Rate, Size, Time};
use super::settings::{HostSettings, Hosts, LinkSettings};
use super::{Error, echo};

const MAX_STEPS: usize = 100;
const DEFAULT_NAME: &str = "www.lab.test";

pub type Wait = Time<0, 60_000>;
pub type TransferSize = Size<0, 1_000_000_000>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub link: LinkSettings,
    pub hosts: HostSettings,
    /// Bytes of each frame that the captures keep; all by default.
    pub snap_len: Option<Size<64, 65_535>>,
    /// Steps that are unfinished after this long fail, and the run ends with what it has.
    pub time_limit: Time<100, 600_000>,
    pub steps: Vec<Step>,
}

impl Default for Plan {
    fn default() -> Self {
        let (link, hosts, steps) = Default::default();
        Plan { link, hosts, snap_len: None, time_limit: Time::millis(60_000), steps }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Fetch(Fetch),
    Lookup(Lookup),
    /// The TCP and UDP echo experiment. Over UDP alone, it probes an idle link's round trip.
    Echo(echo::Settings),
    /// One UDP datagram to the discard port, in fragments if it is larger than the MTU allows.
    Datagram(Size<0, 65_507>),
    Bulk(Bulk),
    Pause(Wait),
}

/// GET requests on one new connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fetch {
    pub name: Name,
    /// HTTPS with this version; plain HTTP if unset.
    pub tls: Option<TlsVersion>,
    /// Ask DNS for the name first.
    pub lookup: bool,
    /// Of each response's body.
    pub size: TransferSize,
    /// The server's wait before each response.
    pub think: Wait,
    pub requests: Count<1, 1000>,
    /// The client's wait between requests.
    pub pause: Wait,
}

impl Default for Fetch {
    fn default() -> Self {
        let (name, none) = (Name::default(), Time::millis(0));
        Fetch {
            name,
            tls: None,
            lookup: false,
            size: Size(1000),
            think: none,
            requests: Count(1),
            pause: none,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TlsVersion {
    #[serde(rename = "1.2")]
    V1_2,
    #[serde(rename = "1.3")]
    V1_3,
}

/// A DNS query over UDP, repeated over TCP if the answer is truncated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lookup {
    pub name: Name,
    #[serde(rename = "type")]
    pub record_type: RecordType,
    pub retry_after: Time<1, 10_000>,
    pub tries: Count<1, 10>,
}

impl Default for Lookup {
    fn default() -> Self {
        Lookup {
            name: Name::default(),
            record_type: RecordType::A,
            retry_after: Time::millis(1000),
            tries: Count(4),
        }
    }
}

/// Numbered as in DNS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RecordType {
    A = 1,
    Cname = 5,
    Txt = 16,
    Aaaa = 28,
}

/// A host name under .test or .example, which RFC 2606 keeps from ever being real.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Name {
    fn default() -> Self {
        Name(DEFAULT_NAME.to_owned())
    }
}

impl TryFrom<String> for Name {
    type Error = String;
    fn try_from(text: String) -> Result<Name, String> {
        let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        if name.len() <= 253
            && name.split('.').all(is_label)
            && (name.ends_with(".test") || name.ends_with(".example"))
        {
            return Ok(Name(name));
        }
        Err(format!("'{text}' is not a host name that ends in .test or .example: try {DEFAULT_NAME}"))
    }
}

/// One TCP connection that carries as much as it can. It ends at `size` or `time`, whichever is first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bulk {
    pub direction: Direction,
    pub size: Option<TransferSize>,
    pub time: Option<Time<1, 600_000>>,
    /// Slows the sending application.
    pub write_rate: Option<Rate>,
    /// Slows the receiving application.
    pub read_rate: Option<Rate>,
    /// Measures the round trip under this load with UDP probes, this far apart.
    pub probe_every: Option<Time<1, 10_000>>,
}

impl Default for Bulk {
    fn default() -> Self {
        Bulk {
            direction: Direction::Down,
            size: None,
            time: None,
            write_rate: None,
            read_rate: None,
            probe_every: None,
        }
    }
}

impl Plan {
    /// Reads a plan. A mistake is shown in its line.
    pub fn from_toml(text: &str) -> Result<Plan, Error> {
        toml::from_str(text).map_err(|error| Error::Settings(error.to_string().trim_end().to_owned()))
    }

    pub fn from_json(text: &str) -> Result<Plan, Error> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::Settings(error.to_string()))
    }

    /// Checks the plan as a whole, and gives the link and hosts that it would run on.
    pub fn resolve(&self) -> Result<(Link, Hosts), Error> {
        // Bounds are checked on reading, which a plan built in code has not been through.
        Plan::from_json(&serde_json::to_string(self).map_err(|error| Error::Settings(error.to_string()))?)?;
        if self.steps.len() > MAX_STEPS {
            return Err(Error::Settings(format!("a lab has at most {MAX_STEPS} steps: split this one")));
        }
        let is_endless = |step: &Step| matches!(step, Step::Bulk(Bulk { size: None, time: None, .. }));
        if let Some(index) = self.steps.iter().position(is_endless) {
            let remedy = "give it size = \"2MB\" or time = \"3s\"";
            return Err(Error::Settings(format!(
                "the bulk transfer in step {} has no end: {remedy}",
                index + 1
            )));
        }
        let link = self.link.resolve()?;
        let hosts = self.hosts.resolve(&link)?;
        Ok((link, hosts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let is_name = |len| Name::try_from(format!("{}.test", "a".repeat(len))).is_ok();
        assert_eq!([0, 63, 64].map(is_name), [false, true, false]);
    }
}
