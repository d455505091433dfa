//! Where a server offers CORS, whether a page can send and read the protocol's headers.
//! The rules are those of <https://fetch.spec.whatwg.org/#http-cors-protocol>.

use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::{OutgoingMessage, Reply},
    spec::{RequirementId, keys, rule},
};

pub const CORS_HEADERS: RequirementId = rule!("advice/cors-headers-allowed");

/// Where the MCP Inspector is served.
const PAGE: &str = "http://localhost:6274";

pub async fn cors(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let has_session = context.inventory.opening.has_session;
    let mut sent = vec!["Content-Type", keys::VERSION_HEADER];
    sent.extend(has_session.then_some(keys::SESSION_HEADER));
    if context.is_modern() {
        sent.extend([keys::METHOD_HEADER, keys::NAME_HEADER]);
    }
    let mut preflight = OutgoingMessage::bodiless("OPTIONS")
        .with_header("Origin", Some(PAGE))
        .with_header("Access-Control-Request-Method", Some("POST"))
        .with_header("Access-Control-Request-Headers", Some(&sent.join(",").to_lowercase()));
    for name in ["Authorization", keys::SESSION_HEADER, keys::VERSION_HEADER] {
        preflight = preflight.with_header(name, None);
    }
    let handle = context.send(preflight)?;
    let reply = context.peer.reply(&handle, context.wait_for(&handle)).await;
    context.peer.hang_up(&handle);
    if !matches!(reply.headers.get("Access-Control-Allow-Origin"), Some("*" | PAGE)) {
        return Err(Skip::not_applicable("the server offers no CORS to a page on localhost").into());
    }
    sent.retain(|name| !lists(&reply, "Access-Control-Allow-Headers", name));
    let problem = (!sent.is_empty()).then(|| {
        format!("the preflight allows the origin, but Access-Control-Allow-Headers lacks {}", sent.join(", "))
    });
    context.check(CORS_HEADERS, problem, &reply).map(|violation| violation.with_detail("sent"));

    if has_session {
        let request = context.peer.request(context.peer.profile.probe, serde_json::Value::Null);
        let reply =
            context.exchange(OutgoingMessage::from(&request).with_header("Origin", Some(PAGE))).await?;
        if reply.result().is_some() && !lists(&reply, "Access-Control-Expose-Headers", keys::SESSION_HEADER) {
            let problem = format!(
                "a page cannot read its session id: Access-Control-Expose-Headers lacks {}",
                keys::SESSION_HEADER
            );
            context.fail(CORS_HEADERS, problem, &reply.entries).with_detail("read");
        }
    }
    Ok(())
}

fn lists(reply: &Reply, header: &str, name: &str) -> bool {
    let lines = reply.headers.0.iter().filter(|(given, _)| given.eq_ignore_ascii_case(header));
    let mut listed = lines.flat_map(|(_, list)| list.split(',')).map(str::trim);
    listed.any(|listed| listed == "*" || listed.eq_ignore_ascii_case(name))
}
