//! HTTP+SSE and WebSocket.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use super::{mock::*, *};

async fn connect_sse(mock: &Mock, limits: Limits) -> Result<Link, ConnectError> {
    prepare(remote(&mock.url(), Some(Transport::Sse)), limits).await.unwrap().connect().await
}

#[tokio::test]
async fn posts_go_to_the_endpoint_and_gets_to_the_stream() {
    for is_absolute in [false, true] {
        let mock = Mock::new(move |request| {
            let host = request.lines().find_map(|line| line.strip_prefix("Host: ")).unwrap();
            let base = if is_absolute { format!("http://{host}/") } else { String::new() };
            match request.contains("Accept: text/event-stream") {
                true => {
                    Reply::Keep(format!("{STREAM}data: early\n\nevent: endpoint\ndata: {base}post?s=1\n\n"))
                }
                false => reply(202, "", ""),
            }
        });
        let mut link = connect_sse(&mock, LIMITS).await.unwrap();
        assert!(matches!(next(&mut link).await, Incoming::Head { exchange: 0, status: 200, .. }));
        for _ in 0..2 {
            assert!(matches!(next(&mut link).await, Incoming::Sse { exchange: 0, .. }));
        }
        assert_eq!(ask(&mut link, outgoing(1, &["{}"])).await, ["202", "Complete"]);
        ask(&mut link, Outgoing { http_method: Some("GET".into()), ..outgoing(2, &[]) }).await;
        assert_eq!(mock.targets()[2..], ["POST /post?s=1", "GET /mcp"]);
        link.shut_down().await;
        eventually(|| mock.open_connections() == 0).await;
    }
}

#[tokio::test]
async fn the_end_of_the_listening_stream_closes_the_link() {
    let mock = Mock::new(|_| Reply::Close(format!("{STREAM}event: endpoint\ndata: /p\n\ndata: last\n\n")));
    let mut link = connect_sse(&mock, LIMITS).await.unwrap();
    assert_eq!(story(&mut link).await, ["200", "event /p", "event last", "Complete"]);
    assert_eq!(next_close(&mut link).await, "the server's event stream ended");
}

#[tokio::test]
async fn a_stream_without_a_usable_endpoint_is_an_error() {
    let endpoint = |data: &str| format!("{STREAM}event: endpoint\ndata: {data}");
    for (response, message, fault) in [
        (endpoint("http://other.test/p?secret\n\n"), "another origin, http://other.test/p,", None),
        (endpoint("\n\n"), "no URI", Some(SseFault::BadEndpointEvent)),
        (endpoint("/p\n"), "ended without", Some(SseFault::BadEndpointEvent)),
        ("HTTP/1.1 200 OK\r\n\r\n{}".into(), "no event stream", Some(SseFault::MissingEndpoint)),
    ] {
        let mock = Mock::new(move |_| Reply::Close(response.clone()));
        assert_eq!(assert_says(connect_sse(&mock, LIMITS).await, message, "").sse_fault, fault);
    }
    let mock = Mock::new(|_| Reply::Keep(STREAM.into()));
    let outcome = connect_sse(&mock, Limits { timeout: Duration::from_millis(50), ..LIMITS }).await;
    assert_eq!(assert_says(outcome, "within 50ms", "flush").sse_fault, Some(SseFault::BadEndpointEvent));
}

