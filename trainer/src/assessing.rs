//! An adapter and its base, loaded once.

use std::path::PathBuf;

use backbone::{Backbone, Machine, StoredAdapter, announce, threshold_for};
use engine::{AdaptedEngine, DeviceChoice};
use model::{AdapterCard, AssessmentInput, Compute, Extras};
use shared::{
    Assessment, Passage, Query,
    calibration::{Calibration, Threshold},
};
use support::{Progress, Result, refuse};

/// A trained model on its devices. It is `Send + Sync`, so threads can share one.
///
/// ```
/// use trainer::{Device, Model};
///
/// let model = Model::builder().device(Device::Cpu).load()?;
/// let ask = |question| model.assess(question, &["The Velmont Bridge opened in 1931."]);
/// let question = "When did the Velmont Bridge open?";
/// let alone = ask(question)?;
/// std::thread::scope(|scope| {
///     for _ in 0..3 {
///         scope.spawn(|| assert_eq!(ask(question).unwrap(), alone));
///     }
/// });
/// # Ok::<(), trainer::Error>(())
/// ```
pub struct Model {
    backbone: Backbone,
    engine: Box<dyn AdaptedEngine>,
    card: AdapterCard,
    options: Options,
    method: &'static str,
    measures_conflict: bool,
}

/// What can differ from one call to the next. [`ModelBuilder`] says what each does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    pub max_error: Option<f64>,
    pub compare_passages: bool,
    pub compare_backbone: bool,
    pub by_sentence: bool,
}

impl Options {
    fn threshold(self, card: &AdapterCard) -> Result<Option<Threshold>> {
        if let Some(share) = self.max_error.filter(|share| !(0.0..=1.0).contains(share)) {
            refuse!("max_error is {share}. Give a share between 0 and 1");
        }
        self.max_error.map(|limit| threshold_for(card, limit)).transpose()
    }
}

/// The choices that `era ask` has flags for. See [`Model::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    adapter: Option<PathBuf>,
    base: Option<String>,
    devices: Vec<DeviceChoice>,
    compute: Compute,
    options: Options,
}

impl ModelBuilder {
    /// An adapter's folder or a run folder, or `large` for the shipped 360M model, in place of the shipped adapter.
    pub fn adapter(self, folder: impl Into<PathBuf>) -> Self {
        Self { adapter: Some(folder.into()), ..self }
    }

    /// A hub id or a folder, where the adapter's base model has moved.
    pub fn base(self, name: impl Into<String>) -> Self {
        Self { base: Some(name.into()), ..self }
    }

    /// Adds a device. Several share each batch.
    pub fn device(mut self, device: DeviceChoice) -> Self {
        self.devices.push(device);
        self
    }

    /// The arithmetic.
    pub fn compute(self, compute: Compute) -> Self {
        Self { compute, ..self }
    }

    /// Abstains where needed for at most this share of the answers to be wrong, on questions like those that
    /// calibrated the adapter.
    pub fn max_error(mut self, share: f64) -> Self {
        self.options.max_error = Some(share);
        self
    }

    /// Also reads each passage alone, for the conflict between each two.
    pub fn compare_passages(mut self, wanted: bool) -> Self {
        self.options.compare_passages = wanted;
        self
    }

    /// Also gives the untrained backbone's answer.
    pub fn compare_backbone(mut self, wanted: bool) -> Self {
        self.options.compare_backbone = wanted;
        self
    }

    /// Also gives what the model would say had the passages ended after each sentence.
    pub fn by_sentence(mut self, wanted: bool) -> Self {
        self.options.by_sentence = wanted;
        self
    }

    /// Downloads the base model if the cache lacks it, and loads both.
    pub fn load(self) -> Result<Model> {
        let (machine, adapter) =
            (Machine::find(&self.devices)?, StoredAdapter::named(self.adapter.as_deref())?);
        self.options.threshold(&adapter.card)?.inspect(|threshold| announce(&adapter.card, threshold));
        let backbone = adapter.load_backbone(self.base.as_deref(), self.compute, &machine)?;
        let weights = adapter.weights(&backbone)?;

        let [_, measures_conflict] = weights.trained_heads();
        Ok(Model {
            engine: backbone.with_adapter(&weights)?,
            backbone,
            options: self.options,
            method: adapter.method(&weights),
            measures_conflict,
            card: adapter.card,
        })
    }
}

