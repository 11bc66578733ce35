//! A document: a title, and sections made of blocks.

use std::fmt::Display;

use super::{Cell, Diagram, Prose, Table, Tone};
use crate::base::units::{FlowId, FrameNo, TimeDelta};

/// A whole report, lesson or worksheet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    /// What the document is about.
    pub title: Prose,
    /// A second line of the title, for a document about two things.
    pub subtitle: Option<Prose>,
    /// What stands between the title and the first section.
    pub lead: Vec<Block>,
    /// The sections, in order.
    pub sections: Vec<Section>,
}

/// Whether a terminal shows an empty line between a section's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spacing {
    /// No empty lines, for a report that should fit one screen.
    #[default]
    Compact,
    /// An empty line after each block, for text that is read from start to end.
    Loose,
}

/// A part of a document, with an entry in its list of contents.
#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    /// The target of links to it, which must be unique in its document.
    pub anchor: String,
    /// Its heading. With an empty title it has none.
    pub title: String,
    /// A few words beside the title, such as "the 5 largest of 1,200".
    pub note: String,
    /// Its content, in order.
    pub blocks: Vec<Block>,
    /// Whether a terminal sets the blocks apart.
    pub spacing: Spacing,
}

impl Section {
    /// A compact section with no note, whose anchor is made from its title.
    pub(crate) fn new(title: impl Into<String>, blocks: Vec<Block>) -> Section {
        let title = title.into();
        let anchor = title.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Section { anchor, title, blocks, ..Section::default() }
    }

    /// The section that details one flow. Mentions of the flow elsewhere in the document link to it.
    pub(crate) fn of_flow(flow: FlowId, blocks: Vec<Block>) -> Section {
        Section { anchor: Section::flow_anchor(flow), ..Section::new(format!("Flow {flow}"), blocks) }
    }

    /// The anchor of the section that details `flow`.
    pub(crate) fn flow_anchor(flow: FlowId) -> String {
        format!("flow-{flow}")
    }

    /// Puts a few words beside the title.
    pub(crate) fn with_note(self, note: impl Display) -> Section {
        Section { note: note.to_string(), ..self }
    }

    /// Sets the blocks apart with empty lines in a terminal.
    pub(crate) fn loose(self) -> Section {
        Section { spacing: Spacing::Loose, ..self }
    }
}

/// One item of a section.
#[derive(Clone, Debug)]
pub(crate) enum Block {
    /// A heading inside a section.
    Heading {
        /// The heading itself.
        title: String,
        /// A few words beside it.
        note: String,
    },
    /// Running text.
    Paragraph(Tone, Prose),
    /// A paragraph that must not be missed, such as a verdict or a caveat.
    Notice(Tone, Prose),
    /// Something that the analysis found, with its evidence.
    Finding(FindingCard),
    /// Items with bullets.
    List(Vec<Prose>),
    /// Items with numbers.
    Numbered {
        /// The number of the first.
        first: u64,
        /// The items, in order.
        items: Vec<Prose>,
    },
    /// Lines that keep their shape, such as commands or their output.
    Code(String),
    /// Blocks that are set apart from those around them, such as the answer under a question.
    Quote(Vec<Block>),
    /// Values that each have a label.
    Figures(Vec<Figure>),
    /// Rows and columns.
    Table(Table),
    /// A chart, ladder, waterfall or other drawing.
    Diagram(Diagram),
    /// A series as one line of small bars.
    Sparkline {
        /// The values, evenly spaced in time.
        values: Vec<f64>,
        /// With more values than this, each bar is the mean of several.
        max_bars: usize,
        /// A few words after the bars.
        caption: String,
    },
    /// An empty line in a terminal. Other outputs set all blocks apart anyway.
    Gap,
}

impl Block {
    /// A heading inside a section, with a few words beside it.
    pub(crate) fn heading(title: impl Into<String>, note: impl Display) -> Block {
        Block::Heading { title: title.into(), note: note.to_string() }
    }

    /// An ordinary paragraph.
    pub(crate) fn paragraph(text: impl Into<Prose>) -> Block {
        Block::Paragraph(Tone::Plain, text.into())
    }

    /// A paragraph that matters less than those around it.
    pub(crate) fn aside(text: impl Into<Prose>) -> Block {
        Block::Paragraph(Tone::Dim, text.into())
    }
}

/// A value with its label.
#[derive(Clone, Debug)]
pub(crate) struct Figure {
    /// What the value is.
    pub label: String,
    /// The value. A figure whose value has no text is left out.
    pub value: Cell,
}

impl Figure {
    /// Labels a value.
    pub(crate) fn new(label: impl Into<String>, value: impl Into<Cell>) -> Figure {
        Figure { label: label.into(), value: value.into() }
    }
}

/// Something that the analysis found, as it is shown.
#[derive(Clone, Debug)]
pub(crate) struct FindingCard {
    /// [`Tone::Bad`] for an error, [`Tone::Warning`] for a warning, and any other for a note.
    pub tone: Tone,
    /// What kind of thing was found.
    pub title: &'static str,
    /// Where its cause lies, such as "on the path", if that is known.
    pub blame: Option<&'static str>,
    /// When it was seen, such as "from 10.0 s to 25.0 s", where that is worth saying.
    pub when: Option<String>,
    /// The time that it wasted, where that is known.
    pub cost: Option<TimeDelta>,
    /// What happened, in a sentence or two.
    pub text: String,
    /// What to try next.
    pub advice: Option<Prose>,
    /// The frames that show it.
    pub frames: Vec<FrameNo>,
    /// The flows that it affected.
    pub flows: Vec<FlowId>,
}

impl FindingCard {
    /// The sign that stands for its severity in a terminal, where there may be no colour.
    pub(crate) fn sign(&self) -> char {
        match self.tone {
            Tone::Bad => 'x',
            Tone::Warning => '!',
            _ => 'i',
        }
    }

    /// Its severity in a word.
    pub(crate) fn severity(&self) -> &'static str {
        match self.tone {
            Tone::Bad => "Error",
            Tone::Warning => "Warning",
            _ => "Note",
        }
    }
}
