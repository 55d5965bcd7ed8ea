//! The built page, marked so that it asks this server and downloads no model.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{Router, response::Html, routing::get};
use serde_json::json;
use support::{Result, refuse};
use tower_http::services::ServeDir;

use super::Server;

pub struct Page {
    folder: PathBuf,
    index: String,
}

impl Page {
    /// All of the folder is served, so it must be the page's and no other.
    pub fn open(folder: &Path) -> Result<Self> {
        match fs::read_to_string(folder.join("index.html")) {
            Ok(index) if folder.join("offline.json").is_file() => Ok(Self { folder: folder.into(), index }),
            _ => refuse!(
                "{} is not the built page. Make it with `cargo xtask build`, and give --page dist",
                folder.display()
            ),
        }
    }

    pub(super) fn add_to(&self, routes: Router<Arc<Server>>, server: &Server) -> Router<Arc<Server>> {
        let model = json!({"name": server.settings.name, "calibration": server.model.calibration()})
            .to_string()
            .replace('<', "\\u003c");
        let index = self.index.replacen(
            "</head>",
            &format!(r#"<script type="application/json" id="era-server">{model}</script></head>"#),
            1,
        );
        let index = get(async move || Html(index));
        routes
            .route("/", index.clone())
            .route("/index.html", index)
            .fallback_service(ServeDir::new(&self.folder))
    }
}
