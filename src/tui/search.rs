//! Looks through the listed frames for bytes, or for TCP trouble.

use std::ops::Range;

use regex::bytes::Regex;

use super::capture::Capture;
use super::keys::Way;
use super::rows::{FrameSet, filter_in_parallel, frame_chunks};
use super::task::{Progress, Task, error_message};
use super::user_task::{TaskOutcome, UserTask, UserTaskKind};
use crate::base::units::FrameNo;
use crate::fields::AnnotatedFrame;
use crate::proto::Content;
use crate::store::{self, Store};
use crate::tcp::AnalysisFlags;

/// Bytes to look for.
#[derive(Clone)]
pub(crate) struct Needle {
    /// What the user typed.
    text: String,
    pattern: Regex,
}

/// A regular expression that matches exactly `bytes`.
fn escape(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect()
}

impl Needle {
    /// Matches `text` in either case, and also the bytes that it spells if it is hex: `16 03 01`, `de:ad`, `0x1603`.
    /// `None` if it is too long for a regular expression.
    pub(crate) fn new(text: &str) -> Option<Needle> {
        // `(?-u)` matches bytes rather than Unicode, and `(?i:…)` ignores case.
        let mut pattern = format!("(?-u)(?i:{})", escape(text.as_bytes()));
        let digits = text.trim_start_matches("0x").replace([' ', ':'], "");
        if let Ok(bytes) = data_encoding::HEXLOWER_PERMISSIVE.decode(digits.as_bytes())
            && !bytes.is_empty()
        {
            pattern = format!("{pattern}|{}", escape(&bytes));
        }
        Some(Needle { text: text.to_owned(), pattern: Regex::new(&pattern).ok()? })
    }

    /// The first match in `bytes`.
    pub(crate) fn find(&self, bytes: &[u8]) -> Option<Range<usize>> {
        self.pattern.find(bytes).map(|found| found.range())
    }

    /// Whether it is in a frame's own bytes, or in those that were decrypted or reassembled at that frame.
    fn is_in_frame(&self, view: AnnotatedFrame) -> bool {
        let is_in = |bytes: &[u8]| self.pattern.is_match(bytes);
        let is_in_message =
            |content: &Content| matches!(content, Content::Joined { bytes, .. } if is_in(bytes));
        is_in(view.frame.data)
            || view.annotations.of_each_packet().any(|annotations| {
                is_in(&annotations.plaintext.bytes)
                    || annotations.messages.iter().any(|message| is_in_message(&message.content))
                    || annotations.datagram.as_ref().is_some_and(|datagram| is_in(&datagram.bytes))
            })
    }
}

/// What a search looks for.
pub(crate) enum SearchTarget {
    Bytes(Needle),
    /// A segment that the TCP analysis flagged, such as a retransmission or a zero window.
    TcpTrouble,
}

impl SearchTarget {
    /// Those of `frames` that match, in order.
    fn matches(&self, store: &Store, mut frames: Vec<FrameNo>) -> Result<Vec<FrameNo>, store::Error> {
        match self {
            SearchTarget::Bytes(needle) => {
                filter_in_parallel(store, &frames, |view| needle.is_in_frame(view))
            }
            SearchTarget::TcpTrouble => {
                frames.retain(|&frame| {
                    store
                        .entry(frame)
                        .is_some_and(|entry| entry.analysis_flags.intersects(AnalysisFlags::TROUBLE))
                });
                Ok(frames)
            }
        }
    }
}

/// Starts to search `set`, beginning next to the frame `from` and wrapping round to it.
pub(crate) fn start(
    target: SearchTarget,
    set: FrameSet,
    from: FrameNo,
    way: Way,
    capture: &Capture,
) -> UserTask {
    let search = Search {
        target,
        set,
        from,
        way,
        store: capture.store().clone(),
        frames: capture.frames.clone(),
        is_whole_capture: capture.status.is_done,
    };
    let task = Task::start(move |progress| {
        search.run(progress).unwrap_or_else(|error| TaskOutcome::Failed(error_message(error)))
    });
    UserTask { kind: UserTaskKind::Search, task }
}

/// Everything that a search's thread needs.
struct Search {
    target: SearchTarget,
    set: FrameSet,
    from: FrameNo,
    way: Way,
    store: Store,
    /// The frames that were shown when the search began.
    frames: Range<u32>,
    /// No more frames will come than those.
    is_whole_capture: bool,
}

impl Search {
    fn run(&self, progress: &Progress) -> Result<TaskOutcome, store::Error> {
        let Range { start, end } = self.frames;
        // The frame `from` goes in the part that is searched last.
        let split = match self.way {
            Way::Forward => self.from.0.saturating_add(1),
            Way::Backward => self.from.0,
        };
        let split = split.clamp(start, end);
        let earlier = frame_chunks(start..split);
        let later = frame_chunks(split..end);
        let chunks_before_wrap = if self.way == Way::Forward { later.len() } else { earlier.len() };
        let chunks: Vec<_> = match self.way {
            Way::Forward => later.chain(earlier).collect(),
            Way::Backward => earlier.rev().chain(later.rev()).collect(),
        };

        for (index, chunk) in chunks.iter().enumerate() {
            if !progress.report(index, chunks.len()) {
                return Ok(TaskOutcome::Done("Search cancelled.".to_owned()));
            }
            let listed = self.set.find(&self.store, chunk.clone())?;
            let matches = self.target.matches(&self.store, listed)?;
            let nearest = if self.way == Way::Forward { matches.first() } else { matches.last() };
            if let Some(&frame) = nearest {
                return Ok(TaskOutcome::Found { frame, has_wrapped: index >= chunks_before_wrap });
            }
        }
        Ok(TaskOutcome::Done(self.no_match_message()))
    }

    fn no_match_message(&self) -> String {
        let so_far = if self.is_whole_capture { "" } else { " so far" };
        match &self.target {
            SearchTarget::Bytes(needle) => format!("No listed packet{so_far} holds “{}”.", needle.text),
            SearchTarget::TcpTrouble => format!("No listed packet{so_far} shows TCP trouble."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Needle;

    #[test]
    fn a_needle_is_text_in_either_case_or_exact_hex() {
        let find = |text, bytes: &[u8]| Needle::new(text).unwrap().find(bytes);
        assert_eq!(find("host: a.b", b"\xffHost: A.B"), Some(1..10));
        assert_eq!(find("a.b", b"axb"), None);
        assert_eq!(find("16 03 ff", b"..\x16\x03\xff"), Some(2..5));
        assert_eq!(find("0x41", b"aA"), Some(1..2));
        assert_eq!(find("日本", "は日本".as_bytes()), Some(3..9));
    }
}
