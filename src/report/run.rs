//! Drives the analysis over a source. Records are folded, and written if asked for, on a second thread.

use std::io;
use std::sync::mpsc;
use std::thread;

use super::{Builder, Keep, Report};
use crate::analysis::Analysis;
use crate::capture::{self, Source, SourceInfo};
use crate::metrics::Record;
use crate::units::Timestamp;

/// Records that are handed over together.
const PARCEL: usize = 256;
const PARCELS_IN_FLIGHT: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] capture::Error),
    #[error("cannot write the result")]
    Output(#[from] io::Error),
}

/// Sees each record as it is finished, which is not the order of first frames.
pub trait Listener: Send {
    /// `first_frame` is the time from which the records' starts are counted.
    fn records(&mut self, records: &[Record], first_frame: Option<Timestamp>) -> io::Result<()>;
}

impl<F: FnMut(&[Record], Option<Timestamp>) -> io::Result<()> + Send> Listener for F {
    fn records(&mut self, records: &[Record], first_frame: Option<Timestamp>) -> io::Result<()> {
        self(records, first_frame)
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
    analyze_with(source, keep, &mut |_: &[Record], _| Ok(()), progress)
}

/// The same, with a listener, so that output of any size can be written in bounded memory.
pub fn analyze_with(
    source: &mut Source,
    keep: Keep,
    listener: &mut impl Listener,
    mut progress: impl FnMut(&SourceInfo),
) -> Result<Report, Error> {
    thread::scope(|scope| {
        let (sender, parcels) = mpsc::sync_channel::<(Vec<Record>, _)>(PARCELS_IN_FLIGHT);
        // Records are freed by the thread that made them, since memory that another core has freed is slow to reuse.
        let (give_back, spent) = mpsc::channel();
        let folder = scope.spawn(move || {
            let mut builder = Builder::new(keep);
            for (records, first_frame) in parcels {
                listener.records(&records, first_frame)?;
                records.iter().for_each(|record| builder.add(record));
                let _ = give_back.send(records);
            }
            io::Result::Ok(builder)
        });

        let (mut analysis, mut parcel) = (Analysis::default(), Vec::new());
        let hand_over = |parcel: &mut Vec<Record>, first_frame| {
            let mut empty = spent.try_iter().last().unwrap_or_default();
            empty.clear();
            // Sending fails only if the listener has, and joining gives its error.
            sender.send((std::mem::replace(parcel, empty), first_frame)).is_ok()
        };
        while let Some(batch) = source.next_batch()? {
            analysis.take_keys(batch);
            batch.frames().for_each(|frame| analysis.observe(&frame));
            if source.info().is_interface {
                analysis.expire(Timestamp::now());
            }
            parcel.extend(analysis.records());
            let is_due = parcel.len() >= PARCEL || source.info().is_live;
            if is_due && !hand_over(&mut parcel, analysis.first_frame()) {
                break;
            }
            progress(source.info());
        }
        let first_frame = analysis.first_frame();
        let conclusion = analysis.finish(|record| {
            parcel.push(record);
            if parcel.len() >= PARCEL {
                hand_over(&mut parcel, first_frame);
            }
        });
        hand_over(&mut parcel, first_frame);
        drop(sender);
        let builder = folder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(builder.finish(conclusion, source.info()))
    })
}
