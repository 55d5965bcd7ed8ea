//! Recipes: TOML tables laid over one another, from the built-in default to the command line.

mod settings;

use std::path::{self, Path};

use records::{BUILT_IN_PREFIX, Sources, is_url, read_text};
use support::{Error, Result, files, refuse};
use toml::{Table, Value};

pub use settings::{Data, Labelling, Loss, Pairing, Recipe, SplitBy, Train};

pub const DEFAULT: &str = "smollm2-135m";

/// What `era` runs with no command.
pub const TOUR: &str = "smollm2-135m-tour";

const BUILT_IN: &[(&str, &str)] = &[
    (DEFAULT, include_str!("../../../recipes/smollm2-135m.toml")),
    (TOUR, include_str!("../../../recipes/smollm2-135m-tour.toml")),
    ("smollm2-135m-squad", include_str!("../../../recipes/smollm2-135m-squad.toml")),
    ("qwen3-8b", include_str!("../../../recipes/qwen3-8b.toml")),
    ("llama-3.1-8b", include_str!("../../../recipes/llama-3.1-8b.toml")),
    ("chatqa-8b", include_str!("../../../recipes/chatqa-8b.toml")),
    ("qwen3-8b-student", include_str!("../../../recipes/qwen3-8b-student.toml")),
];

const PATHS: [&str; 10] = [
    "model",
    "from",
    "reading.train",
    "data.train",
    "data.test",
    "data.calibration",
    "corpus.path",
    "study.shifted_test",
    "judge.model",
    "writer.model",
];

/// A complete table of settings, to which changes can be made.
pub struct RecipeDraft(Table);

impl RecipeDraft {
    /// `source` is a built-in name or a TOML file.
    pub fn load(source: &str) -> Result<Self> {
        Self::load_over(source, &[])
    }

    /// `defaults` replace those of the default recipe.
    pub fn load_over(source: &str, defaults: &[(String, Value)]) -> Result<Self> {
        if let Some(text) = built_in(source) {
            return Self::parse(text, source == DEFAULT, defaults);
        }
        let path = Path::new(source);
        if !path.is_file() {
            refuse!("there is no recipe {source:?}. {}", name_a_built_in(source, "Give a TOML file"));
        }
        let mut draft =
            Self::parse(&read_text(source)?, false, defaults).map_err(|error| error.at(source))?;
        draft.anchor_paths(path.parent().unwrap_or(Path::new("")));
        Ok(draft)
    }

    fn parse(text: &str, is_default: bool, defaults: &[(String, Value)]) -> Result<Self> {
        let mut table: Table =
            text.parse().map_err(|error| Error::Input(format!("{error}Correct the recipe")))?;
        if is_default {
            let mut draft = Self(table);
            return draft.overlay(defaults.to_vec()).map(|()| draft);
        }
        let parent = table.remove("extends").unwrap_or(DEFAULT.into());
        let parent = parent.as_str().unwrap_or_default();
        if built_in(parent).is_none() {
            refuse!(
                "it extends {parent:?}, which is unknown. {}",
                name_a_built_in(parent, "Leave `extends` out")
            );
        }
        let mut draft = Self::load_over(parent, defaults)?;
        draft.overlay(flatten(table))?;
        Ok(draft)
    }

