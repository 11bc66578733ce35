//! `wirelab echo`: the TCP and UDP echo experiment between real hosts.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, bail};
use clap::{ArgGroup, Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

use super::html::Publication;
use super::signals::catch_first_interrupt;
use super::{UsageError, print_labelled, terminal};
use crate::base::sudo;
use crate::lab::echo::{self, DEFAULT_PORT, EchoRun, Observer, RunProgress, Server, Settings, report};
use crate::lab::quantity::Count;
use crate::render;

/// The width of the live chart if the terminal does not know its own.
const DEFAULT_COLUMNS: u16 = 80;
const EXAMPLES: &str = "\
Examples:
  wirelab echo serve --listen 0.0.0.0       On one host: answer other hosts too
  wirelab echo run 192.0.2.7                On another: TCP and UDP side by side
  wirelab echo run localhost -c 1000 -i 5ms --protocol udp --csv > probes.csv";

/// Compare TCP and UDP between two real hosts
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Echo {
    #[command(subcommand)]
    action: EchoAction,
}

#[derive(Subcommand)]
enum EchoAction {
    Serve(ServeArgs),
    Run(ClientArgs),
}

/// Answer `wirelab echo run` on TCP and UDP
#[derive(Args)]
#[command(after_help = EXAMPLES)]
struct ServeArgs {
    /// The address to listen on; 0.0.0.0 or :: lets other hosts in
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    listen: IpAddr,
    /// The port for both protocols; 0 picks a free one
    #[arg(short, long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// Clients to serve at once on each protocol
    #[arg(long, value_name = "COUNT", default_value = "100")]
    max_clients: Count<1, 1000>,
}

/// Send the same messages over TCP and UDP, and compare what comes back
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group(ArgGroup::new("published").args(["html", "figures"]).multiple(true)))]
struct ClientArgs {
    /// Where `wirelab echo serve` runs: a name or address, with or without :PORT
    host: String,
    /// The server's port [default: 7007]
    #[arg(short, long)]
    port: Option<u16>,
    #[command(flatten)]
    settings: Settings,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Print a row for each message
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also write the figures and a chart as one self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the report into this folder as Markdown, with its chart as an SVG file
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// Replace that page or those files if they exist
    #[arg(long, requires = "published")]
    force: bool,
}

impl Echo {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self.action {
            EchoAction::Serve(args) => args.run(),
            EchoAction::Run(args) => args.run(),
        }
    }
}

impl ServeArgs {
    fn run(self) -> anyhow::Result<()> {
        let address = SocketAddr::new(self.listen, self.port);
        let mut server = sudo::as_root(|| Server::bind(address))
            .with_context(|| format!("cannot listen on {address} (choose another --port or --listen)"))?;
        sudo::give_up_root()?;
        server.max_clients = self.max_clients.0 as usize;
        let caveat = if self.listen.is_loopback() { ", for this host only (see --listen)" } else { "" };
        print_labelled("listening", &format!("{} on TCP and UDP{caveat}", server.address()?));
        // `()` stands for no observer.
        server.serve(&());
        Ok(())
    }
}

/// Draws the live chart on stderr, and ends the run at Ctrl-C.
struct TerminalObserver {
    /// A progress bar that is only a message, which redraws in place and hides itself unless stderr is a terminal.
    chart: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Observer for TerminalObserver {
    fn on_progress(&self, runs: &[RunProgress]) {
        if self.chart.is_hidden() {
            return;
        }
        let columns = crossterm::terminal::size().map_or(DEFAULT_COLUMNS, |(columns, _)| columns);
        // A line that filled the last column would wrap.
        self.chart.set_message(echo::live_chart(runs, columns.saturating_sub(1)));
    }

    fn should_stop(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

/// Splits `HOST` or `HOST:PORT`. An IPv6 address needs square brackets only if a port follows it.
fn split_host_and_port(text: &str) -> Result<(&str, Option<u16>), UsageError> {
    let Some((host, port)) = text.rsplit_once(':') else { return Ok((text, None)) };
    let is_bare_ipv6 = host.contains(':') && !host.ends_with(']');
    if is_bare_ipv6 {
        return Ok((text, None));
    }
    match port.parse() {
        Ok(port) => Ok((host, Some(port))),
        Err(_) => Err(UsageError(format!("'{text}' is not HOST or HOST:PORT, such as 192.0.2.7:7007"))),
    }
}

/// Fails if any protocol's run did, with each one's reason and what to check.
fn check_runs(server: SocketAddr, runs: &[EchoRun]) -> anyhow::Result<()> {
    let mut failures = String::new();
    for run in runs {
        if let Some(error) = &run.error {
            failures += &format!("{} to {server}: {error}\n", run.transport.name());
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    bail!(
        "{failures}Check that `wirelab echo serve --listen {} --port {}` runs there, and that no firewall blocks \
         the port.",
        server.ip(),
        server.port()
    )
}

impl ClientArgs {
    /// Works out the server's address from HOST and `--port`, asking DNS if HOST is a name.
    fn resolve_server(&self) -> anyhow::Result<SocketAddr> {
        let text = self.host.trim();
        let (host, port_after_host) = split_host_and_port(text)?;
        let port = match (port_after_host, self.port) {
            (Some(first), Some(second)) if first != second => {
                bail!(UsageError(format!("'{text}' and --port name different ports: give one")))
            }
            _ => port_after_host.or(self.port).unwrap_or(DEFAULT_PORT),
        };
        let unknown = || format!("cannot find the host '{host}' (check its spelling, or give its address)");
        let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs().with_context(unknown)?;
        // IPv4 is preferred, because that is where the server listens unless told otherwise.
        addresses.min_by_key(SocketAddr::is_ipv6).with_context(unknown)
    }

    fn run(self) -> anyhow::Result<()> {
        let server = self.resolve_server()?;
        let publication = Publication::check(self.html, self.figures.as_deref(), self.force, Vec::new())?;
        let chart = ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}")?);
        let observer = TerminalObserver { chart, interrupted: catch_first_interrupt()? };
        let runs = echo::run(server, &self.settings, &observer);
        observer.chart.finish_and_clear();

        let document = report::document(server, &self.settings, &runs);
        let sent_any = runs.iter().any(|run| !run.messages.is_empty());
        if sent_any {
            publication.write(&document)?;
        }
        let got_any_reply =
            runs.iter().flat_map(|run| &run.messages).any(|message| message.replied.is_some());
        if self.csv {
            report::write_csv(&runs, terminal::buffered_stdout())?;
        } else if self.json {
            report::write_json(server, &self.settings, &runs, terminal::buffered_stdout())?;
        } else if got_any_reply {
            let mut page = terminal::page();
            render::text::document(&mut page, &document);
            terminal::print(page)?;
        }
        check_runs(server, &runs)
    }
}
