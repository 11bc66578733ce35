//! A lab's first run, repeated for each of several values of one setting.

use std::str::FromStr;

use super::NamedPlan;
use crate::lab::{HostSettings, LinkSettings};

/// Each value is a run, and a lab has at most this many runs.
const MAX_VALUES: usize = super::file::MAX_RUNS;

/// The argument of `--sweep`, as in `loss=0%,1%,2%`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sweep {
    pub setting: String,
    /// As the user wrote them.
    pub values: Vec<String>,
    /// One for each value.
    overrides: Vec<Override>,
}

/// One value of the swept setting, which belongs to either the link or the hosts.
#[derive(Clone, Debug, Default, PartialEq)]
struct Override {
    link: LinkSettings,
    hosts: HostSettings,
}

impl Override {
    fn parse(setting: &str, value: &str) -> Result<Override, String> {
        // serde starts its message with these words when a struct has no such field.
        let is_about_the_value = |error: &str| !error.starts_with("unknown field");
        let assignment = format!("{setting}={value}");
        match (assignment.parse::<LinkSettings>(), assignment.parse::<HostSettings>()) {
            (Ok(link), _) => Ok(Override { link, ..Override::default() }),
            (_, Ok(hosts)) => Ok(Override { hosts, ..Override::default() }),
            (Err(error), _) if is_about_the_value(&error) => Err(error),
            (_, Err(error)) if is_about_the_value(&error) => Err(error),
            _ => Err(format!(
                "`{setting}` is not a setting: use a link or host flag's name, such as loss or delay"
            )),
        }
    }
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Sweep, String> {
        let (setting, values) =
            text.split_once('=').ok_or("write a setting and its values, as in loss=0%,1%,2%")?;
        let setting = setting.trim().trim_start_matches('-').to_owned();
        let values: Vec<_> = values.split(',').map(|value| value.trim().to_owned()).collect();
        if values.len() > MAX_VALUES {
            return Err(format!("a sweep has at most {MAX_VALUES} values"));
        }
        let overrides =
            values.iter().map(|value| Override::parse(&setting, value)).collect::<Result<_, _>>()?;
        Ok(Sweep { setting, values, overrides })
    }
}

impl Sweep {
    /// A copy of `base` for each value, named `point_1`, `point_2` and so on.
    pub(crate) fn plans(&self, base: &NamedPlan) -> Vec<NamedPlan> {
        let mut plans = Vec::new();
        for (number, Override { link, hosts }) in (1..).zip(self.overrides.clone()) {
            let mut script = NamedPlan { name: format!("point_{number}"), ..base.clone() };
            script.plan.link = link.laid_over(script.plan.link);
            script.plan.hosts = hosts.over(script.plan.hosts);
            plans.push(script);
        }
        plans
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_setting_can_be_swept_and_a_wrong_one_is_named() {
        assert_eq!("congestion=reno, cubic".parse::<Sweep>().unwrap().values, ["reno", "cubic"]);
        for (text, remedy) in [("delay=5ms,10", "write 10ms"), ("los=1%", "not a setting"), ("loss", "as in")]
        {
            assert!(text.parse::<Sweep>().unwrap_err().contains(remedy), "{text}");
        }
    }
}
