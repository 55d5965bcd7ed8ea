use minijinja::Environment;
use serde::Serialize;

/// `template` may extend `layout.html`. Every value is escaped.
pub fn render(template: &str, values: impl Serialize) -> String {
    let mut environment = Environment::new();
    environment.add_template("layout.html", include_str!("layout.html")).expect("the template is valid");
    environment.render_named_str("page.html", template, values).expect("the template fits its values")
}
