use std::sync::atomic::{AtomicUsize, Ordering};

use super::{mock::*, *};

async fn link_with(mock: &Mock) -> Link {
    link_to(remote(&mock.url(), None)).await
}

#[tokio::test]
async fn a_request_goes_out_exactly_as_spelled() {
    let mock = Mock::mcp(|_| reply(202, "", ""));
    let mut link = link_with(&mock).await;
    let request = Outgoing { headers: headers(&[("mCp-NAME", "é\u{1}")]), ..outgoing(1, &["ab", "", "c"]) };
    assert_eq!(ask(&mut link, request).await, ["202", "Complete"]);
    let expected = format!(
        "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nUser-Agent: mcp-conform/{}\r\nAccept-Encoding: identity\r\nmCp-NAME: é\u{1}\r\n\
         Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
        mock.port,
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(mock.last_request(), expected);
}

#[tokio::test]
async fn user_headers_can_be_replaced_and_dropped() {
    let mock = Mock::new(|_| result());
    let url = mock.url().replace("//", "//me:p%40ss@");
    let mut link = link_to(Remote { headers: headers(&[("X-Key", "k")]), ..remote(&url, None) }).await;
    assert!(mock.last_request().contains("X-Key: k\r\n"));
    assert!(mock.last_request().contains("Authorization: Basic bWU6cEBzcw==\r\n"));
    let own = headers(&[("authorization", ""), ("x-key", "other"), ("Empty", "")]);
    ask(&mut link, Outgoing { headers: own, ..outgoing(1, &["{}"]) }).await;
    let sent = mock.last_request();
    assert!(
        sent.contains("x-key: other\r\nEmpty: \r\n") && !sent.contains("X-Key") && !sent.contains("uthor")
    );
}

#[tokio::test]
async fn every_body_framing_is_read() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n";
    let cut = r#"Broken("the server closed the connection in the middle of its response")"#;
    let bad_chunk = r#"Broken("the response is not valid HTTP/1.1: a chunk is not as long as it says")"#;
    for (response, expected) in [
        (format!("{chunked}1;x=y\r\na\r\n2\r\nbc\r\n0\r\nT: v\r\n\r\n"), &["200", "abc", "Complete"][..]),
        ("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nabc".into(), &["200", "abc", "Complete"]),
        ("HTTP/1.1 204 No Content\r\nContent-Length: 9\r\n\r\n".into(), &["204", "Complete"]),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc".into(), &["200", cut]),
        (format!("{chunked}1\r\nab\r\n"), &["200", bad_chunk]),
        (format!("HTTP/1.1 200 OK\r\n\r\n{}", "x".repeat(2 << 20)), &["200", "oversize", "Abandoned"]),
        (format!("{STREAM}data: a\n\n: hi\n\ndata: b"), &["200", "event a", "cut b", "Complete"]),
        (
            chunked.replace("OK", "OK\r\nContent-Type: text/event-stream") + "9\r\ndata:a",
            &["200", "cut a", cut],
        ),
    ] {
        let mock = Mock::mcp(move |_| Reply::Close(response.clone()));
        assert_eq!(ask(&mut link_with(&mock).await, outgoing(1, &["{}"])).await, expected);
    }
}

#[tokio::test]
async fn a_request_that_is_hung_up_on_is_not_sent_again() {
    let seen = AtomicUsize::new(0);
    let mock = Mock::mcp(move |_| match seen.fetch_add(1, Ordering::SeqCst) {
        1 => Reply::Close(String::new()),
        _ => result(),
    });
    let mut link = link_with(&mock).await;
    assert_eq!(ask(&mut link, outgoing(1, &["first"])).await, ["200", RESULT, "Complete"]);
    assert_eq!(ask(&mut link, outgoing(2, &["second"])).await, ["HungUp"]);
    assert_eq!(mock.requests().iter().filter(|request| request.ends_with("second")).count(), 1);
}

#[tokio::test]
async fn a_server_that_closes_after_each_reply_without_saying_so_loses_no_request() {
    let mock = Mock::mcp(|_| result().and_close());
    let mut link = link_with(&mock).await;
    for exchange in 1..50 {
        assert_eq!(ask(&mut link, outgoing(exchange, &["{}"])).await, ["200", RESULT, "Complete"]);
    }
}

#[tokio::test]
async fn a_request_with_an_effect_is_sent_again_only_if_the_status_says_that_it_was_not_carried_out() {
    for (status, times) in [(301, 1), (302, 1), (303, 1), (429, 1), (503, 1), (307, 2), (308, 2)] {
        let mock = Mock::mcp(move |request| match request.starts_with("POST /mcp/ ") {
            true => result(),
            false => reply(status, "Location: /mcp/\r\nRetry-After: 0\r\n", ""),
        });
        let write = Outgoing { may_have_effect: true, ..outgoing(1, &["write"]) };
        ask(&mut link_with(&mock).await, write).await;
        let writes = mock.requests().iter().filter(|request| request.ends_with("write")).count();
        assert_eq!(writes, times, "{status}");
    }
}

