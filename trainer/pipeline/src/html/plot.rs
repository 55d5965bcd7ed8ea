//! A plot, in coordinates from 0 to 100 that `plot.svg` draws.

use serde::Serialize;

use super::page::render;

pub fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

#[derive(Default, Serialize)]
pub struct Plot {
    pub title: String,
    pub x_title: String,
    pub y_title: String,
    pub x_ticks: Vec<(f64, String)>,
    pub y_ticks: Vec<(f64, String)>,
    pub lines: Vec<(String, Vec<[f64; 2]>)>,
    /// Of a simplex: places, each with a radius.
    pub dots: Option<Vec<[f64; 3]>>,
    pub ranges: Vec<Range>,
}

/// A named value with its interval, and other values to mark beside it.
#[derive(Serialize)]
pub struct Range {
    pub name: String,
    pub value: f64,
    pub ends: [f64; 2],
    pub marks: Vec<f64>,
}

/// The end of an axis from 0 that reaches `most`, and its ticks.
pub fn axis(most: f64) -> (f64, Vec<(f64, String)>) {
    let most = most.max(0.01);
    let unit = 10f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * unit)
        .into_iter()
        .find(|step| step * 5.0 >= most)
        .unwrap_or(10.0 * unit);
    let steps = (most / step).ceil();
    let tick =
        |at: u32| (rounded(100.0 * f64::from(at) / steps, 1), rounded(f64::from(at) * step, 4).to_string());
    (steps * step, (0..=steps as u32).map(tick).collect())
}

impl Plot {
    /// No series may be empty.
    pub fn lines(title: &str, [x_title, y_title]: [&str; 2], series: &[(&str, Vec<[f64; 2]>)]) -> Self {
        let [(width, x_ticks), (height, y_ticks)] = [0, 1].map(|side| {
            axis(series.iter().flat_map(|(_, points)| points).map(|point| point[side]).fold(0.0, f64::max))
        });
        let place = |[x, y]: &[f64; 2]| [x / width, y / height].map(|share| rounded(100.0 * share, 1));
        let lines = series
            .iter()
            .map(|(name, points)| ((*name).to_owned(), points.iter().map(place).collect()))
            .collect();
        Self {
            title: title.into(),
            x_title: x_title.into(),
            y_title: y_title.into(),
            x_ticks,
            y_ticks,
            lines,
            ..Self::default()
        }
    }

    /// Risk against coverage.
    pub fn risks(series: &[(&str, Vec<[f64; 2]>)]) -> Self {
        Self::lines(
            "Errors among answers",
            ["Share of questions answered", "Share of answers that are wrong"],
            series,
        )
    }

    /// One under another.
    pub fn ranges(title: &str, [x_title, y_title]: [&str; 2], mut ranges: Vec<Range>) -> Self {
        let (width, x_ticks) = axis(
            ranges.iter().flat_map(|one| one.marks.iter().chain(&one.ends)).copied().fold(0.0, f64::max),
        );
        for Range { value, ends, marks, .. } in &mut ranges {
            marks.iter_mut().chain(ends).chain([value]).for_each(|x| *x = rounded(100.0 * *x / width, 1));
        }
        Self {
            title: title.into(),
            x_title: x_title.into(),
            y_title: y_title.into(),
            x_ticks,
            ranges,
            ..Self::default()
        }
    }

    /// A file of its own, which can also stand in a page.
    pub fn svg(&self) -> String {
        // XML allows no control character, even escaped.
        render(include_str!("plot.svg"), self).replace(|c: char| c.is_control() && c != '\n', " ")
    }
}
