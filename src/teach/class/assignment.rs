//! Runs a lab for one student, and makes their capture, their questions and their key.

use std::sync::Arc;

use anyhow::{Context, bail};
use fastrand::Rng;

use super::key::{KEY_VERSION, Key};
use super::variation::{Aspect, vary};
use super::{Student, sheet};
use crate::capture::{CaptureWriter, FileFormat, Source};
use crate::lab::{self, RunOutcome, StepResult, Task};
use crate::render::markdown;
use crate::teach::lesson::{AnalyzedRun, Lab, NamedPlan};
use crate::teach::worksheet::{
    Focus, Part, Topic, Worksheet, is_timed_beside_sender, key_entries, question_sections,
};
use crate::view::{Block, Document, Prose};

pub(super) const CAPTURE_FILE: &str = "capture.pcapng";

/// The worksheet's questions to which a lab gives everyone the same answer, or nearly. They could be copied.
const ALIKE_FOR_EVERYONE: &[&str] = &[
    "eth.type",
    "eth.header_bytes",
    "arp.request_destination",
    "arp.reply_frame",
    "ip.ttl",
    "ip.protocol",
    "ip.is_fragment",
    "icmp.request_type",
    "icmp.error_type",
    "icmp.error_code",
    "udp.destination_port",
    "dhcp.lease_time",
    "dhcp.subnet_mask",
    "dns.name",
    "dns.type",
    "dns.response_frame",
    "dns.rcode",
    "dns.answer_count",
    "dns.ttl",
    "tcp.server_port",
    "tcp.sack",
    "tcp.server_window_scale",
    "tcp.rtt.is_whole_path",
    "tcp.window_stall",
    "tcp.closer",
    "tcp.closing_flag",
    "http.method",
    "http.host",
    "http.status",
    "http.content_type",
    "tls.suite_count",
    "tls.suite",
    "tls.server_name",
];

/// What a class is set.
pub(crate) struct Assignment<'a> {
    pub lab: &'a Lab,
    /// The lab's first run.
    pub plan: NamedPlan,
    pub kept: Vec<Aspect>,
    /// If there are any, the worksheet's questions are on these alone.
    pub topics: Vec<Topic>,
    /// Also ask what has the same answer for everyone.
    pub has_all_questions: bool,
    /// Put the TLS secrets in each capture, so that students can read inside TLS.
    pub has_tls_keys: bool,
}

/// All that is made for one student.
pub(crate) struct Handout {
    pub(super) capture: Vec<u8>,
    /// In Markdown.
    pub(super) questions: String,
    /// The questions with their answers, in Markdown.
    pub(super) answers: String,
    pub(super) key: Key,
}

