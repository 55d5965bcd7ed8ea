//! The Llama and Qwen3 decoder with LoRA and ERA's two heads: from a question and passages to an
//! Assessment. It touches no file and no network, and runs natively and in wasm.

mod adapter;
mod assess;
mod block;
pub mod bundle;
mod cache;
mod card;
mod checkpoint;
mod config;
mod decoder;
pub mod demonstrations;
mod error;
mod forest;
mod generate;
mod lora;
pub mod peft;
mod prompt;
mod quantisation;
mod reading;
mod sampling;
mod shards;
mod template;

pub use adapter::{AdapterShape, AdapterWeights};
pub use assess::{AssessmentInput, Assessor, Extras, LastQuestion};
pub use card::{AdapterCard, BaseModel, parse_versioned};
pub use checkpoint::{VOCABULARY_CHUNK, Wanted, wanted_tensors};
pub use config::Config;
pub use decoder::{Decoder, DropoutPlan, TOKENS_PER_PASS, Trace, read_values};
pub use error::Error;
pub use forest::Forest;
pub use generate::{BATCH_TOKENS, Completion, Ending, Request, generate};
pub use kernels::{Compute, Precision};
pub use lora::{Adapter, Head};
pub use prompt::{Demonstration, Prompter, Shown};
pub use quantisation::{Held, Quantisation};
pub use reading::{Read, read};
pub use sampling::Sampling;
pub use shards::{Shard, Shards, write_header};
pub use template::{PromptLimits, Template, TemplateKind};
