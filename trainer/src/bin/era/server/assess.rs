//! `POST /v1/assess`

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{State, rejection::BytesRejection},
};
use records::Record;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use support::{Error, refuse};
use trainer::{Options, Passage};
use utoipa::ToSchema;

use super::{
    Server, Shared,
    problem::{Problem, parse},
};
use crate::reply::Reply;

/// Each is compared with each, so one request could otherwise take all the memory.
const MOST_COMPARED: usize = 100;

/// A record, as a line of a question file has it. The other names that such a file may use are understood too.
#[derive(Deserialize, ToSchema)]
#[allow(dead_code, reason = "it describes what `Record` reads")]
pub struct Asked {
    question: String,
    id: Option<String>,
    /// With none, the server's corpus gives them. Each may also be plain text.
    ctxs: Option<Vec<Passage>>,
    /// Another model's answer, to check against the passages.
    response: Option<String>,
    #[serde(flatten)]
    options: Wishes,
}

/// What `era ask` has flags for. The server's own flags stand where these are missing.
#[derive(Deserialize, ToSchema)]
pub struct Wishes {
    /// Abstain where needed for at most this share of the answers to be wrong.
    max_error: Option<f64>,
    compare_passages: Option<bool>,
    compare_backbone: Option<bool>,
    by_sentence: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum OneOrList<T> {
    List(Vec<T>),
    One(T),
}

impl Server {
    /// The record with its passages and its options.
    fn prepare(&self, place: &str, value: Value, number: usize) -> support::Result<(Record, Options)> {
        let (wishes, mut options) = (Wishes::deserialize(&value), self.settings.options);
        let record = Record::of_request(place.into(), value, number)?;
        let wishes = wishes.map_err(|error| {
            Error::Input(format!("{error}. max_error is a number, and the other options true or false"))
                .at(place)
        })?;
        options.max_error = wishes.max_error.or(options.max_error);
        options.compare_passages = wishes.compare_passages.unwrap_or(options.compare_passages);
        options.compare_backbone = wishes.compare_backbone.unwrap_or(options.compare_backbone);
        options.by_sentence = wishes.by_sentence.unwrap_or(options.by_sentence);
        if options.compare_passages && record.query.passages.len() > MOST_COMPARED {
            refuse!("{place}: compare_passages takes up to {MOST_COMPARED} passages. Send fewer");
        }
        // One bad record must not fail the batch that it would share with other clients.
        self.model
            .check(&record.query.question)
            .and_then(|()| self.model.check_options(options))
            .map_err(|error| error.at(place))?;
        Ok((self.retriever.retrieve(vec![record])?.remove(0), options))
    }

    pub(super) async fn answer(self: Arc<Self>, records: Vec<Value>) -> Result<Vec<Reply>, Problem> {
        let (server, is_list) = (self.clone(), records.len() > 1);
        let prepare = move || {
            let place = |number| if is_list { format!("record {number}") } else { "the request".into() };
            (1..)
                .zip(records)
                .map(|(number, value)| server.prepare(&place(number), value, number))
                .collect::<support::Result<Vec<_>>>()
        };
        let prepared = tokio::task::spawn_blocking(prepare).await.map_err(|_| Problem::stopped())??;
        let assessments = self
            .queue
            .assess(prepared.iter().map(|(record, options)| (record.query.clone(), *options)).collect())
            .await?;
        assessments.iter().for_each(|assessment| self.metrics.count(assessment));
        Ok(prepared
            .into_iter()
            .zip(assessments)
            .map(|((record, _), assessment)| Reply::new(assessment, &record))
            .collect())
    }
}

/// An Assessment for a record, or a list of them for a list.
#[utoipa::path(
    post,
    path = "/v1/assess",
    request_body = OneOrList<Asked>,
    responses((status = 200, body = OneOrList<Reply>), (status = "4XX", body = Problem))
)]
pub async fn assess(
    State(server): Shared,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<OneOrList<Reply>>, Problem> {
    Ok(Json(match parse(body)? {
        Value::Array(records) => OneOrList::List(server.answer(records).await?),
        record => OneOrList::One(server.answer(vec![record]).await?.remove(0)),
    }))
}
