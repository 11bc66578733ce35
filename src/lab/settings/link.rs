//! The settings of the link, for both directions or for one, and its presets.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::optional_settings;
use super::path::check_jitter;
use crate::lab::Error;
use crate::lab::link::{Aqm, DropRule, Link, LinkChange, LinkDirection};
use crate::lab::quantity::{Count, Probability, Rate, Size, Time};

/// A one-way delay, or a variation of one: up to two seconds.
pub(crate) type Delay = Time<0, 2000>;
/// From the size that every IPv4 host must accept (RFC 791) to that of a jumbo frame.
pub(crate) type Mtu = Size<576, 9000>;
/// The mean number of frames in a run of losses.
pub(crate) type Burst = Count<1, 1000>;
/// The number of frames that may wait to be sent.
pub(crate) type QueueLength = Count<1, MAX_QUEUE_FRAMES>;

pub(super) const MAX_QUEUE_FRAMES: u32 = 100_000;
/// Far more changes than a lab needs, and few enough to list in its report.
const MAX_SCHEDULED_CHANGES: usize = 1000;

const DEFAULT_SEED: u32 = 1;

/// Declares `PathSettings` with the `shared` fields, and `LinkSettings` with those and the `link` fields.
///
/// `#[serde(flatten)]` could share the fields too, but would lose both the place of a mistake in a file and the
/// refusal of unknown keys.
macro_rules! link_and_path_settings {
    (shared { $($shared:tt)* } link { $($link:tt)* }) => {
        optional_settings! {
            /// The settings of the whole link. Those in `up` and `down` override the others for one direction.
            #[command(next_help_heading = "Link")]
            LinkSettings { $($shared)* $($link)* }
        }
        optional_settings! {
            /// The settings of one direction of the link.
            PathSettings { $($shared)* }
        }
    };
}

link_and_path_settings! {
    shared {
        /// One-way delay [default: 10ms]
        #[arg(value_name = "TIME")]
        delay: Delay,
        /// Each frame's delay varies by up to this much either way; order is kept
        #[arg(value_name = "TIME")]
        jitter: Delay,
        /// Share of frames lost, such as 2%
        #[arg(value_name = "PERCENT")]
        loss: Probability,
        /// Mean length of a run of losses; the overall share stays that of --loss
        #[arg(value_name = "FRAMES")]
        burst: Burst,
        /// Share of frames held back, so that later ones overtake them
        #[arg(value_name = "PERCENT")]
        reorder: Probability,
        /// How long such a frame is held back [default: 5ms]
        #[arg(value_name = "TIME")]
        reorder_delay: Delay,
        /// Share of frames delivered twice
        #[arg(value_name = "PERCENT")]
        duplicate: Probability,
        /// Share of frames that arrive with a bit flipped, and so fail their checksum
        #[arg(value_name = "PERCENT")]
        corrupt: Probability,
        /// Speed, counting Ethernet headers [default: 100mbit]
        rate: Rate,
        /// Frames that may wait to be sent [default: a round trip's worth, at least 100; more under --aqm]
        #[arg(value_name = "FRAMES")]
        queue: QueueLength,
        /// How the queue chooses frames to drop [default: droptail, or codel with --ecn]
        #[arg(value_name = "DISCIPLINE", ignore_case = true)]
        aqm: Aqm,
        /// Let CoDel mark frames in place of dropping them, and the hosts' TCP ask for that
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        ecn: bool,
        /// Largest IP packet [default: 1500]
        #[arg(value_name = "BYTES")]
        mtu: Mtu,
    }
    link {
        /// Start from a kind of link; other flags change it
        preset: Preset,
        /// Settings from client to server only, such as rate=1mbit,loss=2%
        #[arg(value_name = "SETTINGS")]
        up: PathSettings,
        /// Settings from server to client only
        #[arg(value_name = "SETTINGS")]
        down: PathSettings,
        /// Drop chosen frames, such as up:dns:1,down:data:5 (kinds: frame, data, syn, fin, ack, udp, dns)
        #[arg(value_name = "DIRECTION:KIND:N", value_delimiter = ',')]
        drop: Vec<DropRule>,
        /// Change the link during the run, as in 2s:rate=1mbit or 3s-4s:down:loss=5%; repeat it for each change
        #[arg(value_name = "TIME:SETTINGS")]
        schedule: Vec<LinkChange>,
        /// Lose, reorder, duplicate and corrupt only frames that carry data, never handshakes or ACKs
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        data_only: bool,
        /// The same seed loses the same frames [default: 1]
        #[arg(value_name = "NUMBER")]
        seed: Count<0, { u32::MAX }>,
    }
}

