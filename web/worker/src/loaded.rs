//! The model on one backend.

use kernels::Kernels;
use model::{Adapter, AdapterCard, AssessmentInput, Checkpoint, Config, Decoder, Prompter, peft};
use shared::{Assessment, Query};

use crate::{Failure, download::Download};

pub struct Loaded<B: Kernels> {
    decoder: Decoder<B>,
    adapter: Adapter<B>,
    prompter: Prompter,
    gamma: f64,
}

impl<B: Kernels> Loaded<B> {
    pub async fn download(device: B::Device) -> Result<Self, Failure> {
        let failure = |error: model::Error| error.to_string();
        let mut download = Download::start().await?;
        let card = AdapterCard::parse(&download.file(AdapterCard::FILE).await?).map_err(failure)?;
        let config = Config::parse(&download.file("config.json").await?).map_err(failure)?;
        let prompter = Prompter::new(&download.file("tokenizer.json").await?, &config, card.template)
            .map_err(failure)?;
        let files = peft::Files {
            config: download.file(peft::CONFIG_FILE).await?,
            lora: download.file(peft::LORA_FILE).await?,
            heads: download.file(peft::HEADS_FILE).await?,
        };
        let adapter = Adapter::new(&files.read(&config).map_err(failure)?, &device);
        let mut checkpoint = Checkpoint::new(config, device);
        for shard in download.shards.clone() {
            checkpoint.add_shard(&shard.name, &download.file(&shard.name).await?).map_err(failure)?;
        }
        Ok(Self { decoder: checkpoint.finish().map_err(failure)?, adapter, prompter, gamma: card.gamma })
    }

    pub async fn assess(&self, query: Query) -> Result<Assessment, model::Error> {
        let input = AssessmentInput { prompter: &self.prompter, gamma: self.gamma, queries: &[query] };
        Ok(model::assess(&self.decoder, &self.adapter, input).await?.remove(0))
    }
}
