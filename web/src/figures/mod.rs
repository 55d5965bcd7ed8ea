//! SVG figures. They are styled by attributes, so that a saved one looks as it does on the page.

pub mod mosaic;
pub mod plot;
pub mod quadrants;
pub mod triangle;

use leptos::{prelude::*, svg};
use web_sys::XmlSerializer;

use crate::browser;

// Okabe and Ito's colours. No figure relies on colour alone.
pub const SUPPORTED: &str = "#0a84c8";
pub const UNSUPPORTED: &str = "#e69f00";
pub const UNSURE: &str = "#8d96a0";
pub const CONFLICT: &str = "#cc79a7";
pub const RETRIEVAL: &str = "#009e73";
pub const MEMORY: &str = "#d55e00";
pub const INK: &str = "currentColor";

pub type Point = [f64; 2];

/// `words` say the same as `shapes`.
pub struct Drawing {
    pub shapes: Vec<AnyView>,
    pub words: String,
}

pub fn figure(
    title: &'static str,
    size: Point,
    draw: impl Fn() -> Drawing + Send + Sync + 'static,
) -> AnyView {
    framed(title, size, Box::new(draw))
}

fn framed(
    title: &'static str,
    [width, height]: Point,
    draw: Box<dyn Fn() -> Drawing + Send + Sync>,
) -> AnyView {
    let (node, words) = (NodeRef::<svg::Svg>::new(), RwSignal::new(String::new()));
    let shapes = move || {
        let drawing = draw();
        words.set(drawing.words);
        drawing.shapes
    };
    let save = move |_| {
        let text = node.get().and_then(|svg| XmlSerializer::new().ok()?.serialize_to_string(&svg).ok());
        let name = shared::answers::normalise(title).replace(' ', "-");
        text.inspect(|text| {
            browser::save(
                &format!("era-{name}.svg"),
                "image/svg+xml",
                &standing_alone(title, [width, height], text),
            )
        });
    };
    view! {
        <figure>
            <figcaption>
                {title} <button class="link" aria-label=format!("Save SVG: {title}") on:click=save>"SVG"</button>
            </figcaption>
            <svg
                node_ref=node
                role="img"
                aria-label=move || words.get()
                viewBox=format!("0 0 {width} {height}")
                width=width
                height=height
                font-family="system-ui, sans-serif"
                font-size="12"
            >
                {shapes}
            </svg>
            <details><summary>"In words"</summary><p>{move || words.get()}</p></details>
        </figure>
    }
    .into_any()
}

/// With its title, on white, since it may be opened on any background.
fn standing_alone(title: &str, [width, height]: Point, svg: &str) -> String {
    let (width, height) = (width + 24.0, height + 48.0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" color=\"#1b2026\"><title>{title}</title>\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\
         <text x=\"12\" y=\"24\" font-family=\"system-ui, sans-serif\" font-size=\"14\" font-weight=\"700\">{title}</text>\
         <g transform=\"translate(12 36)\">{svg}</g></svg>"
    )
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn pair(figures: [AnyView; 2]) -> AnyView {
    view! { <div class="pair">{figures}</div> }.into_any()
}

/// `anchor` is "start", "middle" or "end".
pub fn text([x, y]: Point, anchor: &'static str, words: &str) -> AnyView {
    styled_text([x, y], anchor, words, 400, 0)
}

pub fn bold(at: Point, anchor: &'static str, words: &str) -> AnyView {
    styled_text(at, anchor, words, 700, 0)
}

/// Centred, and running upwards.
pub fn upright(at: Point, words: &str) -> AnyView {
    styled_text(at, "middle", words, 400, -90)
}

fn styled_text([x, y]: Point, anchor: &'static str, words: &str, weight: u16, turn: i16) -> AnyView {
    let place = format!("translate({x:.1} {y:.1}) rotate({turn})");
    view! { <text transform=place text-anchor=anchor font-weight=weight fill=INK>{words.to_owned()}</text> }
        .into_any()
}

fn path(points: &[Point], end: &str) -> String {
    let steps: Vec<String> = points.iter().map(|[x, y]| format!("{x:.1} {y:.1}")).collect();
    if steps.is_empty() { String::new() } else { format!("M{}{end}", steps.join("L")) }
}

pub fn area(points: &[Point], colour: &'static str, opacity: f64) -> AnyView {
    view! { <path d=path(points, "Z") fill=colour fill-opacity=opacity /> }.into_any()
}

pub fn rectangle([x, y]: Point, [width, height]: Point, colour: &'static str, opacity: f64) -> AnyView {
    area(&[[x, y], [x + width, y], [x + width, y + height], [x, y + height]], colour, opacity)
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: &'static str,
    width: f64,
    dashes: &'static str,
}

impl Pen {
    pub const RULE: Self = Self { colour: UNSURE, width: 0.8, dashes: "none" };

    pub const fn solid(colour: &'static str) -> Self {
        Self { colour, width: 2.0, dashes: "none" }
    }

    pub const fn dashed(colour: &'static str) -> Self {
        Self { colour, width: 1.6, dashes: "5 3" }
    }

    pub fn line(self, points: &[Point]) -> AnyView {
        let Self { colour, width, dashes } = self;
        view! {
            <path d=path(points, "") fill="none" stroke=colour stroke-width=width stroke-dasharray=dashes stroke-linejoin="round" />
        }
        .into_any()
    }
}

/// A regular polygon: 4 corners make a diamond, and 16 a dot.
pub fn marker([x, y]: Point, corners: u8, radius: f64, colour: &'static str, opacity: f64) -> AnyView {
    let corner = |at: u8| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(at) / f64::from(corners)).sin_cos();
        [x + radius * sin, y - radius * cos]
    };
    area(&(0..corners).map(corner).collect::<Vec<_>>(), colour, opacity)
}

pub const DOT: u8 = 16;
pub const DIAMOND: u8 = 4;
