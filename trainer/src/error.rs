/// Each message names the cause and the remedy.
#[derive(Debug)]
pub enum Error {
    /// Something that the user typed or supplied.
    Input(String),
    Failure(String),
    /// The reader of standard output has gone, as `head` does.
    OutputClosed,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::error::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;

impl Error {
    /// Says where the fault is.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Failure(message) => Self::Failure(format!("{place}: {message}")),
            Self::OutputClosed => self,
        }
    }
}

impl From<model::Error> for Error {
    fn from(error: model::Error) -> Self {
        match error {
            model::Error::Device(_) | model::Error::NotFinite => Self::Failure(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Model(error) => error.into(),
            _ => Self::Failure(error.to_string()),
        }
    }
}

impl From<hub::Error> for Error {
    fn from(error: hub::Error) -> Self {
        match error {
            hub::Error::Interrupted { .. } | hub::Error::Limited(_) => Self::Failure(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}
