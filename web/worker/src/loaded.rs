//! The model on one backend.

use std::{cell::Cell, io::Cursor};

use kernels::Kernels;
use model::{
    Adapter, AdapterCard, Assessor, Compute, Config, Decoder, Dialogue, Prompter, Recent, WeightFile,
    WeightFiles, bundle, peft,
};
use shared::Query;
use wasm_bindgen_futures::JsFuture;
use worker::{Event, Evidence, Outcome, Task};

use crate::{
    download::Download,
    page::{Failure, post, timer},
};

pub struct Loaded<B: Kernels> {
    decoder: Decoder<B>,
    adapter: Adapter<B>,
    prompter: Prompter,
    pub card: AdapterCard,
    recent: Recent<B>,
}

impl<B: Kernels> Loaded<B> {
    pub async fn new(download: &mut Download, device: &B::Device) -> Result<Self, Failure> {
        let failure = |error: model::Error| error.to_string();
        let card = AdapterCard::parse(&download.file(AdapterCard::FILE).await?).map_err(failure)?;
        let mut config = Config::parse(&download.file(bundle::CONFIG_FILE).await?).map_err(failure)?;
        let prompter =
            Prompter::new(&download.file(bundle::TOKENIZER_FILE).await?, &config, card.template.clone())
                .map_err(failure)?;
        let files = peft::Files {
            config: download.file(peft::CONFIG_FILE).await?,
            lora: download.file(peft::LORA_FILE).await?,
            heads: download.file(peft::HEADS_FILE).await?,
        };
        let adapter = Adapter::new(&files.read(&config).map_err(failure)?, device);
        let mut shards = WeightFiles(Vec::new());
        for shard in download.manifest.shards.clone() {
            let bytes = Cursor::new(download.file(&shard.name).await?);
            shards.0.push(WeightFile::open(&shard.name, bytes).map_err(failure)?);
        }
        shards.untie(&mut config).map_err(failure)?;
        let decoder = Decoder::load(&config, card.quantisation, Compute::Auto, device, &mut |wanted| {
            shards.read(wanted)
        });

        Ok(Self { decoder: decoder.map_err(failure)?, adapter, prompter, card, recent: Recent::default() })
    }

    /// It stops soon after `cancelled` is set.
    pub async fn run(
        &mut self,
        task: Task,
        query: Query,
        cancelled: &Cell<bool>,
    ) -> Result<Outcome, model::Error> {
        let Self { decoder, adapter, prompter, card, recent } = self;
        let pause = async || {
            JsFuture::from(timer(0)).await.ok();
            if cancelled.get() { Err(model::Error::Cancelled) } else { Ok(()) }
        };
        let mut dialogue =
            Dialogue { assessor: Assessor { decoder, adapter, prompter, card }, recent, pause };
        let show = |rag, param| post(&Event::Evidence(Evidence { rag, param }));
        Ok(match task {
            Task::Assess => Outcome::Assessed(dialogue.assess(&query, &show).await?.into()),
            Task::AskBackbone => Outcome::Backbone(dialogue.backbone_answer(&query).await?),
            Task::ComparePassages => Outcome::Compared(dialogue.compare_passages(&query).await?),
            Task::BySentence => Outcome::Sentences(dialogue.by_sentence(&query).await?),
        })
    }
}