    /// Applies `key=value` from the command line. Text needs no quotes.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            refuse!("--set {assignment} has no value. Write it as in --set train.epochs=2");
        };
        let (key, text) = (key.trim(), text.trim());
        let wants_text = self.slot(key)?.is_str();
        if self.slot(key)?.is_array() && !PATHS.contains(&key) && !text.starts_with('[') {
            // An entry such as "train.epochs=1,2" has commas of its own.
            let entries = text
                .split(|c| c == ',' && !text.contains('='))
                .map(str::trim)
                .filter(|entry| !entry.is_empty());
            return self.set(key, entries.collect::<Vec<_>>().into());
        }
        let typed = text.parse::<Value>().ok().or(text.parse::<f64>().ok().map(Value::from));
        self.set(
            key,
            typed.filter(|value| value.is_str() || value.is_array() || !wants_text).unwrap_or(text.into()),
        )
    }

    pub fn set(&mut self, key: &str, value: Value) -> Result<()> {
        // A user's training questions should not be judged on a built-in recipe's test questions.
        if key == "data.train" && !value.as_str().is_some_and(|path| path.starts_with(BUILT_IN_PREFIX)) {
            let test = ("data.test".to_owned(), self.slot("data.test")?.clone());
            if BUILT_IN.iter().any(|(_, text)| text.parse().is_ok_and(|table| flatten(table).contains(&test)))
            {
                *self.slot("data.test")? = "".into();
            }
        }
        *self.slot(key)? = value;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Recipe> {
        self.anchor_paths(Path::new(""));
        let recipe: Recipe = serde_path_to_error::deserialize(self.0).map_err(|error| {
            let cause = error.inner().message().replace("usize", "a whole number").replace("f64", "a number");
            Error::Input(format!("{}: {cause}. Correct its value", error.path()))
        })?;
        recipe.validate()?;
        Ok(recipe)
    }

    pub fn overlay(&mut self, mut changes: Vec<(String, Value)>) -> Result<()> {
        changes.sort_by_key(|(key, _)| key != "data.train");
        changes.into_iter().try_for_each(|(key, value)| self.set(&key, value))
    }

    fn slot(&mut self, key: &str) -> Result<&mut Value> {
        let keys: Vec<String> = flatten(self.0.clone()).into_iter().map(|(key, _)| key).collect();
        if !keys.iter().any(|known| known == key) {
            refuse!(
                "{key:?} is not a recipe key. Did you mean {:?}?",
                nearest(key, keys.iter().map(String::as_str))
            );
        }
        Ok(match key.split_once('.') {
            Some((section, name)) => &mut self.0[section][name],
            None => &mut self.0[key],
        })
    }

    /// Gives `change` each text that may be a path, with whether it may be a name instead, such as a hub id.
    fn change_paths(&mut self, change: impl Fn(&str, bool) -> Option<String>) {
        let variants = self.slot("study.variants").ok().and_then(Value::as_array_mut);
        variants
            .into_iter()
            .flatten()
            .filter_map(Value::as_table_mut)
            .for_each(|variant| Self::change_paths_in(variant, &change));
        Self::change_paths_in(&mut self.0, &change);
    }

    fn change_paths_in(table: &mut Table, change: &impl Fn(&str, bool) -> Option<String>) {
        for key in PATHS {
            let slot = match key.split_once('.') {
                Some((section, name)) => table.get_mut(section).and_then(|section| section.get_mut(name)),
                None => table.get_mut(key),
            };
            let values = match slot {
                Some(Value::Array(values)) => values.as_mut_slice(),
                Some(value) => std::slice::from_mut(value),
                None => continue,
            };
            for value in values {
                let text = value
                    .as_str()
                    .filter(|text| !text.is_empty() && !text.starts_with(BUILT_IN_PREFIX) && !is_url(text));
                if let Some(changed) =
                    text.and_then(|text| change(text, key.ends_with("model") || key == "from"))
                {
                    *value = changed.into();
                }
            }
        }
    }

    /// Makes paths absolute, so that a run folder's copy of the recipe works from anywhere.
    fn anchor_paths(&mut self, folder: &Path) {
        self.change_paths(|text, is_model| {
            let path = Some(folder.join(text)).filter(|path| !is_model || path.is_dir())?;
            Some(path::absolute(path).ok()?.display().to_string())
        });
    }
}

impl Recipe {
    fn draft(&self) -> RecipeDraft {
        RecipeDraft(Table::try_from(self).expect("a recipe came from TOML"))
    }

    /// A copy with each `key=value`.
    pub fn with<'a>(&self, assignments: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut draft = self.draft();
        assignments.into_iter().try_for_each(|assignment| draft.assign(assignment))?;
        draft.finish()
    }

    /// For a report that is to be published.
    pub fn without_folders(&self) -> Self {
        let mut draft = self.draft();
        draft.change_paths(|text, _| Some(files::without_folders(text)));
        draft.0.try_into().expect("only texts have changed")
    }

    /// Every file or folder that it reads questions or passages from.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        let sources = [
            &self.data.train,
            &self.data.test,
            &self.data.calibration,
            &self.reading.train,
            &self.study.shifted_test,
        ];
        sources.into_iter().flat_map(Sources::all).chain([&self.corpus.path])
    }

    /// The keys that start with one of `prefixes`, with their values.
    pub fn settings(&self, prefixes: &[&str]) -> Vec<(String, Value)> {
        let mut settings = flatten(self.draft().0);
        settings.retain(|(key, _)| prefixes.iter().any(|prefix| key.starts_with(prefix)));
        settings
    }

    pub fn differing_key(&self, other: &Self, prefixes: &[&str]) -> Option<String> {
        let mut both = self.settings(prefixes).into_iter().zip(other.settings(prefixes));
        let is_same_model = pins(&self.model, &other.model) || pins(&other.model, &self.model);
        both.find(|(mine, theirs)| mine != theirs && !(mine.0 == "model" && is_same_model))
            .map(|((key, _), _)| key)
    }
}

/// Whether `pinned` is the model `name` at some revision.
pub fn pins(pinned: &str, name: &str) -> bool {
    hub::id_and_revision(pinned).is_some_and(|(id, revision)| id == name && revision.is_some())
}

pub fn built_in_names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|&(name, _)| name).collect()
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|&(_, text)| text)
}

fn name_a_built_in(wrong: &str, otherwise: &str) -> String {
    let names = built_in_names();
    format!(
        "Did you mean {:?}? {otherwise}, or name one of {}",
        nearest(wrong, names.clone()),
        names.join(", ")
    )
}

