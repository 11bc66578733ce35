//! A ladder: frames as arrows between two lines, with time running down.

use super::axis::axis_paint;
use super::canvas::{Canvas, Paint, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, listed};
use crate::base::text::counted;
use crate::view::{Arrow, ArrowKind, Hue, Ladder, Rung};

const FRAME_HEADING: &str = "Frame";
const TIME_HEADING: &str = "Time (ms)";
const GAP: f64 = 10.0;
/// A longer remark takes more lines.
const WIDEST_REMARK: f64 = 150.0;
const HEAD_LENGTH: f64 = 9.0;
/// How far across a lost frame gets.
const LOST_AT: f64 = 0.8;

/// The ways in which an arrow is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    FromClient,
    FromServer,
    Troubled,
    Lost,
}

impl Look {
    const ALL: [Look; 4] = [Look::FromClient, Look::FromServer, Look::Troubled, Look::Lost];

    fn of(arrow: &Arrow) -> Look {
        match arrow.kind {
            _ if arrow.is_lost => Look::Lost,
            ArrowKind::Warning | ArrowKind::Error => Look::Troubled,
            _ if arrow.from_client => Look::FromClient,
            _ => Look::FromServer,
        }
    }

    fn color(self) -> Color {
        match self {
            Look::FromClient => Hue::Blue.into(),
            Look::FromServer => Hue::Teal.into(),
            Look::Troubled => Hue::Orange.into(),
            Look::Lost => Hue::Red.into(),
        }
    }

    fn paint(self) -> Paint {
        if self == Look::Lost { Paint::Dashed(self.color(), 1.5) } else { Paint::Stroke(self.color(), 1.5) }
    }

    fn label(self) -> &'static str {
        match self {
            Look::FromClient => "Towards the server",
            Look::FromServer => "Towards the client",
            Look::Troubled => "A sign of trouble",
            Look::Lost => "Lost on the way",
        }
    }
}

/// The x of each column.
struct Columns {
    /// The right edge of the frames' numbers.
    frame: f64,
    /// The right edge of their times.
    time: f64,
    client: f64,
    server: f64,
}

fn time_of(arrow: &Arrow) -> String {
    format!("{:.2}", arrow.time.as_millis())
}

fn number_of(arrow: &Arrow) -> String {
    arrow.frame.map(|frame| frame.to_string()).unwrap_or_default()
}

fn remark_lines(arrow: &Arrow) -> Vec<String> {
    Font::NOTE.wrap(&arrow.remarks().join(", "), WIDEST_REMARK)
}

/// `None` for a ladder without arrows.
pub(super) fn draw(ladder: &Ladder) -> Option<Drawing> {
    let mut arrows = Vec::new();
    for rung in &ladder.rungs {
        if let Rung::Arrow(arrow) = rung {
            arrows.push(arrow);
        }
    }
    if arrows.is_empty() {
        return None;
    }
    let columns = Columns::for_arrows(&arrows);

    let mut canvas = Canvas::default();
    columns.headings(&mut canvas, ladder);
    let top = canvas.bottom;
    for rung in &ladder.rungs {
        match rung {
            Rung::Arrow(arrow) => columns.arrow(&mut canvas, arrow),
            Rung::Omitted(frames) => {
                let text = format!("… {} not shown …", counted(*frames as u64, "frame"));
                let middle = (columns.client + columns.server) / 2.0;
                canvas.text((middle, canvas.bottom + GAP), Font::NOTE.centred(), &text);
                canvas.bottom += Font::NOTE.line_height() + GAP;
            }
        }
    }
    canvas.bottom += GAP;
    let sides = [columns.client, columns.server].map(|x| [(x, top), (x, canvas.bottom)]);
    canvas.strokes(sides, axis_paint());

    let looks = Look::ALL.into_iter().filter(|&look| arrows.iter().any(|arrow| Look::of(arrow) == look));
    legend(&mut canvas, looks.map(|look| (Sample::Line(look.paint()), look.label())));

    let [client, server] = ladder.headings();
    let in_words = |arrow: &&Arrow| format!("{}{}", arrow.label, if arrow.is_lost { " (lost)" } else { "" });
    Some(Drawing {
        kind: "ladder",
        title: String::new(),
        captions: vec!["Each arrow is a frame. Time runs downwards, and is not to scale.".to_owned()],
        description: format!(
            "Frames between the {client} and the {server}: {}.",
            listed(arrows.iter().map(in_words))
        ),
        canvas,
    })
}

impl Columns {
    fn for_arrows(arrows: &[&Arrow]) -> Columns {
        let width = |heading, text_of: fn(&Arrow) -> String| {
            Font::SMALL.widest(arrows.iter().map(|arrow| text_of(arrow))).max(Font::SMALL.width(heading))
        };
        let frame = width(FRAME_HEADING, number_of);
        let time = frame + GAP + width(TIME_HEADING, time_of);
        let remarks_width = Font::NOTE.widest(arrows.iter().flat_map(|arrow| remark_lines(arrow)));
        Columns { frame, time, client: time + GAP, server: WIDTH - remarks_width - GAP }
    }

    fn headings(&self, canvas: &mut Canvas, ladder: &Ladder) {
        let font = Font::BODY.bold();
        let [client, server] =
            ladder.headings().map(|text| font.wrap(&text, (self.server - self.client - GAP) / 2.0));
        canvas.text((self.frame, 1.0), Font::NOTE.flush_right(), FRAME_HEADING);
        canvas.text((self.time, 1.0), Font::NOTE.flush_right(), TIME_HEADING);
        canvas.lines((self.client, 0.0), font, &client);
        canvas.lines((self.server, 0.0), font.flush_right(), &server);
        canvas.bottom = font.height(&client).max(font.height(&server)) + 3.0;
    }

    /// Adds an arrow with its label above it, at its sender's side.
    fn arrow(&self, canvas: &mut Canvas, arrow: &Arrow) {
        let look = Look::of(arrow);
        let font = Font::SMALL.colored(look.color());
        let (from, to) =
            if arrow.from_client { (self.client, self.server) } else { (self.server, self.client) };
        let forwards = (to - from).signum();
        let tip = if arrow.is_lost { from + (to - from) * LOST_AT } else { to };

        let label = font.wrap(&arrow.label, (tip - from).abs() - GAP - HEAD_LENGTH);
        let remarks = remark_lines(arrow);
        let text_height = font.height(&label).max(font.height(&remarks)).max(font.line_height());
        let level = canvas.bottom + GAP + text_height;
        let label_font = if arrow.from_client { font } else { font.flush_right() };
        canvas.lines((from + forwards * GAP, level - font.height(&label) - 1.0), label_font, &label);

        // The last line of what stands beside the arrow is level with it.
        let beside = level - font.line_height() / 2.0;
        canvas.text((self.frame, beside), Font::SMALL.flush_right(), &number_of(arrow));
        canvas.text((self.time, beside), Font::SMALL.flush_right(), &time_of(arrow));
        let remarks_top = beside + font.line_height() - font.height(&remarks);
        canvas.lines((self.server + GAP, remarks_top), Font::NOTE, &remarks);

        let neck = tip - forwards * HEAD_LENGTH;
        canvas.line(&[(from, level), (neck, level)], look.paint());
        if arrow.is_lost {
            canvas.crosses(&[(tip, level)], look.color());
        } else {
            canvas.polygon(
                &[(tip, level), (neck, level - 4.0), (neck, level + 4.0)],
                Paint::Solid(look.color()),
            );
        }
        canvas.bottom = level + 2.0;
    }
}
