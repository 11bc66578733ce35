//! `wirelab lab play`: TCP against UDP on a link that the user changes by hand.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;

use super::exec::{finish, print_warnings};
use super::flags::{RunFlags, TEXT_REPORT};
use super::to_cli_error;
use crate::base::text::printable;
use crate::cli::UsageError;
use crate::lab::play::{PlayCommand, PlayLab};
use crate::lab::{Plan, RunFolder, RunningLab, Task};
use crate::tui::play::{self, KeepOffer};

/// The link that play starts on. Frames are held back for longer than the time between two messages, or none would be
/// overtaken. The captures keep enough of each frame for a typed line.
const PLAN: &str = "
snap_len = 320
link = { delay = '20ms', rate = '10mbit', reorder_delay = '60ms' }
";
const FOLDER_NAME: &str = "wirelab-play";

/// The first of wirelab-play, wirelab-play-2 and so on that does not exist.
fn unused_folder() -> PathBuf {
    let numbered = (2..).map(|number| format!("{FOLDER_NAME}-{number}"));
    let mut names = std::iter::once(FOLDER_NAME.to_owned()).chain(numbered).map(PathBuf::from);
    names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}

pub(super) fn run(flags: &RunFlags) -> anyhow::Result<()> {
    if !io::stdout().is_terminal() {
        bail!(UsageError("`lab play` needs a terminal: `wirelab lab run tcp-vs-udp` needs none".to_owned()));
    }
    let mut plan = Plan::from_toml(PLAN)?;
    let reorder_delay = plan.link.reorder_delay;
    plan.apply_flags(&flags.link, &flags.hosts);
    // A preset replaces the plan's link.
    plan.link.reorder_delay = plan.link.reorder_delay.or(reorder_delay);
    let (network, _) = plan.resolve().map_err(to_cli_error)?;
    let prepare = |path: &Path| RunFolder::prepare(path, &network, flags.force, &[TEXT_REPORT]);
    let mut folder = flags.out.as_deref().map(prepare).transpose()?;
    let publication = flags.html_files(&[])?;

    let mut lab = RunningLab::start(&plan, Task::Play).map_err(to_cli_error)?;
    // A refusal ends the lab before its first event, and should not come after a flash of the screen.
    if !lab.wait_for_event() {
        return lab.finish().map(drop).map_err(to_cli_error);
    }
    let is_settled = folder.is_some();
    let mut choose = |path: &Path| {
        folder = Some(prepare(path)?);
        Ok(())
    };
    let offer = (!is_settled).then(|| KeepOffer { suggested: unused_folder(), choose: &mut choose });
    play::run(&mut lab, network.main_settings(), offer)?;
    if folder.is_none() && publication.is_empty() && !lab.has_ended() {
        // Nothing is to be kept, and the lab ends with this process.
        return Ok(());
    }

    lab.send(PlayCommand::Stop);
    let outcome = lab.finish().map_err(to_cli_error)?;
    let finished = finish(plan, outcome, folder.as_ref(), &publication)?;
    print_warnings(&finished.run.outcome.truth);
    if let Some(folder) = &folder {
        let path = folder.path().to_string_lossy();
        let path = printable(&path);
        writeln!(
            io::stdout(),
            "Kept the captures in {path}. Open its client.pcapng with wirelab to look at them."
        )?;
    }
    Ok(())
}
