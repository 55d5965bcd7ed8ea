//! The model on one backend.

use std::io::Cursor;

use kernels::Kernels;
use model::{
    Adapter, AdapterCard, Assessor, Compute, Config, Decoder, LastQuestion, Prompter, WeightFile,
    WeightFiles, bundle, peft,
};
use shared::Query;
use worker::{Event, Evidence, Outcome, Task};

use crate::{
    download::Download,
    page::{Failure, post},
};

pub struct Loaded<B: Kernels> {
    decoder: Decoder<B>,
    adapter: Adapter<B>,
    prompter: Prompter,
    card: AdapterCard,
    last_question: LastQuestion<B>,
}

impl<B: Kernels> Loaded<B> {
    pub async fn new(mut download: Download, device: B::Device) -> Result<Self, Failure> {
        let failure = |error: model::Error| error.to_string();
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
        let mut shards = WeightFiles(Vec::new());
        for shard in download.manifest.shards.clone() {
            let bytes = Cursor::new(download.file(&shard.name).await?);
            shards.0.push(WeightFile::open(&shard.name, bytes).map_err(failure)?);
        }
        let decoder = Decoder::load(&config, card.quantisation, Compute::Auto, &device, &mut |wanted| {
            shards.read(wanted)
        });
        let last_question = LastQuestion::default();
        Ok(Self { decoder: decoder.map_err(failure)?, adapter, prompter, card, last_question })
    }

    pub async fn run(&mut self, task: Task, query: Query) -> Result<Outcome, model::Error> {
        let Self { decoder, adapter, prompter, card, last_question } = self;
        let assessor = Assessor { decoder, adapter, prompter, card };
        let show = |rag, param| post(&Event::Evidence(Evidence { rag, param }));
        Ok(match task {
            Task::Assess => {
                Outcome::Assessed(assessor.assess_in_stages(&query, last_question, &show).await?.into())
            }
            Task::AskBackbone => Outcome::Backbone(assessor.backbone_answers(&[query]).await?.remove(0)),
            Task::ComparePassages => Outcome::Compared(assessor.compare_passages(&query).await?),
        })
    }
}
