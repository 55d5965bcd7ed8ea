//! A plot, in coordinates from 0 to 100 that `plot.html` draws.

use serde::Serialize;

pub fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

#[derive(Default, Serialize)]
pub struct Plot {
    pub title: String,
    pub x_title: String,
    pub x_ticks: Vec<(f64, String)>,
    pub y_ticks: Vec<(f64, String)>,
    pub lines: Vec<(String, Vec<[f64; 2]>)>,
    /// Of a simplex: places, each with a radius.
    pub dots: Option<Vec<[f64; 3]>>,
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
    pub fn lines(title: &str, x_title: &str, series: &[(&str, Vec<[f64; 2]>)]) -> Self {
        let [(width, x_ticks), (height, y_ticks)] = [0, 1].map(|side| {
            axis(series.iter().flat_map(|(_, points)| points).map(|point| point[side]).fold(0.0, f64::max))
        });
        let place = |[x, y]: &[f64; 2]| [x / width, y / height].map(|share| rounded(100.0 * share, 1));
        let lines = series
            .iter()
            .map(|(name, points)| ((*name).to_owned(), points.iter().map(place).collect()))
            .collect();
        Self { title: title.into(), x_title: x_title.into(), x_ticks, y_ticks, lines, dots: None }
    }
}
