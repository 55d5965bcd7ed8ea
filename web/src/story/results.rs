//! A run's or a study's report, and apart from it the paper's figures.

use gloo_file::File;
use lab::report::{MEASURES, Method, Report};
use leptos::{prelude::*, task::spawn_local};

use super::{Chapter, reading, scores};
use crate::{
    browser,
    controls::{alert, choice, dropped_files, file_button, slider},
    figures::{
        Drawing, MEMORY, Pen, SUPPORTED, figure, percent,
        plot::{self, Axis, Plot},
    },
};

const OUR_REPORTS: [(&str, &str); 2] =
    [("The shipped model", "report.json"), ("Our study on SmolLM2-135M", "study/report.json")];

/// The reports that are open, and what the reader has chosen in them.
#[derive(Clone, Copy, Default)]
struct Shelf {
    reports: RwSignal<Vec<(String, Report)>>,
    report: RwSignal<usize>,
    /// From 1, since 0 is none.
    beside: RwSignal<usize>,
    measure: RwSignal<usize>,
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
        // Every run's file has the same name.
        let earlier = reports.iter().filter(|(other, _)| other.starts_with(&name)).count();
        reports.push((if earlier == 0 { name } else { format!("{name} {}", earlier + 1) }, report));
        Some(reports.len() - 1)
    }

    fn sets(self) -> (String, Vec<Report>) {
        let (name, report) = self.reports.read().get(self.report.get()).cloned().unwrap_or_default();
        (name, report.sets().cloned().collect())
    }

    fn shown(self) -> Report {
        self.sets().1.into_iter().nth(self.set.get()).unwrap_or_default()
    }

    fn names(self) -> Vec<String> {
        self.reports.read().iter().map(|(name, _)| name.clone()).collect()
    }

    /// The second report shows the same test set, where it has that.
    fn side_by_side(self) -> Vec<(String, Report)> {
        let (shown, reports) = (self.shown(), self.reports.read());
        let beside = self.beside.get().checked_sub(1).and_then(|place| reports.get(place));
        let beside = beside.map(|(name, report)| {
            (name.clone(), report.sets().find(|it| it.set == shown.set).unwrap_or(report).clone())
        });
        [(self.sets().0, shown)].into_iter().chain(beside).collect()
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
    let standing = move || match &shelf.compared()[..] {
        [rival, era] => rival.standing(era).map(|text| view! { <p>{text}</p> }),
        _ => None,
    };
    // To the share that ERA answers when it keeps only answers as sure as the lab's.
    let adopt = move |assessment: &shared::Assessment| {
        let curve = shelf.compared().pop().map(|era| era.risk_coverage).unwrap_or_default();
        let point = curve.iter().find(|point| point.threshold <= assessment.confidence()).or(curve.last());
        point.inspect(|point| wanted.set((100.0 * point.coverage).floor()));
    };
    Chapter {
        id: "results",
        title: "Results",
        paragraphs: &[
            "Overall F1 rewards both right answers and right abstentions, and is low if either is poor. A \
             backbone is the same model before training. Brackets hold 95% intervals.",
            "The shipped model was tested on real questions with short passages. Its backbone had three examples \
             in its prompt and a tuned threshold.",
            "Our study repeats the paper’s on a model of this size. There, ERA beats every method without training, \
             and cannot be told from the other ways to train. The paper’s models are 60 times as large and read longer \
             passages, so its figures do not compare with ours.",
            "Drop the report.json of your own run or study on the figure to see it here.",
        ],
        adopt: Box::new(adopt), controls: ().into_any(),
        figures: view! {
            <div on:dragover=|event| event.prevent_default() on:drop=move |event| open(dropped_files(&event))>
                {choice("Report", move || shelf.names(), shelf.report)}
                {choice("Beside it", move || [vec!["No other".into()], shelf.names()].concat(), shelf.beside)}
                {choice("Measure", || MEASURES.iter().map(|it| it.name.into()).collect(), shelf.measure)}
                {choice("Test set", move || shelf.sets().1.into_iter().map(|set| set.set).collect(), shelf.set)}
                {move || scores::side_by_side(&shelf.side_by_side(), &MEASURES[shelf.measure.get()])}
                {choice("Compare ERA with", move || shelf.shown().rivals().map(|method| method.name.clone()).collect(), shelf.rival)}
                {standing}
                {slider("Share answered, %", [5.0, 100.0, 1.0], wanted)}
                {reading(risks)}
                {figure("Errors as more is answered", plot::SIZE, move || curves(&shelf.compared(), wanted.get() / 100.0, risks()))}
                <p><a href="study/report.html">"Our study’s whole report, with its plots"</a></p>
                {alert(move || shelf.problem.get())}
                {file_button("Open a report.json", open)}
                <div class="apart">{scores::of_the_paper()}</div>
            </div>
        }
        .into_any(),
    }
}

fn risks(methods: &[Method], coverage: f64) -> String {
    methods.iter().map(|method| method.errors_at(coverage)).collect::<Vec<_>>().join(" ")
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
