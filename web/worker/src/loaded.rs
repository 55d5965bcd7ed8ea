//! The model on one backend.

use std::io::Cursor;

use kernels::Kernels;
use model::{Adapter, AdapterCard, AssessmentInput, Config, Decoder, Prompter, Shard, Shards, bundle, peft};
use shared::{Assessment, Query};

use crate::{Failure, download::Download};

pub struct Loaded<B: Kernels> {
    decoder: Decoder<B>,
    adapter: Adapter<B>,
    prompter: Prompter,
    card: AdapterCard,
}

impl<B: Kernels> Loaded<B> {
    pub async fn download(device: B::Device) -> Result<Self, Failure> {
        let failure = |error: model::Error| error.to_string();
        let mut download = Download::start().await?;
        let card = AdapterCard::parse(&download.file(AdapterCard::FILE).await?).map_err(failure)?;
        let config = Config::parse(&download.file(bundle::CONFIG_FILE).await?).map_err(failure)?;
        let prompter =
            Prompter::new(&download.file(bundle::TOKENIZER_FILE).await?, &config, card.template.clone())
                .map_err(failure)?;
        let files = peft::Files {
            config: download.file(peft::CONFIG_FILE).await?,
            lora: download.file(peft::LORA_FILE).await?,
            heads: download.file(peft::HEADS_FILE).await?,
        };
        let adapter = Adapter::new(&files.read(&config).map_err(failure)?, &device);
        let mut shards = Shards(Vec::new());
        for shard in download.manifest.shards.clone() {
            let bytes = Cursor::new(download.file(&shard.name).await?);
            shards.0.push(Shard::open(&shard.name, bytes).map_err(failure)?);
        }
        let decoder = Decoder::load(&config, card.quantisation, &device, &mut |wanted| shards.read(wanted));
        Ok(Self { decoder: decoder.map_err(failure)?, adapter, prompter, card })
    }

    pub async fn assess(&self, query: Query) -> Result<Assessment, model::Error> {
        let input = AssessmentInput {
            prompter: &self.prompter,
            card: &self.card,
            queries: &[query],
            compare_passages: false,
        };
        Ok(model::assess(&self.decoder, &self.adapter, input).await?.remove(0))
    }
}
