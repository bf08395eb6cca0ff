use serde_json::json;

use crate::support::*;

async fn status(rig: &Rig, headers: &[(&str, &str)]) -> u16 {
    rig.respond("ok");
    let request = headers.iter().fold(
        rig.post("/embeddings", &json!({})),
        |request, (name, value)| request.header(*name, *value),
    );
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn web_pages_and_foreign_host_names_are_refused_unless_allowed() {
    let rig = Rig::with(harness(""), Mock::default(), |settings| {
        (settings.allowed_hosts, settings.allowed_origins) =
            (vec!["box.test".into()], vec!["http://ui.test".into()]);
    })
    .await;
    for refused in [
        ("origin", "http://other.test"),
        ("origin", "null"),
        ("host", "other.test:80"),
        ("host", "localhost.other.test"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(&rig, &[refused]).await, 403, "{refused:?}");
    }
    assert!(rig.requests().is_empty());
    for allowed in [
        ("origin", "http://ui.test"),
        ("host", "box.test:1"),
        ("host", "[::1]:1"),
        ("host", "[::1]"),
        ("host", "LOCALHOST"),
    ] {
        assert_eq!(status(&rig, &[allowed]).await, 200, "{allowed:?}");
    }
}

#[tokio::test]
async fn a_token_is_demanded_and_never_passed_on() {
    let rig = Rig::with(harness(""), Mock::default(), |settings| {
        settings.token = Some("open-sesame".into())
    })
    .await;
    assert_eq!(
        (
            status(&rig, &[]).await,
            status(&rig, &[("authorization", "Bearer open")]).await
        ),
        (401, 401)
    );
    for given in [
        ("authorization", "Bearer open-sesame"),
        ("x-api-key", "open-sesame"),
        ("x-snaffle-token", "open-sesame"),
    ] {
        assert_eq!(status(&rig, &[given]).await, 200);
        assert!(
            rig.last_headers()
                .values()
                .all(|value| !value.to_str().unwrap().contains("sesame"))
        );
    }
    let get = async |path: &str| {
        rig.http
            .get(format!("{}{path}", rig.url))
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!((get("/health").await, get("/metrics").await), (200, 401));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_before_it_is_read() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let rig = Rig::start(harness("")).await;
    let mut socket = tokio::net::TcpStream::connect(rig.url.trim_start_matches("http://"))
        .await
        .unwrap();
    let head = format!(
        "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n",
        snaffle_proxy::MAX_BODY_BYTES + 1
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut answer = [0; 12];
    socket.read_exact(&mut answer).await.unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");
}
