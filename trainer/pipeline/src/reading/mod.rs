//! The reading stage: many questions on one pass over their passage.
//!
//! It trains the answer and the `rag` head. Memory is not probed, so every question counts as Unknown.

mod documents;
mod invented;
mod lesson;
mod pattern;
mod selection;

use std::{ops::Range, path::Path};

use backbone::{Backbone, StoredAdapter, TrainedPassages};
use engine::Pair;
use records::Answers;
use shared::conflict::Conflict;
use support::{Result, refuse};
use tracing::info;

pub use self::lesson::{Lesson, Question};
use crate::{
    recipe::{Loss, Recipe, Train},
    run_folder::{READING, RunFolder},
    split::Split,
    start,
    training::{self, Course},
};

/// What the recipe gives to read, to an adapter that goes on `from` another.
pub fn lessons(recipe: &Recipe, from: Option<&StoredAdapter>) -> Result<Vec<Lesson>> {
    let measured = Split::read(recipe, Answers::Optional)?.measured_passages();
    let trained = from.filter(|_| !recipe.data.repeat_passages).map(|from| from.passages.all());
    let mut lessons = selection::from_files(recipe, &measured, trained.as_ref())?;
    // A later run writes other documents.
    let seed = support::files::seed_from(&(recipe.seed, from.map(StoredAdapter::weights_fingerprint)));
    lessons.extend(documents::write(recipe.reading.documents, seed));
    lessons.extend(invented::write(recipe.reading.facts, seed));
    Ok(lessons)
}

/// All that comes before ERA's own training, checked and not yet begun.
pub struct Groundwork {
    from: Option<StoredAdapter>,
    pairs: Vec<Pair>,
    lessons: Vec<Range<usize>>,
    pub passages: TrainedPassages,
}

impl Groundwork {
    pub fn new(backbone: &Backbone, recipe: &Recipe, run: &Path) -> Result<Self> {
        let own = run.join(READING);
        let replaced: Vec<&Path> =
            [run].into_iter().chain(recipe.reading.is_wanted().then_some(&*own)).collect();
        let from = start::checked(backbone, recipe, &replaced)?;
        let inherited = from.as_ref().map(|from| from.passages.all()).unwrap_or_default();
        let passages = TrainedPassages { inherited, ..TrainedPassages::default() };
        let mut groundwork = Self { from, pairs: Vec::new(), lessons: Vec::new(), passages };
        if recipe.reading.is_wanted() {
            groundwork.add_lessons(backbone, recipe)?;
        }
        Ok(groundwork)
    }

    fn add_lessons(&mut self, backbone: &Backbone, recipe: &Recipe) -> Result<()> {
        let lessons = lessons(recipe, self.from.as_ref())?;
        let mut too_long = 0;
        for lesson in &lessons {
            let first = self.pairs.len();
            self.pairs.extend(lesson.tokenise(&backbone.prompter)?);
            too_long += lesson.questions.len() - (self.pairs.len() - first);
            self.lessons.extend(Some(first..self.pairs.len()).filter(|pairs| !pairs.is_empty()));
        }
        if too_long > 0 {
            info!(
                "{too_long} reading questions are left out, since prompt.max_tokens or prompt.max_answer_tokens would cut their answers"
            );
        }
        let unanswerable = self.pairs.iter().filter(|pair| !pair.quadrant.is_answerable()).count();
        if unanswerable == self.pairs.len() {
            refuse!("no reading question is left that its passage answers. Add others to reading.train");
        }
        if unanswerable == 0 {
            refuse!(
                "no reading question is unanswerable, so the model would learn never to abstain. Mark some so, or raise reading.borrowed or reading.documents"
            );
        }
        info!(
            "To read: {} questions on {} passages, of which {unanswerable} are unanswerable",
            self.pairs.len(),
            self.lessons.len()
        );
        self.passages.read = lessons.iter().flat_map(|Lesson { passages, .. }| passages).collect();
        Ok(())
    }

    /// The adapter that ERA's own training starts from, if not the backbone.
    pub fn finish(
        &self,
        backbone: &Backbone,
        recipe: &Recipe,
        run: &RunFolder,
    ) -> Result<Option<StoredAdapter>> {
        if self.pairs.is_empty() {
            return Ok(self.from.clone());
        }
        let folder = RunFolder::open(&run.path(READING), recipe)?;
        folder.save_recipe(recipe)?;
        let course = Course {
            pairs: &self.pairs,
            lessons: Some(self.lessons.clone()),
            start: self.from.as_ref(),
            passages: self.passages.clone(),
        };
        training::run(backbone, &for_reading(recipe), course, &folder).map(Some)
    }
}

/// ERA's objective with only SFT and the `rag` head. What it does not use is zeroed, so that changing that redoes no reading.
fn for_reading(recipe: &Recipe) -> Recipe {
    let reading = &recipe.reading;
    let loss = Loss {
        sft_weight: 1.0,
        edl_weight: reading.head_weight,
        dpo_weight: 0.0,
        beta: 0.0,
        gamma: 0.0,
        detach_weight: true,
        param_head: false,
        learned_weight: false,
        conflict: Conflict::Kappa,
        teacher_opinion_weight: 0.0,
        teacher_token_weight: 0.0,
        ..recipe.loss
    };
    let train = Train {
        epochs: 1,
        pairs_per_step: reading.questions_per_step,
        learning_rate: reading.learning_rate,
        refit_pairs: reading.refit_questions,
        ..recipe.train
    };
    Recipe { loss, train, ..recipe.clone() }
}
