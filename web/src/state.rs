//! What the visitor has set, what follows from it, and what the model should do next.

use std::time::Duration;

use lab::{Case, Example, Undo, link::Link};
use leptos::{prelude::*, task::spawn_local};
use serde::Deserialize;
use shared::{Assessment, Query, calibration::Calibration};
use worker::{Evidence, Task};

use crate::{
    address, browser,
    client::{Client, Status},
    findings::Findings,
};

const TYPING_PAUSE: Duration = Duration::from_millis(800);

/// An Assessment, with the text that it is about.
#[derive(Clone, PartialEq)]
pub struct AssessedCase {
    pub case: Case,
    /// The places of the passages that a limit on errors left out.
    pub unread: Vec<usize>,
    pub assessment: Assessment,
    pub recorded: bool,
}

#[derive(Clone, Copy)]
pub struct Lab {
    pub client: Client,
    pub case: RwSignal<Case>,
    pub max_error: RwSignal<Option<f64>>,
    /// Both of those.
    pub state: Signal<Link>,
    pub undo: RwSignal<Undo>,
    pub notice: RwSignal<Option<String>>,
    /// The query that the model should work on, if it is still the one in the form.
    asked: RwSignal<Option<Query>>,
    typing_pause: StoredValue<Option<TimeoutHandle>>,
    /// The query whose passages are to be left out in turn.
    pub probed: RwSignal<Option<Query>>,
    pub examples: StoredValue<Vec<Example>>,
    pub recorded: RwSignal<Findings>,
    /// The loaded model's, or else the recordings'.
    pub calibration: Memo<Option<Calibration>>,
    /// The case as it is read under the limit on errors, and the places that this leaves out.
    pub limited: Memo<(Case, Vec<usize>)>,
    pub query: Memo<Result<Query, String>>,
    /// For the text in the form.
    pub current: Memo<Option<AssessedCase>>,
    /// The latest that there was, so that figures move instead of vanishing.
    pub shown: Memo<Option<AssessedCase>>,
}

impl Lab {
    pub fn new() -> Self {
        let (client, examples) = (Client::new(), Example::all());
        let case = RwSignal::new(examples[0].case());
        let (max_error, recorded_calibration) = (RwSignal::new(None), RwSignal::new(None::<Calibration>));
        let calibration = Memo::new(move |_| match &*client.status.read() {
            Status::Ready(running) => running.calibration.clone(),
            _ => recorded_calibration.get().filter(|_| client.made_the_recordings()),
        });
        let recorded = RwSignal::new(Findings::default());
        let limited = Memo::new(move |_| {
            let most = max_error.get().and(calibration.read().as_ref().map(Calibration::most_passages));
            case.read().first(most.unwrap_or(usize::MAX))
        });
        let query = Memo::new(move |_| limited.read().0.query());
        let current = Memo::new(move |_| {
            let query = query.get().ok()?;
            let live = client.findings.read().assessment(&query).cloned();
            let kept =
                || recorded.read().assessment(&query).cloned().filter(|_| client.made_the_recordings());
            let (recorded, mut assessment) = (live.is_none(), live.or_else(kept)?);
            if let Some(limit) = max_error.get() {
                let calibration = if recorded { recorded_calibration.get() } else { calibration.get() };
                let threshold = calibration.and_then(|it| it.threshold_for(limit));
                assessment.withhold_below(threshold.map_or(f64::INFINITY, |it| it.confidence));
            }
            let (case, unread) = limited.get();
            Some(AssessedCase { case, unread, assessment, recorded })
        });
        let lab = Self {
            client,
            case,
            max_error,
            state: Signal::derive(move || Link { case: case.get(), max_error: max_error.get() }),
            undo: RwSignal::default(),
            notice: RwSignal::default(),
            asked: RwSignal::default(),
            typing_pause: StoredValue::default(),
            probed: RwSignal::default(),
            examples: StoredValue::new(examples),
            recorded,
            calibration,
            limited,
            query,
            current,
            shown: Memo::new(move |last| current.get().or_else(|| last.cloned().flatten())),
        };
        lab.fetch_recorded(recorded_calibration);
        lab.ask_after_typing();
        Effect::new(move || match (lab.next_task(), client.running.get()) {
            (Some((task, query)), _) if client.is_free() => client.run(task, query),
            (next, running @ Some(_)) if next != running => client.interrupt(),
            _ => {}
        });
        lab
    }

    /// It need not wait for more typing.
    pub fn open(self, Link { case, max_error }: Link) {
        self.max_error.set(max_error);
        self.case.set(case);
        self.notice.set(None);
        self.ask_unless_recorded();
    }

