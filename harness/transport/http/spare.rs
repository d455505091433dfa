//! A connection that is opened while the request before it is on its way, which saves a round trip.

use std::{sync::Mutex, time::Duration};

use futures_util::FutureExt;
use tokio::{io::AsyncReadExt, sync::oneshot, time::timeout};

use super::{Failure, Socket};
use crate::transport::lock;

/// No server gives up on a new connection this soon, so a request does not cross with its close.
const MAX_IDLE: Duration = Duration::from_millis(500);

type Claim = oneshot::Sender<Socket>;

#[derive(Default)]
pub(super) struct Spare(Mutex<Option<oneshot::Sender<Claim>>>);

impl Spare {
    /// Has `dialing` make the next spare connection, and returns the last one if it is still good.
    pub async fn exchange(
        &self,
        dialing: impl Future<Output = Result<Socket, Failure>> + Send + 'static,
    ) -> Option<Socket> {
        let (next, claims) = oneshot::channel::<Claim>();
        tokio::spawn(async move {
            if let Ok(socket) = dialing.await
                && let Ok(Ok(claim)) = timeout(MAX_IDLE, claims).await
            {
                let _ = claim.send(socket);
            }
        });
        let last = lock(&self.0).replace(next)?;
        let (claim, granted) = oneshot::channel();
        last.send(claim).ok()?;
        let mut socket = granted.await.ok()?;
        socket.read_u8().now_or_never().is_none().then_some(socket)
    }
}
