//! What a command reads: files, a pipe, or an interface.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;

use super::signals::stop_on_signal;
use super::{UsageError, file_set, warn};
use crate::base::ports::PortRule;
use crate::base::{amount, sudo, text};
use crate::capture::{LiveSettings, OpenInterface, Source, SourceInfo, WHOLE_FRAMES};
use crate::fields::AnnotatedFrame;
use crate::host;
use crate::pipeline::{Needs, Pipeline, each_frame};
use crate::proto::decode_as;
use crate::samples::SAMPLES;

/// The flags that say how to read what flows carry, to flatten into a command.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct KeyArgs {
    /// Decrypt TLS with this key log, which browsers and curl write when SSLKEYLOGFILE names it
    #[arg(long, value_name = "FILE")]
    pub keylog: Option<PathBuf>,

    /// Read a port as a protocol, as in udp.port==8053,dns or tcp.port==8000-8010,http; may be repeated
    #[arg(short = 'd', long, value_name = "RULE", value_parser = decode_as::parse_rule)]
    pub decode_as: Vec<PortRule>,
}

impl KeyArgs {
    /// Gives `source` the key log, if one was named, and the rules about ports.
    pub(crate) fn add_to(&self, mut source: Source) -> anyhow::Result<Source> {
        if let Some(path) = &self.keylog {
            source.add_keylog(path)?;
        }
        source.port_rules.clone_from(&self.decode_as);
        Ok(source)
    }

    /// Opens `files` as one capture, with the key log and the rules.
    pub(crate) fn open(&self, files: &[PathBuf]) -> anyhow::Result<Source> {
        self.add_to(open_files(files)?)
    }

    /// Opens the capture that one argument names: a file, a folder of captures, or a pattern such as `ring_*`.
    pub(crate) fn open_set(&self, name: &Path) -> anyhow::Result<Source> {
        self.open(&[name.to_owned()])
    }
}

/// The flags for keys and live input, to flatten into a command beside its own list of files.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct InputArgs {
    #[command(flatten)]
    pub keys: KeyArgs,

    /// The most flows to keep open at once, at up to 3 kB each [default: 2000000]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_flows: Option<u32>,

    /// Capture on this interface; `wirelab interfaces` lists them
    #[arg(short, long, value_name = "IFACE", help_heading = "Live capture")]
    pub interface: Option<String>,

    /// Capture only what matches, in tcpdump's language: 'tcp port 443'
    #[arg(short = 'f', long, value_name = "BPF", requires = "interface", help_heading = "Live capture")]
    pub capture_filter: Option<String>,

    /// Keep only the first BYTES of each frame; 0 keeps it whole
    #[arg(short, long, value_name = "BYTES", requires = "interface", help_heading = "Live capture")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(WHOLE_FRAMES)))]
    pub snap_len: Option<u32>,

    /// The kernel's buffer for bursts, such as 256MiB [default: 64MiB]
    #[arg(short = 'B', long, value_name = "SIZE", requires = "interface", help_heading = "Live capture")]
    #[arg(value_parser = parse_buffer_size)]
    pub buffer_size: Option<u32>,

    /// Leave the interface out of promiscuous mode
    #[arg(short = 'p', long, requires = "interface", help_heading = "Live capture")]
    pub no_promiscuous: bool,

    /// Stop an interface or a pipe after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Live capture")]
    pub duration: Option<Duration>,

    /// Set by a command that only saves frames, and so has no use for their processes.
    #[arg(skip)]
    pub skips_notes: bool,
}

impl InputArgs {
    /// Opens `files` or the interface. Ctrl-C, SIGTERM and SIGHUP then end a live source instead of the process,
    /// so that the command can still give its result.
    pub(crate) fn open(&self, files: &[PathBuf]) -> anyhow::Result<Source> {
        let source = self.open_without_signal_handler(files)?;
        if source.info().is_live {
            stop_on_signal(source.stopper())?;
        }
        Ok(source)
    }

    /// The paths that a command on `files` reads, which its output must not replace.
    pub(crate) fn paths_read(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        // A name that stands for no file is reported when it is opened.
        let captures = files.iter().flat_map(|name| file_set::expand(name).unwrap_or_default());
        captures.chain(self.keys.keylog.clone()).collect()
    }

    /// Opens `files` or the interface, for a caller that handles signals itself.
    pub(crate) fn open_without_signal_handler(&self, files: &[PathBuf]) -> anyhow::Result<Source> {
        let mut source = self.keys.add_to(self.open_source(files)?)?;
        if let Some(count) = self.max_flows {
            source.set_max_flows(count as usize);
        }
        Ok(source)
    }

    fn open_source(&self, files: &[PathBuf]) -> anyhow::Result<Source> {
        let usage_error = |message: &str| Err(UsageError(message.to_owned()).into());
        if let Some(settings) = self.live_settings() {
            if !files.is_empty() {
                return usage_error(
                    "give either files or -i, not both. A capture filter goes in quotes after -f",
                );
            }
            return open_interface(&settings, !self.skips_notes);
        }
        if files.is_empty() {
            return usage_error("name a capture file, - for standard input, or an interface with -i");
        }
        let source = open_files(files)?;
        if let Some(duration) = self.duration {
            if !source.info().is_live {
                return usage_error("--duration is for -i or a pipe, not a file");
            }
            source.stopper().stop_after(duration);
        }
        Ok(source)
    }

