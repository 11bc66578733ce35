//! Prints the trees of stored frames on several threads, since making a tree's text takes far longer than the analysis.
//!
//! The frames are dealt to the threads in *stretches*, and their text is printed in the frames' order. So the output is
//! the same on any number of cores.

use std::io::Write;
use std::num::NonZero;
use std::ops::{ControlFlow, Range};
use std::sync::mpsc::{self, SyncSender};
use std::{mem, thread};

use super::Listing;
use crate::fields::filter::Filter;
use crate::store::Store;

/// More threads than this would only wait for the one that prints.
const MAX_THREADS: usize = 4;
const STRETCH_FRAMES: u32 = 256;
/// A thread passes its text on at this size, so that frames with huge trees do not pile up.
const PIECE_BYTES: usize = 128 << 10;
/// A thread may be this many pieces ahead of the printing, which is room for a usual stretch.
const PIECES_AHEAD: usize = 16;

/// The text of some frames of one stretch.
struct Piece {
    text: Vec<u8>,
    ends_stretch: bool,
}

/// What one thread needs to make the text of its stretches.
struct Formatter<'a> {
    store: &'a Store,
    filter: Option<Filter>,
    listing: Listing,
    pieces: SyncSender<anyhow::Result<Piece>>,
}

impl Formatter<'_> {
    /// Ends early once a frame cannot be read, or nobody takes its pieces.
    fn run(mut self, stretches: impl Iterator<Item = Range<u32>>) {
        for stretch in stretches {
            let mut text = Vec::new();
            let early_end = self.store.try_visit_range(stretch, |view| {
                if self.filter.as_mut().is_none_or(|filter| filter.matches(view)) {
                    // Writing to a `Vec` cannot fail.
                    let _ = self.listing.write(&mut text, view);
                }
                if text.len() >= PIECE_BYTES {
                    let piece = Piece {
                        text: mem::replace(&mut text, Vec::with_capacity(2 * PIECE_BYTES)),
                        ends_stretch: false,
                    };
                    if self.pieces.send(Ok(piece)).is_err() {
                        return ControlFlow::Break(());
                    }
                }
                ControlFlow::Continue(())
            });
            let last_piece = early_end.map(|_| Piece { text, ends_stretch: true });
            if self.pieces.send(last_piece.map_err(Into::into)).is_err() {
                return;
            }
        }
    }
}

/// Prints those of `frames` that pass `filter`. [`Listing::shows_trees`] must hold.
pub(crate) fn write_trees(
    listing: &mut Listing,
    out: &mut impl Write,
    store: &Store,
    frames: Range<u32>,
    filter: Option<&Filter>,
) -> anyhow::Result<()> {
    let end = frames.end;
    let stretches = frames
        .step_by(STRETCH_FRAMES as usize)
        .map(move |start| start..end.min(start.saturating_add(STRETCH_FRAMES)));
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let thread_count = cores.min(MAX_THREADS).min(stretches.len());
    thread::scope(|scope| {
        let mut receivers = Vec::new();
        for turn in 0..thread_count {
            let (pieces, receiver) = mpsc::sync_channel(PIECES_AHEAD);
            let formatter =
                Formatter { store, filter: filter.cloned(), listing: listing.for_parts(), pieces };
            let own_stretches = stretches.clone().skip(turn).step_by(thread_count);
            thread::Builder::new().spawn_scoped(scope, move || formatter.run(own_stretches))?;
            receivers.push(receiver);
        }
        for receiver in receivers.iter().cycle().take(stretches.len()) {
            for piece in receiver {
                let Piece { text, ends_stretch } = piece?;
                listing.write_part(out, &text)?;
                if ends_stretch {
                    break;
                }
            }
        }
        Ok(())
    })
}
