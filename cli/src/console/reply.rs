//! What a request is answered with: JSON, or the cause of a failure as plain text.

use std::fmt::Display;

use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Reply(Bytes);

#[derive(Debug, Clone)]
pub struct Failure(pub StatusCode, pub String);

impl Reply {
    pub fn of(value: &impl serde::Serialize) -> Result<Self, Failure> {
        Ok(Self(serde_json::to_vec(value)?.into()))
    }
}

impl Failure {
    /// The request is at fault.
    pub fn refused(why: impl Display) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }
}

/// Any other error is Kafka's or the database's, and may pass.
impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
