//! What surrounds a view: as a served page, or as a file that stands alone.

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::trust::Trust;
use crate::text::escape;

const STYLE: &str = include_str!("assets/console.css");
const STEPPING: &str = include_str!("assets/stepping.js");
const LOGO: &str = include_str!("assets/logo.svg");

/// The name under `/console/`, the media type and the content.
pub(super) const ASSETS: [(&str, &str, &str); 6] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("stepping.js", "text/javascript; charset=utf-8", STEPPING),
    ("live.js", "text/javascript; charset=utf-8", include_str!("assets/live.js")),
    ("steady.js", "text/javascript; charset=utf-8", include_str!("assets/steady.js")),
    ("sign-in.js", "text/javascript; charset=utf-8", include_str!("assets/sign-in.js")),
    ("logo.svg", "image/svg+xml", LOGO),
];

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub(super) enum Section {
    Overview,
    Requests,
    Timeline,
    Turns,
    Report,
    Diff,
    Delegations,
    Mail,
}

impl Section {
    pub(super) fn path(self) -> String {
        if self == Self::Overview { "/".into() } else { format!("/{self}").to_lowercase() }
    }
}

/// Who is looking, and at what.
#[derive(Clone)]
pub(super) struct Viewer {
    /// None for an approver, who is shown the requests and nothing else.
    pub ledger: Option<String>,
    pub standing: String,
    pub name: String,
    pub trust: Trust,
}

impl Viewer {
    pub(super) fn sections(&self) -> &'static [Section] {
        if self.ledger.is_some() {
            <Section as strum::VariantArray>::VARIANTS
        } else {
            &[Section::Requests]
        }
    }
}

pub(super) struct Page {
    pub section: Option<Section>,
    pub title: String,
    pub body: Markup,
    /// It shows its form with an error, since what was asked for is not valid.
    pub is_invalid: bool,
}

impl Page {
    pub(super) fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self { section: Some(section), title: title.into(), body, is_invalid: false }
    }

    /// One that belongs to no section.
    pub(super) fn apart(title: &str, body: Markup) -> Self {
        Self { section: None, title: title.into(), body, is_invalid: false }
    }

    /// With no viewer, it says nothing about the ledger.
    pub(super) fn served(&self, viewer: Option<&Viewer>) -> Markup {
        let head = html! {
            link rel="icon" href="/console/logo.svg";
            link rel="stylesheet" href="/console/console.css";
            script type="module" src="/console/stepping.js" {}
            script type="module" src="/console/live.js" {}
        };
        let bar = html! {
            a.brand href="/" { (PreEscaped(LOGO)) "weftlog" }
            @if let Some(viewer) = viewer {
                nav aria-label="Views" {
                    @for &section in viewer.sections() {
                        @let current = (self.section == Some(section)).then_some("page");
                        a href=(section.path()) aria-current=[current] { (section) }
                    }
                }
                form.viewer method="post" action="/sign-out" {
                    @if let Some(ledger) = &viewer.ledger { span.ledger { (escape::html(ledger)) } }
                    span.badge title=(escape::line(&viewer.name)) { (viewer.standing) }
                    button.quiet { "Sign out" }
                }
            }
        };
        self.document(head, bar, viewer.map_or(&Trust::Unsaid, |viewer| &viewer.trust))
    }

    /// Its policy admits its own style and script by their hashes, and nothing else.
    pub(super) fn standalone(&self, trust: &Trust) -> Markup {
        let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; \
             base-uri 'none'; form-action 'none'",
            hash(STYLE),
            hash(STEPPING)
        );
        let head = html! {
            meta http-equiv="Content-Security-Policy" content=(policy);
            style { (PreEscaped(STYLE)) }
            script type="module" { (PreEscaped(STEPPING)) }
        };
        self.document(head, html! { span.brand { (PreEscaped(LOGO)) "weftlog" } }, trust)
    }

    fn document(&self, head: Markup, bar: Markup, trust: &Trust) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (escape::line(&self.title)) " · weftlog" }
                    (head)
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.bar { div { (bar) } }
                    main #main .unverified[trust.is_broken()] { (trust.banner()) (self.body) }
                }
            }
        }
    }
}
