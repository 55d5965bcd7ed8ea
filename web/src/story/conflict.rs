//! The chapters on two heads' conflict.

use leptos::prelude::*;
use shared::{
    PerQuadrant, Quadrant,
    dempster::{Masses, weight_of},
    objective::{LogProbs, Objective, Outputs, Target, Terms},
};

use super::{Chapter, evidence_of, reading, rounded, score_of};
use crate::{
    controls::slider,
    figures::{
        CONFLICT, Pen, UNSURE, figure, mosaic, pair,
        plot::{self, Axis, Plot},
        triangle::{self, COMBINED, FROM_MEMORY, WITH_PASSAGES},
    },
};

const SHARE: [f64; 3] = [0.0, 1.0, 0.01];

fn masses([lean, either]: [RwSignal<f64>; 2]) -> Masses {
    let (lean, either) = (lean.get(), either.get());
    Masses { supported: lean * (1.0 - either), unsupported: (1.0 - lean) * (1.0 - either), either }
}

pub fn dempster() -> Chapter {
    let (rag, param) = ([0.15, 0.2].map(RwSignal::new), [0.8, 0.35].map(RwSignal::new));
    let combined = move || masses(rag).combine(&masses(param));
    let says = move || match combined() {
        Ok(it) => format!(
            "Combined: Supported {:.2}, Unsupported {:.2}, Ω {:.2}.",
            it.supported, it.unsupported, it.either
        ),
        Err(error) => format!("Nothing is left: {error}."),
    };
    Chapter {
        id: "dempster",
        title: "Dempster’s rule",
        paragraphs: &[
            "One head reads the passages, and the other sees only the question. Each puts some mass on \
             Supported, some on Unsupported, and the rest on Ω, which means “either”.",
            "Dempster’s rule multiplies them. Cut a square into columns by one head and into rows by the other. \
             Where one says Supported and the other Unsupported, the tile is a conflict, and those tiles add up \
             to κ. The others, scaled up to fill the square, are the combined opinion.",
            "Make either head uncertain, and κ melts away: ignorance contradicts nothing.",
        ],
        adopt: Box::new(move |it| {
            for ([lean, either], opinion) in [(rag, &it.rag), (param, &it.param)] {
                let masses = Masses::from(opinion);
                lean.set(masses.supported / (1.0 - masses.either).max(f64::EPSILON));
                either.set(masses.either);
            }
        }),
        controls: [
            slider("Passages lean to Supported", SHARE, rag[0]),
            slider("Their uncertainty", SHARE, rag[1]),
            slider("Memory leans to Supported", SHARE, param[0]),
            slider("Its uncertainty", SHARE, param[1]),
            reading(says),
        ]
        .into_any(),
        figures: pair([
            figure("Every pair of claims", mosaic::SIZE, move || {
                mosaic::of_support(masses(rag), masses(param))
            }),
            figure("The combination", triangle::SIZE, move || {
                let mut points = vec![(WITH_PASSAGES, masses(rag)), (FROM_MEMORY, masses(param))];
                points.extend(combined().map(|masses| (COMBINED, masses)));
                triangle::of_masses(&points)
            }),
        ]),
    }
}

/// The loss of a pair, when the policy prefers the right reply by `margin`.
fn terms([in_favour, against, gamma]: [f64; 3], memory: PerQuadrant, margin: f64) -> Terms {
    let mut objective = Objective::default();
    objective.gamma = gamma;

    let outputs = Outputs {
        policy: LogProbs { chosen: margin, rejected: 0.0 },
        rag_logits: [0.0, 0.0, in_favour, against].map(score_of),
        param_logits: memory.map(score_of),
        ..Outputs::default()
    };
    let reference = LogProbs::default();
    let target = Target { quadrant: Quadrant::UN, junk: None, reference, chosen_tokens: 1, teacher: None };
    objective.evaluate(&outputs, &target, 0.0).0
}

pub fn weight() -> Chapter {
    let settings = [2.0, 24.0, 1.0].map(RwSignal::new);
    let memory = RwSignal::new([0.0, 0.0, 16.0, 0.0]);
    let at = move |margin| terms(settings.map(|setting| setting.get()), memory.get(), margin);
    let says = move || {
        let Terms { kappa, u_rag, .. } = at(0.0);
        let (gamma, [kappa, u]) = (settings[2].get(), [kappa, u_rag].map(|it| rounded(it, 2)));
        format!("w = 1 + {gamma:.1} × {kappa:.2} × (1 − {u:.2}) = {:.2}.", weight_of(kappa, u, gamma))
    };
    let draw = move || {
        let across = Axis {
            name: "Preference for the right reply (nats)",
            range: [-20.0, 20.0],
            label: |it| format!("{it:.0}"),
        };
        let mut plot = Plot::new(across, Axis { name: "Loss", range: [0.0, 8.0], label: across.label });
        let margins = || (-20..=20).map(f64::from).map(|margin| (margin, at(margin)));
        plot.line("weighted by w", Pen::solid(CONFLICT), margins().map(|(x, it)| [x, it.w_ds * it.dpo]));
        plot.line("plain DPO", Pen::dashed(UNSURE), margins().map(|(x, it)| [x, it.dpo]));
        plot.finish(format!(
            "The loss falls as the preference grows. The weight makes it {:.2} times as high.",
            at(0.0).w_ds
        ))
    };
    Chapter {
        id: "weight",
        title: "Conflict weights the lesson",
        paragraphs: &[
            "Training shows the model two replies, such as “I don’t know” and a made-up answer. The DPO loss is \
             high until it prefers the right one.",
            "ERA multiplies that loss by w = 1 + γ · κ · (1 − u), where u is the uncertainty of the head that \
             reads the passages. So the model learns most where its heads disagree and that head is sure. At first \
             memory expects support, and you decide what the passages show.",
        ],
        adopt: Box::new(move |it| {
            let [kg, kn, ug, un] = evidence_of(&it.rag);
            settings[0].set(kg + ug);
            settings[1].set(kn + un);
            memory.set(evidence_of(&it.param));
        }),
        controls: [
            slider("Evidence for Supported", [0.0, 40.0, 1.0], settings[0]),
            slider("Evidence for Unsupported", [0.0, 40.0, 1.0], settings[1]),
            slider("Strength γ", [0.0, 3.0, 0.1], settings[2]),
            reading(says),
        ]
        .into_any(),
        figures: figure("The preference loss", plot::SIZE, draw),
    }
}
