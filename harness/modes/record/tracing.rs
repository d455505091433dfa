//! Puts what passes between the client and the server into the trace.

use std::collections::BTreeMap;

use super::recorder::Channel;
use crate::{judge::Event, spec::wire::ExchangeEnd, trace::Trace};

/// Each open channel is a connection.
#[derive(Default)]
pub(super) struct Traces(BTreeMap<Channel, Trace>);

impl Traces {
    pub fn add(&mut self, channel: Channel, event: &Event) {
        let trace = self.0.entry(channel).or_insert_with(Trace::of_new_connection);
        let (trace, from) = (trace.of_exchange(event.exchange()), event.actor());
        match event {
            Event::Frame { frame, .. } => trace.message(from, &frame.bytes),
            Event::HttpRequest { method, headers, .. } => trace.request(method, None, headers),
            Event::HttpResponse { status, headers, .. } => trace.response(*status, headers),
            Event::Sse { event, .. } => trace.event_fields(event),
            Event::ExchangeEnded { end, .. } if *end != ExchangeEnd::Complete => trace.closed(from, end),
            Event::Oversize { limit, .. } => trace.oversize(from, *limit),
            Event::InputClosed => trace.closed(from, "the client ended the input"),
            Event::Closed { reason } => {
                trace.closed(from, reason);
                self.0.remove(&channel);
            }
            _ => {}
        }
    }
}
