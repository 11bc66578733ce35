//! `wirelab follow`: a flow's reassembled bytes.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::bail;
use clap::{Args, ValueEnum};

use super::analyze::no_such_flow;
use super::input::{KeyArgs, read_frames};
use super::{UsageError, file_set, terminal, warn};
use crate::analysis::FlowAnnotations;
use crate::base::text::bytes;
use crate::base::units::FlowId;
use crate::flow::Side;
use crate::listing::follow::{FlowData, Follower};
use crate::listing::hex;
use crate::listing::payload_text::append_as_text;
use crate::pipeline::Needs;
use crate::proto::AppProtocol;
use crate::render::page::DIM;

/// One of a flow's two programs.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Party {
    Client,
    Server,
}

/// Print a flow's bytes as its two programs saw them
#[derive(Args)]
#[command(override_usage = "wirelab follow [OPTIONS] <FILE>... <FLOW>")]
#[command(after_help = "Examples:
  wirelab follow web.pcap 0
  wirelab follow web.pcap 3 --hex
  wirelab follow ring_*.pcapng 3
  wirelab follow https.pcap 0 --keylog keys.log
  wirelab follow http3.pcap 0 --keylog keys.log --stream 4
  wirelab follow web.pcap 3 --from server --raw > response.bin")]
pub(crate) struct FollowArgs {
    /// A capture, or each file of a rotated set; - for standard input
    file: PathBuf,

    /// Last, the flow's number, as `analyze` gives it
    #[arg(value_name = "FLOW", required = true)]
    rest: Vec<PathBuf>,

    /// Only what one side sent
    #[arg(long, value_name = "SIDE")]
    from: Option<Party>,

    /// Only one stream of a QUIC flow, by its number
    #[arg(long, value_name = "N", conflicts_with = "ciphertext")]
    stream: Option<u64>,

    /// Show bytes in hex
    #[arg(short = 'x', long)]
    hex: bool,

    /// Write the exact bytes and nothing else, to a file or a pipe
    #[arg(long, conflicts_with = "hex")]
    raw: bool,

    /// Show TLS and QUIC as they were on the wire, even where there are keys
    #[arg(long)]
    ciphertext: bool,

    #[command(flatten)]
    keys: KeyArgs,
}

/// Prints a flow's data, with a heading wherever the sender changes.
struct Printer<'a, W> {
    args: &'a FollowArgs,
    out: W,
    has_colours: bool,
    /// The text being printed. It is kept only for its allocation.
    text: Vec<u8>,
    client: Option<Side>,
    /// The side named in the last heading.
    last_sender: Option<Side>,
    /// The QUIC stream named in it.
    last_stream: Option<u64>,
    /// The last text printed did not end with a newline.
    is_mid_line: bool,
    /// Bytes that would have been printed, had they been captured.
    missing_bytes: u64,
    /// The first error in writing. Nothing is printed after it.
    failure: Option<io::Error>,
}

impl<'a, W: Write> Printer<'a, W> {
    fn new(args: &'a FollowArgs, out: W) -> Self {
        Printer {
            args,
            out,
            has_colours: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            text: Vec::new(),
            client: None,
            last_sender: None,
            last_stream: None,
            is_mid_line: false,
            missing_bytes: 0,
            failure: None,
        }
    }

    /// Learns which side is the client. That is fixed from the first heading on, so that the labels never swap.
    fn on_frame(&mut self, flow: &FlowAnnotations) {
        if self.last_sender.is_none() {
            self.client = Some(if flow.from_client { flow.from } else { !flow.from });
        }
    }

    fn on_data(&mut self, data: FlowData) {
        if self.failure.is_none() {
            self.failure = self.print(data).err();
        }
    }

