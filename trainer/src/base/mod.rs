//! A base model's files, found and checked but not loaded.

mod chat;
mod quantised;
mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use engine::Engine;
use model::{BaseModel, Compute, Config, Prompter, Quantisation, Template, TemplateKind, wanted_tensors};
use serde::Deserialize;

use self::source::Source;
use crate::{
    error::{Error, Result, refuse},
    files,
    machine::Machine,
    recipe::Prompt,
};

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
    /// `name` is a folder or a hub id.
    pub fn find(name: &str) -> Result<Self> {
        Self::at_revision(name, None)
    }

    /// It downloads no weights.
    pub fn config_of(name: &str) -> Result<Config> {
        Ok(read_config(&Source::open(name, None)?, name)?.1)
    }

    /// The base that an adapter was trained on, under its own name or under `moved_to`.
    pub fn of_adapter(wanted: &BaseModel, moved_to: Option<&str>) -> Result<Self> {
        let name = moved_to.unwrap_or(&wanted.model);
        let mut base = Self::find(name)?;
        if let (None, Some(revision)) = (moved_to, &wanted.revision)
            && base.identity.fingerprint != wanted.fingerprint
        {
            base = Self::at_revision(name, Some(revision))?;
        }
        if base.identity.fingerprint != wanted.fingerprint {
            refuse!(
                "{name} is not the checkpoint of {} that the adapter was trained on. Give --model that one",
                wanted.model
            );
        }
        Ok(base)
    }

    fn at_revision(name: &str, revision: Option<&str>) -> Result<Self> {
        let source = Source::open(name, revision)?;
        // Before the weights, so that an unsupported model costs no download.
        let (config_json, config) = read_config(&source, name)?;
        let tokenizer = files::read(&source.file("tokenizer.json")?)?;
        let shards = shards(&source)?;
        let headers = engine::open_shards(&shards)?;
        for wanted in wanted_tensors(&config, Quantisation::default()) {
            headers.precision(&wanted).map_err(|error| Error::from(error).at(name))?;
        }
        let probes = shards.iter().map(|path| probe(path).map_err(|error| files::unreadable(path, &error)));
        let probes = probes.collect::<Result<Vec<_>>>()?;
        let fingerprint =
            files::hash([&config_json, &tokenizer].into_iter().chain(&probes).map(Vec::as_slice));
        let identity = BaseModel { model: name.to_owned(), revision: source.commit(), fingerprint };
        Ok(Self { identity, config, source, tokenizer, shards })
    }

    pub fn template(&self, prompt: &Prompt) -> Result<Template> {
        match prompt.template {
            TemplateKind::Chat => chat::template(&self.source, prompt.limits()),
            TemplateKind::ChatQa => Ok(Template::chatqa(prompt.limits())),
            _ => Ok(Template::plain(prompt.limits())),
        }
    }

    pub fn prompter(&self, template: Template) -> Result<Prompter> {
        Prompter::new(&self.tokenizer, &self.config, template)
            .map_err(|error| Error::from(error).at(&self.identity.model))
    }

    pub fn file(&self, name: &str) -> Result<Vec<u8>> {
        files::read(&self.source.file(name)?)
    }

    /// The checkpoint's shards, after one of whatever `quantisation` makes NF4.
    pub fn shards_for(&self, quantisation: Quantisation) -> Vec<PathBuf> {
        quantised::shard(self, quantisation).into_iter().chain(self.shards.iter().cloned()).collect()
    }

    pub fn load(
        &self,
        machine: &Machine,
        quantisation: Quantisation,
        compute: Compute,
    ) -> Result<Box<dyn Engine>> {
        note!("Loading {} on {}", self.identity.model, machine.name());
        let source = engine::Source::Shards(self.shards_for(quantisation));
        Ok(engine::load(&machine.devices, &self.config, quantisation, compute, &source)?)
    }
}

fn read_config(source: &Source, name: &str) -> Result<(Vec<u8>, Config)> {
    let json = files::read(&source.file("config.json")?)?;
    let config = Config::parse(&json).map_err(|error| Error::from(error).at(name))?;
    Ok((json, config))
}

fn shards(source: &Source) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let path = source.either(SINGLE_SHARD, SHARD_INDEX)?;
    if path.ends_with(SINGLE_SHARD) {
        return Ok(vec![path]);
    }
    let damaged = |cause: String| model::Error::Damaged { file: path.display().to_string(), cause };
    let index: Index =
        serde_json::from_slice(&files::read(&path)?).map_err(|error| damaged(error.to_string()))?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    if let Some(stray) = names.iter().find(|name| name.contains(['/', '\\'])) {
        return Err(damaged(format!("it names {stray:?}, which is outside the model's folder")).into());
    }
    names.iter().map(|name| source.file(name)).collect()
}

/// A shard's length and 64 pieces spread through it: enough to tell checkpoints apart, without
/// reading gigabytes on every start. Adapters store the result, so it must never change.
fn probe(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    for piece in 0..64 {
        file.seek(SeekFrom::Start(length / 64 * piece))?;
        (&mut file).take(16_384).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
