//! A ladder in characters.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{counted, printable, shorten};
use crate::render::page::{ACCENT, BAD, DIM, PLAIN, Page, StyledText, styled};
use crate::view::{Arrow, FrameLink, Ladder, Rung};

/// The least columns for a frame's number and for its time, which stand before the lane.
const FRAME_COLUMNS: usize = 5;
const TIME_COLUMNS: usize = 8;
/// The lane is where the arrows run, from the client's line to the server's.
const NARROWEST_LANE: usize = 16;
const WIDEST_LANE: usize = 76;
/// Up to this width, a lane's heading has only the two roles.
const LANE_FOR_ROLES_ONLY: usize = 30;

/// Draws a line for each rung, under a line that names the two sides.
pub(crate) fn draw(page: &mut Page, ladder: &Ladder) {
    let mut frame_columns = FRAME_COLUMNS;
    let mut time_columns = TIME_COLUMNS;
    for rung in &ladder.rungs {
        if let Rung::Arrow(arrow) = rung {
            frame_columns = frame_columns.max(frame_text(arrow).len());
            time_columns = time_columns.max(time_text(arrow).len());
        }
    }
    let margin = |frame: &str, time: &str| format!("  {frame:>frame_columns$} {time:>time_columns$}  ");
    let margin_headings = margin("Frame", "ms");

    let lane = page.width.saturating_sub(margin_headings.len()).clamp(NARROWEST_LANE, WIDEST_LANE);
    let [client, server] =
        if lane > LANE_FOR_ROLES_ONLY { ladder.headings() } else { Ladder::ROLES.map(str::to_owned) };
    let rest = lane.saturating_sub(client.width()).max(server.width() + 1);
    page.line([styled(DIM, format!("{margin_headings}{client}{server:>rest$}"))]);
    for (number, rung) in (1..).zip(&ladder.rungs) {
        match rung {
            Rung::Arrow(arrow) => {
                let mut frame = StyledText::from(frame_text(arrow));
                if let Some(number) = arrow.frame {
                    frame = frame.linked_to(FrameLink { capture: ladder.capture, frame: number });
                }
                let padding = format!("  {}", " ".repeat(frame_columns - frame.width()));
                let time = format!(" {:>time_columns$}  ", time_text(arrow));
                let arrow = styled(arrow_style(arrow), arrow_text(arrow, lane));
                page.line([padding.into(), frame, time.into(), arrow]);
            }
            Rung::Omitted(frames) => {
                let text = if number == ladder.rungs.len() {
                    format!("and {}", counted(*frames as u64, "more frame"))
                } else {
                    format!("{} not shown", counted(*frames as u64, "frame"))
                };
                page.line([styled(DIM, format!("{}┊ {text}", margin("", "")))]);
            }
        }
    }
}

fn frame_text(arrow: &Arrow) -> String {
    arrow.frame.map(|frame| frame.to_string()).unwrap_or_default()
}

fn time_text(arrow: &Arrow) -> String {
    format!("{:.1}", arrow.time.as_millis())
}

fn arrow_style(arrow: &Arrow) -> Style {
    if arrow.is_lost {
        BAD
    } else if arrow.from_client {
        ACCENT
    } else {
        PLAIN
    }
}

/// The arrow across a lane, with its label at the sender's end. A lost frame's stops short at a cross.
fn arrow_text(arrow: &Arrow, lane: usize) -> String {
    /// The columns of an arrow's tail, `├─ `, and of the space after its label.
    const TAIL_COLUMNS: usize = 4;
    let head = match (arrow.from_client, arrow.is_lost) {
        (true, false) => "▶│",
        (true, true) => "✗   │",
        (false, false) => "│◀",
        (false, true) => "│   ✗",
    };
    let room = lane.saturating_sub(TAIL_COLUMNS + head.width());
    // At least one column of the shaft shows. Where the text is too long, the label gives way before the remarks.
    let text_room = room.saturating_sub(1);
    let remarks: String = arrow.remarks().iter().map(|remark| format!(", {remark}")).collect();
    let label_room = text_room.saturating_sub(remarks.width()).max(text_room / 2);
    let label = format!("{}{remarks}", shorten(&printable(&arrow.label), label_room));
    let label = shorten(&label, text_room).into_owned();
    let shaft = "─".repeat(room.saturating_sub(label.width()));
    if arrow.from_client {
        format!("├─ {label} {shaft}{head}")
    } else {
        format!("{head}{shaft} {label} ─┤")
    }
}
