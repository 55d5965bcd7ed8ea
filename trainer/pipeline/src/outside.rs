//! A model that another tool trained: a plain PEFT adapter, or a whole checkpoint. It has no heads, and gets the recipe's prompt.

use std::path::{self, Path};

use backbone::{Backbone, StoredAdapter, TrainedPassages};
use model::{
    AdapterCard, AdapterShape, AdapterWeights, bundle,
    peft::{self, Files, Storage},
};
use serde_json::Value;
use support::{Result, files, refuse};
use tracing::info;

use crate::{recipe::Recipe, setup};

pub struct Outside {
    /// The checkpoint, or the adapter's base. `None` if that is not to be found.
    pub model: Option<String>,
    lora: Option<Files>,
}

/// What an outside model runs on.
pub struct Host {
    /// "adapter" or "checkpoint".
    pub kind: &'static str,
    /// `None` where that is the recipe's own.
    pub backbone: Option<Backbone>,
}

impl Outside {
    /// `None` if the folder has neither, or has an adapter of ERA's own.
    pub fn find(folder: &Path) -> Result<Option<Self>> {
        let has = |name: &str| folder.join(name).is_file();
        if has(AdapterCard::FILE) || has(peft::HEADS_FILE) {
            return Ok(None);
        }
        if !has(peft::CONFIG_FILE) {
            let model = path::absolute(folder).ok().map(|folder| folder.display().to_string());
            return Ok(has(bundle::CONFIG_FILE).then_some(Self { model, lora: None }));
        }
        if !has(peft::LORA_FILE) {
            refuse!(
                "{} has no {}. Save the adapter with safe_serialization=True",
                folder.display(),
                peft::LORA_FILE
            );
        }
        let [config, lora] = [peft::CONFIG_FILE, peft::LORA_FILE].map(|name| files::read(&folder.join(name)));
        let files = Files { config: config?, lora: lora?, heads: Vec::new() };
        let settings: Value = serde_json::from_slice(&files.config).unwrap_or_default();
        let model = settings["base_model_name_or_path"].as_str().and_then(|name| {
            let is_of_the_hub = name.contains('/') && hub::id_and_revision(name).is_some();
            match settings["revision"].as_str() {
                _ if Path::new(name).is_dir() => Some(name.to_owned()),
                Some(revision) => is_of_the_hub.then(|| format!("{name}@{revision}")),
                None => is_of_the_hub.then(|| name.to_owned()),
            }
        });
        Ok(Some(Self { model, lora: Some(files) }))
    }

    pub fn is_adapter(&self) -> bool {
        self.lora.is_some()
    }

    /// `backbone` is that of the `recipe`. A checkpoint becomes an adapter that changes nothing.
    pub fn load(self, backbone: &Backbone, recipe: &Recipe) -> Result<(StoredAdapter, Host)> {
        let kind = if self.is_adapter() { "adapter" } else { "checkpoint" };
        let its_recipe = self.model.map(|model| Recipe { model, ..recipe.clone() });
        let own = its_recipe.filter(|its| its.differing_key(recipe, &["model"]).is_some());
        let own = own.map(|its| setup::backbone(&its, backbone.machine()?)).transpose()?;
        let own = own.filter(|own| own.fingerprint() != backbone.fingerprint());
        let Backbone { base, prompter, quantisation, .. } = own.as_ref().unwrap_or(backbone);
        let files = match self.lora {
            Some(files) => {
                info!("The adapter has no heads. It runs on {}", base.identity.model);
                files.read(&base.config).map(|_| files)?
            }
            None => Files::write(
                &AdapterWeights::untrained(AdapterShape::new(&base.config, 1, 1.0), 0),
                "",
                0.0,
                Storage::F16,
            ),
        };
        let trained = files::hash([base.identity.fingerprint.as_bytes(), &files.config, &files.lora]);
        let card =
            AdapterCard::new(base.identity.clone(), prompter.template().clone(), *quantisation, 0.0, trained);
        Ok((StoredAdapter::new(card, files, TrainedPassages::default()), Host { kind, backbone: own }))
    }
}
