//! The section of findings, with the verdict and what it rests on.

use crate::base::text::counted;
use crate::findings::{Finding, Severity};
use crate::report::{Report, words};
use crate::view::{Block, FindingCard, Prose, Section, Tone};

const TITLE: &str = "Findings";

/// The verdict, any doubts about the capture, at most `limit` findings about the traffic, and what was left unsaid.
pub(crate) fn section(report: &Report, limit: usize) -> Section {
    let verdict = report.verdict();
    let sentence =
        Prose::default().strong(format_args!("{}: ", verdict.word())).text(report.verdict_reason());
    let mut blocks = vec![Block::Notice(verdict.tone(), sentence)];

    let (of_capture, of_traffic): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|finding| finding.kind.is_about_capture());
    let (traits, doubts): (Vec<_>, Vec<_>) =
        of_capture.into_iter().partition(|finding| finding.kind.is_harmless_trait());
    let block = |finding| block(finding, report);
    blocks.extend(doubts.into_iter().map(block));
    blocks.extend(of_traffic.iter().copied().take(limit).map(block));
    if of_traffic.len() > limit {
        let left_out = counted((of_traffic.len() - limit) as u64, "lesser finding");
        blocks.push(Block::aside(format!("{left_out} in --json.")));
    }
    if let Some(unexplained) = &report.unexplained {
        blocks.push(Block::paragraph(unexplained.text.as_str()));
    }
    blocks.extend(report.checked_sentence().map(Block::aside));
    blocks.extend(report.unchecked_sentences().into_iter().map(Block::aside));
    if !traits.is_empty() {
        let titles: Vec<_> = traits.iter().map(|finding| finding.kind.title().to_lowercase()).collect();
        blocks.push(Block::aside(format!("Allowed for in the figures: {}.", titles.join(", "))));
    }
    Section::new(TITLE, blocks)
}

/// A finding in a document, where a mere note goes without advice to save room.
fn block(finding: &Finding, report: &Report) -> Block {
    let mut card = card(finding, words::when(finding, report));
    if finding.severity == Severity::Note {
        card.advice = None;
    }
    Block::Finding(card)
}

/// A finding in full, as it is shown.
pub(crate) fn card(finding: &Finding, when: Option<String>) -> FindingCard {
    let tone = match finding.severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Warning,
        Severity::Note => Tone::Accent,
    };
    FindingCard {
        tone,
        title: finding.kind.title(),
        blame: finding.blame.place(),
        when,
        cost: finding.cost,
        text: finding.text.clone(),
        advice: Some(Prose::with_backticks(finding.advice)),
        frames: finding.frames.clone(),
        flows: finding.flows.clone(),
    }
}
