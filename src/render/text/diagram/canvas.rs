//! The inside of a chart as a grid of characters, for text and for the UI.
//!
//! Lines are drawn in braille, whose characters are two dots wide and four high. The cost of drawing is one pass
//! over the visible points, plus the size of the grid.

use std::ops::Range;

use crate::render::page::upright_bar;
use crate::view::{ChartLayer, Hue, Point, Shape, Viewport};

const DOTS_ACROSS: i32 = 2;
const DOTS_DOWN: i32 = 4;
/// The braille character without dots. Each dot adds a bit to it.
const BRAILLE_BLANK: u32 = 0x2800;
/// The bit of each braille dot, by row and column.
const BRAILLE_BITS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
/// Block characters divide the height of a row into this many parts.
const EIGHTHS: usize = 8;

/// Maps the values of a chart to a grid of characters, whose rows count from the top.
#[derive(Clone, Debug)]
pub(crate) struct Scale {
    pub x: Range<f64>,
    /// It must not be empty.
    pub y: Range<f64>,
    pub columns: u16,
    pub rows: u16,
}

impl Scale {
    /// The column of `x`, or the nearest one.
    pub(crate) fn column(&self, x: f64) -> u16 {
        (self.dot_column(x) / DOTS_ACROSS) as u16
    }

    /// The row of `y`, or `None` if that is off the chart.
    pub(crate) fn row(&self, y: f64) -> Option<u16> {
        let row = u16::try_from(self.dot_row(y).div_euclid(DOTS_DOWN)).ok()?;
        (row < self.rows).then_some(row)
    }

    #[inline]
    fn dot_column(&self, x: f64) -> i32 {
        /// Keeps rounding from moving a value that lies on the edge of a dot into the dot before.
        const ROUNDING: f64 = 1e-9;
        let dots = i32::from(self.columns) * DOTS_ACROSS;
        let share = (x - self.x.start) / (self.x.end - self.x.start);
        ((share * f64::from(dots) + ROUNDING) as i32).min(dots - 1).max(0)
    }

    /// The nearest row of dots. A value that is off the chart gets the row just outside it.
    #[inline]
    fn dot_row(&self, y: f64) -> i32 {
        let dots = f64::from(i32::from(self.rows) * DOTS_DOWN);
        let from_top = (self.y.end - y) / (self.y.end - self.y.start) * (dots - 1.0);
        // A cast rounds towards zero, so the row is moved down by one until it has been rounded.
        (from_top + 1.5).clamp(0.0, dots + 1.0) as i32 - 1
    }
}

/// One character of a canvas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Glyph {
    pub symbol: char,
    pub hue: Hue,
    /// Whether it marks an event that should stand out.
    pub is_mark: bool,
}

/// What has been drawn in one cell of the grid.
#[derive(Clone, Copy)]
enum CellContent {
    Blank,
    /// Braille dots, by their bits.
    Dots(u8, Hue),
    /// A character that fills the cell.
    Whole(Glyph),
}

/// The series of a viewport, drawn on a grid of characters.
pub(crate) struct Canvas {
    pub scale: Scale,
    /// Row by row.
    cells: Vec<CellContent>,
}

impl Canvas {
    /// Draws all of `viewport` on a grid of this size.
    pub(crate) fn draw(viewport: &Viewport, columns: u16, rows: u16) -> Canvas {
        let scale = Scale { x: viewport.x.clone(), y: viewport.y.clone(), columns, rows };
        let mut canvas =
            Canvas { scale, cells: vec![CellContent::Blank; usize::from(columns) * usize::from(rows)] };
        if !canvas.cells.is_empty() {
            for layer in viewport.back_to_front() {
                canvas.layer(layer, viewport);
            }
        }
        canvas
    }

    /// What is drawn at a place on the grid, if anything.
    pub(crate) fn glyph(&self, column: u16, row: u16) -> Option<Glyph> {
        match *self.cells.get(self.index(column, row))? {
            CellContent::Blank => None,
            CellContent::Dots(bits, hue) => {
                Some(Glyph { symbol: char::from_u32(BRAILLE_BLANK + u32::from(bits))?, hue, is_mark: false })
            }
            CellContent::Whole(glyph) => Some(glyph),
        }
    }

    #[inline]
    fn index(&self, column: u16, row: u16) -> usize {
        usize::from(row) * usize::from(self.scale.columns) + usize::from(column)
    }

    fn layer(&mut self, layer: &ChartLayer, viewport: &Viewport) {
        let hue = layer.series.hue;
        let points = &layer.points;
        match layer.series.shape {
            // A row of characters is too coarse to show a slope between two points.
            Shape::Line | Shape::Steps | Shape::Limit => self.steps(points, hue),
            Shape::Stems => self.stems(points, hue),
            // Single dots are too faint for a few samples.
            Shape::Dots if points.len() <= self.scale.columns.into() => {
                self.symbols(points, Glyph { symbol: '•', hue, is_mark: false });
            }
            Shape::Dots | Shape::Ranges => self.ranges(points, hue),
            Shape::Pluses => self.symbols(points, Glyph { symbol: '+', hue, is_mark: false }),
            Shape::Marks(symbol) => self.symbols(points, Glyph { symbol, hue, is_mark: true }),
            Shape::Trace(symbol) => self.trace(points, Glyph { symbol, hue, is_mark: false }),
            Shape::Rate => self.blocks(layer, viewport),
        }
    }

