//! The opinion triangle: each point is a way to share one unit among Supported, Unsupported and Ω.

use shared::{Opinion, Quadrant, dempster::Masses};

use super::{DIAMOND, DOT, Drawing, INK, MEMORY, Pen, Point, RETRIEVAL, area, bold, marker, text};

pub const SIZE: Point = [320.0, 262.0];
const LEFT: f64 = 34.0;
const RIGHT: f64 = 286.0;
const TOP: f64 = 25.0;
const BASE: f64 = 240.0;
const DENSITY_HEIGHT: f64 = 120.0;
const DENSITY_POINTS: u8 = 80;

#[derive(Clone, Copy)]
pub struct Source {
    name: &'static str,
    corners: u8,
    pen: Pen,
}

pub const WITH_PASSAGES: Source = Source { name: "Passages", corners: DOT, pen: Pen::solid(RETRIEVAL) };
pub const FROM_MEMORY: Source = Source { name: "Memory", corners: DIAMOND, pen: Pen::dashed(MEMORY) };
pub const COMBINED: Source = Source { name: "Combined", corners: 3, pen: Pen::solid(INK) };

fn place(masses: &Masses) -> Point {
    [LEFT + (RIGHT - LEFT) * (masses.supported + masses.either / 2.0), BASE - (BASE - TOP) * masses.either]
}

/// Each head's point, over its density for the chance that the passages support an answer.
pub fn of_opinions(opinions: &[(Source, Opinion)], trail: &[Masses]) -> Drawing {
    let chances = || (0..DENSITY_POINTS).map(|at| (f64::from(at) + 0.5) / f64::from(DENSITY_POINTS));
    let density = |opinion: &Opinion, chance| opinion.density(Quadrant::is_gold, chance);
    let heights =
        opinions.iter().flat_map(|(_, opinion)| chances().map(move |chance| density(opinion, chance)));
    let scale = DENSITY_HEIGHT / heights.fold(4.0, f64::max);
    let mut shapes = Vec::new();
    for (source, opinion) in opinions {
        let point = |chance| [LEFT + (RIGHT - LEFT) * chance, BASE - scale * density(opinion, chance)];
        let curve: Vec<Point> = chances().map(point).collect();
        let outline = [&[[LEFT, BASE]], &curve[..], &[[RIGHT, BASE]]].concat();
        shapes
            .extend([area(&outline, source.pen.colour, 0.14), Pen { width: 0.9, ..source.pen }.line(&curve)]);
    }
    let points: Vec<_> = opinions.iter().map(|(source, opinion)| (*source, opinion.into())).collect();
    let mut drawing = of_masses(&points);
    shapes.append(&mut drawing.shapes);

    let trail: Vec<Point> = trail.iter().map(place).collect();
    shapes.push(Pen { width: 0.8, ..Pen::solid(RETRIEVAL) }.line(&trail));
    let fade = |at: usize| 0.6 * (at + 1) as f64 / trail.len() as f64;
    shapes.extend(trail.iter().enumerate().map(|(at, &point)| marker(point, DOT, 3.0, RETRIEVAL, fade(at))));
    Drawing { shapes, ..drawing }
}

pub fn of_masses(points: &[(Source, Masses)]) -> Drawing {
    let middle = (LEFT + RIGHT) / 2.0;
    let mut shapes = vec![
        Pen::RULE.line(&[[LEFT, BASE], [middle, TOP], [RIGHT, BASE], [LEFT, BASE]]),
        bold([middle, TOP - 13.0], "middle", "No evidence (Ω)"),
        bold([0.0, BASE + 18.0], "start", "Unsupported"),
        bold([SIZE[0], BASE + 18.0], "end", "Supported"),
    ];
    let mut words = Vec::new();
    for (row, (Source { name, corners, pen }, masses)) in (0u8..).zip(points) {
        let y = 40.0 + 18.0 * f64::from(row);
        shapes.extend([
            marker(place(masses), *corners, 7.5, pen.colour, 1.0),
            marker([8.0, y], *corners, 5.5, pen.colour, 1.0),
            text([18.0, y + 4.0], "start", name),
        ]);
        let Masses { supported, unsupported, either } = masses;
        words.push(format!("{name}: Supported {supported:.2}, Unsupported {unsupported:.2}, Ω {either:.2}."));
    }
    Drawing { shapes, words: words.join(" ") }
}
