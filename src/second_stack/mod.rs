//! Runs a lab plan with smoltcp at both ends, so that the analysis is tested on a TCP other than Linux's.
//!
//! Time is simulated and nothing touches a real network. The link is the lab's own model, and the folder
//! gets the same client.pcapng, server.pcapng and link.csv as from `wirelab lab plan`.

mod applications;
mod device;
mod host;
mod simulation;

use std::env;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, bail};

use self::simulation::simulate;
use crate::capture::CaptureFile;
use crate::lab::Plan;
use crate::lab::link::write_csv;
use crate::lab::outcome::HostCapture;

fn write_capture(capture: &HostCapture, path: &Path) -> anyhow::Result<()> {
    let overwrite = true;
    let mut file = CaptureFile::create(path, overwrite, &[])?;
    for frame in capture.frames() {
        file.write(&frame)?;
    }
    Ok(file.finish()?)
}

/// The `second_stack` example: `second_stack PLAN.json FOLDER`.
pub fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [plan_file, folder] = &arguments[..] else {
        bail!("usage: second_stack PLAN.json FOLDER");
    };
    let text =
        fs::read_to_string(plan_file).with_context(|| format!("cannot read {}", plan_file.display()))?;
    let plan = Plan::from_json(&text)?;

    let simulation = simulate(&plan)?;

    let folder = Path::new(folder);
    fs::create_dir_all(folder)?;
    write_capture(&simulation.client, &folder.join("client.pcapng"))?;
    write_capture(&simulation.server, &folder.join("server.pcapng"))?;
    let log_file = BufWriter::new(File::create(folder.join("link.csv"))?);
    Ok(write_csv(&simulation.log, log_file)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::link::{LinkTotals, read_csv};

    #[test]
    fn a_download_over_a_bad_link_finishes_and_its_log_reads_back_from_csv() {
        let plan = Plan::from_toml(
            "link = { delay = '3ms', rate = '50mbit', loss = '2%', reorder = '3%', duplicate = '2%' }
            steps = [{ bulk.size = '600kB' }]",
        );
        let plan = plan.unwrap();
        let simulation = simulate(&plan).unwrap();

        let totals = LinkTotals::of(&simulation.log);
        let download = totals.down;
        assert!(download.payload_bytes > 600_000, "{download:?}");
        assert!(
            download.dropped > 0 && download.retransmissions > 0 && download.duplicated > 0,
            "{download:?}"
        );

        let mut csv = Vec::new();
        write_csv(&simulation.log, &mut csv).unwrap();
        let reread = read_csv(&String::from_utf8(csv).unwrap(), &plan.link.resolve().unwrap()).unwrap();
        assert_eq!(LinkTotals::of(&reread), totals);
    }
}
