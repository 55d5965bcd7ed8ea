//! An adapter on disk: a PEFT folder plus `heads.safetensors` and `era.json`.

use std::{fs, path::Path};

use model::{
    AdapterCard, AdapterWeights, BaseModel, Compute,
    bundle::Entry,
    peft::{CONFIG_FILE, Files, HEADS_FILE, LORA_FILE},
};
use shared::objective::HeadKind;
use support::{Error, Result, files, refuse};

use crate::{
    backbone::Backbone,
    base::{self, Base},
    machine::Machine,
    trained_passages::TrainedPassages,
};

const SHIPPED: &str = "shipped";
const LARGE: &str = "large";
const BASE_KEY: &str = "base_model_name_or_path";

/// An adapter in `public/`, which travels in the binary.
macro_rules! built_in {
    ($folder:literal) => {
        Ok(StoredAdapter {
            card: AdapterCard::parse(built_in!($folder, "era.json"))?,
            files: Files {
                config: built_in!($folder, "adapter_config.json").to_vec(),
                lora: built_in!($folder, "adapter_model.safetensors").to_vec(),
                heads: built_in!($folder, "heads.safetensors").to_vec(),
            },
            passages: TrainedPassages::parse($folder, built_in!($folder, "trained-passages.json"))?,
        })
    };
    ($folder:literal, $file:literal) => {
        include_bytes!(concat!("../../../public/", $folder, "/", $file))
    };
}

/// Without the folders of this machine.
pub fn public_name(base: &BaseModel) -> BaseModel {
    BaseModel { model: files::without_folders(&base.model), ..base.clone() }
}

#[derive(Clone)]
pub struct StoredAdapter {
    pub card: AdapterCard,
    pub files: Files,
    pub passages: TrainedPassages,
}

/// Not the configuration, which people edit to name their own copy of the base.
fn entries(files: &Files) -> [Entry; 2] {
    [Entry::of(LORA_FILE, &files.lora), Entry::of(HEADS_FILE, &files.heads)]
}

impl StoredAdapter {
    /// Its name in a run folder.
    pub const FOLDER: &str = "adapter";

    pub fn shipped() -> Result<Self> {
        built_in!("adapter")
    }

    pub fn large() -> Result<Self> {
        built_in!("large/adapter")
    }

    /// `path` is an adapter's folder, or a run folder that has one.
    pub fn read(path: &Path) -> Result<Self> {
        let folders = [path.to_owned(), path.join(Self::FOLDER)];
        let Some(folder) = folders.iter().find(|folder| folder.join(AdapterCard::FILE).is_file()) else {
            if path.join(CONFIG_FILE).is_file() && !path.join(HEADS_FILE).is_file() {
                refuse!(
                    "{} is a plain PEFT adapter, with no heads. `era eval --adapter` and `era study --add` can score it",
                    path.display()
                );
            }
            refuse!(
                "there is no ERA adapter in {}. Train one with `era run`, or name its folder",
                path.display()
            );
        };
        let read = |name: &str| files::read(&folder.join(name));
        let card = AdapterCard::parse(&read(AdapterCard::FILE)?)
            .map_err(|error| Error::from(error).at(folder.display()))?;
        let files = Files { config: read(CONFIG_FILE)?, lora: read(LORA_FILE)?, heads: read(HEADS_FILE)? };
        if let Some(found) = entries(&files).iter().find(|found| !card.files.contains(found)) {
            let (file, cause) = (
                folder.join(&found.name).display().to_string(),
                "its hash is not the one in era.json".into(),
            );
            return Err(model::Error::Damaged { file, cause }.into());
        }
        Ok(Self { card, files, passages: TrainedPassages::read(folder)? })
    }

    pub fn new(mut card: AdapterCard, files: Files, passages: TrainedPassages) -> Self {
        card.files = entries(&files).into();
        Self { card, files, passages }
    }

    /// The shipped one, unless `path` names another. A folder called `shipped` or `large` wins over that name.
    pub fn named(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) if path == Path::new(LARGE) && !path.is_dir() => Self::large(),
            Some(path) if path != Path::new(SHIPPED) || path.is_dir() => Self::read(path),
            _ => Self::shipped(),
        }
    }

    /// For handing to others.
    pub fn without_folders(&self) -> Self {
        let (mut card, mut files) = (self.card.clone(), self.files.clone());
        [&mut card.base].into_iter().chain(&mut card.teacher).for_each(|base| *base = public_name(base));
        if let Ok(mut config) = serde_json::from_slice::<serde_json::Map<_, _>>(&files.config)
            && config
                .get(BASE_KEY)
                .and_then(|name| name.as_str())
                .is_some_and(|name| Path::new(name).is_absolute())
        {
            config.insert(BASE_KEY.into(), card.base.model.as_str().into());
            files.config = files::pretty_json(&config).into();
        }
        Self { card, files, passages: TrainedPassages::default() }
    }

    /// The method that trained it, by its heads.
    pub fn method(&self, weights: &AdapterWeights) -> &'static str {
        match (self.card.heads, weights.trained_heads()) {
            (HeadKind::Evidential, [true, true]) => "ERA",
            (HeadKind::Softmax, [true, false]) => "DTA",
            _ => "adapter",
        }
    }

    /// `moved_to` is another name for that model.
    pub fn base(&self, moved_to: Option<&str>) -> Result<Base> {
        // What config.json can tell costs no download.
        if let Some(name) = moved_to
            && self
                .files
                .read(&Base::config_of(name)?)
                .is_err_and(|error| matches!(error, model::Error::Damaged { .. }))
        {
            return Err(base::is_another(name, &self.card.base));
        }
        Base::of_adapter(&self.card.base, moved_to)
    }

    pub fn named_files(&self) -> [(&'static str, Vec<u8>); 4] {
        let (Files { config, lora, heads }, card) = (self.files.clone(), files::pretty_json(&self.card));
        [(CONFIG_FILE, config), (LORA_FILE, lora), (HEADS_FILE, heads), (AdapterCard::FILE, card.into())]
    }

    /// `folder` must not exist. It appears whole or not at all.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let draft = files::with_suffix(folder, ".draft");
        self.named_files()
            .iter()
            .try_for_each(|(name, contents)| files::write(&draft.join(name), contents))?;
        self.passages.write(&draft)?;
        fs::rename(&draft, folder).map_err(files::unwritable(folder))
    }

    /// Unlike [`Self::fingerprint`], calibrating again does not change it.
    pub fn weights_fingerprint(&self) -> String {
        files::hash([&self.files.lora[..], &self.files.heads])
    }

    pub fn fingerprint(&self) -> String {
        let Files { config, lora, heads } = &self.files;
        files::hash([files::json_line(&self.card).as_bytes(), config, lora, heads])
    }

    /// All that its outputs on `backbone` depend on, beside their input.
    pub fn fingerprint_on(&self, backbone: &Backbone) -> String {
        files::fingerprint(&(self.fingerprint(), backbone.fingerprint()))
    }

    /// Its base model, quantised and prompted as in training.
    pub fn load_backbone(
        &self,
        moved_to: Option<&str>,
        compute: Compute,
        machine: &Machine,
    ) -> Result<Backbone> {
        let base = self.base(moved_to)?;
        Backbone::new(base, self.card.template.clone(), self.card.quantisation, compute, Some(machine))
    }

    pub fn weights(&self, backbone: &Backbone) -> Result<AdapterWeights> {
        Ok(self.files.read(&backbone.base.config)?)
    }
}
