use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{mock::*, *};
use crate::transport::http::is_loopback;

/// With secrets everywhere that a user can put one.
async fn detect(url: &str, limits: Limits) -> Result<Transport, ConnectError> {
    let url = url.replace("//", "//me:secret@") + "?key=secret";
    let remote = Remote { headers: headers(&[("X-Key", "secret")]), ..remote(&url, None) };
    Ok(prepare(remote, limits).await?.transport())
}

async fn detect_from(
    script: impl Fn(&str) -> Reply + Send + Sync + 'static,
) -> Result<Transport, ConnectError> {
    let mock = Mock::new(script);
    detect(&mock.url(), LIMITS).await
}

#[tokio::test]
async fn any_answer_that_looks_like_json_rpc_is_http() {
    for (status, fields, body) in [
        (404, "", r#"{"jsonrpc":"2.0","error":{"code":-32601}}"#),
        (400, "", r#"{"error":{"code":-32000}}"#),
        (200, "Content-Type: text/html\r\n", r#"{"result":{}}"#),
        (200, "", r#"{"jsonrpc":"2.0","id":"#),
        (200, "Content-Type: text/event-stream\r\n", ""),
        (202, "", ""),
    ] {
        assert_eq!(
            detect_from(move |_| reply(status, fields, body)).await.unwrap(),
            Transport::Http,
            "{body}"
        );
    }
}

#[tokio::test]
async fn initialize_comes_second_and_its_session_is_deleted() {
    let mock = Mock::new(|request| match request.contains("server/discover") {
        true => Reply::Close(String::new()),
        false => reply(200, "Mcp-Session-Id: s1\r\n", RESULT),
    });
    assert_eq!(prepare(remote(&mock.url(), None), LIMITS).await.unwrap().transport(), Transport::Http);
    assert_eq!(mock.targets(), ["POST /mcp", "POST /mcp", "DELETE /mcp"]);
    assert!(mock.last_request().contains("Mcp-Session-Id: s1\r\n"));
}

#[tokio::test]
async fn the_first_link_alone_reports_the_retries_of_detection() {
    let is_busy = AtomicBool::new(true);
    let mock = Mock::new(move |_| {
        if is_busy.swap(false, Ordering::SeqCst) { reply(429, "Retry-After: 0\r\n", "") } else { result() }
    });
    let connector = prepare(remote(&mock.url(), None), LIMITS).await.unwrap();
    let retry = "while the transport was detected: HTTP 429, so the request was sent again after 50 ms";
    for first in [retry, "200"] {
        assert_eq!(ask(&mut connector.connect().await.unwrap(), outgoing(1, &["{}"])).await[0], first);
    }
}

#[tokio::test]
async fn an_endpoint_event_is_sse_however_posts_are_met() {
    let stream = || Reply::Keep(format!("{STREAM}event: endpoint\ndata: /post\n\n"));
    assert_eq!(detect_from(move |_| stream()).await.unwrap(), Transport::Sse);
    for (status, body) in [(404, ""), (405, r#"{"jsonrpc":"2.0"}"#)] {
        let script =
            move |request: &str| if request.starts_with("GET") { stream() } else { reply(status, "", body) };
        assert_eq!(detect_from(script).await.unwrap(), Transport::Sse);
    }
}

#[tokio::test]
async fn each_wrong_answer_has_its_message() {
    for (status, fields, message, next_step) in [
        (200, "Content-Type: text/html\r\n", "is a web page", "/sse"),
        (404, "", "404 Not Found", "/sse"),
        (401, "", "401 Unauthorized", "-H 'Authorization: Bearer …'"),
        (403, "", "403 Forbidden", "-H 'Authorization: Bearer …'"),
        (307, "Location: https://a:secret@other.test/x?secret\r\n", "origin, https://other.test/x", "--url"),
        (307, "Location: /mcp\r\n", "redirects without end", "final address"),
        (429, "Retry-After: 3600\r\n", "429 Too Many Requests", "later"),
        (503, "Retry-After: 3600\r\n", "503 Service Unavailable", "later"),
        (500, "", "POST got 500 Internal Server Error", "--transport"),
    ] {
        let error = assert_says(detect_from(move |_| reply(status, fields, "<p>")).await, message, next_step);
        assert_eq!(error.wants_credentials(), matches!(status, 401 | 403));
    }
}

#[tokio::test]
async fn each_failed_connection_has_its_message() {
    let reserved = reserve(0);
    let url = format!("http://{}/mcp", reserved.local_addr().unwrap());
    for transport in [None, Some(Transport::Http), Some(Transport::Sse), Some(Transport::Ws)] {
        assert_says(prepare(remote(&url, transport), LIMITS).await, "was refused", "Start the server");
    }
    assert_says(prepare(remote(&url, Some(Transport::Stdio)), LIMITS).await, "cannot be used", "--transport");
    assert_says(prepare(remote("localhost:8080", None), LIMITS).await, "does not begin with", "in full");
    assert_says(detect_from(|_| Reply::Close(String::new())).await, "without an answer", "scheme");
    assert_says(detect_from(|_| Reply::Close("SSH-2.0\r\n".into())).await, "not valid HTTP", "port");
    assert_says(detect_from(|_| Reply::Close("\x15\x03\x03".into())).await, "speaks TLS", "https://");

    let silent = Mock::new(|_| Reply::Keep(String::new()));
    let hasty = Limits { startup_timeout: Duration::from_millis(60), ..LIMITS };
    assert_says(detect(&silent.url(), hasty).await, "no answer within 60ms", "--startup-timeout");
}

#[tokio::test]
async fn an_unknown_host_is_named() {
    // A label this long cannot be put in a query, so no resolver is asked.
    let url = format!("http://{}.test/mcp", "x".repeat(300));
    assert_says(detect(&url, LIMITS).await, "host name is unknown", "spelling");
}

#[tokio::test]
async fn https_to_a_plain_port_is_recognised() {
    let (listener, port) = listen(0);
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await?;
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await?;
        socket.read_to_end(&mut Vec::new()).await
    });
    assert_says(detect(&format!("https://127.0.0.1:{port}/"), LIMITS).await, "does not speak TLS", "http://");
}

#[tokio::test]
async fn loopback_is_told_from_the_url_and_the_socket_table() {
    let holds = |host: &str| is_loopback(&format!("http://{host}/").parse().unwrap());
    assert!(["LOCALHOST", "a.localhost", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]"].into_iter().all(holds));
    assert!(!["localhost.test", "notlocalhost", "192.0.2.1"].into_iter().any(holds));

    let mock = Mock::new(|_| result());
    let connector = prepare(remote(&mock.url(), None), LIMITS).await.unwrap();
    assert!(connector.is_local() && connector.is_loopback());
    assert_eq!(connector.listens_beyond_loopback(), Some(false));
}
