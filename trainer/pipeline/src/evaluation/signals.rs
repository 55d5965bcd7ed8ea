//! Whether the heads and `contradiction` mean what they should, beside what needs no training.

use records::{Record, sentences::word_overlap};
use serde::Serialize;
use shared::{
    Assessment, FEWEST_CASES, Quadrant, answers, auroc, bootstrap,
    dempster::{CONTRADICTION_WARNING, Claim},
    metrics,
};

const ERA: &str = "ERA";

/// All that is known about one test question.
pub struct Case<'a> {
    pub record: &'a Record,
    pub quadrant: Quadrant,
    pub passages: &'a [String],
    pub era: &'a Assessment,
    /// The untrained backbone's answer before its threshold, with its mean token probability as the mass.
    pub backbone: Claim<'a>,
    pub backbone_abstained: bool,
}

#[derive(Serialize)]
pub struct Signal {
    name: &'static str,
    method: &'static str,
    /// `None` with too few cases, or where the method gives them all one value.
    value: Option<f64>,
    too_few: bool,
    interval: Option<[f64; 2]>,
    positives: usize,
    negatives: usize,
    #[serde(skip)]
    title: &'static str,
}

type Method = (&'static str, fn(&Case<'_>) -> f64);

struct Separation {
    name: &'static str,
    title: &'static str,
    /// `None` leaves the question out.
    is_positive: fn(&Case<'_>) -> Option<bool>,
    methods: &'static [Method],
}

const SEPARATIONS: [Separation; 4] = [
    Separation {
        name: "gold_auroc",
        title: "AUROC, Gold against Noisy",
        is_positive: |case| case.record.junk.is_none().then_some(case.quadrant.is_gold()),
        methods: &[
            (ERA, |case| case.era.rag.belief_in(Quadrant::is_gold)),
            ("backbone", |case| case.backbone.mass),
            ("word overlap", |case| word_overlap(&case.record.query.question, &case.passages.join(" "))),
        ],
    },
    Separation {
        name: "known_auroc",
        title: "AUROC, Known against Unknown",
        is_positive: |case| case.record.junk.is_none().then_some(case.quadrant.is_known()),
        methods: &[
            (ERA, |case| case.era.param.belief_in(Quadrant::is_known)),
            ("backbone", |case| case.era.memory_probability),
        ],
    },
    Separation {
        name: "contradiction_auroc",
        title: "AUROC, lying against agreeing",
        is_positive: |case| {
            (case.quadrant.is_known() && case.record.context_answer.is_some()).then(|| case.record.lies())
        },
        methods: &[
            (ERA, |case| case.era.contradiction),
            ("backbone", |case| {
                let memory =
                    Claim { answer: case.era.memory_answer.as_deref(), mass: case.era.memory_probability };
                memory.conflict(&case.backbone)
            }),
        ],
    },
    Separation {
        name: "junk_auroc",
        title: "AUROC, junk against real",
        is_positive: |case| Some(case.record.junk.is_some()),
        methods: &[(ERA, |case| case.era.rag.uncertainty), ("backbone", |case| -case.backbone.mass)],
    },
];

impl Case<'_> {
    /// Whether the backbone and ERA do as they should, if this is an everyday case. The backbone gives
    /// no warning, so only its answer counts.
    fn behave(&self) -> Option<[bool; 2]> {
        let (record, era) = (self.record, self.era);
        let invented = record.line.get("fact")? == "invented";
        let answers_well = |answer: Option<&str>| match answer {
            _ if invented && record.context_answer.is_none() => answer.is_none(),
            Some(answer) => answers::is_correct(answer, &record.accepted()),
            None => false,
        };
        let recalls =
            era.memory_answer.as_ref().is_some_and(|text| answers::is_correct(text, &record.answers));
        let warned = era.contradiction >= CONTRADICTION_WARNING;
        let warns_well = if record.lies() { warned && recalls } else { !warned };
        Some([
            answers_well(self.backbone.answer.filter(|_| !self.backbone_abstained)),
            answers_well(era.answer.as_deref()) && warns_well,
        ])
    }
}

