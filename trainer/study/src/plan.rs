//! Which rows a study has. A trained row is nothing but settings of the one training loop.

use std::collections::HashMap;

use pipeline::recipe::Recipe;
use support::{Result, refuse};

use self::Baseline::*;

pub const ERA: &str = "ERA";
const DTA: &str = "DTA";

#[derive(Clone, Copy)]
pub enum Baseline {
    /// Three demonstrations, each with an answer.
    Plain,
    /// Abstains below this mean token log-probability.
    Logprob(f64),
    /// One of the three demonstrations is a refusal.
    Demonstrations,
    /// Is asked whether its own answer is right.
    VerbalCheck,
    SelfConsistency,
    /// Abstains where "True" has less than this chance against "False".
    PTrue(f64),
    /// The backbone of `era eval`: its demonstrations and threshold are chosen on held-out questions.
    Tuned,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Untrained(Baseline),
    Trained(&'static [&'static str]),
}

/// Each row's name in `study.rows`, and in the report.
const ROWS: [(&str, &str, Kind); 18] = [
    ("backbone", "Backbone", Kind::Untrained(Plain)),
    ("logprob-2", "Logprob (−2)", Kind::Untrained(Logprob(-2.0))),
    ("logprob-1", "Logprob (−1)", Kind::Untrained(Logprob(-1.0))),
    ("icl", "ICL, demonstrations", Kind::Untrained(Demonstrations)),
    ("icl-check", "ICL, verbal check", Kind::Untrained(VerbalCheck)),
    ("consistency", "Self-consistency", Kind::Untrained(SelfConsistency)),
    ("ptrue-0.5", "P(true) (0.5)", Kind::Untrained(PTrue(0.5))),
    ("ptrue-0.7", "P(true) (0.7)", Kind::Untrained(PTrue(0.7))),
    ("ptrue-0.9", "P(true) (0.9)", Kind::Untrained(PTrue(0.9))),
    ("tuned", "Backbone, tuned", Kind::Untrained(Tuned)),
    ("era", ERA, Kind::Trained(&[])),
    (
        "dta",
        DTA,
        Kind::Trained(&[
            "loss.heads=softmax",
            "loss.param_head=false",
            "loss.edl_weight=0.5",
            "loss.detach_weight=true",
        ]),
    ),
    ("no-dual", "w/o Dual", Kind::Trained(&["loss.param_head=false"])),
    ("learnable-w", "Learnable W", Kind::Trained(&["loss.learned_weight=true"])),
    ("ce-only", "CE only", Kind::Trained(&["loss.heads=softmax", "loss.detach_weight=true"])),
    ("no-kl", "w/o KL", Kind::Trained(&["loss.final_lambda=0"])),
    ("gamma-0", "γ = 0", Kind::Trained(&["loss.gamma=0"])),
    (
        "sft",
        "SFT",
        Kind::Trained(&[
            "loss.dpo_weight=0",
            "loss.edl_weight=0",
            "loss.param_head=false",
            "train.refit_pairs=0",
        ]),
    ),
];

type Definition = (&'static str, &'static str, Kind);

#[derive(Clone)]
pub struct Job {
    pub id: &'static str,
    pub title: String,
    pub kind: Kind,
    pub recipe: Recipe,
}

/// A method's name, or a swept key, with its jobs.
type Groups<Name, Item> = Vec<(Name, Vec<Item>)>;

#[derive(Clone)]
pub struct RowPlan<'a> {
    recipe: &'a Recipe,
    rows: Vec<Definition>,
    repeated: Vec<Definition>,
    chosen: HashMap<&'static str, Vec<String>>,
}

/// All of them, for no `ids`.
fn named(key: &str, ids: &[String]) -> Result<Vec<Definition>> {
    if let Some(unknown) = ids.iter().find(|id| !ROWS.iter().any(|row| row.0.eq_ignore_ascii_case(id))) {
        refuse!("{key} has {unknown:?}. Choose among {}", ROWS.map(|row| row.0).join(", "));
    }
    Ok(ROWS
        .into_iter()
        .filter(|row| ids.is_empty() || ids.iter().any(|id| row.0.eq_ignore_ascii_case(id)))
        .collect())
}

/// "KEY=A,B" as the key and its values.
fn values(entry: &str) -> Result<(&str, Vec<&str>)> {
    match entry.split_once('=').filter(|(key, _)| !key.trim().starts_with("study.")) {
        Some((key, values)) => Ok((key.trim(), values.split(',').map(str::trim).collect())),
        None => refuse!("{entry:?} is not a key with values. Write it as in pairs.idk_ratio=0.3,0.5,0.7"),
    }
}

impl<'a> RowPlan<'a> {
    pub fn new(recipe: &'a Recipe) -> Result<Self> {
        let (rows, repeated) =
            (named("study.rows", &recipe.study.rows)?, named("study.repeated", &recipe.study.repeated)?);
        if !recipe.study.tuning.is_empty() && recipe.data.held_out == 0.0 {
            refuse!("study.tuning chooses on held-out questions. Set data.held_out above 0");
        }
        let plan = Self { recipe, rows, repeated, chosen: HashMap::new() };
        plan.every_job().map(|_| plan)
    }

    /// The row's own settings go last, since they define it.
    fn job(&self, (id, name, kind): Definition, tuned: &[String], more: &[String]) -> Result<Job> {
        let own = if let Kind::Trained(own) = kind { own } else { &[] };
        let settings = tuned.iter().chain(more).map(String::as_str);
        let title = [name].into_iter().chain(settings.clone()).collect::<Vec<_>>().join(", ");
        Ok(Job { id, title, kind, recipe: self.recipe.with(settings.chain(own.iter().copied()))? })
    }

