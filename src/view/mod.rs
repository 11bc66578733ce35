//! What to show, as plain data: documents, tables and diagrams.
//!
//! A view is built once and says nothing of how it looks. The `render` and `tui` modules draw it. Its text may come
//! from a packet or a lab file, so whatever draws it must escape it.

mod bars;
mod cell;
mod chart;
mod column;
mod diagram;
mod document;
mod frame_link;
mod ladder;
mod layers;
mod prose;
mod table;
mod waterfall;

pub(crate) use self::bars::{
    Bar, CutRow, Cuts, FlightMap, FlightRow, SegmentBox, SegmentKind, Share, StackedBars,
};
pub(crate) use self::cell::{Cell, SortKey, Tone, UNKNOWN, Value, frame_list, or_unknown};
pub(crate) use self::chart::{Chart, ChartLayer, Hue, Point, Series, Shape, Viewport, default_axis_title};
pub(crate) use self::column::{Column, ColumnDef, Row, Tabulated};
pub(crate) use self::diagram::{Diagram, FrameLayers};
pub(crate) use self::document::{Block, Document, Figure, FindingCard, Section, Spacing};
pub(crate) use self::frame_link::{CaptureId, FrameLink};
pub(crate) use self::ladder::{Arrow, ArrowKind, Ladder, Rung};
pub(crate) use self::layers::{FrameAnatomy, LayerBox, LayerField, LayerName, LayerRole};
pub(crate) use self::prose::{Inline, Prose};
pub(crate) use self::table::{Fit, Heading, Table};
pub(crate) use self::waterfall::{Phase, Waterfall};