/// A kind of link, with round figures that are typical of it. They are not measurements of one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Preset {
    Lan,
    #[serde(alias = "wi-fi")]
    #[value(alias = "wi-fi")]
    Wifi,
    Mobile,
    Satellite,
}

impl Preset {
    /// The preset's settings for one direction. Mobile and satellite links are slower upwards.
    fn path_settings(self, direction: LinkDirection) -> Result<PathSettings, Error> {
        let text = match (self, direction) {
            (Preset::Lan, _) => "delay=250us,rate=100mbit",
            (Preset::Wifi, _) => "delay=3ms,jitter=2ms,rate=50mbit,loss=0.5%,burst=2",
            (Preset::Mobile, LinkDirection::Up) => "delay=30ms,jitter=10ms,rate=5mbit,loss=0.2%,queue=500",
            (Preset::Mobile, LinkDirection::Down) => "delay=30ms,jitter=10ms,rate=20mbit,loss=0.2%,queue=500",
            (Preset::Satellite, LinkDirection::Up) => "delay=300ms,jitter=5ms,rate=3mbit,loss=0.1%",
            (Preset::Satellite, LinkDirection::Down) => "delay=300ms,jitter=5ms,rate=20mbit,loss=0.1%",
        };
        text.parse().map_err(Error::Settings)
    }
}

impl LinkSettings {
    /// Lays these settings over `base` like [`Self::over`], but direction by direction. `--loss` then replaces a
    /// file's `down.loss` too, and `--down` leaves the rest of the file's `down` in place.
    ///
    /// A preset here replaces the whole of `base`, except for what no preset has a say in: the MTU and the queue
    /// discipline that both its directions share, its seed, `drop`, `schedule` and `data_only`.
    pub(crate) fn laid_over(self, mut base: LinkSettings) -> LinkSettings {
        if self.preset.is_some() {
            let LinkSettings { mtu, aqm, ecn, drop, schedule, data_only, seed, .. } = base;
            base = LinkSettings { mtu, aqm, ecn, drop, schedule, data_only, seed, ..LinkSettings::default() };
        }
        let merged = |direction| self.for_direction(direction).over(base.for_direction(direction));
        let up = Some(merged(LinkDirection::Up));
        let down = Some(merged(LinkDirection::Down));
        LinkSettings { up, down, ..self.over(base) }
    }

    /// The settings given for `direction` alone, over those given for both directions.
    fn for_direction(&self, direction: LinkDirection) -> PathSettings {
        let both = PathSettings {
            delay: self.delay,
            jitter: self.jitter,
            loss: self.loss,
            burst: self.burst,
            reorder: self.reorder,
            reorder_delay: self.reorder_delay,
            duplicate: self.duplicate,
            corrupt: self.corrupt,
            rate: self.rate,
            queue: self.queue,
            aqm: self.aqm,
            ecn: self.ecn,
            mtu: self.mtu,
        };
        let own = match direction {
            LinkDirection::Up => &self.up,
            LinkDirection::Down => &self.down,
        };
        own.clone().unwrap_or_default().over(both)
    }

    /// The settings that apply to `direction`, over those of the preset.
    fn over_preset(&self, direction: LinkDirection) -> Result<PathSettings, Error> {
        let preset = match self.preset {
            Some(preset) => preset.path_settings(direction)?,
            None => PathSettings::default(),
        };
        Ok(self.for_direction(direction).over(preset))
    }