impl Assignment<'_> {
    /// Runs the lab for the student at `position` in the class. This blocks until the run is over.
    pub(crate) fn hand_out(&self, student: &Student, position: usize) -> anyhow::Result<Handout> {
        // Nothing that a student can see decides these numbers, and nothing keeps them.
        let mut random = Rng::new();
        let plan = vary(&self.plan.plan, &self.kept, &mut random)?;
        let outcome = lab::run(&plan, Task::StepsOnly)?;
        self.check_steps(&outcome)?;

        let capture = self.capture_of(&outcome)?;
        let mut parts = self.worksheet_parts(&capture)?;
        let runs: Arc<[AnalyzedRun]> =
            [AnalyzedRun::new(NamedPlan { plan, ..self.plan.clone() }, outcome)?].into();
        let own_questions = self.lab.questions(&runs)?;
        if !own_questions.is_empty() {
            parts.push(Part { title: "This lab", questions: own_questions });
        }
        if parts.is_empty() {
            bail!("the lab's first run has nothing to ask about: give it traffic, or leave out --topic");
        }

        let key = Key {
            version: KEY_VERSION,
            lab: self.lab.title().to_owned(),
            student: student.clone(),
            position,
            sheet: sheet::new_code(&mut random),
            questions: key_entries(&parts),
        };
        let questions = self.markdown(student, &parts, false);
        Ok(Handout { capture, questions, answers: self.markdown(student, &parts, true), key })
    }

    /// A student whose step failed would get a capture that lacks what the others are asked about.
    fn check_steps(&self, outcome: &RunOutcome) -> anyhow::Result<()> {
        for (name, step) in self.plan.step_names.iter().zip(&outcome.truth.steps) {
            if let StepResult::Failed(cause) = &step.result {
                bail!("the step {name} failed ({cause}). Make the link better, or lower --jobs");
            }
        }
        Ok(())
    }

    /// The client's capture, as a file has it.
    fn capture_of(&self, outcome: &RunOutcome) -> anyhow::Result<Vec<u8>> {
        let (_, capture) = outcome.captures().next().context("the run has no capture")?;
        let mut writer = CaptureWriter::new(Vec::new(), FileFormat::PcapNg);
        if self.has_tls_keys && !outcome.key_log.is_empty() {
            writer.write_tls_secrets(outcome.key_log.as_bytes())?;
        }
        for frame in capture.frames() {
            writer.write(&frame)?;
        }
        Ok(writer.finish()?)
    }

    fn worksheet_parts(&self, capture: &[u8]) -> anyhow::Result<Vec<Part>> {
        // A lab has no background traffic, so everything in it is asked about.
        let topics = if self.topics.is_empty() { Topic::all().to_vec() } else { self.topics.clone() };
        let mut source = Source::from_bytes(CAPTURE_FILE, capture.to_vec().into())?;
        let mut parts = Worksheet::of(&mut source, Some(&Focus { flow: None, topics }), |_| {})?.parts;
        for Part { questions, .. } in &mut parts {
            // Beside the receiver, the samples are a few microseconds, and teach nothing of round trips.
            if !is_timed_beside_sender(questions) {
                questions.retain(|question| !question.id.starts_with("tcp.rtt."));
            }
            if !self.has_all_questions {
                questions.retain(|question| !ALIKE_FOR_EVERYONE.contains(&question.id.as_str()));
            }
        }
        parts.retain(|part| !part.questions.is_empty());
        Ok(parts)
    }

    fn markdown(&self, student: &Student, parts: &[Part], with_answers: bool) -> String {
        let instructions = [
            format!(
                "The questions are about `{CAPTURE_FILE}`, which was taken at the client. Open it with `wirelab \
                 {CAPTURE_FILE}` or with Wireshark. It is yours alone: your classmates' have other numbers."
            ),
            format!(
                "Write each answer in the last column of `{}`, in the row with the question's id, and hand that file \
                 in as CSV. A number with no unit is taken to be in the unit that follows its question. Give times to \
                 at least three figures, and sizes exactly.",
                sheet::SHEET_FILE
            ),
        ];
        let label = if with_answers { "Answers for " } else { "Questions for " };
        let mut document = Document {
            title: self.lab.title().into(),
            subtitle: Some(Prose::from(label).code(&student.id)),
            lead: Vec::new(),
            sections: question_sections(parts, with_answers),
        };
        if !with_answers {
            document.lead = instructions.map(|text| Block::paragraph(Prose::with_backticks(&text))).into();
        }
        markdown::document(&document)
    }
}

/// How alike the answers of a class are.
pub(crate) struct Likeness {
    pub fewest_questions: usize,
    pub most_questions: usize,
    /// The share of answers that are right on a sheet which is copied from the next student's key. `None` for a class
    /// of one.
    pub copied_share: Option<f64>,
}

impl Likeness {
    pub(crate) fn of(keys: &[Key]) -> Likeness {
        let counts = || keys.iter().map(|key| key.questions.len());
        let mut right = 0;
        for (key, neighbour) in keys.iter().zip(keys.iter().cycle().skip(1)) {
            for question in &key.questions {
                let copied = neighbour.questions.iter().find(|other| other.asked.id == question.asked.id);
                right += usize::from(
                    copied.is_some_and(|other| question.answer.mark(&other.answer.to_string()).is_right()),
                );
            }
        }
        Likeness {
            fewest_questions: counts().min().unwrap_or(0),
            most_questions: counts().max().unwrap_or(0),
            copied_share: (keys.len() > 1).then(|| right as f64 / counts().sum::<usize>() as f64),
        }
    }
}
