//! A refusal, in the shape that OpenAI's clients read.

use axum::{
    Json,
    body::Bytes,
    extract::rejection::BytesRejection,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use support::Error;
use utoipa::ToSchema;

#[derive(Clone, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: Details,
}

#[derive(Clone, Serialize, ToSchema)]
struct Details {
    /// The cause and the remedy.
    message: String,
    r#type: &'static str,
    code: u16,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
        Self { status, error: Details { message: message.into(), r#type: kind, code: status.as_u16() } }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn stopped() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the model has stopped. Start the server again")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let is_input = matches!(error, Error::Input(_));
        Self::new(
            if is_input { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR },
            error.to_string(),
        )
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => {
                (self.status, [(header::RETRY_AFTER, "1")], Json(self)).into_response()
            }
            StatusCode::UNAUTHORIZED => {
                (self.status, [(header::WWW_AUTHENTICATE, "Bearer")], Json(self)).into_response()
            }
            status => (status, Json(self)).into_response(),
        }
    }
}

/// Whatever its Content-Type, which `curl -d` gets wrong.
pub fn parse<T: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<T, Problem> {
    let body = body.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Problem::new(status, "the body is too large. Send less, or raise --max-body-mb")
        }
        status => Problem::new(status, rejection.body_text()),
    })?;
    serde_json::from_slice(&body).map_err(|error| {
        Problem::bad(format!("the body is not the JSON that this path takes: {error}. See /openapi.json"))
    })
}
