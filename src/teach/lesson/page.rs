//! The web page of a lab: its lesson or its checks, with the ordinary report on the client's capture.

use super::{AnalyzedRun, Lesson, decrypted_source};
use crate::lab::RunOutcome;
use crate::pipeline::{Pipeline, StoreSink};
use crate::proto::http::Privacy;
use crate::view::{Block, Document, Section};
use crate::web_report::{self, PageReportSink};

/// The page of `lesson`, which was made from `runs`. The report on the first run's capture follows the lesson.
pub(crate) fn lesson_page(lesson: &Lesson, runs: &[AnalyzedRun]) -> anyhow::Result<Document> {
    let mut sections = lesson.sections.clone();
    if let Some(run) = runs.first() {
        let capture = run.decrypted();
        // A lesson's URLs are the lab's own, and its text quotes them.
        let report = web_report::document(
            &capture.report,
            &capture.store,
            web_report::PageSettings::with_privacy(Privacy::Ordinary),
        )?;
        let note = format!("what follows is from the run “{}”", run.script.name);
        sections.push(Section::new("The client's capture", report.lead).with_note(note));
        sections.extend(report.sections);
    }
    let lead = vec![Block::aside(format!("Lab {} · {}", lesson.name, lesson.mode.name()))];
    Ok(Document { title: lesson.title.clone().into(), subtitle: None, lead, sections })
}

/// The page of a run that has no lesson: the report on the client's capture, with `truth` after its findings.
pub(crate) fn run_page(outcome: &RunOutcome, truth: Vec<Section>) -> anyhow::Result<Document> {
    let mut source = decrypted_source(outcome)?;
    let mut frames = StoreSink::for_charts(&source);
    let mut report = PageReportSink::new(web_report::PageSettings::with_privacy(Privacy::Strict));
    Pipeline::new(&mut source).frames_to(&mut frames).records_to(&mut report).run()?;
    let mut page = web_report::document(
        &report.into_report(),
        &frames.store(),
        web_report::PageSettings::with_privacy(Privacy::Strict),
    )?;
    page.title = "Lab run, as the client captured it".into();
    // The findings are the report's first section.
    let after_findings = page.sections.len().min(1);
    page.sections.splice(after_findings..after_findings, truth);
    Ok(page)
}
