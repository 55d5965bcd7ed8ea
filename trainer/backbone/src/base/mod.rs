//! A base model's files, found and checked but not loaded.

mod chat;
mod fingerprint;
mod quantised;
mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use engine::Engine;
use model::{
    BaseModel, Compute, Config, PromptLimits, Prompter, Quantisation, Template, TemplateKind, tensor_specs,
};
use serde::Deserialize;
use support::{Error, Result, files};
use tracing::info;

pub use self::chat::special_token;
use self::{
    fingerprint::{fingerprint, probe, probe_at_the_hub},
    source::Source,
};
use crate::machine::Machine;

const SINGLE_SHARD: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

pub struct Base {
    pub identity: BaseModel,
    pub config: Config,
    source: Source,
    tokenizer: Vec<u8>,
    shards: Vec<PathBuf>,
}

impl Base {
    /// `name` is a folder, a hub id, or `ID@REVISION`.
    pub fn find(name: &str) -> Result<Self> {
        Self::at_revision(name, None)
    }

    /// Whether [`Self::find`] would download no weights.
    pub fn is_here(name: &str) -> bool {
        let has_weights = |source: &Source| {
            shard_names(source).is_ok_and(|names| names.iter().all(|name| source.has(name)))
        };
        Source::cached(name).is_some_and(|source| {
            (source.has(SINGLE_SHARD) || source.has(SHARD_INDEX)) && has_weights(&source)
        })
    }

    /// A hub's model as `ID@COMMIT`.
    pub fn pinned(name: &str) -> Result<String> {
        let source = Source::open(name, None)?;
        Ok(BaseModel { model: source.name(), revision: source.commit(), fingerprint: String::new() }.pinned())
    }

    /// It downloads no weights.
    pub fn config_of(name: &str) -> Result<Config> {
        Ok(read_config(&Source::open(name, None)?, name)?.1)
    }

    /// The base that an adapter was trained on, under its own name or under `moved_to`.
    pub fn of_adapter(wanted: &BaseModel, moved_to: Option<&str>) -> Result<Self> {
        let name = moved_to.unwrap_or(&wanted.model);
        if moved_to.is_some()
            && fingerprint_at_the_hub(name)?.is_some_and(|found| found != wanted.fingerprint)
        {
            return Err(is_another(name, wanted));
        }
        let is_at_hand = moved_to.is_none() && Self::is_here(&wanted.pinned());
        let mut base = Self::at_revision(name, wanted.revision.as_deref().filter(|_| is_at_hand))?;
        if let (None, Some(revision)) = (moved_to, &wanted.revision)
            && base.identity.fingerprint != wanted.fingerprint
        {
            base = Self::at_revision(name, Some(revision))?;
        }
        if base.identity.fingerprint != wanted.fingerprint {
            return Err(is_another(name, wanted));
        }
        Ok(base)
    }

    fn at_revision(name: &str, revision: Option<&str>) -> Result<Self> {
        let source = Source::open(name, revision)?;
        // Before the weights, so that an unsupported model costs no download.
        let (config_json, mut config) = read_config(&source, name)?;
        let tokenizer = files::read(&source.file("tokenizer.json")?)?;
        let shards =
            shard_names(&source)?.iter().map(|name| source.file(name)).collect::<Result<Vec<_>>>()?;
        let mut headers = engine::open_weight_files(&shards)?;
        headers.untie(&mut config).map_err(|error| Error::from(error).at(name))?;
        for wanted in tensor_specs(&config, Quantisation::default()) {
            headers.precision(&wanted).map_err(|error| Error::from(error).at(name))?;
        }
        let probes = shards.iter().map(|path| probe(path).map_err(|error| files::unreadable(path, &error)));
        let probes = probes.collect::<Result<Vec<_>>>()?;
        let fingerprint = fingerprint(&config_json, &tokenizer, &probes);
        let identity = BaseModel { model: source.name(), revision: source.commit(), fingerprint };
        Ok(Self { identity, config, source, tokenizer, shards })
    }

