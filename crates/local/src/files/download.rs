//! Fetches single files from a hub: resumable, checked, and with bounded patience.

use super::{CONFIG, hub_home, is_plain_name, progress, variable};
use crate::{Error, Options};
use reqwest::header::{LOCATION, RANGE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect::Policy};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const STALL: Duration = Duration::from_secs(60);
const CONNECT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

pub struct Hub {
    repo: String,
    endpoint: String,
    token: Option<String>,
    /// For contents. Follows redirects, and drops the token when they leave the host.
    following: Client,
    /// For metadata, which the hub puts on the redirect itself.
    direct: Client,
}

struct Metadata {
    commit: Option<String>,
    size: Option<u64>,
    sha256: Option<String>,
}

impl Hub {
    pub fn new(repo: &str, options: &Options) -> Result<Hub, Error> {
        // This fails only if the program has chosen a provider already, which is as good.
        #[allow(deprecated, reason = "ring is the provider that builds without cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let endpoint = options.hub.clone().or_else(|| variable("HF_ENDPOINT"));
        let endpoint = endpoint
            .as_deref()
            .unwrap_or("https://huggingface.co")
            .trim_end_matches('/');
        let client = |policy| {
            // A proxy would take a loopback address for its own.
            let builder = if is_loopback(endpoint) {
                Client::builder().no_proxy()
            } else {
                Client::builder()
            };
            let builder = builder
                .user_agent(concat!("snaffle/", env!("CARGO_PKG_VERSION")))
                .redirect(policy);
            builder
                .connect_timeout(CONNECT)
                .read_timeout(stall_timeout(options))
                .build()
                .map_err(network)
        };
        Ok(Hub {
            repo: repo.to_owned(),
            endpoint: endpoint.to_owned(),
            token: hub_home::token(),
            following: client(Policy::limited(MAX_REDIRECTS))?,
            direct: client(Policy::none())?,
        })
    }

    pub async fn latest_commit(&self) -> Result<String, Error> {
        let commit = retry(|| self.metadata("main", CONFIG)).await?.commit;
        commit
            .filter(|commit| is_plain_name(commit))
            .ok_or_else(|| {
                Error::Download(format!(
                    "{} names no commit for {}",
                    self.endpoint, self.repo
                ))
            })
    }

    /// Puts the file `name` into `folder`. It gets its name only after it has been checked.
    pub async fn download(&self, commit: &str, name: &str, folder: &Path) -> Result<(), Error> {
        let path = folder.join(name);
        if path.exists() {
            return Ok(());
        }
        let expected = retry(|| self.metadata(commit, name)).await?;
        let partial = folder.join(format!("{name}.part"));
        let bar = progress(
            format!("downloading {}/{name}", self.repo),
            expected.size.unwrap_or(0),
        );
        retry(|| self.resume(commit, name, &partial, expected.size, &bar)).await?;
        let name = format!("{}/{name}", self.repo);
        crate::blocking(move || {
            if let Some(fault) = fault(&partial, &expected).map_err(Error::io(&partial))? {
                std::fs::remove_file(&partial).map_err(Error::io(&partial))?;
                return Err(Error::Download(format!(
                    "{name} has the wrong {fault}, and was discarded"
                )));
            }
            let file = std::fs::OpenOptions::new().append(true).open(&partial);
            file.and_then(|file| file.sync_all())
                .map_err(Error::io(&partial))?;
            std::fs::rename(&partial, &path).map_err(Error::io(&path))
        })
        .await
    }

    async fn metadata(&self, revision: &str, name: &str) -> Result<Metadata, Error> {
        let mut url = self.url(revision, name)?;
        for _ in 0..MAX_REDIRECTS {
            let response = self
                .send(self.direct.request(Method::HEAD, url.clone()), name)
                .await?;
            let header = |name: &str| response.headers().get(name)?.to_str().ok();
            let moved = header(LOCATION.as_str()).and_then(|location| url.join(location).ok());
            if let Some(moved) = moved
                .filter(|moved| moved.origin() == url.origin() && header("x-linked-size").is_none())
            {
                url = moved;
                continue;
            }
            let own_size = if response.status().is_success() {
                header("content-length")
            } else {
                None
            };
            let etag = header("x-linked-etag")
                .or(header("etag"))
                .unwrap_or_default()
                .trim_start_matches("W/")
                .trim_matches('"');
            return Ok(Metadata {
                commit: header("x-repo-commit").map(str::to_owned),
                size: header("x-linked-size")
                    .or(own_size)
                    .and_then(|size| size.parse().ok()),
                // Large files are tagged with their SHA-256, small ones with a shorter git hash.
                sha256: (etag.len() == 64).then(|| etag.to_ascii_lowercase()),
            });
        }
        Err(Error::Download(format!("{url} redirects without end")))
    }

