//! The report on a capture: one model, built from the analysis's records, and the ways to write it.

mod builder;
pub mod json;
mod model;
pub mod text;

pub use builder::{Builder, Keep};
pub use model::{CaptureFacts, Counts, ProtocolShare, Report, Service, Talker};

use crate::analysis::Analysis;
use crate::capture::{self, Source, SourceInfo};

/// Analyzes all of `source`. `progress` is called after each batch of frames.
///
/// ```
/// use wirelab::capture::Source;
/// use wirelab::report::{self, Keep};
///
/// let mut source = Source::open(&["captures/slow-download.pcapng".into()])?;
/// let report = report::analyze(&mut source, Keep::All, |_| {})?;
///
/// assert_eq!(report.http[0].status, Some(200));
/// for finding in &report.findings {
///     println!("{}: {}", finding.kind.name(), finding.text);
/// }
/// # Ok::<(), wirelab::capture::Error>(())
/// ```
pub fn analyze(
    source: &mut Source,
    keep: Keep,
    mut progress: impl FnMut(&SourceInfo),
) -> Result<Report, capture::Error> {
    let (mut analysis, mut builder) = (Analysis::default(), Builder::new(keep));
    while let Some(batch) = source.next_batch()? {
        analysis.take_keys(batch);
        batch.frames().for_each(|frame| analysis.observe(&frame));
        analysis.records().for_each(|record| builder.add(record));
        progress(source.info());
    }
    let conclusion = analysis.finish(|record| builder.add(record));
    Ok(builder.finish(conclusion, source.info()))
}
