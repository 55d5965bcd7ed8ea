//! A recipe, its model and its questions, each fitted to the others.

use backbone::{Backbone, Base, Machine};
use records::{Answers, Record, whole_text};
use shared::{answers, decision::Decoding};
use support::{Result, refuse};
use tracing::info;

use crate::{memory, recipe::Recipe, split::Split};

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
            Some(machine) => self::backbone(&recipe, machine)?,
            None => backbone_on(None, &recipe)?,
        };
        recipe.model = backbone.base.identity.pinned();
        fit_split(&mut split, &mut backbone, &mut recipe)?;
        Ok(Self { recipe, backbone, split })
    }
}

pub fn backbone(recipe: &Recipe, machine: &Machine) -> Result<Backbone> {
    // Before the weights, so that a model that cannot fit costs no download.
    memory::require_room(machine, recipe, &Base::config_of(&recipe.model)?)?;
    backbone_on(Some(machine), recipe)
}

pub(crate) fn backbone_on(machine: Option<&Machine>, recipe: &Recipe) -> Result<Backbone> {
    let base = Base::find(&recipe.model)?;
    let mut template = base
        .template(recipe.prompt.template, recipe.prompt.limits())?
        .with_line_breaks(recipe.prompt.line_breaks);
    template.memory_examples.clone_from(&recipe.prompt.memory_examples);
    Backbone::new(base, template, recipe.quantisation, recipe.compute, machine)
}

pub fn fit_split(split: &mut Split, backbone: &mut Backbone, recipe: &mut Recipe) -> Result<()> {
    make_room(backbone, recipe, split.records())?;
    let Split { training, held_out, calibration, test, left_out, .. } = split;
    for (part, what) in [(&mut *training, "training"), (held_out, "held-out"), (calibration, "calibration")] {
        keep_labellable(part, what, backbone, recipe)?;
    }
    left_out.undecided = keep_labellable(test, "test", backbone, recipe)?;
    if !recipe.prompt.decoding.is_plain() && !can_be_quoted(training, recipe) {
        info!("Many answers are not worded as in their passages, so prompt.decoding is \"plain\"");
        recipe.prompt.decoding = Decoding::Plain;
    }
    Ok(())
}

/// Whether guided decoding could give nine in ten of the answers that the passages hold.
fn can_be_quoted(records: &[Record], recipe: &Recipe) -> bool {
    let is_quoted = |record: &Record| {
        let shown: Vec<String> = record.top(recipe.data.passages).passages.iter().map(whole_text).collect();
        let answer = recipe.matching.gold_answer(record, &shown)?;
        Some(answers::yes_or_no(answer).is_some() || shown.iter().any(|text| answers::contains(text, answer)))
    };
    let quoted: Vec<bool> = records.iter().filter_map(is_quoted).collect();
    10 * quoted.iter().filter(|&&is_quoted| !is_quoted).count() <= quoted.len()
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
        info!("Some answers have more than {before} tokens, so prompt.max_answer_tokens is {limit}");
    }
    recipe.prompt.max_answer_tokens = limit;
    Ok(())
}

/// Leaves of each record only what holds for the passages that the model sees, and removes those that
/// cannot be labelled. Returns how many that is.
pub fn keep_labellable(
    records: &mut Vec<Record>,
    what: &str,
    backbone: &Backbone,
    recipe: &Recipe,
) -> Result<usize> {
    let (matching, given) = (recipe.matching, records.len());
    let mut shown = backbone.prompt_texts(&*records, recipe.data.passages)?.into_iter();
    records.retain_mut(|record| {
        let shown = shown.next().map(|shown| shown.passages).unwrap_or_default();
        if matching.is_undecided(record, &shown) {
            return !recipe.judge.model.is_empty();
        }
        let is_stated = record.context_answer.is_some() && record.junk.is_none();
        if is_stated && matching.gold_answer(record, &shown) != record.context_answer.as_deref() {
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
        count => info!("{count} {what} questions are left out, since {cause}"),
    }
    Ok(given - records.len())
}
