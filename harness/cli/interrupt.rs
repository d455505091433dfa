//! Ctrl-C and its kin.

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use crate::os;

/// A token that is cancelled by INT, TERM or HUP. Servers have process groups of their own, so
/// these signals do not reach them: whoever holds the token must stop them.
pub fn token() -> CancellationToken {
    let token = CancellationToken::new();
    let (mut interrupts, cancelled) = (os::interrupts(), token.clone());
    tokio::spawn(async move {
        if interrupts.next().await.is_some() {
            cancelled.cancel();
        }
    });
    token
}