/// Dotted keys with their values.
pub fn flatten(table: Table) -> Vec<(String, Value)> {
    let entries = table.into_iter().map(|(key, value)| match value {
        Value::Table(section) => {
            section.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)).collect()
        }
        value => vec![(key, value)],
    });
    entries.flatten().collect()
}

/// A key's last part counts most, so that a setting in the wrong section, or in none, is found. Of equals, the last wins.
fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let wrong = wrong.to_lowercase().replace("lr", "learning_rate");
    let name = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let section = |key: &str| key.split_once('.').map_or("", |(section, _)| section).to_owned();
    let likeness = |key: &str| {
        let is_in_section = strsim::jaro_winkler(&section(&wrong), &section(key)) > 0.8;
        strsim::jaro_winkler(&name(&wrong), &name(key)) + 0.05 * f64::from(is_in_section)
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use model::TemplateKind;

    use super::*;

    fn with(assignments: &[&str]) -> Result<Recipe> {
        let mut draft = RecipeDraft::load(DEFAULT)?;
        assignments.iter().try_for_each(|assignment| draft.assign(assignment))?;
        draft.finish()
    }

    fn refusal(assignment: &str) -> String {
        match with(&[assignment]) {
            Err(Error::Input(message)) => message,
            other => panic!("{assignment} gave {other:?}"),
        }
    }

    #[test]
    fn the_8b_recipes_are_the_papers() {
        for (name, model, template) in [
            ("qwen3-8b", "Qwen/Qwen3-8B-Base", TemplateKind::Plain),
            ("llama-3.1-8b", "meta-llama/Llama-3.1-8B", TemplateKind::Plain),
            ("chatqa-8b", "nvidia/Llama3-ChatQA-1.5-8B", TemplateKind::ChatQa),
        ] {
            let recipe = RecipeDraft::load(name).unwrap().finish().unwrap();
            assert_eq!((recipe.model.as_str(), recipe.prompt.template), (model, template));
            assert_eq!(
                (recipe.quantisation.blocks, recipe.data.test.all().len()),
                (model::WeightFormat::Nf4, 3)
            );
            assert_eq!(recipe.loss.objective(), shared::objective::Objective::default());
            assert_eq!(
                (recipe.train.learning_rate, recipe.train.pairs_per_step, recipe.train.epochs),
                (5e-5, 8, 1)
            );
            assert_eq!((recipe.pairs.idk_ratio, recipe.loss.final_lambda, recipe.lora.rank), (0.7, 1.0, 8));
        }
    }

    #[test]
    fn an_unknown_key_suggests_the_nearest() {
        for wrong in ["train.learning_rat=1", "learning_rate=1", "lora.Learning-Rate=1", "lr=1"] {
            assert!(refusal(wrong).contains("\"train.learning_rate\""), "{}", refusal(wrong));
        }
    }

    #[test]
    fn a_misspelt_section_is_found_among_keys_of_one_name() {
        assert!(refusal("readng.learning_rate=1").contains("\"reading.learning_rate\""));
        assert!(refusal("judg.model=a").contains("\"judge.model\""));
    }

    #[test]
    fn a_bad_value_names_its_key() {
        for wrong in [
            "train.epochs=0",
            "train.epochs=two",
            "train.epochs=-1",
            "pairs.idk_ratio=nan",
            "prompt.template=x",
        ] {
            assert!(refusal(wrong).contains(wrong.split('=').next().unwrap()), "{}", refusal(wrong));
        }
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let recipe =
            with(&["train.learning_rate = .5", "loss.gamma=2", "prompt.template=chat", "model=123"]).unwrap();
        assert_eq!((recipe.train.learning_rate, recipe.loss.gamma), (0.5, 2.0));
        assert_eq!((recipe.prompt.template, recipe.model.as_str()), (TemplateKind::Chat, "123"));
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 500, ..Default::default() })]

        #[test]
        fn a_recipe_that_is_accepted_is_saved_and_read_again(key in 0..1000usize, value in r#"[-0-9.e]{0,4}|[\[\]a,="' ]{0,5}|true|nan"#) {
            let settings = with(&[]).unwrap().settings(&[""]);
            if let Ok(recipe) = with(&[&format!("{}={value}", settings[key % settings.len()].0)]) {
                let saved = RecipeDraft::parse(&toml::to_string(&recipe).unwrap(), false, &[]).unwrap().finish().unwrap();
                assert_eq!(recipe.differing_key(&saved, &[""]), None);
            }
        }
    }

    #[test]
    fn a_users_training_file_drops_the_built_in_test_set() {
        for name in built_in_names() {
            let mut draft = RecipeDraft::load(name).unwrap();
            draft.assign("data.train=mine.jsonl").unwrap();
            assert!(draft.finish().unwrap().data.test.all().is_empty(), "{name}");
        }
    }
}
