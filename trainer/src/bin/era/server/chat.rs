//! The two paths of OpenAI's API that its clients need.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::{
    Json,
    body::Bytes,
    extract::{State, rejection::BytesRejection},
    http::header,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use shared::answers::ABSTENTION;
use support::files;
use trainer::Passage;
use utoipa::ToSchema;

use super::{
    Shared,
    problem::{Problem, parse},
};
use crate::reply::Reply;

/// It also takes the options and the `response` of `/v1/assess`. Answers are greedy, so `temperature` and the like do nothing.
#[derive(Deserialize, ToSchema)]
pub struct ChatRequest {
    /// The last of the user's is the question. The others are not read.
    messages: Vec<Message>,
    /// With none, the server's corpus gives them. Each may also be plain text.
    #[schema(value_type = Option<Vec<Passage>>)]
    documents: Option<Value>,
    stream: Option<bool>,
    #[serde(flatten)]
    #[schema(ignore, value_type = Object)]
    others: Map<String, Value>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Message {
    role: String,
    /// Text, or a list of parts that have `text`.
    #[serde(default)]
    content: Value,
}

/// In a stream, `delta` stands for `message`, and the last chunk has the Assessment.
#[derive(Serialize, ToSchema)]
struct Completion {
    id: String,
    object: &'static str,
    created: u64,
    model: String,
    choices: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    assessment: Option<Reply>,
}

impl ChatRequest {
    fn into_record(self) -> Result<Value, Problem> {
        let Some(Message { content, .. }) = self.messages.iter().rfind(|message| message.role == "user")
        else {
            return Err(Problem::bad("no message has the role \"user\". Send the question as one"));
        };
        let parts: Vec<&str> =
            content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect();
        let question = content.as_str().map_or_else(|| parts.join(" "), str::to_owned);
        let mut record = self.others;
        record.extend(
            [("question".into(), question.into())]
                .into_iter()
                .chain(self.documents.map(|documents| ("documents".into(), documents))),
        );
        Ok(record.into())
    }
}

/// The answer or "I don't know", with its Assessment.
#[utoipa::path(
    post,
    path = "/v1/chat/completions",
    request_body = ChatRequest,
    responses((status = 200, body = Completion), (status = "4XX", body = Problem))
)]
pub async fn complete(
    State(server): Shared,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Problem> {
    let request: ChatRequest = parse(body)?;
    let (streams, model) = (request.stream == Some(true), server.settings.name.clone());
    let reply = server.answer(vec![request.into_record()?]).await?.remove(0);
    let message = Message {
        role: "assistant".into(),
        content: reply.assessment.answer.as_deref().unwrap_or(ABSTENTION).into(),
    };
    let ending = if reply.assessment.cut { "length" } else { "stop" };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let completion = |choice: Value, assessment| Completion {
        id: format!("chatcmpl-{:x}", now.as_nanos()),
        object: if streams { "chat.completion.chunk" } else { "chat.completion" },
        created: now.as_secs(),
        model: model.clone(),
        choices: vec![choice],
        assessment,
    };
    if !streams {
        return Ok(Json(completion(
            json!({"index": 0, "message": message, "finish_reason": ending}),
            Some(reply),
        ))
        .into_response());
    }
    // An answer is a few words, and is not known to be one until all of it is. So it is one chunk.
    let chunks = [
        completion(json!({"index": 0, "delta": message, "finish_reason": null}), None),
        completion(json!({"index": 0, "delta": {}, "finish_reason": ending}), Some(reply)),
    ];
    let events: String = chunks.iter().map(|chunk| format!("data: {}\n", files::json_line(chunk))).collect();
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], events + "data: [DONE]\n\n").into_response())
}

/// The one model that it serves. A request may name any.
#[utoipa::path(get, path = "/v1/models", responses((status = 200, body = Object)))]
pub async fn models(State(server): Shared) -> Json<Value> {
    Json(
        json!({"object": "list", "data": [{"id": server.settings.name, "object": "model", "created": 0, "owned_by": "era"}]}),
    )
}
