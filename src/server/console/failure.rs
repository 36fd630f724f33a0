//! A page that says why there is no view.

use axum::{
    Extension,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};

use super::{
    frame::{Page, Section, Viewer},
    parts,
};
use crate::server::problem::{Forbidden, Problem};

pub(super) struct Failure {
    status: StatusCode,
    cause: Markup,
    forbidden: Option<Forbidden>,
}

impl Failure {
    pub(super) fn new(status: StatusCode, cause: &'static str) -> Self {
        Self { status, cause: parts::sentence(cause), forbidden: None }
    }

    /// A viewer keeps the navigation.
    pub(super) fn shown_to(self, viewer: Option<&Viewer>) -> Response {
        let title = match self.status {
            StatusCode::BAD_REQUEST => "That did not work",
            StatusCode::FORBIDDEN | StatusCode::CONFLICT => "That is not allowed",
            StatusCode::NOT_FOUND => "There is no such page",
            StatusCode::MISDIRECTED_REQUEST => "This is not the console's name",
            StatusCode::SERVICE_UNAVAILABLE => "The ledger is not available",
            _ => "The ledger cannot be read",
        };
        let home = viewer.map_or(Section::Overview, |viewer| viewer.sections()[0]);
        let body = html! {
            section.card.alone {
                h1 { (title) }
                p.said role="alert" { (self.cause) }
                @if self.status != StatusCode::MISDIRECTED_REQUEST {
                    div.actions { a.button href=(home.path()) { "Go to the " (home.to_string().to_lowercase()) } }
                }
            }
        };
        (
            self.status,
            self.forbidden.map(Extension),
            Html(Page::apart(title, body).served(viewer).0),
        )
            .into_response()
    }
}

impl<T: Into<Problem>> From<T> for Failure {
    fn from(cause: T) -> Self {
        let problem: Problem = cause.into();
        let (forbidden, Problem { status, body }) = (problem.forbidden(), problem);
        Self {
            status,
            forbidden,
            cause: parts::cause(body["message"].as_str().unwrap_or_default()),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.shown_to(None)
    }
}
