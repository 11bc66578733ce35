//! The drawings that a document can hold.

use std::fmt;
use std::sync::Arc;

use anstyle::Style;

use super::{Block, CaptureId, Chart, Cuts, FlightMap, FrameAnatomy, Ladder, Share, StackedBars, Waterfall};
use crate::base::units::FrameNo;

/// A drawing. Every renderer draws every kind.
#[derive(Clone, Debug)]
pub(crate) enum Diagram {
    Chart(Chart),
    Ladder(Ladder),
    Waterfall(Waterfall),
    Bars(StackedBars),
    Cuts(Cuts),
    /// The shares into which a whole is divided.
    Shares(Vec<Share>),
    Flights(FlightMap),
    Layers(FrameLayers),
}

impl From<Diagram> for Block {
    fn from(diagram: Diagram) -> Block {
        Block::Diagram(diagram)
    }
}

impl From<Waterfall> for Block {
    fn from(waterfall: Waterfall) -> Block {
        Block::Diagram(Diagram::Waterfall(waterfall))
    }
}

/// A line of text in runs that each have a style.
pub(crate) type StyledLine = Vec<(Style, String)>;

/// One frame taken apart layer by layer.
#[derive(Clone)]
pub(crate) struct FrameLayers {
    pub frame: FrameNo,
    /// The capture that the frame is in.
    pub capture: CaptureId,
    pub anatomy: FrameAnatomy,
    /// Gives what `wirelab explain` prints for the frame in a terminal of the given width.
    pub explain: Arc<dyn Fn(usize) -> Vec<StyledLine> + Send + Sync>,
}

impl fmt::Debug for FrameLayers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FrameLayers").field("frame", &self.frame).finish_non_exhaustive()
    }
}
