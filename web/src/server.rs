//! The model of `era serve --page`, which stands in for the worker.

use leptos::prelude::document;
use serde_json::{Value, json};
use shared::{Assessment, Query};
use worker::{Outcome, Running, Task};

/// The server puts this element into the page that it serves.
const MARKER: &str = "era-server";

pub fn model() -> Option<Running> {
    let described: Value =
        serde_json::from_str(&document().get_element_by_id(MARKER)?.text_content()?).ok()?;
    let calibration = serde_json::from_value(described["calibration"].clone()).ok()?;
    Some(Running {
        device: described["name"].as_str()?.into(),
        calibration,
        is_stored: false,
        is_outdated: false,
    })
}

pub fn is_used() -> bool {
    document().get_element_by_id(MARKER).is_some()
}

/// `Err` is a failure of the server, and `Ok(Err)` its refusal of this query.
pub async fn run(task: Task, query: &Query) -> Result<Result<Outcome, String>, String> {
    let record = json!({
        "question": query.question,
        "ctxs": query.passages,
        "compare_backbone": task == Task::AskBackbone,
        "compare_passages": task == Task::ComparePassages,
        "by_sentence": task == Task::BySentence,
    });
    let silent = |_| "the server does not answer. Check that it is running".to_owned();
    let response = gloo_net::http::Request::post("v1/assess")
        .body(record.to_string())
        .map_err(silent)?
        .send()
        .await
        .map_err(silent)?;
    let text = response.text().await.map_err(silent)?;
    let Ok(assessment) = serde_json::from_str::<Assessment>(&text) else {
        let problem: Value = serde_json::from_str(&text).unwrap_or_default();
        let cause = problem["error"]["message"]
            .as_str()
            .unwrap_or("the server's reply is not an Assessment")
            .to_owned();
        return if matches!(response.status(), 400 | 413) { Ok(Err(cause)) } else { Err(cause) };
    };
    Ok(Ok(match task {
        Task::Assess => Outcome::Assessed(assessment.into()),
        Task::AskBackbone => Outcome::Backbone(assessment.backbone_answer.unwrap_or_default()),
        Task::ComparePassages => Outcome::Compared(assessment.passages.unwrap_or_default()),
        Task::BySentence => Outcome::Sentences(assessment.sentences.unwrap_or_default()),
    }))
}
