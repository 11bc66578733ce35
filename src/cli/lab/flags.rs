//! The flags that every lab command shares, and the reports that they ask to be saved.

use std::io::{self, IsTerminal};
use std::path::{self, PathBuf};

use clap::{ArgGroup, Args};

use crate::cli::UsageError;
use crate::cli::html::Publication;
use crate::lab::{HostSettings, LinkSettings, RunFolder};
use crate::render::{self, page::Page};
use crate::view::Document;

// The reports in the folder of `--out`.
pub(crate) const TEXT_REPORT: &str = "report.txt";
pub(crate) const JSON_REPORT: &str = "report.json";
const HTML_REPORT: &str = "report.html";
/// A saved report has this width, whatever terminal it was made in.
const TEXT_REPORT_COLUMNS: usize = 100;

/// The flags of every command that runs a plan.
#[derive(Args, Default)]
#[command(group(ArgGroup::new("written").args(["out", "html", "figures"]).multiple(true)))]
pub(crate) struct RunFlags {
    /// Keep the captures, the links' logs, the truth, the TLS keys and the report in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Also write the report as one self-contained web page, with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write the report into this folder as Markdown, with each chart and diagram as an SVG file
    #[arg(long, value_name = "DIR")]
    pub figures: Option<PathBuf>,
    /// Replace an earlier run's files
    #[arg(long, requires = "written")]
    pub force: bool,
    #[command(flatten)]
    pub link: LinkSettings,
    #[command(flatten)]
    pub hosts: HostSettings,
}

impl RunFlags {
    /// Whether any flag sets something on the link or the hosts.
    pub(crate) fn changes_network(&self) -> bool {
        self.link != LinkSettings::default() || self.hosts != HostSettings::default()
    }

    /// Checks the folder of `--figures`, and the places where the web page is to go: into the folder of `--out`, and
    /// where `--html` says.
    ///
    /// The folder of `--out` must have been made by now. `inputs` are files being read, which are never replaced.
    pub(crate) fn html_files(&self, inputs: &[PathBuf]) -> anyhow::Result<Publication> {
        let in_folder = self.out.as_ref().map(|folder| folder.join(HTML_REPORT));
        let mut paths: Vec<_> = [in_folder, self.html.clone()].into_iter().flatten().collect();
        paths.dedup_by_key(|path| path::absolute(path).ok());
        Publication::check(paths, self.figures.as_deref(), self.force, inputs.to_vec())
    }
}

/// Refuses `--ui` where there is no terminal to show it on.
pub(crate) fn check_ui(ui: bool) -> Result<(), UsageError> {
    if ui && !io::stdout().is_terminal() {
        return Err(UsageError("--ui needs a terminal: leave it out for the text report".to_owned()));
    }
    Ok(())
}

/// Saves `document` as the text report of `folder`, without colour.
pub(crate) fn save_text_report(folder: &RunFolder, document: &Document) -> anyhow::Result<()> {
    let mut page = Page::new(TEXT_REPORT_COLUMNS);
    render::text::document(&mut page, document);
    folder.write(TEXT_REPORT, |out| out.write_all(page.into_plain_text().as_bytes()))
}

/// Writes the web page and the pictures that `publication` asks for. Their document is costly, so `build` is called
/// only if it asks for any.
pub(crate) fn save_html(
    publication: &Publication,
    build: impl FnOnce() -> anyhow::Result<Document>,
) -> anyhow::Result<()> {
    if publication.is_empty() {
        return Ok(());
    }
    publication.write(&build()?)
}
