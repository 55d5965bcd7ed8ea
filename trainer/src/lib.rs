//! ERA in your own program: ask a model that knows when to say "I don't know", or train one.
//!
//! ```
//! let model = trainer::Model::shipped()?;
//! let passage = "Harrowmere was founded by Edda Quillon in 1742.";
//!
//! let assessment = model.assess("Who founded Harrowmere?", &[passage])?;
//! assert_eq!(assessment.answer.as_deref(), Some("Edda Quillon"));
//!
//! let assessment = model.assess("Who founded Harrowmere?", &["The lake freezes in winter."])?;
//! assert_eq!(assessment.answer, None);
//! # Ok::<(), trainer::Error>(())
//! ```
//!
//! [`Model`] assesses questions, and [`Run`] trains an adapter. Neither prints: notes and progress are
//! [`tracing`](https://docs.rs/tracing) events. Build with `--release`, since the arithmetic is slow without it.

mod assessing;
mod running;

pub use assessing::{Model, ModelBuilder, Options};
pub use engine::DeviceChoice as Device;
pub use model::Compute;
pub use pipeline::evaluation::Evaluation;
pub use running::Run;
pub use shared::{
    Assessment, Evidence, Origin, Passage, Query,
    check::{Check, Verdict},
};
pub use support::{Error, Result};
