//! Opens bare connections to a server behind a URL.

use super::{RemoteTarget, sse, websocket};
use crate::{
    spec::{Transport, wire::Headers},
    transport::{
        ConnectError,
        bare::{Bare, Duct, Poster, Watch},
        http::{Client, Route},
        inbox::inbox,
    },
};

impl RemoteTarget {
    pub async fn connect_bare(&self) -> Result<(Bare, Watch), ConnectError> {
        let watch = match &self.server {
            Some(server) => Watch(Some(server.running(&self.site).await?)),
            None => Watch(None),
        };
        self.site.origin.keep_alive.want();
        let client = Client::new(self.site.origin.clone(), Default::default());
        let poster = |route: &Route| Poster {
            origin: self.site.origin.clone(),
            url: route.url(),
            max_message: self.site.limits.max_message,
            headers: Headers::default(),
        };
        let bare = match self.transport {
            Transport::Ws => Bare::Duct(Duct::of_websocket(websocket::open(&self.site, &client).await?)),
            Transport::Sse => {
                let (reporter, unread) = inbox();
                unread.stop_listening();
                let (route, events) = sse::open(&self.site, &client, &reporter).await?;
                Bare::Sse(poster(&route), Box::new(events))
            }
            _ => Bare::Http(poster(&self.site.route)),
        };
        Ok((bare, watch))
    }
}
