//! Obtains a client id: the given one, a metadata document's address, or a dynamic registration (RFC 7591).

use serde_json::{Value, json};
use url::Url;

use super::{ClientSettings, described, discovery::Metadata, grant::RegisteredClient};
use crate::{
    redact::Secrets,
    transport::{GuardedFetcher, Outgoing, shown},
};

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
pub(super) const GIVE_A_CLIENT: &str = "Register a client with it, and pass --client-id, its --client-secret if it has one, and --callback-port or --redirect-uri.";

/// The client that needs no registration, if there is one.
pub(super) fn given(settings: &ClientSettings, metadata: &Metadata) -> Option<RegisteredClient> {
    let takes_documents = metadata.json["client_id_metadata_document_supported"] == true;
    let (id, secret) = match (&settings.id, &settings.document) {
        (Some(id), _) => (id.clone(), settings.secret.clone()),
        (None, Some(document)) if takes_documents => (document.clone(), None),
        _ => return None,
    };
    Some(RegisteredClient { id, secret, posts_secret: first_supported(metadata, &[BASIC, POST]) == POST })
}

pub(super) async fn register(
    fetcher: &GuardedFetcher,
    endpoint: &Url,
    metadata: &Metadata,
    redirect_uri: &Url,
    scopes: &[String],
    secrets: &Secrets,
) -> Result<RegisteredClient, String> {
    let may_have = |member: &str, value: &str| metadata.list(member).is_none_or(|list| list.contains(&value));
    // OAuth 2.1 has every server take a secret in the body, and some mishandle Basic.
    let method = first_supported(metadata, &["none", POST, BASIC]);
    let refresh = may_have("grant_types_supported", "refresh_token").then_some("refresh_token");
    let mut request = json!({
        "client_name": "mcp-conform",
        "software_version": env!("CARGO_PKG_VERSION"),
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "response_types": ["code"],
        "grant_types": Vec::from_iter(["authorization_code"].into_iter().chain(refresh)),
        "token_endpoint_auth_method": method,
    });
    // Some servers grant only registered scopes, and others refuse to register one that they do not list.
    if !scopes.is_empty() && scopes.iter().all(|scope| may_have("scopes_supported", scope)) {
        request["scope"] = scopes.join(" ").into();
    }
    let mut page = fetcher.fetch(endpoint, &as_post(&request)).await?;
    // Keycloak's policy may refuse even a scope that it lists.
    if matches!(page.status, 400 | 403) && request.as_object_mut().and_then(|it| it.remove("scope")).is_some()
    {
        page = fetcher.fetch(endpoint, &as_post(&request)).await?;
    }
    let answer: Value = serde_json::from_slice(&page.body).unwrap_or_default();
    let (200..300, Some(id)) = (page.status, answer["client_id"].as_str()) else {
        let error = answer["error"].as_str().unwrap_or("no client id");
        let error = described(error, answer["error_description"].as_str(), secrets);
        return Err(format!(
            "{} refused to register a client: status {}, {error}\n{GIVE_A_CLIENT}",
            shown(endpoint),
            page.status
        ));
    };
    let secret = answer["client_secret"].as_str().filter(|secret| !secret.is_empty()).map(str::to_owned);
    let method = answer["token_endpoint_auth_method"].as_str().unwrap_or(match method {
        "none" if secret.is_some() && !metadata.list(METHODS).is_some_and(|list| list.contains(&"none")) => {
            BASIC
        }
        asked => asked,
    });
    Ok(RegisteredClient {
        id: id.to_owned(),
        secret: if method == "none" { None } else { secret },
        posts_secret: method == POST,
    })
}

fn as_post(request: &Value) -> Outgoing {
    let mut outgoing = Outgoing { chunks: vec![request.to_string().into()], ..Outgoing::default() };
    outgoing.headers.set("Content-Type", "application/json");
    outgoing.headers.set("Accept", "application/json");
    outgoing
}

const METHODS: &str = "token_endpoint_auth_methods_supported";

fn first_supported(metadata: &Metadata, methods: &[&'static str]) -> &'static str {
    let supported = metadata.list(METHODS).unwrap_or_default();
    methods.iter().find(|method| supported.contains(method)).unwrap_or(&methods[0])
}
