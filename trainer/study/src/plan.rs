//! Which rows a study has, and with which seeds and settings.

use std::collections::HashMap;

use pipeline::recipe::Recipe;
use support::{Result, refuse};

use crate::definition::{Definition, ERA, Kind, require_effect};

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub title: String,
    pub kind: Kind,
    pub recipe: Recipe,
}

/// A method's name, or a swept key, with its items.
type Groups<Item> = Vec<(String, Vec<Item>)>;

/// A swept value, with a job for each seed.
type Point = (String, Vec<Job>);

#[derive(Clone)]
pub struct RowPlan<'a> {
    recipe: &'a Recipe,
    era: Definition,
    rows: Vec<Definition>,
    repeated: Vec<Definition>,
    tuned: Vec<Definition>,
    chosen: HashMap<String, Vec<String>>,
}

/// All of them, for no `ids`.
fn named(all: &[Definition], key: &str, ids: &[String]) -> Result<Vec<Definition>> {
    let is = |row: &Definition, id: &String| {
        [&row.id, &row.name].iter().any(|own| own.to_lowercase() == id.trim().to_lowercase())
    };
    if let Some(unknown) = ids.iter().find(|id| !all.iter().any(|row| is(row, id))) {
        let known: Vec<&str> = all.iter().map(|row| row.id.as_str()).collect();
        refuse!("{key} has {unknown:?}. Choose among {}", known.join(", "));
    }
    Ok(all.iter().filter(|row| ids.is_empty() || ids.iter().any(|id| is(row, id))).cloned().collect())
}

fn has(rows: &[Definition], row: &Definition) -> bool {
    rows.iter().any(|other| other.id == row.id)
}

/// "KEY=A,B" as the key and its values.
fn values(entry: &str) -> Result<(&str, Vec<&str>)> {
    match entry.split_once('=') {
        Some((key, values)) => Ok((key.trim(), values.split(',').map(str::trim).collect())),
        None => refuse!("{entry:?} is not a key with values. Write it as in pairs.idk_ratio=0.3,0.5,0.7"),
    }
}

impl<'a> RowPlan<'a> {
    pub fn new(recipe: &'a Recipe) -> Result<Self> {
        let (all, study) = (Definition::all(recipe)?, &recipe.study);
        if !study.tuning.is_empty() && recipe.data.held_out == 0.0 {
            refuse!("study.tuning chooses on held-out questions. Set data.held_out above 0");
        }
        let trained: Vec<Definition> = all.iter().filter(|row| row.is_trained()).cloned().collect();
        let plan = Self {
            recipe,
            era: trained.iter().find(|row| row.name == ERA).expect("ERA is a row").clone(),
            rows: named(&all, "study.rows", &study.rows)?,
            repeated: named(&all, "study.repeated", &study.repeated)?,
            tuned: named(&trained, "study.tuned", &study.tuned)?,
            chosen: HashMap::new(),
        };
        plan.every_job().map(|_| plan)
    }

    /// The row's own settings go last, since they define it.
    fn job(&self, Definition { id, name, kind }: &Definition, settings: &[String]) -> Result<Job> {
        let own = if let Kind::Trained(own) = kind { &own[..] } else { &[] };
        let all = || settings.iter().chain(own).map(String::as_str);
        let title = [name].into_iter().chain(settings).cloned().collect::<Vec<_>>().join(", ");
        let recipe = self.recipe.with(all()).map_err(|error| error.at(&title))?;
        all().try_for_each(|setting| require_effect(values(setting)?.0)).map_err(|error| error.at(&title))?;
        Ok(Job { id: id.clone(), title, kind: kind.clone(), recipe })
    }

    /// Each tuned row that is needed tries every combination of `study.tuning`.
    pub fn tuning(&self) -> Result<Groups<(Vec<String>, Job)>> {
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
        let swept = (!self.recipe.study.sweeps.is_empty()).then_some(&self.era);
        let is_needed = |row: &&Definition| {
            let mut trained = self.rows.iter().filter(|row| row.is_trained()).chain(swept);
            !self.recipe.study.tuning.is_empty() && trained.any(|other| self.tuned_as(other).id == row.id)
        };
        let candidates = |row| {
            grid.iter()
                .map(|settings| Ok((settings.clone(), self.job(row, settings)?)))
                .collect::<Result<_>>()
        };
        self.tuned.iter().filter(is_needed).map(|row| Ok((row.name.clone(), candidates(row)?))).collect()
    }

    pub fn choose(&mut self, method: String, settings: Vec<String>) {
        self.chosen.insert(method, settings);
    }

    fn tuned_as<'r>(&'r self, row: &'r Definition) -> &'r Definition {
        if has(&self.tuned, row) { row } else { &self.era }
    }

    /// A job for each of the row's seeds.
    fn seeds(&self, row: &Definition, more: Option<String>) -> Result<Vec<Job>> {
        let chosen = self.chosen.get(&self.tuned_as(row).name).filter(|_| row.is_trained());
        let first = self.job(row, &chosen.into_iter().flatten().cloned().chain(more).collect::<Vec<_>>())?;
        let count = if row.is_trained() && has(&self.repeated, row) { self.recipe.study.seeds } else { 1 };
        let job = |later: u32| {
            let mut job = first.clone();
            job.recipe.seed = job.recipe.seed.wrapping_add(later);
            job.title.extend((later > 0).then(|| format!(", seed={}", job.recipe.seed)));
            job
        };
        Ok((0..count).map(job).collect())
    }

    pub fn methods(&self) -> Result<Groups<Job>> {
        self.rows.iter().map(|row| Ok((row.name.clone(), self.seeds(row, None)?))).collect()
    }

    /// ERA at each value of each swept key.
    pub fn sweeps(&self) -> Result<Groups<Point>> {
        let sweep = |entry: &String| {
            let (key, values) = values(entry)?;
            let point =
                |value: &str| Ok((value.to_owned(), self.seeds(&self.era, Some(format!("{key}={value}")))?));
            Ok((key.to_owned(), values.into_iter().map(point).collect::<Result<_>>()?))
        };
        self.recipe.study.sweeps.iter().map(sweep).collect()
    }

    /// As far as it is known before tuning. Some are the same row.
    pub fn every_job(&self) -> Result<Vec<Job>> {
        let tuning = self.tuning()?.into_iter().flat_map(|(_, all)| all).map(|(_, job)| job);
        let sweeps = self.sweeps()?.into_iter().flat_map(|(_, all)| all).flat_map(|(_, jobs)| jobs);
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
            ("DTA", dpo + 2.0 + 0.5 * cross_entropy),
            ("SFT", 2.0),
            ("CE only", 1.5 * dpo + 2.0 + 0.2 * cross_entropy),
        ] {
            assert!((loss(name) - expected).abs() < 1e-12, "{name}: {}", loss(name));
        }
    }
}
