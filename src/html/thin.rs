//! Thins a series of any length as it arrives, and keeps its peaks and dips.

/// Somewhat more than a chart has columns of pixels.
const MAX_COLUMNS: usize = 1000;

pub type Point = (f64, f64);

/// The lowest and the highest point in each column of x. Empty columns cost nothing, and columns widen only when
/// there are too many, so a short series keeps every point.
#[derive(Clone, Debug)]
pub struct Thinned {
    width: f64,
    columns: Vec<[Point; 2]>,
}

impl Default for Thinned {
    fn default() -> Thinned {
        Thinned { width: 1e-6, columns: Vec::new() }
    }
}

impl Thinned {
    /// `point` must be finite, and is expected in order of x.
    pub fn add(&mut self, point: Point) {
        self.place([point; 2]);
        while self.columns.len() > MAX_COLUMNS {
            self.width *= 2.0;
            std::mem::take(&mut self.columns).into_iter().for_each(|column| self.place(column));
        }
    }

    fn place(&mut self, [low, high]: [Point; 2]) {
        let column = |point: Point| (point.0 / self.width) as i64;
        match self.columns.last_mut() {
            Some([lowest, highest]) if column(low) <= column(*lowest) => {
                *lowest = if low.1 < lowest.1 { low } else { *lowest };
                *highest = if high.1 >= highest.1 { high } else { *highest };
            }
            _ => self.columns.push([low, high]),
        }
    }

    /// Each column's lowest point, then its highest.
    pub fn ranges(&self) -> Vec<Point> {
        self.columns.concat()
    }

    /// In order of x.
    pub fn points(&self) -> Vec<Point> {
        let mut points = self.ranges();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.dedup();
        points
    }
}

impl Extend<Point> for Thinned {
    fn extend<I: IntoIterator<Item = Point>>(&mut self, points: I) {
        points.into_iter().for_each(|point| self.add(point));
    }
}

impl FromIterator<Point> for Thinned {
    fn from_iter<I: IntoIterator<Item = Point>>(points: I) -> Thinned {
        let mut thinned = Thinned::default();
        thinned.extend(points);
        thinned
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_peak_and_dip_survive_among_a_million_points() {
        let value = |x| [(123_457, 900.0), (765_431, 1.0)].iter().find(|odd| odd.0 == x).map(|odd| odd.1);
        let thinned: Thinned = (0..1_000_000).map(|x| (f64::from(x), value(x).unwrap_or(40.0))).collect();
        let points = thinned.points();
        assert!(points.len() <= 2 * MAX_COLUMNS);
        assert!(points.contains(&(123_457.0, 900.0)) && points.contains(&(765_431.0, 1.0)));
    }

    #[test]
    fn a_short_series_keeps_every_point_however_long_its_pauses() {
        let points = [(0.0, 3.0), (0.01, 2.0), (0.02, 5.0), (9e6, 1.0)];
        assert_eq!(points.into_iter().collect::<Thinned>().points(), points);
    }
}
