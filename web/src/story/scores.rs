//! The tables of the results.

use lab::{
    methods,
    report::{Measure, Report},
};
use leptos::prelude::*;

const PAPER_OVERALL_F1: [(&str, [&str; 3]); 2] =
    [("Qwen3-8B-Base", ["0.545", "0.465", "0.389"]), ("Llama-3.1-8B", ["0.604", "0.524", "0.465"])];

fn table(caption: String, columns: Vec<String>, rows: Vec<AnyView>) -> AnyView {
    let columns = columns.into_iter().map(|name| view! { <th scope="col">{name}</th> }).collect_view();
    view! { <table><caption>{caption}</caption><thead><tr>{columns}</tr></thead><tbody>{rows}</tbody></table> }.into_any()
}

fn cells(texts: impl Iterator<Item = String>) -> AnyView {
    texts.map(|text| view! { <td>{text}</td> }).collect_view().into_any()
}

pub fn of_the_paper() -> AnyView {
    let row = |(model, scores): (&'static str, [&str; 3])| {
        view! { <tr><th scope="row">{model}</th>{cells(scores.into_iter().map(String::from))}</tr> }
            .into_any()
    };
    let columns = ["Model", "ERA", "DTA", "Best untrained"].map(String::from).into();
    table(
        "The paper’s own Overall F1, which we have not reproduced".into(),
        columns,
        PAPER_OVERALL_F1.map(row).into(),
    )
}

/// A column for each report, and a row for each method that any has.
pub fn side_by_side(reports: &[(String, Report)], measure: &Measure) -> AnyView {
    let cell = |report: &Report, name: &str| {
        let Some(method) = report.method(name) else { return "not run".into() };
        let interval =
            (measure.interval)(method).map_or(String::new(), |[low, high]| format!(" ({low:.2}–{high:.2})"));
        (measure.of)(method).map_or("not defined".into(), |value| format!("{value:.3}{interval}"))
    };
    let mut rows = Vec::new();
    for (at, (_, report)) in reports.iter().enumerate() {
        let is_new = |name: &str| reports[..at].iter().all(|(_, earlier)| earlier.method(name).is_none());
        for method in report.methods.iter().filter(|method| is_new(&method.name)) {
            let name = &method.name;
            rows.push(
                view! {
                    <tr class:ours=method.is_era()>
                        <th scope="row">
                            <b>{name.clone()}</b>
                            {methods::is_untrained(name).then(|| view! { " " <span class="badge">"untrained"</span> })}
                            <small>{methods::explanation(name)}</small>
                        </th>
                        {cells(reports.iter().map(|(_, report)| cell(report, name)))}
                    </tr>
                }
                .into_any(),
            );
        }
    }
    let heading = |(name, report): &(String, Report)| match report.questions() {
        Some(count) => format!("{name}, on {count} questions"),
        None => name.clone(),
    };
    let columns = ["Method".into()].into_iter().chain(reports.iter().map(heading)).collect();
    table(format!("{}. {}", measure.name, measure.meaning), columns, rows)
}
