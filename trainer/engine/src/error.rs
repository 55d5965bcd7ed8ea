use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Model(#[from] model::Error),
    #[error("cannot read {path}: {cause}", path = .0.display(), cause = .1)]
    Read(PathBuf, std::io::Error),
    #[error("the loss or its gradient is no longer finite. Lower train.learning_rate and run again")]
    Diverged,
    #[error("{0}")]
    DeviceThread(String),
}

impl From<Error> for support::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Model(error) => error.into(),
            _ => Self::Failure(error.to_string()),
        }
    }
}
