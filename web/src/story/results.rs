//! A run's or a study's report, and apart from it the paper's figures.

use gloo_file::File;
use lab::report::{Method, Report};
use leptos::{prelude::*, task::spawn_local};

use super::{Chapter, reading};
use crate::{
    browser,
    controls::{alert, choice, dropped_files, file_button, slider, table},
    figures::{
        Drawing, MEMORY, Pen, SUPPORTED, figure, percent,
        plot::{self, Axis, Plot},
    },
};

const OUR_REPORTS: [(&str, &str); 2] =
    [("The shipped model", "report.json"), ("Our study on SmolLM2-135M", "study/report.json")];
const PAPER_OVERALL_F1: [[&str; 4]; 2] =
    [["Qwen3-8B-Base", "0.545", "0.465", "0.389"], ["Llama-3.1-8B", "0.604", "0.524", "0.465"]];

/// The reports that are open, and what the reader has chosen in them.
#[derive(Clone, Copy, Default)]
struct Shelf {
    reports: RwSignal<Vec<(String, Report)>>,
    report: RwSignal<usize>,
    set: RwSignal<usize>,
    rival: RwSignal<usize>,
    problem: RwSignal<Option<String>>,
}

impl Shelf {
    /// Gives the report's place, if the text is one.
    fn add(self, name: String, text: Result<String, String>) -> Option<usize> {
        let parsed = text.and_then(|text| Report::parse(&text));
        let report = parsed.map_err(|problem| self.problem.set(Some(problem))).ok()?;
        let mut reports = self.reports.write();
        reports.retain(|(other, _)| *other != name);
        reports.push((name, report));
        Some(reports.len() - 1)
    }

    fn sets(self) -> (String, Vec<Report>) {
        let (name, report) = self.reports.read().get(self.report.get()).cloned().unwrap_or_default();
        (name, report.sets().cloned().collect())
    }

    fn shown(self) -> Report {
        self.sets().1.into_iter().nth(self.set.get()).unwrap_or_default()
    }

    fn compared(self) -> Vec<Method> {
        self.shown().compared(self.rival.get()).cloned().collect()
    }
}

pub fn results() -> Chapter {
    let (shelf, wanted) = (Shelf::default(), RwSignal::new(30.0));
    Effect::new(move || {
        shelf.report.track();
        shelf.set.set(0);
        shelf.rival.set(0);
    });
    spawn_local(async move {
        for (name, address) in OUR_REPORTS {
            let text = browser::fetch(address).await;
            shelf.add(name.into(), text.ok_or("A report did not load. Check the connection.".into()));
        }
    });
    let open = move |files: Vec<File>| {
        if let Some(file) = files.into_iter().next() {
            spawn_local(async move {
                if let Some(place) =
                    shelf.add(format!("Your {}", file.name()), browser::read_text(&file).await)
                {
                    shelf.problem.set(None);
                    shelf.report.set(place);
                }
            });
        }
    };
    let risks = move || risks(&shelf.compared(), wanted.get() / 100.0);
    let standing =
        move || shelf.compared().first().and_then(Method::standing).map(|text| view! { <p>{text}</p> });
    let paper = PAPER_OVERALL_F1.iter().map(|row| row.map(String::from).to_vec()).collect();
    Chapter {
        id: "results",
        title: "Results",
        paragraphs: &[
            "Overall F1 rewards both right answers and right abstentions, and is low if either is poor. A \
             backbone is the same model before training. Brackets hold 95% intervals.",
            "The shipped model was tested on real questions with short passages. Its backbone had three examples \
             in its prompt and a tuned threshold.",
            "Our study repeats the paper’s on a model of this size. There, ERA beats every method without training, \
             and ties with the other ways to train. The paper’s models are 60 times as large and read longer \
             passages, so its figures do not compare with ours.",
            "Drop the report.json of your own run or study on the figure to see it here.",
        ],
        controls: ().into_any(),
        figures: view! {
            <div on:dragover=|event| event.prevent_default() on:drop=move |event| open(dropped_files(&event))>
                {choice("Report", move || shelf.reports.read().iter().map(|(name, _)| name.clone()).collect(), shelf.report)}
                {choice("Test set", move || shelf.sets().1.into_iter().map(|set| set.set).collect(), shelf.set)}
                {move || scores(&shelf.shown(), shelf.sets().0)}
                {choice("Compare ERA with", move || shelf.shown().rivals().map(|method| method.name.clone()).collect(), shelf.rival)}
                {standing}
                {slider("Share answered, %", [5.0, 100.0, 1.0], wanted)}
                {reading(risks)}
                {figure("Errors as more is answered", plot::SIZE, move || curves(&shelf.compared(), wanted.get() / 100.0, risks()))}
                <p><a href="study/report.html">"Our study’s whole report, with its plots"</a></p>
                {alert(move || shelf.problem.get())}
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

fn risks(methods: &[Method], coverage: f64) -> String {
    let risk = |method: &Method| match method.at(coverage) {
        Some(point) => format!("{}: {} errors.", method.name, percent(point.risk)),
        None => format!("{} never answers so many.", method.name),
    };
    methods.iter().map(risk).collect::<Vec<_>>().join(" ")
}

fn curves(methods: &[Method], coverage: f64, risks: String) -> Drawing {
    let mut plot =
        Plot::new(Axis::shares("Questions answered", 1.0), Axis::shares("Errors among answers", 1.0));
    for method in methods {
        let pen = if method.is_era() { Pen::solid(SUPPORTED) } else { Pen::dashed(MEMORY) };
        plot.line(&method.name, pen, method.risk_coverage.iter().map(|point| [point.coverage, point.risk]));
        method.at(coverage).inspect(|point| plot.dot([point.coverage, point.risk], pen.colour));
    }
    plot.finish(format!("With the surest {} of the questions answered: {risks}", percent(coverage)))
}
