//! The access token that all connections to a server share, and its renewal.

use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError, RwLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::lock;
use crate::spec::wire::Headers;

/// How long a failed renewal is not repeated.
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Read-locked by every renewal under way.
static RENEWALS: RwLock<()> = RwLock::new(());

/// Waits for the renewals under way: to exit during one would lose a rotating refresh token.
pub fn finish_renewals() {
    drop(RENEWALS.write());
}

pub struct Token {
    authorization: String,
    /// When to start renewing it, and when to stop sending it. `None` if it states no lifetime.
    deadlines: Option<(Instant, Instant)>,
    /// It was obtained after a 401 and has not been accepted since, so another renewal would not help.
    is_unproven: AtomicBool,
}

impl Token {
    pub fn bearer(access_token: &str, deadlines: Option<(Instant, Instant)>) -> Self {
        Self { authorization: format!("Bearer {access_token}"), deadlines, is_unproven: false.into() }
    }

    /// The value of the `Authorization` header.
    pub fn authorization(&self) -> &str {
        &self.authorization
    }
}

/// Where new tokens come from.
pub trait Renew: Send + Sync {
    /// Runs on a thread of its own, and may block. `refusal` holds the headers of the 401 that is the
    /// cause, if one is. An error is words for the user.
    fn renew(&self, stale: Option<&Token>, refusal: Option<&Headers>) -> Result<Token, String>;
}

/// Clones share one token and one renewal, across threads and runtimes.
#[derive(Clone)]
pub struct TokenSource {
    state: Arc<Mutex<State>>,
    renewer: Arc<dyn Renew>,
}

#[derive(Default)]
struct State {
    token: Option<Arc<Token>>,
    /// Cancelled when the renewal under way ends.
    renewal: Option<CancellationToken>,
    failure: Option<(Instant, String)>,
}

impl fmt::Debug for TokenSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("TokenSource")
    }
}

impl TokenSource {
    /// Without a first token, the first 401 brings one.
    pub fn new(first: Option<Token>, renewer: Arc<dyn Renew>) -> Self {
        Self {
            state: Arc::new(Mutex::new(State { token: first.map(Arc::new), ..State::default() })),
            renewer,
        }
    }

    /// The token to send; the same `Arc` until it is renewed. One that is soon to expire is renewed in
    /// the background, so this waits only when it has expired.
    pub async fn current(&self) -> Option<Arc<Token>> {
        let renewal = {
            let mut state = lock(&self.state);
            let now = Instant::now();
            let Some((due, expiry)) = state.token.as_ref()?.deadlines else { return state.token.clone() };
            let renewal = if now >= due { self.start_renewal(&mut state, None) } else { None };
            match renewal {
                Some(renewal) if now >= expiry => renewal,
                _ => return state.token.clone(),
            }
        };
        renewal.cancelled().await;
        lock(&self.state).token.clone()
    }

    /// To be told each response to a request that carried `sent`. After a 401, gives the token with
    /// which to send the request once more, if there is another.
    pub async fn after(
        &self,
        sent: Option<&Arc<Token>>,
        status: u16,
        headers: &Headers,
    ) -> Option<Arc<Token>> {
        if status != 401 {
            if let Some(token) = sent {
                token.is_unproven.store(false, Ordering::Relaxed);
            }
            return None;
        }
        let successor = |state: &State| {
            state.token.clone().filter(|token| sent.is_none_or(|sent| !Arc::ptr_eq(sent, token)))
        };
        let renewal = {
            let mut state = lock(&self.state);
            if let Some(token) = successor(&state) {
                return Some(token);
            }
            if sent.is_some_and(|token| token.is_unproven.load(Ordering::Relaxed)) {
                return None;
            }
            self.start_renewal(&mut state, Some(headers.clone()))?
        };
        renewal.cancelled().await;
        successor(&lock(&self.state))
    }

    /// Why the last renewal failed, if it did.
    pub fn failure(&self) -> Option<String> {
        lock(&self.state).failure.as_ref().map(|(_, why)| why.clone())
    }

    /// On a thread, as the request that needs it may be dropped, and its runtime too.
    fn start_renewal(&self, state: &mut State, refusal: Option<Headers>) -> Option<CancellationToken> {
        let is_resting = state.failure.as_ref().is_some_and(|(when, _)| when.elapsed() < RETRY_PAUSE);
        if state.renewal.is_none() && !is_resting {
            let (source, stale) = (self.clone(), state.token.clone());
            let ended = state.renewal.insert(CancellationToken::new()).clone().drop_guard();
            std::thread::spawn(move || {
                let _under_way = RENEWALS.read().unwrap_or_else(PoisonError::into_inner);
                let outcome = source.renewer.renew(stale.as_deref(), refusal.as_ref());
                let mut state = lock(&source.state);
                match outcome {
                    Ok(token) => {
                        token.is_unproven.store(refusal.is_some(), Ordering::Relaxed);
                        (state.token, state.failure) = (Some(Arc::new(token)), None);
                    }
                    Err(why) => state.failure = Some((Instant::now(), why)),
                }
                state.renewal = None;
                drop(ended);
            });
        }
        state.renewal.clone()
    }
}