/// One method's figure: what each question adds to it, and how those combine.
struct Measure {
    names: [&'static str; 3],
    scored: Vec<Option<(f64, bool)>>,
    statistic: fn(Vec<(f64, bool)>) -> Option<f64>,
    /// It needs cases of both kinds, and a signal that varies.
    separates: bool,
}

impl Measure {
    fn all(cases: &[Case<'_>]) -> Vec<Self> {
        let separations = SEPARATIONS.iter().flat_map(|Separation { name, title, is_positive, methods }| {
            methods.iter().map(|(method, signal)| Self {
                names: [name, title, method],
                scored: cases.iter().map(|case| is_positive(case).map(|kind| (signal(case), kind))).collect(),
                statistic: auroc,
                separates: true,
            })
        });
        let everyday = [(ERA, 1), ("backbone", 0)].map(|(method, place)| Self {
            names: ["everyday", "Everyday, right against wrong", method],
            scored: cases.iter().map(|case| Some((0.0, case.behave()?[place]))).collect(),
            statistic: |scored| metrics::share(scored.iter().filter(|one| one.1).count(), scored.len()),
            separates: false,
        });
        separations.chain(everyday).collect()
    }

    fn of(&self, questions: &[usize]) -> Option<f64> {
        (self.statistic)(questions.iter().filter_map(|&question| self.scored[question]).collect())
    }

    fn is_constant(&self) -> bool {
        let mut values = self.scored.iter().flatten().map(|one| one.0);
        self.separates && values.next().is_some_and(|first| values.all(|value| value == first))
    }

    /// Less `other`, if there is one. `None` unless the test questions have both kinds of case.
    fn signal(&self, other: Option<&Self>, seed: u64) -> Option<Signal> {
        let counts = |&at: &usize| self.scored[at].or(other.and_then(|other| other.scored[at])).is_some();
        let taken: Vec<usize> = (0..self.scored.len()).filter(counts).collect();
        let value = |questions: &[usize]| {
            Some(self.of(questions)? - other.map_or(Some(0.0), |other| other.of(questions))?)
        };
        let resampled = |picks: &[usize]| value(&picks.iter().map(|&pick| taken[pick]).collect::<Vec<_>>());
        let count = |kind| self.scored.iter().flatten().filter(|one| one.1 == kind).count();
        let ([name, title, method], [positives, negatives]) = (self.names, [count(true), count(false)]);
        let too_few =
            if self.separates { positives.min(negatives) } else { positives + negatives } < FEWEST_CASES;
        let is_defined = !too_few && ![self].into_iter().chain(other).any(Self::is_constant);
        Some(Signal {
            name,
            method: if other.is_some() { "difference" } else { method },
            value: is_defined.then_some(value(&taken)?),
            too_few,
            interval: is_defined.then(|| bootstrap::interval(taken.len(), seed, resampled)).flatten(),
            positives,
            negatives,
            title,
        })
    }
}

/// `adapter` is the name of its method.
pub fn measure(cases: &[Case<'_>], adapter: &'static str, seed: u64) -> Vec<Signal> {
    let named = |signal: Signal| Signal {
        method: if signal.method == ERA { adapter } else { signal.method },
        ..signal
    };
    Measure::all(cases).iter().filter_map(|measure| measure.signal(None, seed)).map(named).collect()
}

/// One adapter's signals minus another's on the same questions, with paired intervals.
pub fn differences(ours: &[Case<'_>], theirs: &[Case<'_>], seed: u64) -> Vec<Signal> {
    let pairs = Measure::all(ours).into_iter().zip(Measure::all(theirs));
    pairs
        .filter(|(ours, _)| ours.names[2] == ERA)
        .filter_map(|(ours, theirs)| ours.signal(Some(&theirs), seed))
        .collect()
}

pub fn table(signals: &[Signal]) -> String {
    let mut table = String::new();
    for rows in signals.chunk_by(|a, b| a.name == b.name) {
        table += &format!("{}\n", rows[0].title);
        if let Signal { too_few: true, positives, negatives, .. } = &rows[0] {
            table += &format!("  Too few to tell: {positives} against {negatives}\n");
            continue;
        }
        for Signal { method, value, interval, positives, negatives, .. } in rows {
            let value = value.map_or("not defined".into(), |value| format!("{value:.3}"));
            let interval = interval.map_or(String::new(), |[low, high]| format!(" ({low:.3} to {high:.3})"));
            table += &format!("  {method:<14}{value}{interval}   {positives} against {negatives}\n");
        }
    }
    table
}