#[tokio::test]
async fn an_event_that_lacks_its_blank_line_is_shown_while_the_stream_stays_open() {
    let mock = Mock::mcp(|_| Reply::Keep(format!("{STREAM}data: {RESULT}\n")));
    let mut link = link_with(&mock).await;
    link.send(outgoing(1, &["{}"]));
    eventually(|| link.unterminated() == RESULT).await;
}

#[tokio::test]
async fn an_open_stream_blocks_nothing_and_abandoning_it_closes_its_socket() {
    let mock = Mock::mcp(|request| match request.ends_with("slow") {
        true => Reply::Keep(STREAM.into()),
        false => reply(202, "Connection: close\r\n", ""),
    });
    let mut link = link_with(&mock).await;
    link.send(outgoing(1, &["slow"]));
    assert!(matches!(next(&mut link).await, Incoming::Head { exchange: 1, .. }));
    assert_eq!(ask(&mut link, outgoing(2, &["{}"])).await, ["202", "Complete"]);
    link.abandon(1);
    assert_eq!(next(&mut link).await, Incoming::Ended { exchange: 1, end: ExchangeEnd::Abandoned });
    eventually(|| mock.open_connections() == 0).await;
}

#[tokio::test]
async fn a_reply_to_an_upload_that_is_reset_is_reported() {
    let mock = Mock::mcp(|_| Reply::Close("HTTP/1.1 413 X\r\nContent-Length: 3\r\n\r\nbig".into()));
    let told = ask(&mut link_with(&mock).await, outgoing(1, &[&"x".repeat(16 << 20)])).await;
    assert_eq!(told, ["413", "big", "Complete"]);
}

#[tokio::test]
async fn a_redirect_keeps_the_method_is_remembered_and_shows_once_on_each_link() {
    for status in [301, 302, 307, 308] {
        let mock = Mock::new(move |request| match request.starts_with("POST /mcp/ ") {
            true => result(),
            false => redirect(status, "/mcp/"),
        });
        let connector = prepare(remote(&mock.url(), None), LIMITS).await.unwrap();
        assert_eq!(connector.url().unwrap().path(), "/mcp/");
        let mut link = connector.connect().await.unwrap();
        let shown = format!("HTTP {status}, so the request was sent again to /mcp/");
        let detected = format!("while the transport was detected: {shown}");
        assert_eq!(
            ask(&mut link, outgoing(1, &["{}"])).await,
            [&detected, &shown, "200", RESULT, "Complete"]
        );
        assert_eq!(ask(&mut link, outgoing(2, &["{}"])).await, ["200", RESULT, "Complete"]);
        assert_eq!(mock.targets()[2..], ["POST /mcp", "POST /mcp/", "POST /mcp/"]);
    }
}

#[tokio::test]
async fn a_redirect_to_a_sign_in_page_is_not_remembered() {
    let mock = Mock::mcp(|request| match request.contains(" /login ") {
        true => reply(200, "Content-Type: text/html\r\n", ""),
        false => redirect(302, "/login"),
    });
    let connector = prepare(remote(&mock.url(), None), LIMITS).await.unwrap();
    assert_eq!(
        ask(&mut connector.connect().await.unwrap(), outgoing(1, &["{}"])).await[1..],
        ["200", "Complete"]
    );
    assert_eq!(connector.url().unwrap().path(), "/mcp");
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_passed_on() {
    let stranger = Mock::new(|_| result());
    let elsewhere = stranger.url();
    let mock = Mock::mcp(move |_| redirect(307, &elsewhere));
    assert_eq!(ask(&mut link_with(&mock).await, outgoing(1, &["{}"])).await, ["307", "Complete"]);
    assert_eq!(stranger.connections(), 0);
}

#[tokio::test]
async fn throttling_is_waited_out_within_the_bound() {
    let seen = AtomicUsize::new(0);
    let mock = Mock::mcp(move |_| match seen.fetch_add(1, Ordering::SeqCst) {
        0 => reply(429, "Retry-After: 0\r\n", "slow down"),
        2 => result(),
        3 => reply(429, "Retry-After: 3600\r\n", ""),
        _ => reply(503, "", ""),
    });
    let mut link = link_with(&mock).await;
    let resends = [
        "HTTP 429, so the request was sent again after 50 ms",
        "HTTP 503, so the request was sent again after 500 ms",
    ];
    assert_eq!(
        ask(&mut link, outgoing(1, &["{}"])).await,
        [resends[0], resends[1], "200", RESULT, "Complete"]
    );
    assert_eq!(ask(&mut link, outgoing(2, &["{}"])).await, ["429", "Complete"]);
    assert_eq!(ask(&mut link, outgoing(3, &["{}"])).await, ["503", "Complete"]);
    assert_eq!(
        link.throttled_for(),
        Duration::from_millis(50 + 500),
        "the least wait, then the second back-off"
    );
}
