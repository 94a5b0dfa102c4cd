//! Lets in only the requests of the page itself. Every request passes through here first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use constant_time_eq::constant_time_eq;

use super::document;

const BODY_BYTES: usize = 64 << 10;
/// For a request's head, and again for its body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a browser to start.
const ONE_TIME_TOKEN_LIFE: Duration = Duration::from_secs(60);

pub struct Guard {
    pub port: u16,
    /// The first part of every path. A cookie would also go to every other server on this machine.
    pub token: String,
    /// It leads to the token once. The browser is started with it, since any process can read another's arguments.
    pub one_time_token: String,
    is_one_time_token_used: AtomicBool,
    started: Instant,
    security_policy: HeaderValue,
}

fn random_token() -> std::io::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

impl Guard {
    pub fn new(port: u16) -> std::io::Result<Guard> {
        let policy = document::security_policy("'self'") + "; frame-ancestors 'none'";
        Ok(Guard {
            port,
            token: random_token()?,
            one_time_token: random_token()?,
            is_one_time_token_used: AtomicBool::new(false),
            started: Instant::now(),
            security_policy: HeaderValue::try_from(policy).map_err(std::io::Error::other)?,
        })
    }

    /// A site that has pointed its own name at 127.0.0.1 still sends that name as `Host` and `Origin`.
    fn is_from_this_page(&self, request: &Request) -> bool {
        let values = |name| Vec::from_iter(request.headers().get_all(name));
        let [host] = values(header::HOST)[..] else {
            return false;
        };
        let own_hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{}", self.port));
        let Some(own_host) = own_hosts.iter().find(|own| host == own.as_str()) else {
            return false;
        };
        let own_origin = format!("http://{own_host}");
        request
            .uri()
            .authority()
            .is_none_or(|named| named == own_host.as_str())
            && values(header::ORIGIN)
                .iter()
                .all(|origin| *origin == own_origin.as_str())
    }

    async fn respond(&self, request: Request, next: Next) -> Response {
        if !self.is_from_this_page(&request) {
            return (
                StatusCode::FORBIDDEN,
                "This page answers only at the address that `kittyc ui` has printed.\n",
            )
                .into_response();
        }
        let given = request
            .uri()
            .path()
            .split('/')
            .nth(1)
            .unwrap_or_default()
            .as_bytes();
        let has_token = constant_time_eq(given, self.token.as_bytes());
        let has_one_time_token = constant_time_eq(given, self.one_time_token.as_bytes())
            && self.started.elapsed() < ONE_TIME_TOKEN_LIFE
            && !self.is_one_time_token_used.swap(true, Ordering::Relaxed);
        let lacks_last_slash = has_token && request.uri().path().matches('/').count() == 1;
        if has_one_time_token || lacks_last_slash {
            return Redirect::to(&format!("/{}/", self.token)).into_response();
        }
        if !has_token {
            return (StatusCode::FORBIDDEN, "The token is missing or out of date. Open the whole address that `kittyc ui` has printed.\n").into_response();
        }
        let (head, body) = request.into_parts();
        match tokio::time::timeout(READ_TIMEOUT, to_bytes(body, BODY_BYTES)).await {
            Ok(Ok(body)) => next.run(Request::from_parts(head, Body::from(body))).await,
            Ok(Err(_)) => (
                StatusCode::PAYLOAD_TOO_LARGE,
                "A request may have 64 KiB.\n",
            )
                .into_response(),
            Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
        }
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = guard.respond(request, next).await;
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_SECURITY_POLICY,
        guard.security_policy.clone(),
    );
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.insert(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
    }
    response
}
