/// Each message names the cause, and the remedy where this crate can know it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "{0} is not supported. ERA runs Llama, SmolLM2 and 3, Mistral, Qwen2 to 3, Phi-3 and 4, and Gemma 3's text models: \
         choose one of those"
    )]
    Unsupported(String),
    #[error("{file} is damaged or belongs to another model: {cause}. Download or copy it again")]
    Damaged { file: String, cause: String },
    #[error(
        "adapter_config.json sets {0}, which ERA does not apply. Restore the file that the adapter was saved with"
    )]
    LoraOption(String),
    #[error(
        "the adapter has {0}, which ERA does not apply to this model. Check its base, or merge it with PEFT's \
         merge_and_unload() and give that checkpoint"
    )]
    OtherLora(String),
    #[error(
        "the adapter has weights that are not finite, as when training diverges. Train it with a lower \
         train.learning_rate"
    )]
    InfiniteAdapter,
    #[error("{file} has format version {version}, which is newer than this ERA reads. Update ERA")]
    NewerFormat { file: String, version: u64 },
    #[error(
        "the question takes {question} tokens and its answer up to {answer}, but the model's window and \
         prompt.max_tokens allow {window} in all. Shorten them"
    )]
    TooLong { question: usize, answer: usize, window: usize },
    #[error("the model gave a value that is not finite. Its weights may be damaged: download them again")]
    NotFinite,
    #[error("the device failed: {0}. Try the CPU")]
    Device(String),
    #[error("the work was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn damaged(file: &str, cause: impl ToString) -> Self {
        Self::Damaged { file: file.to_owned(), cause: cause.to_string() }
    }
}

impl From<burn::tensor::backend::ExecutionError> for Error {
    fn from(error: burn::tensor::backend::ExecutionError) -> Self {
        Self::Device(error.to_string())
    }
}