    /// The link that these settings describe, with defaults filled in.
    pub(crate) fn resolve(&self) -> Result<Link, Error> {
        let up = self.over_preset(LinkDirection::Up)?;
        let down = self.over_preset(LinkDirection::Down)?;
        let round_trip = up.delay_or_default().0 + down.delay_or_default().0;
        let schedule = self.schedule.clone().unwrap_or_default();
        if schedule.len() > MAX_SCHEDULED_CHANGES {
            let why = format!("a schedule has at most {MAX_SCHEDULED_CHANGES} changes: make fewer");
            return Err(Error::Settings(why));
        }
        let mut link = Link {
            up: up.resolve(round_trip),
            down: down.resolve(round_trip),
            drop: self.drop.clone().unwrap_or_default(),
            data_only: self.data_only.unwrap_or(false),
            seed: self.seed.map_or(DEFAULT_SEED, |seed| seed.0),
            schedule,
        };
        link.spell_out_schedule();
        check_jitter(&link)?;
        Ok(link)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::TimeDelta;

    fn from_file(toml: &str) -> LinkSettings {
        toml::from_str(toml).unwrap()
    }

    fn from_flags(pairs: &str) -> LinkSettings {
        pairs.parse().unwrap()
    }

    #[test]
    fn flags_beat_a_file_which_beats_its_preset() {
        let file = from_file("preset = 'mobile'\ndelay = '40ms'\ndown = { loss = '3%', mtu = 1400 }");
        let link = from_flags("loss=1%").laid_over(file).resolve().unwrap();
        assert_eq!([link.up.loss, link.down.loss], [Probability(0.01), Probability(0.01)]);
        assert_eq!([link.up.mtu.0, link.down.mtu.0], [1500, 1400]);
        assert_eq!([link.up.rate, link.down.rate], [Rate(5_000_000), Rate(20_000_000)]);
        assert_eq!(link.down.delay, Time::millis(40));
    }

    #[test]
    fn a_preset_given_as_a_flag_beats_the_file() {
        let file = from_file("delay = '40ms'\nup.loss = '3%'\nseed = 9");
        let link = from_flags("preset=lan").laid_over(file).resolve().unwrap();
        assert_eq!(link.round_trip(), TimeDelta::micros(500));
        assert_eq!(link.up.loss, Probability(0.0));
        assert_eq!(link.seed, 9);
    }

    #[test]
    fn every_preset_is_a_valid_link() {
        for &preset in Preset::value_variants() {
            let link = LinkSettings { preset: Some(preset), ..Default::default() }.resolve().unwrap();
            assert!(link.up.queue.0 >= 100);
        }
    }

    #[test]
    fn more_jitter_than_delay_is_refused() {
        let error = from_file("jitter = '20ms'").resolve().unwrap_err();
        assert!(error.to_string().contains("raise the delay"));
    }

    #[test]
    fn a_schedule_is_put_in_order_and_checked_at_each_change() {
        let link =
            from_file("schedule = ['2s: down : loss=5%, rate=1mbit', '500ms:delay=30ms']").resolve().unwrap();
        let changes: Vec<_> = link.schedule.iter().map(LinkChange::to_string).collect();
        assert_eq!(changes, ["500ms:delay=30ms", "2s:down:loss=5%,rate=1mbit"]);
        assert!(from_file("jitter = '5ms'\nschedule = ['1s:delay=2ms']").resolve().is_err());
        assert!("1s:mtu=1000".parse::<LinkChange>().unwrap_err().contains("cannot change"));
        assert!("rate=1mbit".parse::<LinkChange>().unwrap_err().contains("2s:rate=1mbit"));
    }

    #[test]
    fn a_change_for_a_range_of_time_gives_back_what_each_direction_had() {
        let file = from_file("up.loss = '1%'\nschedule = ['1s-2s:loss=100%', '2s-3s:down:loss=5%']");
        let changes: Vec<_> = file.resolve().unwrap().schedule.iter().map(LinkChange::to_string).collect();
        let expected =
            ["1s:loss=100%", "2s:down:loss=0%", "2s:up:loss=1%", "2s:down:loss=5%", "3s:down:loss=0%"];
        assert_eq!(changes, expected);
        assert!("2s-1s:loss=1%".parse::<LinkChange>().unwrap_err().contains("must end after"));
    }

    #[test]
    fn ecn_alone_brings_a_queue_that_marks() {
        let aqm = |flags| from_flags(flags).resolve().unwrap().down.aqm;
        assert_eq!(["ecn=true", "ecn=true,aqm=fq_codel"].map(aqm), [Aqm::Codel, Aqm::FqCodel]);
    }

    #[test]
    fn a_misspelt_setting_is_told_the_valid_ones() {
        assert!("los=1%".parse::<PathSettings>().unwrap_err().contains("`loss`"));
    }
}
