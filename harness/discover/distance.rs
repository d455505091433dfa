//! How far away a server is.

use std::time::Duration;

use crate::peer::client::{Ending, Peer, Reply};

/// A busy machine does not hold up several replies in a row for this long.
const FAR: Duration = Duration::from_millis(40);
const PROBES: usize = 3;

/// The quickest of a few requests on a conversation that `opening` has opened. Zero for a server that is near.
pub async fn round_trip(peer: &mut Peer, opening: &Reply) -> Duration {
    if peer.setup().connector.is_ours() {
        return Duration::ZERO;
    }
    let mut quickest = time_of(opening);
    for _ in 0..PROBES {
        if quickest < FAR {
            break;
        }
        let reply = peer.probe(quickest * 2).await;
        quickest =
            if reply.ending == Ending::Answered { quickest.min(time_of(&reply)) } else { Duration::ZERO };
    }
    if quickest < FAR { Duration::ZERO } else { quickest }
}

fn time_of(reply: &Reply) -> Duration {
    let ends = reply.entries.first().zip(reply.responses.first());
    ends.map(|(request, response)| response.entry.at.saturating_sub(request.at)).unwrap_or_default()
}