    async fn resume(
        &self,
        commit: &str,
        name: &str,
        partial: &Path,
        size: Option<u64>,
        bar: &indicatif::ProgressBar,
    ) -> Result<(), Error> {
        let io = Error::io(partial);
        let mut file = std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(partial)
            .map_err(&io)?;
        let mut have = file.metadata().map_err(&io)?.len();
        if size.is_some_and(|size| have >= size) {
            return Ok(());
        }
        let mut request = self.following.get(self.url(commit, name)?);
        if have > 0 && size.is_some() {
            request = request.header(RANGE, format!("bytes={have}-"));
        }
        let mut response = self.send(request, name).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            have = 0;
            std::fs::File::create(partial).map_err(&io)?;
        }
        while let Some(chunk) = response.chunk().await.map_err(network)? {
            // This only reaches the page cache, and is quicker than a hop to another thread.
            file.write_all(&chunk).map_err(&io)?;
            have += chunk.len() as u64;
            bar.set_position(have);
            if size.is_some_and(|size| have > size) {
                break;
            }
        }
        if size.is_some_and(|size| have < size) {
            return Err(Error::Download(format!(
                "{name} was cut off after {have} bytes"
            )));
        }
        Ok(())
    }

    fn url(&self, revision: &str, name: &str) -> Result<Url, Error> {
        Url::parse(&format!(
            "{}/{}/resolve/{revision}/{name}",
            self.endpoint, self.repo
        ))
        .map_err(|error| {
            Error::NotFound(format!(
                "the hub address `{}` is not a URL: {error}",
                self.endpoint
            ))
        })
    }

    async fn send(&self, mut request: RequestBuilder, name: &str) -> Result<Response, Error> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(network)?;
        let Hub { repo, endpoint, .. } = self;
        match response.status().as_u16() {
            401 | 403 => Err(Error::NotFound(format!(
                "{endpoint} refuses {repo}/{name}: the repository is gated, private or missing. \
                 Check its name, accept its terms on the hub, and set HF_TOKEN or run `hf auth login`"
            ))),
            404 if name == CONFIG => Err(Error::NotFound(format!(
                "{endpoint} has no model {repo}, and no folder has that name"
            ))),
            404 => Err(Error::NotFound(format!(
                "{repo} on {endpoint} has no {name}"
            ))),
            _ => response.error_for_status().map_err(network),
        }
    }
}

fn stall_timeout(options: &Options) -> Duration {
    let seconds =
        variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
    let from_environment = seconds
        .filter(|&seconds| seconds > 0)
        .map(|seconds| Duration::from_secs(seconds.into()));
    options.stall_timeout.or(from_environment).unwrap_or(STALL)
}

fn is_loopback(endpoint: &str) -> bool {
    Url::parse(endpoint).is_ok_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// What is wrong with a finished download, if anything.
fn fault(path: &Path, expected: &Metadata) -> std::io::Result<Option<&'static str>> {
    let mut hash = Sha256::new();
    let mut file = std::io::BufReader::with_capacity(1 << 20, std::fs::File::open(path)?);
    let size = std::io::copy(&mut file, &mut hash)?;
    let sha256 = format!("{:x}", hash.finalize());
    Ok(if expected.size.is_some_and(|expected| expected != size) {
        Some("size")
    } else {
        expected
            .sha256
            .as_ref()
            .filter(|expected| **expected != sha256)
            .map(|_| "checksum")
    })
}

async fn retry<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    for failures in 0..ATTEMPTS - 1 {
        match attempt().await {
            Err(Error::Download(_)) => tokio::time::sleep(FIRST_PAUSE * 2u32.pow(failures)).await,
            settled => return settled,
        }
    }
    attempt().await
}

fn network(error: reqwest::Error) -> Error {
    Error::Download(crate::causes(&error))
}
