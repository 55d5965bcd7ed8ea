//! A recipe, its model and its questions, each fitted to the others.

use crate::{
    backbone::Backbone,
    data::{Answers, Record, Split},
    error::{Result, refuse},
    machine::Machine,
    recipe::Recipe,
};

pub struct Setup {
    pub recipe: Recipe,
    pub backbone: Backbone,
    pub split: Split,
}

impl Setup {
    /// With no machine, shards must have left every result.
    pub fn read(mut recipe: Recipe, answers: Answers, machine: Option<&Machine>) -> Result<Self> {
        let mut split = Split::read(&recipe, answers)?;
        split.require_passages(&recipe)?;
        let mut backbone = match machine {
            Some(machine) => Backbone::for_recipe(&recipe, machine)?,
            None => Backbone::for_merging(&recipe)?,
        };
        fit_split(&mut split, &mut backbone, &mut recipe)?;
        Ok(Self { recipe, backbone, split })
    }
}

pub fn fit_split(split: &mut Split, backbone: &mut Backbone, recipe: &mut Recipe) -> Result<()> {
    let Split { training, held_out, calibration, test, left_out, .. } = split;
    make_room(backbone, recipe, [&*training, &*held_out, &*calibration, &*test].into_iter().flatten())?;
    for (part, what) in [(training, "training"), (held_out, "held-out"), (calibration, "calibration")] {
        settle(part, what, backbone, recipe)?;
    }
    left_out.undecided = settle(test, "test", backbone, recipe)?;
    Ok(())
}

/// Raises the limit on an answer's length until each record has a right answer that fits.
pub fn make_room<'a>(
    backbone: &mut Backbone,
    recipe: &mut Recipe,
    records: impl IntoIterator<Item = &'a Record>,
) -> Result<()> {
    let shortest = |record: &'a Record| {
        let answer = record.answers.iter().min_by_key(|alias| alias.len());
        answer.into_iter().chain(&record.context_answer).map(String::as_str)
    };
    let before = backbone.prompter.make_room_for([])?;
    let limit = backbone.prompter.make_room_for(records.into_iter().flat_map(shortest))?;
    if limit > before {
        note!("Some answers have more than {before} tokens, so prompt.max_answer_tokens is {limit}");
    }
    recipe.prompt.max_answer_tokens = limit;
    Ok(())
}

/// Leaves of each record only what holds for the passages that the model sees, and removes those that
/// cannot be labelled. Returns how many that is.
pub fn settle(records: &mut Vec<Record>, what: &str, backbone: &Backbone, recipe: &Recipe) -> Result<usize> {
    let (matching, given) = (recipe.matching, records.len());
    let mut shown = backbone.show(&*records, recipe.data.passages)?.into_iter();
    records.retain_mut(|record| {
        let shown = shown.next().map(|shown| shown.passages).unwrap_or_default();
        if matching.is_undecided(record, &shown) {
            return !recipe.judge.model.is_empty();
        }
        let is_stated = record.context_answer.is_some() && record.junk.is_none();
        if is_stated && matching.held(record, &shown) != record.context_answer.as_deref() {
            record.drop_context_answer();
        }
        true
    });
    let cause = "words alone cannot tell whether the passages shown answer them, as with a yes or a no, or a sentence \
                 that they have only in part. A judge can: name one with --set judge.model=NAME";
    match given - records.len() {
        0 => {}
        _ if records.is_empty() && what != "held-out" => {
            refuse!("no {what} question can be labelled, since {cause}")
        }
        count => note!("{count} {what} questions are left out, since {cause}"),
    }
    Ok(given - records.len())
}
