//! A run's report, and apart from it the paper's figures.

use gloo_file::File;
use lab::report::{Method, Report};
use leptos::{prelude::*, task::spawn_local};

use super::{Chapter, reading};
use crate::{
    browser,
    controls::{alert, dropped_files, file_button, percent, slider, table},
    figures::{
        CONFLICT, Drawing, MEMORY, Pen, RETRIEVAL, SUPPORTED, UNSUPPORTED, figure,
        plot::{self, Axis, Plot},
    },
};

const PAPER_OVERALL_F1: [[&str; 4]; 2] =
    [["Qwen3-8B-Base", "0.545", "0.465", "0.389"], ["Llama-3.1-8B", "0.604", "0.524", "0.465"]];

pub fn results() -> Chapter {
    let (report, source) = (RwSignal::new(Report::default()), RwSignal::new(String::new()));
    let (problem, wanted) = (RwSignal::new(None), RwSignal::new(30.0));
    let show = move |name: String, text: Result<String, String>| {
        match text.and_then(|text| Report::parse(&text)) {
            Ok(parsed) => {
                report.set(parsed);
                source.set(name);
                problem.set(None);
            }
            Err(message) => problem.set(Some(message)),
        };
    };
    spawn_local(async move {
        let text = browser::fetch("report.json").await;
        show("The shipped model".into(), text.ok_or("The report did not load. Check the connection.".into()));
    });
    let open = move |files: Vec<File>| {
        if let Some(file) = files.into_iter().next() {
            spawn_local(
                async move { show(format!("Your {}", file.name()), browser::read_text(&file).await) },
            );
        }
    };
    let risks = move || risks(&report.read(), wanted.get() / 100.0);
    let paper = PAPER_OVERALL_F1.iter().map(|row| row.map(String::from).to_vec()).collect();
    Chapter {
        id: "results",
        title: "Results",
        paragraphs: &[
            "Overall F1 rewards both right answers and right abstentions, and is low if either is poor. The \
             backbone is the same model before training, with three examples in its prompt and a tuned threshold. \
             Brackets hold 95% intervals.",
            "The shipped model was tested on real questions with short passages. The paper’s models are 60 times \
             as large and read longer passages, so its figures do not compare with ours.",
            "Drop the report.json of your own run on the figure to see it here.",
        ],
        controls: ().into_any(),
        figures: view! {
            <div on:dragover=|event| event.prevent_default() on:drop=move |event| open(dropped_files(&event))>
                {move || scores(&report.read(), source.get())}
                {slider("Share answered, %", [5.0, 100.0, 1.0], wanted)}
                {reading(risks)}
                {figure("Errors as more is answered", plot::SIZE, move || curves(&report.read(), wanted.get() / 100.0, risks()))}
                {alert(move || problem.get())}
                {file_button("Open a report.json", open)}
                <div class="apart">
                    {table("The paper’s own Overall F1, which we have not reproduced".into(), &["Model", "ERA", "DTA", "Best untrained"], paper)}
                </div>
            </div>
        }
        .into_any(),
    }
}

fn scores(report: &Report, source: String) -> AnyView {
    let number = |value: Option<f64>| value.map_or("not defined".into(), |value| format!("{value:.3}"));
    let row = |method: &Method| {
        let interval = method.interval.map_or(String::new(), |[low, high]| format!(" ({low:.2}–{high:.2})"));
        vec![
            method.name.clone(),
            number(method.answer_f1),
            number(method.abstain_f1),
            number(method.overall_f1) + &interval,
        ]
    };
    let questions = report.questions().map_or(String::new(), |count| format!(", on {count} questions"));
    table(
        source + &questions,
        &["Method", "Answer F1", "Abstain F1", "Overall F1"],
        report.methods.iter().map(row).collect(),
    )
}

fn risks(report: &Report, coverage: f64) -> String {
    let risk = |method: &Method| match method.at(coverage) {
        Some(point) => format!("{}: {} errors.", method.name, percent(point.risk)),
        None => format!("{} never answers so many.", method.name),
    };
    report.methods.iter().map(risk).collect::<Vec<_>>().join(" ")
}

fn curves(report: &Report, coverage: f64, risks: String) -> Drawing {
    let mut plot =
        Plot::new(Axis::shares("Questions answered", 1.0), Axis::shares("Errors among answers", 1.0));
    let mut others = [MEMORY, RETRIEVAL, CONFLICT, UNSUPPORTED].into_iter().cycle().map(Pen::dashed);
    for method in &report.methods {
        let pen = if method.name == "ERA" { None } else { others.next() }.unwrap_or(Pen::solid(SUPPORTED));
        plot.line(&method.name, pen, method.risk_coverage.iter().map(|point| [point.coverage, point.risk]));
        method.at(coverage).inspect(|point| plot.dot([point.coverage, point.risk], pen.colour));
    }
    plot.finish(format!("With the surest {} of the questions answered: {risks}", percent(coverage)))
}
