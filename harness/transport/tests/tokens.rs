//! One renewal for all connections, before expiry and once on a 401.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use futures_util::future::join_all;

use super::{
    mock::{Mock, Reply, reply, result},
    *,
};

/// Issues `t1`, `t2` and so on.
#[derive(Default)]
struct Counter(AtomicUsize);

impl Renew for Counter {
    fn renew(&self, _: Option<&Token>, _: Option<&Headers>) -> Result<Token, String> {
        Ok(Token::bearer(&format!("t{}", self.0.fetch_add(1, Ordering::SeqCst) + 1), None))
    }
}

fn source(deadlines: Option<(Instant, Instant)>) -> (TokenSource, Arc<Counter>) {
    let counter = Arc::<Counter>::default();
    (TokenSource::new(Some(Token::bearer("t0", deadlines)), counter.clone()), counter)
}

fn accepting(token: &'static str) -> Mock {
    Mock::mcp(move |request| {
        if request.contains(&format!("Authorization: Bearer {token}\r\n")) {
            result()
        } else {
            Reply::Keep("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n".into())
        }
    })
}

const RENEWED: &str = "HTTP 401, so the request was sent again with a new token";

async fn status_of(mock: &Mock, tokens: &TokenSource, own: &[(&str, &str)]) -> String {
    let mut link = link_to(Remote { tokens: Some(tokens.clone()), ..remote(&mock.url(), None) }).await;
    link.send(Outgoing { headers: headers(own), ..outgoing(1, &["{}"]) });
    story(&mut link).await.into_iter().find(|told| told != RENEWED).unwrap()
}

#[tokio::test]
async fn connections_share_the_renewal_after_a_401() {
    let (mock, (tokens, counter)) = (accepting("t1"), source(None));
    assert_eq!(join_all((0..8).map(|_| status_of(&mock, &tokens, &[]))).await, ["200"; 8]);
    assert_eq!(counter.0.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn the_second_try_after_a_401_is_reported() {
    let mock = accepting("t1");
    let mut link = link_to(Remote { tokens: Some(source(None).0), ..remote(&mock.url(), None) }).await;
    assert_eq!(ask(&mut link, outgoing(1, &["{}"])).await[..2], [RENEWED, "200"]);
}

#[tokio::test]
async fn a_user_who_is_turned_away_is_told_to_sign_in() {
    let mock = Mock::new(|_| reply(401, "", ""));
    for (tokens, next_step) in [(None, "Sign in with `"), (Some(source(None).0), "Sign in again with `")] {
        assert_says(prepare(Remote { tokens, ..remote(&mock.url(), None) }, LIMITS).await, "401", next_step);
    }
}

#[tokio::test]
async fn a_request_with_credentials_of_its_own_renews_nothing() {
    let (mock, (tokens, counter)) = (accepting("t0"), source(None));
    assert_eq!(status_of(&mock, &tokens, &[("Authorization", "")]).await, "401");
    assert_eq!(counter.0.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_new_token_that_is_refused_too_is_not_renewed_again() {
    let (tokens, counter) = source(None);
    let second = tokens.after(tokens.current().await.as_ref(), 401, &Headers::default()).await;
    assert!(tokens.after(second.as_ref(), 401, &Headers::default()).await.is_none());
    assert_eq!(counter.0.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn only_an_expired_token_is_waited_for() {
    let now = Instant::now();
    let (expired, due) = (source(Some((now, now))).0, source(Some((now, now + PATIENCE))).0);
    assert_eq!(expired.current().await.unwrap().authorization(), "Bearer t1");
    assert_eq!(due.current().await.unwrap().authorization(), "Bearer t0");
    while due.current().await.unwrap().authorization() != "Bearer t1" {
        assert!(now.elapsed() < PATIENCE / 2, "it was not renewed");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
