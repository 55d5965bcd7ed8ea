//! Reports as single HTML files, with no script and nothing to fetch.

mod plot;

use minijinja::Environment;
use serde::Serialize;

pub use self::plot::{Plot, axis, rounded};

/// `template` may extend `layout.html`, and import `figure` from `plot.html`. Every value is escaped.
pub fn render(template: &str, values: impl Serialize) -> String {
    let mut environment = Environment::new();
    for (name, source) in
        [("layout.html", include_str!("layout.html")), ("plot.html", include_str!("plot.html"))]
    {
        environment.add_template(name, source).expect("the template is valid");
    }
    environment.render_named_str("page.html", template, values).expect("the template fits its values")
}