    /// Draws an upright line of dots between two rows of them, in either order.
    #[inline]
    fn stroke(&mut self, x: i32, from_y: i32, to_y: i32, hue: Hue) {
        let last_row = i32::from(self.scale.rows) * DOTS_DOWN - 1;
        for y in from_y.min(to_y).max(0)..=from_y.max(to_y).min(last_row) {
            let index = self.index((x / DOTS_ACROSS) as u16, (y / DOTS_DOWN) as u16);
            let Some(cell) = self.cells.get_mut(index) else { continue };
            let bit = BRAILLE_BITS[(y % DOTS_DOWN) as usize][(x % DOTS_ACROSS) as usize];
            *cell = match *cell {
                CellContent::Dots(bits, drawn_in) if drawn_in == hue => CellContent::Dots(bits | bit, hue),
                // A character has one colour, so what is drawn later takes the whole of it.
                _ => CellContent::Dots(bit, hue),
            };
        }
    }

    fn ranges(&mut self, points: &[Point], hue: Hue) {
        for point in points {
            let x = self.scale.dot_column(point.x);
            self.stroke(x, self.scale.dot_row(point.y), self.scale.dot_row(point.top()), hue);
        }
    }

    /// Draws the tallest stem in each column of dots.
    fn stems(&mut self, points: &[Point], hue: Hue) {
        const BELOW_THE_CHART: i32 = i32::MAX;
        let mut tops = vec![BELOW_THE_CHART; usize::from(self.scale.columns) * DOTS_ACROSS as usize];
        for point in points {
            if let Some(top) = tops.get_mut(self.scale.dot_column(point.x) as usize) {
                *top = self.scale.dot_row(point.y).min(*top);
            }
        }
        for (x, top) in (0..).zip(tops) {
            self.stroke(x, top, BELOW_THE_CHART, hue);
        }
    }

    /// Draws values that each hold until the next, and the last of them to the right edge.
    fn steps(&mut self, points: &[Point], hue: Hue) {
        let (Some(first), Some(last)) = (points.first(), points.last()) else { return };
        let at_right_edge = Point::new(self.scale.x.end, last.y);
        let mut x = self.scale.dot_column(first.x);
        let mut y = self.scale.dot_row(first.y);
        // The rows that are drawn in the column at `x`. Of many values there, each adds only what is missing.
        let mut top = y;
        let mut bottom = y;
        for point in points.iter().chain([&at_right_edge]) {
            let next_x = self.scale.dot_column(point.x);
            while x < next_x {
                x += 1;
                self.stroke(x, y, y, hue);
                top = y;
                bottom = y;
            }
            y = self.scale.dot_row(point.y);
            self.stroke(x, y.clamp(top, bottom), y, hue);
            top = top.min(y);
            bottom = bottom.max(y);
        }
    }

    /// Gives each point a character of its own.
    fn symbols(&mut self, points: &[Point], glyph: Glyph) {
        for point in points {
            if let Some(row) = self.scale.row(point.y) {
                self.put(self.scale.column(point.x), row, glyph);
            }
        }
    }

    /// Gives each point a character, and repeats it in the columns up to the next point.
    fn trace(&mut self, points: &[Point], glyph: Glyph) {
        for [point, next] in points.array_windows() {
            let Some(row) = self.scale.row(point.y) else { continue };
            for column in self.scale.column(point.x)..self.scale.column(next.x) {
                self.put(column, row, glyph);
            }
        }
        self.symbols(points, glyph);
    }

    /// Draws a rate as a bar of block characters in each column.
    fn blocks(&mut self, layer: &ChartLayer, viewport: &Viewport) {
        let column_width = (self.scale.x.end - self.scale.x.start) / f64::from(self.scale.columns);
        for column in 0..self.scale.columns {
            let middle = self.scale.x.start + (f64::from(column) + 0.5) * column_width;
            let share = viewport.rate_at(layer, middle) / self.scale.y.end;
            for (row, symbol) in (0..self.scale.rows).rev().zip(block_bar(share, self.scale.rows)) {
                self.put(column, row, Glyph { symbol, hue: layer.series.hue, is_mark: false });
            }
        }
    }

    fn put(&mut self, column: u16, row: u16, glyph: Glyph) {
        let index = self.index(column, row);
        if let Some(cell) = self.cells.get_mut(index) {
            *cell = CellContent::Whole(glyph);
        }
    }
}

/// The characters of an upright bar that fills `share` of `rows`, from the bottom. It is empty only for zero.
pub(crate) fn block_bar(share: f64, rows: u16) -> impl Iterator<Item = char> {
    let height = (share.min(1.0) * f64::from(rows) * EIGHTHS as f64).ceil() as usize;
    let height = if share.is_nan() { 0 } else { height };
    (0..height).step_by(EIGHTHS).map(move |below| upright_bar(height - below))
}
