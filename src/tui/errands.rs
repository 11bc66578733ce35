//! Jobs that the user starts and waits for: looking for a frame, and saving.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::thread;

use regex::bytes::Regex;

use super::capture::{Capture, Handle, explain};
use super::job::{Job, Progress};
use super::keys::Way;
use super::rows::{IDLE, Scope, strides};
use crate::app::Content;
use crate::capture::CaptureFile;
use crate::fields::View;
use crate::flow::tcp::Marks;
use crate::store::{self, Store};
use crate::text::counted;
use crate::units::FrameNo;

pub enum Outcome {
    /// With whether the search went past an end of the list.
    Found(FrameNo, bool),
    Told(String),
    Failed(String),
}

pub struct Errand {
    pub job: Job<Outcome>,
    pub is_saving: bool,
}

/// Bytes to look for.
#[derive(Clone)]
pub struct Needle {
    text: String,
    pattern: Regex,
}

impl Needle {
    /// Text in either case, or the bytes that it spells if it is hex: `16 03 01`, `de:ad`, `0x1603`.
    pub fn new(text: &str) -> Option<Needle> {
        let exactly = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
        let digits = text.trim_start_matches("0x").replace([' ', ':'], "");
        let spelt = data_encoding::HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok();
        let or_spelt = spelt.filter(|bytes| !bytes.is_empty()).map(|bytes| format!("|{}", exactly(&bytes)));
        let pattern = format!("(?-u)(?i:{}){}", exactly(text.as_bytes()), or_spelt.unwrap_or_default());
        Some(Needle { text: text.to_owned(), pattern: Regex::new(&pattern).ok()? })
    }

    pub fn find(&self, bytes: &[u8]) -> Option<Range<usize>> {
        self.pattern.find(bytes).map(|found| found.range())
    }

    fn is_in(&self, view: View) -> bool {
        let joined = view.notes.messages.iter().filter_map(|message| match &message.content {
            Content::Joined { bytes, .. } => Some(&bytes[..]),
            _ => None,
        });
        let datagram = view.notes.datagram.iter().map(|datagram| &datagram.bytes[..]);
        [view.frame.data, &view.notes.plaintext.bytes]
            .into_iter()
            .chain(joined)
            .chain(datagram)
            .any(|bytes| self.pattern.is_match(bytes))
    }
}

pub enum Quarry {
    Bytes(Needle),
    Trouble,
}

impl Quarry {
    fn among(&self, store: &Store, mut frames: Vec<FrameNo>) -> Result<Vec<FrameNo>, store::Error> {
        let Quarry::Bytes(needle) = self else {
            frames.retain(|&frame| {
                store.entry(frame).is_some_and(|entry| entry.marks.intersects(Marks::TROUBLE))
            });
            return Ok(frames);
        };
        let mut found = Vec::new();
        store.read_each(&frames, |view| {
            found.extend(needle.is_in(view).then_some(view.notes.number));
            ControlFlow::<()>::Continue(())
        })?;
        Ok(found)
    }
}

/// Looks through `scope` from `from`, and round to it again.
pub fn seek(quarry: Quarry, mut scope: Scope, from: FrameNo, way: Way, capture: &Capture) -> Errand {
    let (store, Range { start, end }) = (capture.store().clone(), capture.frames.clone());
    let so_far = if capture.status.is_done { "" } else { " so far" };
    let split = from.0.saturating_add((way == Way::Forward).into()).clamp(start, end);
    let job = Job::start(move |progress| {
        let (before, after) = (strides(start..split), strides(split..end));
        let (unwrapped, order): (_, Vec<_>) = match way {
            Way::Forward => (after.len(), after.chain(before).collect()),
            Way::Backward => (before.len(), before.rev().chain(after.rev()).collect()),
        };
        for (index, stride) in order.iter().enumerate() {
            if !progress.reach(index, order.len()) {
                return Outcome::Told("Search cancelled.".to_owned());
            }
            match scope.find(&store, stride.clone()).and_then(|frames| quarry.among(&store, frames)) {
                Ok(found) => match if way == Way::Forward { found.first() } else { found.last() } {
                    Some(&frame) => return Outcome::Found(frame, index >= unwrapped),
                    None => continue,
                },
                Err(error) => return Outcome::Failed(explain(error)),
            }
        }
        Outcome::Told(match quarry {
            Quarry::Bytes(needle) => format!("No listed packet{so_far} holds “{}”.", needle.text),
            Quarry::Trouble => format!("No listed packet{so_far} shows TCP trouble."),
        })
    });
    Errand { job, is_saving: false }
}

/// `typed`, with `~/` as the shell would read it.
pub fn path_of(typed: &str) -> PathBuf {
    typed.strip_prefix("~/").zip(std::env::home_dir()).map_or(typed.into(), |(rest, home)| home.join(rest))
}

fn write(
    (path, replace): (&Path, bool),
    mut scope: Scope,
    shown: Option<Range<u32>>,
    capture: &Handle,
    progress: &Progress,
) -> anyhow::Result<String> {
    while shown.is_none() && !capture.status().is_done {
        anyhow::ensure!(!progress.is_cancelled(), "Nothing was saved.");
        thread::sleep(IDLE);
    }
    let (info, store) = (capture.status().info.clone(), &capture.store);
    let inputs: Vec<_> = info.names.iter().map(PathBuf::from).chain(["-".into()]).collect();
    let mut file = CaptureFile::create(path, replace, &inputs)?;
    file.describe(&info.interfaces);
    let (all, mut written, mut is_whole) = (strides(shown.unwrap_or_else(|| store.frames())), 0, true);
    let write_all = || -> anyhow::Result<()> {
        for (index, stride) in all.clone().enumerate() {
            if !progress.reach(index, all.len()) {
                is_whole = false;
                break;
            }
            let failure = store.read_each(&scope.find(store, stride.clone())?, |view| {
                written += 1;
                file.write(view.frame).err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
            })?;
            failure.map_or(Ok(()), Err)?;
            is_whole &= store.frames().start <= stride.start;
        }
        Ok(())
    };
    let outcome = { write_all }();
    outcome.and(file.finish().map_err(Into::into))?;
    let (packets, name) = (counted(written, "packet"), path.display());
    Ok(if is_whole {
        format!("Saved {packets} to {name}.")
    } else {
        format!("Saved only part of the list: {packets}, to {name}.")
    })
}

/// Saves all of a file's frames in `scope`, once it has been read, or those of live input that are shown now.
pub fn save(path: PathBuf, replace: bool, scope: Scope, capture: &Capture) -> Errand {
    let (shown, capture) =
        (capture.status.info.is_live.then(|| capture.frames.clone()), capture.handle.clone());
    let job = Job::start(move |progress| match write((&path, replace), scope, shown, &capture, progress) {
        Ok(words) => Outcome::Told(words),
        Err(error) => Outcome::Failed(explain(error)),
    });
    Errand { job, is_saving: true }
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
