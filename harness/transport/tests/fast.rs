//! The POSTs of a load: the same headers, tokens and TLS as a link's, on a connection that is kept.

use std::sync::Arc;

use super::{
    mock::{Mock, RESULT, Reply, reply, result},
    tls_and_proxies::{Signer, https, tls_server},
    *,
};
use crate::transport::fast::{Failure, FastConnection, PostConnection};

async fn connection(remote: Remote) -> PostConnection {
    connection_of(&prepare(remote, LIMITS).await.unwrap()).await
}

async fn connection_of(connector: &Connector) -> PostConnection {
    let Ok((FastConnection::Http(poster), _)) = connector.connect_fast().await else { panic!("no HTTP") };
    PostConnection::new(&poster)
}

async fn post(connection: &mut PostConnection) -> (u16, String) {
    let status = connection.post(b"Mcp-Name: own\r\n", b"{}").await.unwrap();
    (status, String::from_utf8_lossy(connection.read_body().await.unwrap()).into_owned())
}

#[tokio::test]
async fn posts_go_over_tls() {
    let (mock, ca) = tls_server("localhost", Signer::Ca);
    let mut connection = connection(https(&mock, Some(&ca))).await;
    for _ in 0..3 {
        assert_eq!(post(&mut connection).await, (200, RESULT.to_owned()));
    }
}

#[tokio::test]
async fn a_connection_is_kept_once_the_server_is_seen_to_keep_one_and_a_hang_up_is_not_retried() {
    let mock =
        Mock::mcp(|request| if request.ends_with("write") { Reply::Close(String::new()) } else { result() });
    let mut connection = connection(remote(&mock.url(), None)).await;
    let reuse = async {
        while mock.requests().len() == mock.connections() {
            post(&mut connection).await;
        }
    };
    tokio::time::timeout(PATIENCE, reuse).await.expect("no connection was used twice");
    assert!(matches!(connection.post(b"", b"write").await, Err(Failure::NoAnswer)));
    assert_eq!(mock.requests().iter().filter(|request| request.ends_with("write")).count(), 1);
}

#[tokio::test]
async fn a_server_that_closes_after_each_reply_without_saying_so_loses_no_post() {
    let mock = Mock::mcp(|_| result().and_close());
    let mut connection = connection(remote(&mock.url(), None)).await;
    for _ in 0..200 {
        assert_eq!(post(&mut connection).await, (200, RESULT.to_owned()));
    }
}

#[tokio::test]
async fn a_body_ends_where_http_says() {
    for response in [
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nConnection: Close\r\ncontent-length: 2\r\n\r\n{}",
        "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n",
        "HTTP/1.0 200 OK\r\n\r\n{}",
    ] {
        let mock = Mock::mcp(move |_| Reply::Close(response.to_owned()));
        let mut connection = connection(remote(&mock.url(), None)).await;
        for _ in 0..2 {
            assert_eq!(post(&mut connection).await, (200, "{}".to_owned()), "{response}");
        }
    }
}

#[tokio::test]
async fn posts_carry_the_users_headers_and_outlast_a_token() {
    struct Successor;
    impl Renew for Successor {
        fn renew(&self, _: Option<&Token>, _: Option<&Headers>) -> Result<Token, String> {
            Ok(Token::bearer("new", None))
        }
    }
    let mock = Mock::mcp(|request| {
        let has = |field: &&str| request.contains(&format!("\r\n{field}\r\n"));
        let is_right = ["X-Key: mine", "Mcp-Name: own", "Authorization: Bearer new", "Content-Length: 2"]
            .iter()
            .all(has);
        if is_right { result() } else { reply(401, "", "expired") }
    });
    let tokens = Some(TokenSource::new(Some(Token::bearer("old", None)), Arc::new(Successor)));
    let remote = Remote { tokens, headers: headers(&[("X-Key", "mine")]), ..remote(&mock.url(), None) };
    let connector = prepare(remote, LIMITS).await.unwrap();
    let mut connection = connection_of(&connector).await;
    for _ in 0..2 {
        assert_eq!(post(&mut connection).await, (200, RESULT.to_owned()));
        assert_eq!(connector.resent_count(), 1);
    }
}
