/// Each message names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the user typed or supplied. Trying again will not help until it is changed.
    #[error("{0}")]
    Input(String),
    /// The machine, a device or a server failed.
    #[error("{0}")]
    Failure(String),
    /// Whoever takes the results wants no more of them.
    #[doc(hidden)]
    #[error("the reading was stopped")]
    Stopped,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error::Input`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Input(format!($($message)*))) };
}

impl Error {
    /// Says where the fault is.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Failure(message) => Self::Failure(format!("{place}: {message}")),
            Self::Stopped => self,
        }
    }
}

#[cfg(feature = "model")]
impl From<model::Error> for Error {
    fn from(error: model::Error) -> Self {
        match error {
            model::Error::Device(_) | model::Error::NotFinite => Self::Failure(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}