    pub fn template(&self, kind: TemplateKind, limits: PromptLimits) -> Result<Template> {
        match kind {
            TemplateKind::Chat => chat::template(&self.source, &self.tokenizer_settings()?, limits),
            TemplateKind::ChatQa => {
                Ok(Template::chatqa(&chat::special_token(&self.tokenizer_settings()?, "bos_token"), limits))
            }
            _ => Ok(Template::plain(limits)),
        }
    }

    /// `tokenizer_config.json`, or null if it has none.
    pub fn tokenizer_settings(&self) -> Result<serde_json::Value> {
        let Some(path) = self.source.optional("tokenizer_config.json")? else {
            return Ok(serde_json::Value::Null);
        };
        let damaged = |error: serde_json::Error| model::Error::Damaged {
            file: path.display().to_string(),
            cause: error.to_string(),
        };
        Ok(serde_json::from_slice(&files::read(&path)?).map_err(damaged)?)
    }

    pub fn prompter(&self, template: Template) -> Result<Prompter> {
        Prompter::new(&self.tokenizer, &self.config, template)
            .map_err(|error| Error::from(error).at(&self.identity.model))
    }

    pub fn file(&self, name: &str) -> Result<Vec<u8>> {
        files::read(&self.source.file(name)?)
    }

    /// The checkpoint's shards, after one of whatever `quantisation` makes NF4.
    pub fn weight_files_for(&self, quantisation: Quantisation) -> Vec<PathBuf> {
        quantised::shard(self, quantisation).into_iter().chain(self.shards.iter().cloned()).collect()
    }

    pub fn load(
        &self,
        machine: &Machine,
        quantisation: Quantisation,
        compute: Compute,
    ) -> Result<Box<dyn Engine>> {
        info!("Loading {} on {}", self.identity.model, machine.name());
        let source = engine::Source::WeightFiles(self.weight_files_for(quantisation));
        Ok(engine::load(&machine.devices, &self.config, quantisation, compute, &source)?)
    }
}

fn read_config(source: &Source, name: &str) -> Result<(Vec<u8>, Config)> {
    let json = files::read(&source.file("config.json")?)?;
    let config = Config::parse(&json).map_err(|error| Error::from(error).at(name))?;
    Ok((json, config))
}

fn shard_names(source: &Source) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let index = if source.has(SINGLE_SHARD) { None } else { source.optional(SHARD_INDEX)? };
    let Some(path) = index else { return Ok(vec![SINGLE_SHARD.into()]) };
    let damaged = |cause: String| model::Error::Damaged { file: path.display().to_string(), cause };
    let index: Index =
        serde_json::from_slice(&files::read(&path)?).map_err(|error| damaged(error.to_string()))?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    if let Some(stray) = names.iter().find(|name| name.contains(['/', '\\'])) {
        return Err(damaged(format!("it names {stray:?}, which is outside the model's folder")).into());
    }
    Ok(names.into_iter().collect())
}

pub fn is_another(name: &str, wanted: &BaseModel) -> Error {
    let wanted = &wanted.model;
    Error::Input(format!(
        "{name} is not the checkpoint of {wanted} that the adapter was trained on. Give --model that one"
    ))
}

/// Without downloading the weights. `None` if they are here, or the hub gives no pieces of files.
fn fingerprint_at_the_hub(name: &str) -> Result<Option<String>> {
    let source = Source::open(name, None)?;
    let (names, Source::Hub(repository)) = (shard_names(&source)?, &source) else { return Ok(None) };
    let missing =
        names.iter().map(|name| if source.has(name) { None } else { probe_at_the_hub(repository, name) });
    let Some(probes) = missing.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let [config, tokenizer] = ["config.json", "tokenizer.json"].map(|name| files::read(&source.file(name)?));
    Ok(Some(fingerprint(&config?, &tokenizer?, &probes)))
}
