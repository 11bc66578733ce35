//! From a source to its report: the sink that builds a report, and the common ways to run it.

use std::io;

use super::{Builder, Keep, Report};
use crate::analysis::Conclusion;
use crate::base::units::Timestamp;
use crate::capture::{self, Source, SourceInfo};
use crate::metrics::Record;
use crate::pipeline::{Needs, Pipeline, RecordSink, StoreSink};
use crate::store::Store;

/// Why a capture could not be reported on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The capture could not be read.
    #[error(transparent)]
    Capture(#[from] capture::Error),
    /// The result could not be written.
    #[error("cannot write the result")]
    Output(#[from] io::Error),
}

/// Folds a pipeline's records into a [`Report`]. The default folds nothing, and leaves its report empty.
#[derive(Default)]
pub(crate) struct ReportSink {
    /// `None` once the capture has ended, and if nobody will read the report.
    builder: Option<Builder>,
    report: Report,
}

impl ReportSink {
    pub(crate) fn new(keep: Keep) -> ReportSink {
        ReportSink::building(Builder::new(keep))
    }

    pub(crate) fn building(builder: Builder) -> ReportSink {
        ReportSink { builder: Some(builder), report: Report::default() }
    }

    /// The report, which is empty until the pipeline has run.
    pub(crate) fn into_report(self) -> Report {
        self.report
    }
}

impl RecordSink for ReportSink {
    fn needs(&self) -> Needs {
        if self.builder.is_some() { Needs::RECORDS } else { Needs::empty() }
    }

    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        if let Some(builder) = &mut self.builder {
            for record in records {
                builder.add(record);
            }
        }
        Ok(())
    }

    fn on_context(&mut self, records: &[Record]) {
        if let Some(builder) = &mut self.builder {
            for record in records {
                builder.add_context(record);
            }
        }
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        if let Some(builder) = self.builder.take() {
            self.report = builder.finish(conclusion.clone(), source);
        }
    }
}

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
/// # Ok::<(), report::Error>(())
/// ```
pub fn analyze(source: &mut Source, keep: Keep, progress: impl FnMut(&SourceInfo)) -> Result<Report, Error> {
    let mut report = ReportSink::new(keep);
    match Pipeline::new(source).records_to(&mut report).with_progress(progress).run() {
        Ok(()) => Ok(report.into_report()),
        // Neither sink can fail, so the error is the source's, or else a lack of memory.
        Err(error) => {
            Err(error.downcast().map_or_else(|other| io::Error::other(other).into(), Error::Capture))
        }
    }
}

/// Analyzes all of `source`, and in the same reading keeps its frames in `frames`.
pub(crate) fn analyze_and_store(
    source: &mut Source,
    keep: Keep,
    mut frames: StoreSink,
) -> anyhow::Result<(Report, Store)> {
    let mut report = ReportSink::new(keep);
    Pipeline::new(source).frames_to(&mut frames).records_to(&mut report).run()?;
    Ok((report.into_report(), frames.store()))
}
