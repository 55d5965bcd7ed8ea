//! Dempster's rule as a square: one source cuts it into columns, the other into rows, and a tile's area
//! is the mass on that pair of claims.

use shared::dempster::{Claim, Masses};

use super::{
    CONFLICT, Drawing, INK, Pen, Point, SUPPORTED, UNSUPPORTED, UNSURE, bold, rectangle, text, upright,
};

pub const SIZE: Point = [250.0, 264.0];
const CORNER: Point = [36.0, 36.0];
const SIDE: f64 = 206.0;
const LETTER_WIDTH: f64 = 6.6;

struct Strip {
    name: String,
    short_name: &'static str,
    mass: f64,
    /// `None` is Ω.
    colour: Option<&'static str>,
}

fn strip(name: &str, short_name: &'static str, mass: f64, colour: Option<&'static str>) -> Strip {
    Strip { name: name.into(), short_name, mass, colour }
}

impl Strip {
    /// Its name or its short name, whole, with a gap before the next.
    fn label(&self) -> &str {
        let room = (self.mass * SIDE / LETTER_WIDTH - 0.5) as usize;
        [&self.name, self.short_name]
            .into_iter()
            .find(|name| name.chars().count() <= room)
            .unwrap_or_default()
    }
}

pub fn of_support(rag: Masses, param: Masses) -> Drawing {
    let strips = |masses: Masses| {
        [
            strip("Supported", "Yes", masses.supported, Some(SUPPORTED)),
            strip("Unsupported", "No", masses.unsupported, Some(UNSUPPORTED)),
            strip("Unsure", "?", masses.either, None),
        ]
    };
    draw(&strips(rag), &strips(param), "surprise κ", rag.conflict(&param))
}

pub fn of_answers([memory, passages]: [Claim<'_>; 2]) -> Drawing {
    let conflict = memory.conflict(&passages);
    let strips = |claim: Claim<'_>, colour| {
        let answer = strip(
            claim.answer.unwrap_or_default(),
            "Its answer",
            claim.answer.map_or(0.0, |_| claim.mass),
            Some(colour),
        );
        let rest = strip("Unsure", "?", 1.0 - answer.mass, None);
        [answer, rest]
    };
    let remembered = if conflict > 0.0 { UNSUPPORTED } else { SUPPORTED };
    draw(&strips(passages, SUPPORTED), &strips(memory, remembered), "contradiction", conflict)
}

/// Each strip with where it starts.
fn laid_out(strips: &[Strip], start: f64) -> impl Iterator<Item = (f64, &Strip)> {
    strips.iter().scan(start, |next, strip| Some((std::mem::replace(next, *next + strip.mass * SIDE), strip)))
}

fn draw(columns: &[Strip], rows: &[Strip], name: &str, conflict: f64) -> Drawing {
    let [left, top] = CORNER;
    let mut shapes = vec![
        text([left + SIDE / 2.0, 12.0], "middle", "The passages say"),
        upright([11.0, top + SIDE / 2.0], "Memory says"),
        bold([left + SIDE / 2.0, top + SIDE + 18.0], "middle", &format!("✕ tiles: {name} = {conflict:.2}")),
    ];
    for (x, column) in laid_out(columns, left) {
        let width = column.mass * SIDE;
        shapes.push(text([x + width / 2.0, top - 6.0], "middle", column.label()));
        for (y, row) in laid_out(rows, top) {
            let height = row.mass * SIDE;
            let clash = column.colour.zip(row.colour).is_some_and(|(one, other)| one != other);
            let (colour, opacity) = match column.colour.or(row.colour) {
                _ if clash => (CONFLICT, 0.7),
                colour => (colour.unwrap_or(UNSURE), if column.colour == row.colour { 0.35 } else { 0.18 }),
            };
            let label = match (clash, width.min(height * 2.6)) {
                (true, 44.0..) => format!("✕ {:.2}", column.mass * row.mass),
                (true, 12.0..) if height > 10.0 => "✕".into(),
                _ => String::new(),
            };
            let pen =
                if clash && width * height > 0.0 { Pen { width: 1.2, ..Pen::solid(INK) } } else { Pen::RULE };
            shapes.extend([
                rectangle([x, y], [width, height], colour, opacity),
                pen.line(&[[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]]),
                bold([x + width / 2.0, y + height / 2.0 + 4.0], "middle", &label),
            ]);
        }
    }
    shapes.extend(
        laid_out(rows, top).map(|(y, row)| upright([left - 7.0, y + row.mass * SIDE / 2.0], row.label())),
    );
    let list = |strips: &[Strip]| {
        let named = strips.iter().filter(|strip| !strip.name.is_empty());
        named.map(|strip| format!("{} {:.2}", strip.name, strip.mass)).collect::<Vec<_>>().join(", ")
    };
    let words = format!(
        "The passages say: {}. Memory says: {}. The pairs that conflict add up to {name} = {conflict:.2}.",
        list(columns),
        list(rows)
    );
    Drawing { shapes, words }
}
