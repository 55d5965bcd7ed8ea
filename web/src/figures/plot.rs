//! Lines over two axes.

use leptos::prelude::AnyView;

use super::{DOT, Drawing, Pen, Point, marker, text, upright};

pub const SIZE: Point = [340.0, 236.0];
const LEFT: f64 = 52.0;
const RIGHT: f64 = 322.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 198.0;
const TICKS: u8 = 4;

#[derive(Clone, Copy)]
pub struct Axis {
    pub name: &'static str,
    pub range: [f64; 2],
    pub label: fn(f64) -> String,
}

impl Axis {
    /// A share from 0 to the next fifth above `most`.
    pub fn shares(name: &'static str, most: f64) -> Self {
        Self { name, range: [0.0, ((most * 5.0).ceil() / 5.0).clamp(0.2, 1.0)], label: super::percent }
    }

    fn fraction(&self, value: f64) -> f64 {
        ((value - self.range[0]) / (self.range[1] - self.range[0])).clamp(0.0, 1.0)
    }

    fn ticks(self) -> impl Iterator<Item = f64> {
        let [low, high] = self.range;
        (0..=TICKS).map(move |tick| low + (high - low) * f64::from(tick) / f64::from(TICKS))
    }
}

pub struct Plot {
    axes: [Axis; 2],
    shapes: Vec<AnyView>,
    legend_rows: f64,
}

impl Plot {
    pub fn new(across: Axis, up: Axis) -> Self {
        let shapes = vec![
            text([(LEFT + RIGHT) / 2.0, BOTTOM + 33.0], "middle", across.name),
            upright([12.0, (TOP + BOTTOM) / 2.0], up.name),
        ];
        let mut plot = Self { axes: [across, up], shapes, legend_rows: 0.0 };
        for (value_across, value_up) in across.ticks().zip(up.ticks()) {
            let [x, y] = plot.place([value_across, value_up]);
            plot.shapes.extend([
                Pen { width: 0.3, ..Pen::RULE }.line(&[[LEFT, y], [RIGHT, y]]),
                text([x, BOTTOM + 16.0], "middle", &(across.label)(value_across)),
                text([LEFT - 6.0, y + 4.0], "end", &(up.label)(value_up)),
            ]);
        }
        plot
    }

    fn place(&self, [x, y]: Point) -> Point {
        [LEFT + (RIGHT - LEFT) * self.axes[0].fraction(x), BOTTOM - (BOTTOM - TOP) * self.axes[1].fraction(y)]
    }

    pub fn line(&mut self, name: &str, pen: Pen, points: impl IntoIterator<Item = Point>) {
        let points: Vec<Point> = points.into_iter().map(|point| self.place(point)).collect();
        self.shapes.push(pen.line(&points));
        if !name.is_empty() {
            let y = TOP + 12.0 + 15.0 * self.legend_rows;
            self.legend_rows += 1.0;
            self.shapes.extend([
                pen.line(&[[LEFT + 8.0, y], [LEFT + 28.0, y]]),
                text([LEFT + 34.0, y + 4.0], "start", name),
            ]);
        }
    }

    pub fn dot(&mut self, point: Point, colour: &'static str) {
        self.shapes.push(marker(self.place(point), DOT, 5.0, colour, 1.0));
    }

    pub fn finish(self, words: String) -> Drawing {
        Drawing { shapes: self.shapes, words }
    }
}
