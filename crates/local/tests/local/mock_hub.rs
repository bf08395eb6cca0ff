//! A hub on the loopback address that serves one model, and misbehaves on demand.

use crate::tiny::{Family, Tiny};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use sha2::{Digest, Sha256};
use snaffle_local::{Engine, Error, Options};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub const REPO: &str = "maker/tiny";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
pub const WEIGHTS: &str = "model.safetensors";
/// How many bytes a cut or stalled response delivers.
pub const PART: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    Cut,
    Stall,
    Corrupt,
    IgnoreRange,
    Busy,
}

#[derive(Default)]
pub struct Log {
    /// What befalls the next downloads of the weights.
    pub mishaps: VecDeque<Mishap>,
    /// Where each download of the weights was asked to start.
    pub offsets: Vec<usize>,
    pub requests: usize,
}

pub struct MockHub {
    pub tiny: Tiny,
    pub stall_timeout: Duration,
    address: String,
    log: Arc<Mutex<Log>>,
}

impl MockHub {
    pub async fn start(mishaps: &[Mishap]) -> MockHub {
        let tiny = Tiny::random(Family::SmolLm2);
        let log = Arc::new(Mutex::new(Log {
            mishaps: mishaps.iter().copied().collect(),
            ..Log::default()
        }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .fallback(serve)
            .with_state((tiny.folder(), log.clone()));
        tokio::spawn(async { axum::serve(listener, routes).await });
        MockHub {
            tiny,
            stall_timeout: Duration::from_secs(30),
            address,
            log,
        }
    }

    pub async fn load(&self, name: &str) -> Result<Engine, Error> {
        let mut options = Options::default();
        options.cache_dir = Some(self.tiny.cache());
        options.hub = Some(self.address.clone());
        options.stall_timeout = Some(self.stall_timeout);
        Engine::load(name, options).await
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// Where the client keeps the weights.
    pub fn downloaded(&self) -> PathBuf {
        self.tiny
            .cache()
            .join("models/maker--tiny")
            .join(COMMIT)
            .join(WEIGHTS)
    }
}

async fn serve(
    State((folder, log)): State<(PathBuf, Arc<Mutex<Log>>)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let mut log = log.lock().unwrap();
    log.requests += 1;
    let name = match uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["storage"] if method == Method::GET => {
            let range = headers.get("range").map(|range| range.to_str().unwrap());
            let offset = range.map_or(0, |range| {
                range["bytes=".len()..range.len() - 1].parse().unwrap()
            });
            log.offsets.push(offset);
            return weights(
                std::fs::read(folder.join(WEIGHTS)).unwrap(),
                offset,
                log.mishaps.pop_front(),
            );
        }
        ["maker", "tiny", "resolve", "main" | COMMIT, name] => name,
        ["maker", "gated", ..] => return StatusCode::UNAUTHORIZED.into_response(),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let Ok(bytes) = std::fs::read(folder.join(name)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if name != WEIGHTS {
        return ([("x-repo-commit", COMMIT)], bytes).into_response();
    }
    // A large file is described on a redirect to where it is stored.
    let described = [
        ("location", "/storage".to_owned()),
        ("x-linked-size", bytes.len().to_string()),
        ("x-linked-etag", format!("\"{:x}\"", Sha256::digest(&bytes))),
    ];
    (StatusCode::FOUND, described).into_response()
}

fn weights(mut bytes: Vec<u8>, offset: usize, mishap: Option<Mishap>) -> Response {
    let offset = if mishap == Some(Mishap::IgnoreRange) {
        0
    } else {
        offset
    };
    let mut bytes = bytes.split_off(offset);
    let length = [("content-length", bytes.len().to_string())];
    let body = match mishap {
        Some(Mishap::Busy) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Mishap::Cut | Mishap::Stall) => {
            // The pause before a cut lets the first part reach the client.
            let pause = Duration::from_millis(if mishap == Some(Mishap::Cut) {
                100
            } else {
                3_600_000
            });
            let failure = async move {
                tokio::time::sleep(pause).await;
                Err(std::io::Error::other("cut"))
            };
            Body::from_stream(
                stream::iter([Ok(bytes[..PART].to_vec())]).chain(stream::once(failure)),
            )
        }
        Some(Mishap::Corrupt) => {
            bytes[PART] ^= 1;
            bytes.into()
        }
        Some(Mishap::IgnoreRange) | None => bytes.into(),
    };
    (
        if offset > 0 {
            StatusCode::PARTIAL_CONTENT
        } else {
            StatusCode::OK
        },
        length,
        body,
    )
        .into_response()
}