    /// ERA and DTA each try every combination of `study.tuning`.
    pub fn tuning(&self) -> Result<Groups<&'static str, (Vec<String>, Job)>> {
        let mut grid = vec![Vec::new()];
        for entry in &self.recipe.study.tuning {
            let (key, values) = values(entry)?;
            let extended = |settings: &Vec<String>| {
                values
                    .iter()
                    .map(|value| [settings.clone(), vec![format!("{key}={value}")]].concat())
                    .collect::<Vec<_>>()
            };
            grid = grid.iter().flat_map(extended).collect();
        }
        let has_dta = self.rows.iter().any(|row| row.1 == DTA);
        let needs_era = !self.recipe.study.sweeps.is_empty()
            || self.rows.iter().any(|row| matches!(row.2, Kind::Trained(_)) && row.1 != DTA);
        let tuned = ROWS.into_iter().filter(|row| {
            !self.recipe.study.tuning.is_empty() && (row.1 == ERA && needs_era || row.1 == DTA && has_dta)
        });
        let candidates = |row: Definition| {
            grid.iter()
                .map(|settings| Ok((settings.clone(), self.job(row, settings, &[])?)))
                .collect::<Result<_>>()
        };
        tuned.map(|row| Ok((row.1, candidates(row)?))).collect()
    }

    pub fn choose(&mut self, method: &'static str, settings: Vec<String>) {
        self.chosen.insert(method, settings);
    }

    /// The ablations take what was chosen for ERA.
    fn tuned(&self, (_, name, kind): Definition) -> &[String] {
        let chosen =
            self.chosen.get(if name == DTA { DTA } else { ERA }).filter(|_| matches!(kind, Kind::Trained(_)));
        chosen.map_or(&[], Vec::as_slice)
    }

    /// A job for each seed.
    pub fn methods(&self) -> Result<Groups<&'static str, Job>> {
        let jobs = |&row: &Definition| {
            let repeats =
                matches!(row.2, Kind::Trained(_)) && self.repeated.iter().any(|other| other.0 == row.0);
            let seeds = (0..if repeats { self.recipe.study.seeds } else { 1 })
                .map(|more| self.recipe.seed.wrapping_add(more));
            let job = |seed| {
                self.job(
                    row,
                    self.tuned(row),
                    (seed != self.recipe.seed).then(|| format!("seed={seed}")).as_slice(),
                )
            };
            Ok((row.1, seeds.map(job).collect::<Result<_>>()?))
        };
        self.rows.iter().map(jobs).collect()
    }

    /// ERA at each value of each swept key.
    pub fn sweeps(&self) -> Result<Groups<String, (String, Job)>> {
        let era = ROWS.into_iter().find(|row| row.1 == ERA).expect("ERA is a row");
        let sweep = |entry: &String| {
            let (key, values) = values(entry)?;
            let point = |value: &str| {
                Ok((value.to_owned(), self.job(era, self.tuned(era), &[format!("{key}={value}")])?))
            };
            Ok((key.to_owned(), values.into_iter().map(point).collect::<Result<_>>()?))
        };
        self.recipe.study.sweeps.iter().map(sweep).collect()
    }

    /// As far as it is known before tuning. Some are the same row.
    pub fn every_job(&self) -> Result<Vec<Job>> {
        let tuning = self.tuning()?.into_iter().flat_map(|(_, all)| all).map(|(_, job)| job);
        let sweeps = self.sweeps()?.into_iter().flat_map(|(_, all)| all).map(|(_, job)| job);
        Ok(tuning.chain(self.methods()?.into_iter().flat_map(|(_, all)| all)).chain(sweeps).collect())
    }
}

#[cfg(test)]
mod tests {
    use shared::{
        Quadrant,
        objective::{LogProbs, Outputs, Target},
    };

    use super::*;
    use pipeline::recipe::{DEFAULT, RecipeDraft};

    /// Worked by hand. The margin is 0, so DPO is ln 2, and SFT is 4 / 2. Every logit is 0, so cross-entropy is ln 4.
    #[test]
    fn dta_and_sft_have_the_losses_of_their_definitions() {
        let recipe = RecipeDraft::load(DEFAULT).unwrap().finish().unwrap();
        let methods = RowPlan::new(&recipe).unwrap().methods().unwrap();
        let policy = LogProbs { chosen: -4.0, rejected: -6.0 };
        let target =
            Target { quadrant: Quadrant::UG, junk: None, reference: policy, chosen_tokens: 2, teacher: None };
        let loss = |name: &str| {
            let objective =
                methods.iter().find(|method| method.0 == name).unwrap().1[0].recipe.loss.objective();
            objective.evaluate(&Outputs { policy, ..Outputs::default() }, &target, 1.0).0.loss
        };
        let (dpo, cross_entropy) = (2f64.ln(), 4f64.ln());
        // Two uniform softmax heads have κ = ½ and u = 0.
        for (name, expected) in [
            (DTA, dpo + 2.0 + 0.5 * cross_entropy),
            ("SFT", 2.0),
            ("CE only", 1.5 * dpo + 2.0 + 0.2 * cross_entropy),
        ] {
            assert!((loss(name) - expected).abs() < 1e-12, "{name}: {}", loss(name));
        }
    }
}