    /// The settings for capturing, if an interface was named.
    fn live_settings(&self) -> Option<LiveSettings> {
        let defaults = LiveSettings::new(self.interface.as_deref()?);
        Some(LiveSettings {
            filter: self.capture_filter.clone(),
            snap_len: self.snap_len.filter(|&len| len > 0).unwrap_or(defaults.snap_len),
            buffer_bytes: self.buffer_size.unwrap_or(defaults.buffer_bytes),
            promiscuous: !self.no_promiscuous,
            duration: self.duration,
            ..defaults
        })
    }
}

/// Starts a live capture. If it `takes_notes`, its frames name their processes and interfaces.
///
/// Under sudo, root is given up between opening the interface and reading from it.
pub(super) fn open_interface(settings: &LiveSettings, takes_notes: bool) -> anyhow::Result<Source> {
    if sudo::has_given_up_root() {
        let interface = text::shell_word(&settings.interface);
        bail!(
            "wirelab has given up root since its first capture. For another, quit and run `sudo wirelab -i {interface}`"
        );
    }
    let note_taker =
        if takes_notes { host::note_taker().context("cannot start to look up processes")? } else { None };
    let interface = sudo::as_root(|| OpenInterface::open(settings))?;
    sudo::give_up_root()?;
    Ok(interface.start(note_taker)?)
}

/// Opens `files`, of which any may be a folder or a pattern. `sample:NAME` is a capture that is built in, unless a file has that name.
fn open_files(files: &[PathBuf]) -> anyhow::Result<Source> {
    if let [file] = files
        && let Some(name) = file.to_str().and_then(|text| text.strip_prefix("sample:"))
        && !file.exists()
    {
        return open_sample(name);
    }
    let mut paths = Vec::new();
    for name in files {
        paths.extend(file_set::expand(name)?);
    }
    Ok(Source::open(&paths)?)
}

fn open_sample(name: &str) -> anyhow::Result<Source> {
    let Some(sample) = SAMPLES.iter().find(|sample| sample.name == name) else {
        let names: Vec<_> = SAMPLES.iter().map(|sample| format!("sample:{}", sample.name)).collect();
        bail!("there is no such sample; try {}", names.join(" or "));
    };
    Ok(sample.open()?)
}

/// Passes each frame of `source` to `on_frame` as it is read, and then prints the source's warnings.
pub(crate) fn read_frames(
    mut source: Source,
    needs: Needs,
    on_frame: impl FnMut(AnnotatedFrame) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<()> {
    Pipeline::new(&mut source).frames_to(each_frame(needs, on_frame)).run()?;
    print_warnings(source.info());
    Ok(())
}

/// Prints a finished source's warnings, and its drops if there were any.
pub(crate) fn print_warnings(info: &SourceInfo) {
    for warning in &info.warnings {
        warn(warning);
    }
    if let Some(dropped @ 1..) = info.dropped {
        let lost = text::counted(dropped, "packet");
        warn(&format!("the kernel dropped {lost} while capturing; a larger -B, or -s or -f, helps"));
    }
}

/// A positive number times the unit after it. Units are in lower case, and "" allows a bare number.
fn parse_quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    // The last argument only words an error, and the callers give their own.
    amount::parse_with_unit(text, units, "").ok().filter(|&value| value > 0.0)
}

/// Reads a time such as `30s`. A bare number is seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let units =
        [("", 1.0), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];
    parse_quantity(text, &units)
        .and_then(|secs| Duration::try_from_secs_f64(secs).ok())
        .ok_or_else(|| "expected a time above zero, such as 500ms, 30s, 5m or 2h".to_owned())
}

/// Reads a size such as `100MB` as bytes. The unit is required,
/// because tcpdump and dumpcap each give a bare number another meaning.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let decimal = [("b", 1.0), ("k", 1e3), ("kb", 1e3), ("m", 1e6), ("mb", 1e6), ("g", 1e9), ("gb", 1e9)];
    let binary = [("kib", 1024.0), ("mib", 1_048_576.0), ("gib", 1_073_741_824.0)];
    parse_quantity(text, &[&decimal[..], &binary].concat())
        .map(|bytes| bytes.ceil() as u64)
        .ok_or_else(|| "expected a size with its unit, such as 500kB, 100MB or 64MiB".to_owned())
}

/// Reads the size of the kernel's buffer. It must hold a few of the largest frames, and fit libpcap's `int`.
fn parse_buffer_size(text: &str) -> Result<u32, String> {
    match parse_size(text)? {
        bytes @ 1_000_000..=2_000_000_000 => Ok(bytes as u32),
        _ => Err("the buffer must be from 1MB to 2GB".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units_or_are_seconds() {
        let millis = |text| parse_duration(text).ok().map(|duration| duration.as_millis());
        assert_eq!(["2", "1.5s", "250ms", "5 min"].map(millis), [2000, 1500, 250, 300_000].map(Some));
        assert_eq!(["0", "-1s", "soon", "inf", "1e99h", "1,5s", ""].map(millis), [None; 7]);
    }

    #[test]
    fn sizes_need_a_unit() {
        let bytes = |text| parse_size(text).ok();
        assert_eq!(["100MB", "1.5k", "2MiB"].map(bytes), [100_000_000, 1500, 2_097_152].map(Some));
        assert_eq!(["100", "0MB", "MB"].map(bytes), [None; 3]);
    }
}