impl Model {
    /// The adapter that comes with ERA, on the best device that there is.
    pub fn shipped() -> Result<Self> {
        Self::builder().load()
    }

    /// For another adapter, device or error rate.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// An answer or an abstention, with both heads' evidence.
    pub fn assess(&self, question: &str, passages: &[&str]) -> Result<Assessment> {
        let passages = passages.iter().copied().map(Passage::untitled).collect();
        Ok(self.assess_with(&[Query::new(question, passages)], self.options)?.remove(0))
    }

    /// The same for many, in order. They are assessed in batches, as the iterator comes to them.
    ///
    /// ```
    /// use trainer::{Model, Passage, Query};
    ///
    /// let queries = ["1931", "1887"].map(|year| Query {
    ///     id: year.into(),
    ///     ..Query::new("When did the Velmont Bridge open?", vec![Passage::untitled(format!("The Velmont Bridge opened in {year}."))])
    /// });
    /// for assessment in Model::shipped()?.assess_many(&queries) {
    ///     let assessment = assessment?;
    ///     assert_eq!(assessment.answer, Some(assessment.id));
    /// }
    /// # Ok::<(), trainer::Error>(())
    /// ```
    pub fn assess_many(&self, queries: &[Query]) -> impl Iterator<Item = Result<Assessment>> {
        let size = self.batch_size();
        let mut progress =
            (queries.len() > size).then(|| Progress::new("Answering", "questions", 0, queries.len()));
        queries.chunks(size).flat_map(move |batch| {
            let assessments = self.assess_with(batch, self.options);
            progress.iter_mut().for_each(|progress| progress.advance(batch.len(), ""));
            assessments.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
        })
    }

    /// Refuses a question that is empty or too long. In [`Self::assess_many`], one error would take the place of its batch.
    pub fn check(&self, question: &str) -> Result<()> {
        if question.trim().is_empty() {
            refuse!("the question is empty. Give it some text");
        }
        Ok(self.backbone.prompter.fit(&Query { question: question.into(), ..Query::default() }).map(drop)?)
    }

    /// "ERA", "DTA", or "adapter" for one that another method trained.
    pub fn method(&self) -> &str {
        self.method
    }

    /// Without a head for memory, κ and `contradiction` are always 0.
    pub fn measures_conflict(&self) -> bool {
        self.measures_conflict
    }

    /// Those that it was built with.
    pub fn options(&self) -> Options {
        self.options
    }

    /// Refuses an error rate that the adapter cannot meet.
    pub fn check_options(&self, options: Options) -> Result<()> {
        options.threshold(&self.card).map(drop)
    }

    /// What `confidence` and the thresholds of an error rate come from.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.card.calibration.as_ref()
    }

    /// How many questions it takes at once to best effect.
    pub fn batch_size(&self) -> usize {
        self.backbone.batch()
    }

    /// One batch, with other options than it was built with.
    pub fn assess_with(&self, queries: &[Query], options: Options) -> Result<Vec<Assessment>> {
        queries.iter().try_for_each(|query| self.check(&query.question))?;
        let (prompter, card, threshold) =
            (&self.backbone.prompter, &self.card, options.threshold(&self.card)?);
        let Options { compare_passages, compare_backbone, by_sentence, .. } = options;
        let most_passages = threshold.and(self.calibration()).map(Calibration::most_passages);
        let extras = Extras { trims: false, compare_passages, compare_backbone, by_sentence, most_passages };
        let mut assessments = self.engine.assess(AssessmentInput { prompter, card, queries, extras })?;
        if let Some(Threshold { confidence, .. }) = threshold {
            assessments.iter_mut().for_each(|assessment| assessment.withhold_below(confidence));
        }
        Ok(assessments)
    }
}