/// A link, and the server's end of it as a raw socket. `greeting` comes in one write with the upgrade.
async fn websocket(greeting: &[u8]) -> (Link, TcpStream) {
    let (listener, port) = listen(0);
    let upgrade = async || {
        let (mut socket, _) = listener.accept().await.unwrap();
        let request = read_request(&mut socket).await.unwrap();
        assert!(request.contains("Sec-WebSocket-Protocol: mcp\r\n") && request.contains("X-Key: k\r\n"));
        let key = request.lines().find_map(|line| line.strip_prefix("Sec-WebSocket-Key: ")).unwrap();
        let head =
            format!("HTTP/1.1 101 X\r\nSec-WebSocket-Accept: {}\r\n\r\n", derive_accept_key(key.as_bytes()));
        socket.write_all(&[head.as_bytes(), greeting].concat()).await.unwrap();
        socket
    };
    let remote =
        Remote { headers: headers(&[("X-Key", "k")]), ..remote(&format!("ws://127.0.0.1:{port}"), None) };
    let (link, (_probe, socket)) =
        tokio::join!(link_to(remote), async { (upgrade().await, upgrade().await) });
    (link, socket)
}

/// The first byte (FIN and opcode) and the payload of a short frame.
async fn read_frame(socket: &mut TcpStream) -> (u8, Vec<u8>) {
    let mut head = [0; 6];
    socket.read_exact(&mut head).await.unwrap();
    let mut payload = vec![0; usize::from(head[1] & 0x7f)];
    socket.read_exact(&mut payload).await.unwrap();
    (head[0], payload.iter().zip(head[2..].iter().cycle()).map(|(byte, mask)| byte ^ mask).collect())
}

#[tokio::test]
async fn chunks_are_text_fragments_with_pings_between_them() {
    let (mut link, mut socket) = websocket(b"").await;
    let chunks = vec![Bytes::from_static(b"\xff"), Bytes::from_static(b"b")];
    link.send(Outgoing { chunks, pause: Duration::from_millis(1), ..Outgoing::default() });
    link.send(outgoing(0, &["c", "d"]));
    link.close_input().await;
    let expected =
        [(0x01, &b"\xff"[..]), (0x89, b""), (0x80, b"b"), (0x01, b"c"), (0x80, b"d"), (0x88, b"\x03\xe8")];
    for (first_byte, payload) in expected {
        assert_eq!(read_frame(&mut socket).await, (first_byte, payload.to_vec()));
    }
}

#[tokio::test]
async fn text_and_binary_messages_are_frames_and_each_end_is_named() {
    let (mut link, _socket) = websocket(b"\x81\x01a\x02\x01b\x80\x01c\x88\x02\x03\xf3").await;
    assert_eq!(story(&mut link).await, ["a", "bc", "the server closed the WebSocket with code 1011"]);
    let (mut link, _socket) = websocket(b"\x81\x7f\0\0\0\0\x01\0\0\0").await;
    assert_eq!(story(&mut link).await[0], "oversize");
}

#[tokio::test]
async fn an_upgrade_that_is_sent_again_is_reported() {
    let mock = Mock::new(|request| {
        let key = request.lines().find_map(|line| line.strip_prefix("Sec-WebSocket-Key: ")).unwrap();
        let proof = derive_accept_key(key.as_bytes());
        // Every other one, so that both detection and the link meet it.
        static UPGRADES: AtomicUsize = AtomicUsize::new(0);
        match UPGRADES.fetch_add(1, Ordering::SeqCst) % 2 {
            0 => reply(503, "Retry-After: 0\r\n", ""),
            _ => Reply::Close(format!("HTTP/1.1 101 X\r\nSec-WebSocket-Accept: {proof}\r\n\r\n")),
        }
    });
    let mut link = link_to(remote(&mock.url().replace("http", "ws"), None)).await;
    let retry = "HTTP 503, so the request was sent again after 50 ms";
    assert_eq!(story(&mut link).await[..2], [&format!("while the transport was detected: {retry}"), retry]);
}

#[tokio::test]
async fn a_refused_upgrade_is_explained() {
    for (status, message) in
        [(200, "upgrade with 200 OK"), (101, "wrong Sec-WebSocket-Accept"), (401, "credentials")]
    {
        let mock = Mock::new(move |_| reply(status, "", ""));
        assert_says(prepare(remote(&mock.url().replace("http", "ws"), None), LIMITS).await, message, "");
    }
}
