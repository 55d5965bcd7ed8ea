//! The `judge` and `writer` sections of a recipe.

use serde::{Deserialize, Serialize};
use support::{Result, refuse};
use url::Url;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LlmSettings {
    pub model: String,
    pub url: String,
    pub parallel: usize,
}

/// Recipes are saved and shared, so a key must not be part of one.
pub fn require_plain_address(section: &str, address: &str) -> Result<()> {
    match Url::parse(address) {
        _ if address.is_empty() => Ok(()),
        Ok(url) if url.password().is_some() || !url.username().is_empty() || url.query().is_some() => {
            refuse!(
                "{section}.url has a password or a query. Leave it out, and put the key in {}",
                key_variable(section)
            )
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => refuse!("{section}.url is not an address. Write it as in http://localhost:8000/v1"),
    }
}

pub(super) fn key_variable(section: &str) -> String {
    format!("ERA_{}_KEY", section.to_uppercase())
}