    /// A change made in one click, which Undo and Back take back.
    fn replace(self, after: Link) {
        let before = self.state.get_untracked();
        if before != after {
            address::add_entry(&before, &after);
            self.undo.write().record(before, &after);
        }
        self.open(after);
    }

    pub fn edit(self, case: Case) {
        self.replace(Link { case, max_error: self.max_error.get_untracked() });
    }

    pub fn step_back(self) {
        let Some(earlier) = self.undo.write().step_back() else { return };
        address::add_entry(&self.state.get_untracked(), &earlier);
        self.open(earlier);
    }

    pub fn reset(self) {
        self.replace(Link { case: self.examples.read_value()[0].case(), max_error: None });
    }

    pub fn show_example(self, place: usize) {
        self.edit(self.examples.read_value()[place].case());
    }

    /// The place of the one that is in the form.
    pub fn example(self) -> Option<usize> {
        self.examples.read_value().iter().position(|it| it.case() == *self.case.read())
    }

    pub fn ask(self) {
        let query = self.query.get_untracked();
        self.notice.set(query.clone().err());
        self.asked.set(query.clone().ok());
        if query.is_ok() {
            self.client.load();
        }
    }

    pub fn cancel(self) {
        self.probed.set(None);
        self.asked.set(None);
        self.typing_pause.get_value().inspect(|timer| timer.clear());
        if matches!(self.client.status.get_untracked(), Status::Loading { .. }) {
            self.client.stop(Status::Unloaded);
        }
    }

    /// What stands in the way of an answer.
    pub fn problem(self) -> Option<String> {
        let refusal = || self.client.findings.read().get(&self.query.get().ok()?)?.clone().err();
        let refusal = || refusal().map(|cause| format!("No answer, because {cause}."));
        self.case.read().excess().or_else(|| self.notice.get()).or_else(refusal)
    }

    pub fn is_current(self, query: &Query) -> bool {
        self.query.read().as_ref() == Ok(query)
    }

    /// Both heads' opinions, which come before the answers do.
    pub fn evidence(self) -> Option<Evidence> {
        let running = self.client.running.read().as_ref().is_some_and(|(_, query)| self.is_current(query));
        let of = |shown: &AssessedCase| Evidence { rag: shown.assessment.rag, param: shown.assessment.param };
        self.client.evidence.get().filter(|_| running).or_else(|| self.shown.read().as_ref().map(of))
    }

    pub fn is_probing(self) -> bool {
        self.probed.read().as_ref().is_some_and(|query| self.is_current(query))
    }

    pub fn next_task(self) -> Option<(Task, Query)> {
        let query = self.asked.get().filter(|query| self.is_current(query))?;
        let (case, findings) = (self.limited.get().0, self.client.findings.read());
        let mut tasks = vec![(Task::Assess, query.clone())];
        if self.is_probing() {
            let without = case.read().into_iter().filter_map(|place| case.without(place).query().ok());
            tasks.extend(without.map(|query| (Task::Assess, query)));
        }
        tasks.push((Task::AskBackbone, query.clone()));
        tasks.extend((case.read().len() > 1).then(|| (Task::ComparePassages, query.clone())));
        let is_read_whole = findings.assessment(&query).is_some_and(|found| found.windows.is_none());
        tasks.extend((is_read_whole && !case.read().is_empty()).then_some((Task::BySentence, query)));
        tasks.into_iter().find(|(task, query)| findings.lacks(*task, query))
    }

    pub fn ask_unless_recorded(self) {
        let has_answer = self.current.read_untracked().as_ref().is_some_and(|shown| shown.recorded);
        if !has_answer {
            self.asked.set(self.query.get_untracked().ok());
        }
    }

    fn ask_after_typing(self) {
        Effect::new(move || {
            self.query.track();
            self.typing_pause.get_value().inspect(|timer| timer.clear());
            self.typing_pause
                .set_value(set_timeout_with_handle(move || self.ask_unless_recorded(), TYPING_PAUSE).ok());
        });
    }

    fn fetch_recorded(self, calibration: RwSignal<Option<Calibration>>) {
        #[derive(Deserialize)]
        struct Card {
            calibration: Option<Calibration>,
        }
        spawn_local(async move {
            let card =
                serde_json::from_str::<Card>(&browser::fetch("recorded-by.json").await.unwrap_or_default());
            calibration.set(card.ok().and_then(|card| card.calibration));
            let lines = browser::fetch("recorded.jsonl").await.unwrap_or_default();
            let assessments = lines.lines().map_while(|line| serde_json::from_str(line).ok());
            for (example, assessment) in self.examples.read_value().iter().zip(assessments) {
                let query = example.case().query().expect("a test asks every example");
                self.recorded.write().add(query, Ok(worker::Outcome::Assessed(assessment)));
            }
        });
    }
}
