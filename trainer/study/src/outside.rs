//! `--add NAME=PATH`: a system that the study did not train, as its answers or as its weights.

use std::{path::Path, rc::Rc};

use backbone::{Backbone, StoredAdapter};
use pipeline::{
    evaluation::score::count_wordings, outside::Outside, recipe::Recipe, run_folder::require_apart,
};
use records::groups::gold_passages;
use support::{Result, refuse};
use tracing::warn;

use crate::{
    adapted,
    definition::Definition,
    experiment::Experiment,
    predictions,
    questions::Questions,
    row::{Method, Reply, Row, mark},
};

enum Seed {
    Predictions(Vec<Vec<Reply>>),
    /// With its backbone, unless that is the study's.
    Model(Box<(StoredAdapter, Option<Backbone>)>),
}

pub struct System {
    name: String,
    seeds: Vec<Seed>,
}

fn model(folder: &Path, backbone: &Backbone, recipe: &Recipe) -> Result<(StoredAdapter, Option<Backbone>)> {
    if let Some(outside) = Outside::find(folder)? {
        return outside.load(backbone, recipe).map(|(adapter, host)| (adapter, host.backbone));
    }
    let adapter = StoredAdapter::read(folder)?;
    let moved_to =
        (adapter.card.base.fingerprint == backbone.base.identity.fingerprint).then_some(&*recipe.model);
    let own = adapter.load_backbone(moved_to, recipe.compute, backbone.machine()?)?;
    Ok((adapter, Some(own).filter(|own| own.fingerprint() != backbone.fingerprint())))
}

/// Entries of one name are the seeds of one system. No weights are loaded yet.
pub fn read(
    entries: &[String],
    backbone: &Backbone,
    recipe: &Recipe,
    questions: &Questions,
    out: &Path,
) -> Result<Vec<System>> {
    let (rows, mut systems) = (Definition::all(recipe)?, Vec::<System>::new());
    for entry in entries {
        let Some((name, source)) = entry
            .split_once('=')
            .map(|(name, source)| (name.trim(), source))
            .filter(|(name, _)| !name.is_empty())
        else {
            refuse!("--add {entry} has no name. Write it as in --add Mine=predictions.jsonl");
        };
        if rows.iter().any(|row| row.name == name) {
            refuse!("--add {entry} has the name of one of the study's own rows. Give it another");
        }
        require_apart(out, source)?;
        let seed = match Path::new(source).is_dir() {
            true => Seed::Model(Box::new(
                model(Path::new(source), backbone, recipe).map_err(|error| error.at(source))?,
            )),
            false => Seed::Predictions(predictions::read(source, questions)?),
        };
        if let Seed::Model(model) = &seed {
            let trained = model.0.passages.all();
            if let seen @ 1.. =
                questions.tested().filter(|record| trained.has_any(gold_passages(record))).count()
            {
                warn!("{source} has trained on the passages of {seen} test questions, which may flatter it");
            }
        }
        match systems.iter_mut().find(|system| system.name == name) {
            Some(system) => system.seeds.push(seed),
            None => systems.push(System { name: name.into(), seeds: vec![seed] }),
        }
    }
    Ok(systems)
}

impl Seed {
    /// A model of its own is unloaded when this returns.
    fn row(self, experiment: &mut Experiment<'_>) -> Result<Row> {
        let parts = experiment.parts()?.1;
        match self {
            Self::Predictions(sets) => {
                let sets =
                    parts.iter().zip(sets).map(|(part, said)| mark(&experiment.labeller.matcher, part, said));
                Ok(Row::new(sets.collect::<Result<_>>()?))
            }
            Self::Model(model) => {
                let (adapter, backbone) =
                    (&model.0, model.1.as_ref().unwrap_or(experiment.labeller.backbone));
                let path =
                    experiment.path("added", (&adapter.card.training_fingerprint, backbone.fingerprint()));
                experiment.make(&path, true, |experiment| {
                    adapted::row(experiment, backbone, adapter, &parts)?.write(&path)
                })?;
                Row::read_made(&path, experiment.questions)
            }
        }
    }
}

impl System {
    /// By the study's own quadrants and matcher.
    pub fn mark(self, experiment: &mut Experiment<'_>, questions: Rc<Questions>) -> Result<Method> {
        let rows = self.seeds.into_iter().map(|seed| seed.row(experiment)).collect::<Result<Vec<_>>>()?;
        let shape = |row: &Row| (row.heads, row.sets.iter().map(Vec::len).collect::<Vec<_>>());
        if rows.iter().any(|row| shape(row) != shape(&rows[0])) {
            refuse!(
                "the seeds of {} differ in their test sets or their heads. Give each system its own name",
                self.name
            );
        }
        let said = rows.iter().flat_map(|row| &row.sets).flatten();
        count_wordings(&self.name, said.map(|one| (one.said.answer.as_deref(), one.outcome)));
        Ok(Method { name: self.name, rows, first_seed: 0, questions })
    }
}
