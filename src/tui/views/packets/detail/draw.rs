//! Lays out and draws the selected frame's tree and bytes.

use std::ops::Range;

use ratatui::layout::Rect;

use super::{Detail, FRAME_NODE, WIRE_BUFFER, linked_frame};
use crate::fields::StackLayer;
use crate::tui::keys::Action;
use crate::tui::screen::{Cut, Line, Screen, span};
use crate::tui::theme::{self, ACCENT, BOLD, DIM, INVERSE, PLAIN};
use crate::tui::views::packets::hex::HexPane;
use crate::tui::views::packets::{BYTES, LIST, TREE, layer_bar};

/// The width of a hex pane with 16 bytes a row.
const WIDE_HEX: u16 = HexPane::columns_for(16);
/// The width of a hex pane with 8 bytes a row.
const NARROW_HEX: u16 = HexPane::columns_for(8);
/// The columns that the tree keeps before the bytes get any.
const MIN_TREE_COLUMNS: u16 = 38;
/// The columns that the tree keeps before the bytes get more than one narrow pane.
const ROOMY_TREE_COLUMNS: u16 = 52;
/// Two buffers go one above the other only in this many rows.
const ROWS_FOR_STACKED_BUFFERS: u16 = 14;

impl Detail {
    /// Draws the bar of layers, and under it the tree with the bytes at its right. Without room for both, the bytes
    /// take the tree's place while they have the focus.
    pub(crate) fn draw(&mut self, screen: &mut Screen, mut area: Rect, focus: usize, is_maximized: bool) {
        layer_bar::draw(screen, area.cut_top(1), &self.parts);
        let bytes_width = match self.width_beside_tree(area.width) {
            Some(width) if !is_maximized => width,
            _ if focus == BYTES => area.width,
            _ => 0,
        };
        let bytes_area = area.cut_right(bytes_width);
        if !area.is_empty() {
            self.draw_tree(screen, area, focus);
        }
        if !bytes_area.is_empty() {
            self.draw_buffers(screen, bytes_area, focus);
        }
    }

    /// The most of `columns` that the bytes can use beside the tree, if they fit there at all.
    fn width_beside_tree(&self, columns: u16) -> Option<u16> {
        let widths: &[u16] = if self.has_other_buffers() {
            &[2 * WIDE_HEX, 2 * NARROW_HEX, WIDE_HEX, NARROW_HEX]
        } else {
            &[WIDE_HEX, NARROW_HEX]
        };
        widths.iter().copied().find(|&width| {
            let tree_columns = if width > NARROW_HEX { ROOMY_TREE_COLUMNS } else { MIN_TREE_COLUMNS };
            width + tree_columns <= columns
        })
    }

    fn draw_tree(&mut self, screen: &mut Screen, mut area: Rect, focus: usize) {
        screen.on_click(area, Action::Pane(TREE));
        let visible = self.visible_nodes();
        // If the selected node is hidden, the cursor is on the closed node that holds it.
        self.tree_cursor.at = visible.partition_point(|&index| index <= self.node).saturating_sub(1);
        let shown = self.tree_cursor.visible_rows(visible.len(), area.height);
        self.tree_cursor.draw_scrollbar(screen, area.cut_right(1), visible.len());
        for (row, position) in area.rows().zip(shown) {
            let index = visible[position];
            screen.line(row, &self.tree_line(index));
            screen.on_click(row, Action::Pick(TREE, index));
            // From the list, a cursor that the user has not moved would only distract.
            let is_worth_marking = focus != LIST || index != FRAME_NODE;
            if position == self.tree_cursor.at && is_worth_marking {
                screen.select(row, focus == TREE);
            }
        }
    }

    /// A node's line in the tree. A field that has no bytes of its own is dim.
    fn tree_line(&self, index: usize) -> Line {
        let node = &self.tree.nodes[index];
        let fold_sign = match self.tree.descendants(index) {
            [] => ' ',
            _ if self.is_open(index) => '▾',
            _ => '▸',
        };
        let style = match node.depth {
            0 if index == FRAME_NODE => BOLD,
            0 => theme::layer(self.role(node)).bold(),
            _ if node.range.is_empty() => DIM,
            _ => PLAIN,
        };
        let indent = "  ".repeat(node.depth.into());
        vec![span(DIM, format!(" {indent}{fold_sign} ")), span(style, node.text.clone())]
    }

    /// Draws the frame's own bytes with another buffer beside or under them, or only the selected buffer.
    fn draw_buffers(&mut self, screen: &mut Screen, mut area: Rect, focus: usize) {
        let fits_side_by_side = area.width >= 2 * NARROW_HEX;
        let fits_two = fits_side_by_side || area.height >= ROWS_FOR_STACKED_BUFFERS;
        if !self.has_other_buffers() || !fits_two {
            return self.draw_buffer(screen, area, self.buffer, focus);
        }
        let wire_area =
            if fits_side_by_side { area.cut_left(area.width / 2) } else { area.cut_top(area.height / 2) };
        // Unless another is selected, the last buffer is shown: it has the innermost protocol.
        let other = if self.buffer == WIRE_BUFFER { self.tree.buffers.len() - 1 } else { self.buffer };
        self.draw_buffer(screen, wire_area, WIRE_BUFFER, focus);
        self.draw_buffer(screen, area, other, focus);
    }

    /// The bytes of a buffer to highlight: a search's match while the list has the focus, or else the selected field.
    fn highlighted_range(&self, buffer: usize, focus: usize) -> Range<usize> {
        if let Some(found) = &self.needle_match
            && found.buffer == buffer
            && focus == LIST
        {
            return found.range.clone();
        }
        match self.tree.nodes.get(self.node) {
            Some(node) if node.buffer == buffer && self.node != FRAME_NODE => node.range.clone(),
            _ => 0..0,
        }
    }

    fn draw_buffer(&mut self, screen: &mut Screen, mut area: Rect, index: usize, focus: usize) {
        let Some(buffer) = self.tree.buffers.get(index) else { return };
        let is_selected = index == self.buffer;
        let has_focus = is_selected && focus == BYTES;
        if self.has_other_buffers() {
            screen.heading(&mut area, buffer.name, &format!("{} bytes", buffer.bytes.len()), has_focus);
        }
        let highlighted = self.highlighted_range(index, focus);
        let parts = if index == WIRE_BUFFER { &self.parts[..] } else { &[] };
        let style_at = |offset: usize| {
            if has_focus && offset == self.byte {
                return BOLD.patch(INVERSE).underlined();
            }
            let part = parts.iter().find(|part| part.range.contains(&offset));
            let style = theme::layer(part.map_or(StackLayer::Payload, |part| part.layer));
            if highlighted.contains(&offset) { style.patch(INVERSE) } else { style }
        };
        let visible_offset = if is_selected { self.byte } else { 0 };
        let pane = if index == WIRE_BUFFER { &mut self.wire_pane } else { &mut self.other_pane };
        pane.draw(screen, area, BYTES + index, &buffer.bytes, visible_offset, style_at);
    }

    /// The footer's line: the selected field's name and what it means.
    pub(crate) fn field_meaning(&self, focus: usize) -> Line {
        let Some(node) = self.tree.nodes.get(self.node) else { return Line::new() };
        let offset = if focus == BYTES { format!("byte {} · ", self.byte) } else { String::new() };
        let link_hint = if linked_frame(node).is_some() { " Enter goes there." } else { "" };
        vec![
            span(DIM, offset),
            span(ACCENT, format!("{}  ", node.field.name)),
            span(PLAIN, format!("{}{link_hint}", self.tree.meaning_of(node))),
        ]
    }
}
