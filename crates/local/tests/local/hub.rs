//! Downloading a model.

use crate::chat::{ask, outcome, with};
use crate::mock_hub::Mishap::{Busy, Corrupt, Cut, IgnoreRange, Stall};
use crate::mock_hub::{MockHub, PART, REPO, WEIGHTS};
use snaffle_local::Error;
use std::fs;
use std::time::Duration;

async fn assert_loads_intact(hub: &MockHub) {
    hub.load(REPO).await.unwrap();
    assert!(
        fs::read(hub.downloaded()).unwrap() == fs::read(hub.tiny.folder().join(WEIGHTS)).unwrap()
    );
}

#[tokio::test]
async fn a_downloaded_model_is_reused_without_the_hub() {
    let hub = MockHub::start(&[]).await;
    let first = hub.load(REPO).await.unwrap();
    assert!(
        first.fingerprint().starts_with("maker/tiny@0123456789ab."),
        "{first:?}"
    );
    let requests = hub.log().requests;

    let second = hub.load(REPO).await.unwrap();
    assert_eq!(hub.log().requests, requests);
    assert_eq!(second.fingerprint(), first.fingerprint());
    let (request, from_folder) = (ask("Go.", 8), hub.tiny.engine().await);
    assert_eq!(
        outcome(&second.chat(&request).await.unwrap()),
        outcome(&from_folder.chat(&request).await.unwrap())
    );
}

#[tokio::test]
async fn a_cut_download_resumes() {
    let hub = MockHub::start(&[Cut, Busy, Cut]).await;
    assert_loads_intact(&hub).await;
    assert_eq!(hub.log().offsets, [0, PART, PART, 2 * PART]);
}

#[tokio::test]
async fn a_download_starts_again_if_the_hub_ignores_the_range() {
    let hub = MockHub::start(&[Cut, IgnoreRange]).await;
    assert_loads_intact(&hub).await;
    assert_eq!(hub.log().offsets, [0, PART]);
}

#[tokio::test]
async fn a_stalled_download_times_out_and_the_next_load_resumes_it() {
    let mut hub = MockHub::start(&[Stall; 5]).await;
    hub.stall_timeout = Duration::from_millis(500);
    let error = hub.load(REPO).await.unwrap_err();
    assert!(
        matches!(&error, Error::Download(text) if text.contains("timed out")),
        "{error}"
    );
    assert!(!hub.downloaded().exists());

    hub.stall_timeout = Duration::from_secs(30);
    assert_loads_intact(&hub).await;
    assert!(hub.log().offsets[5] >= PART);
}

#[tokio::test]
async fn a_file_with_the_wrong_checksum_is_discarded() {
    let hub = MockHub::start(&[Corrupt]).await;
    let error = hub.load(REPO).await.unwrap_err().to_string();
    assert_eq!(
        error,
        "download failed: maker/tiny/model.safetensors has the wrong checksum, and was discarded"
    );
    assert_loads_intact(&hub).await;
    assert_eq!(hub.log().offsets, [0, 0]);
}

#[tokio::test]
async fn deleted_weights_are_fetched_again() {
    let hub = MockHub::start(&[]).await;
    hub.load(REPO).await.unwrap();
    fs::remove_file(hub.downloaded()).unwrap();
    fs::remove_dir_all(hub.tiny.cache().join("quantized")).unwrap();
    assert_loads_intact(&hub).await;
}

#[tokio::test]
async fn two_loads_at_once_download_once() {
    let hub = MockHub::start(&[]).await;
    tokio::try_join!(hub.load(REPO), hub.load(REPO)).unwrap();
    assert_eq!(hub.log().offsets, [0]);
}

#[tokio::test]
async fn a_wrong_name_fails_at_once_and_leaves_nothing() {
    for (name, reason, requests) in [
        ("maker/absent", "has no model maker/absent", 1),
        ("maker/gated", "set HF_TOKEN", 1),
        ("tiny", "neither a folder nor a hub repository", 0),
        ("../absent", "neither a folder nor a hub repository", 0),
    ] {
        let hub = MockHub::start(&[]).await;
        let error = hub.load(name).await.unwrap_err();
        assert!(
            matches!(&error, Error::NotFound(text) if text.contains(reason)),
            "{error}"
        );
        assert_eq!(
            (hub.log().requests, hub.tiny.cache().exists()),
            (requests, false)
        );
    }
}

#[tokio::test]
async fn an_unsupported_model_is_refused_before_its_weights_are_fetched() {
    let hub = MockHub::start(&[]).await;
    hub.tiny.write(
        "config.json",
        with(hub.tiny.config.clone(), "model_type", "mamba").to_string(),
    );
    assert!(matches!(hub.load(REPO).await, Err(Error::Unsupported(_))));
    assert!(hub.log().offsets.is_empty());
}