    fn print(&mut self, data: FlowData) -> io::Result<()> {
        let party = if Some(data.from) == self.client { Party::Client } else { Party::Server };
        let is_other_stream = self.args.stream.is_some() && self.args.stream != data.stream;
        if is_other_stream || self.args.from.is_some_and(|wanted| wanted != party) {
            return Ok(());
        }
        let is_same_sender = self.last_sender.replace(data.from) == Some(data.from);
        let is_same_stream = std::mem::replace(&mut self.last_stream, data.stream) == data.stream;
        self.missing_bytes += data.missing;
        if self.args.raw {
            return self.out.write_all(data.bytes);
        }
        let (name, colour) = match party {
            Party::Client => ("client", AnsiColor::Cyan),
            Party::Server => ("server", AnsiColor::Yellow),
        };
        if !is_same_sender || !is_same_stream {
            self.print_heading(format_args!("{}", data.heading(name, data.frame)))?;
        }
        self.in_style(colour.on_default(), |printer| {
            if printer.args.hex {
                hex::write(&mut printer.out, data.bytes, data.offset)
            } else {
                printer.print_text(data.bytes)
            }
        })?;
        if data.missing > 0 {
            self.print_heading(format_args!("{} not captured", bytes(data.missing)))?;
        }
        Ok(())
    }

    /// Has `print` write in `style`, where colours are wanted.
    fn in_style(&mut self, style: Style, print: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        if !self.has_colours {
            return print(self);
        }
        style.write_to(&mut self.out)?;
        print(self)?;
        style.write_reset_to(&mut self.out)
    }

    fn print_text(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.text.clear();
        append_as_text(&mut self.text, bytes);
        if let Some(&last) = self.text.last() {
            self.is_mid_line = last != b'\n';
        }
        self.out.write_all(&self.text)
    }

    /// Prints a dim line of our own between the flow's data.
    fn print_heading(&mut self, text: std::fmt::Arguments) -> io::Result<()> {
        self.end_line()?;
        self.in_style(DIM, |printer| write!(printer.out, "── {text}"))?;
        self.out.write_all(b"\n")
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) {
            self.out.write_all(b"\n")?;
        }
        Ok(())
    }
}

pub(crate) fn run(args: FollowArgs) -> anyhow::Result<()> {
    let (files, last) = file_set::split_last(&args.file, &args.rest);
    let wanted = FlowId(file_set::parse_last(&last, "the flow's number, as `analyze` gives it")?);
    if args.raw && io::stdout().is_terminal() {
        bail!(UsageError(
            "raw bytes could take control of a terminal; redirect --raw to a file or a pipe".to_owned()
        ));
    }
    let mut printer = Printer::new(&args, terminal::buffered_stdout());
    let mut follower = if args.ciphertext {
        Follower::of_ciphertext()
    } else if args.raw || args.hex {
        Follower::default()
    } else {
        Follower::of_text()
    };
    let mut flow_count = 0;
    let mut is_encrypted = false;
    read_frames(args.keys.open(&files)?, Needs::MESSAGES, |view| {
        for view in view.packets() {
            let Some(flow) = &view.annotations.flow else { continue };
            flow_count = flow_count.max(u64::from(flow.id.0) + 1);
            if flow.id == wanted {
                is_encrypted = matches!(flow.app, Some(AppProtocol::Tls | AppProtocol::Quic));
                printer.on_frame(flow);
                follower.on_frame(view, &mut |data| printer.on_data(data));
            }
        }
        Ok(if printer.failure.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;

    let expects_plaintext = is_encrypted && args.keys.keylog.is_some() && !args.ciphertext;
    if expects_plaintext && !follower.is_decrypted() {
        warn(&format!("no data of this flow was decrypted; `wirelab analyze --flow {wanted}` says why"));
    }
    follower.finish(&mut |data| printer.on_data(data));
    if let Some(failure) = printer.failure {
        return Err(failure.into());
    }
    if u64::from(wanted.0) >= flow_count {
        return Err(no_such_flow(wanted, flow_count));
    }
    if let Some(stream) = args.stream.filter(|_| printer.last_sender.is_none()) {
        warn(&format!("this flow has no decrypted data on a QUIC stream {stream}"));
    }
    printer.end_line()?;
    printer.out.flush()?;
    if args.raw && printer.missing_bytes > 0 {
        warn(&format!("the output lacks {} that the capture missed or cut", bytes(printer.missing_bytes)));
    }
    Ok(())
}
