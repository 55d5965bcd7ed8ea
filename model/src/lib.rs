//! The Llama and Qwen3 decoder with LoRA and ERA's two heads: from a question and passages to an
//! Assessment. It touches no file and no network, and runs natively and in wasm.

mod adapter;
mod adapter_outputs;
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
mod prompt_text;
mod quantisation;
mod read_back;
mod sampling;
mod template;
mod versioned;
mod weight_files;

pub use adapter::{AdapterShape, AdapterWeights};
pub use adapter_outputs::{AdapterOutput, adapter_outputs};
pub use assess::{AssessmentInput, Assessor, Extras, LastQuestion};
pub use card::{AdapterCard, BaseModel};
pub use checkpoint::{TensorSpec, VOCABULARY_CHUNK, tensor_specs};
pub use config::Config;
pub use decoder::{Decoder, DropoutPlan, TOKENS_PER_PASS, Trace};
pub use error::Error;
pub use forest::Forest;
pub use generate::{BATCH_TOKENS, Completion, Ending, Request, generate};
pub use kernels::{Compute, Precision};
pub use lora::{Adapter, Head};
pub use prompt::Prompter;
pub use prompt_text::{Demonstration, PromptText};
pub use quantisation::{Quantisation, WeightFormat};
pub use read_back::read_values;
pub use sampling::Sampling;
pub use template::{PromptLimits, Template, TemplateKind};
pub use versioned::parse_versioned;
pub use weight_files::{WeightFile, WeightFiles, write_header};
