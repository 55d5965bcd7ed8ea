//! The four quadrants as tanks that belief fills, with a fifth for uncertainty.

use shared::{PerQuadrant, Quadrant};

use super::{Drawing, Point, SUPPORTED, UNSUPPORTED, UNSURE, bold, rectangle, text, upright};

pub const SIZE: Point = [250.0, 200.0];
const CELL: Point = [73.0, 87.0];
const CORNER: Point = [18.0, 20.0];
const GAP: f64 = 4.0;
/// Where the answer is, in the order of the quadrants.
const PLACES: [&str; 4] = ["Both", "Memory", "Passages", "Neither"];

pub fn meaning(quadrant: Quadrant) -> &'static str {
    match quadrant {
        Quadrant::KG => "in memory and in the passages",
        Quadrant::KN => "in memory only",
        Quadrant::UG => "in the passages only",
        Quadrant::UN => "in neither",
    }
}

pub fn draw(belief: PerQuadrant, uncertainty: f64) -> Drawing {
    let place =
        |column: f64, row: f64| [CORNER[0] + column * (CELL[0] + GAP), CORNER[1] + row * (CELL[1] + GAP)];
    let mut shapes = Vec::new();
    let mut tank = |[x, y]: Point, name: &str, symbol: &str, colour, level: f64| {
        let middle = x + CELL[0] / 2.0;
        shapes.extend([
            rectangle([x, y], CELL, colour, 0.12),
            rectangle([x, y + CELL[1] * (1.0 - level)], [CELL[0], CELL[1] * level], colour, 0.55),
            text([middle, y + 15.0], "middle", name),
            text([middle, y + CELL[1] - 6.0], "middle", symbol),
            bold([middle, y + 30.0], "middle", &format!("{level:.2}")),
        ]);
    };
    for quadrant in Quadrant::ALL {
        let colour = if quadrant.is_gold() { SUPPORTED } else { UNSUPPORTED };
        let corner = place(f64::from(!quadrant.is_gold()), f64::from(!quadrant.is_known()));
        tank(corner, PLACES[quadrant.index()], &quadrant.to_string(), colour, belief[quadrant.index()]);
    }
    tank(place(2.0, 0.5), "Uncertain", "u", UNSURE, uncertainty);
    for (at, column, row) in [(0.0, "In passages", "Known"), (1.0, "Not there", "Unknown")] {
        let [x, y] = place(at, at);
        shapes.extend([
            text([x + CELL[0] / 2.0, 13.0], "middle", column),
            upright([12.0, y + CELL[1] / 2.0], row),
        ]);
    }
    let beliefs = Quadrant::ALL.map(|it| format!("{} ({it}) {:.2}", meaning(it), belief[it.index()]));
    Drawing {
        shapes,
        words: format!("Belief that the answer is {}. Uncertainty {uncertainty:.2}.", beliefs.join(", ")),
    }
}
