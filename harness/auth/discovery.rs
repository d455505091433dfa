//! Finds a server's resource metadata (RFC 9728) and its authorization server's (RFC 8414, OpenID).

use serde_json::Value;
use url::Url;

use super::challenge::Challenge;
use crate::{
    spec::{json, shapes::quote},
    transport::{GuardedFetcher, Outgoing, Page, is_loopback, shown},
};

const MAX_REDIRECTS: usize = 3;
const RESOURCE_SUFFIX: &str = "oauth-protected-resource";

/// A JSON object, and where it was found.
#[derive(Clone, Debug)]
pub struct Metadata {
    pub url: Url,
    pub page: Page,
    pub json: Value,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Missing {
    /// The server answered, with something else.
    #[error("{0}")]
    Absent(String),
    /// We could not or would not ask, so nothing is known.
    #[error("{0}")]
    OutOfReach(String),
}

pub type Lookup = Result<Metadata, Missing>;

/// The two ways to a server's resource metadata.
#[derive(Clone, Debug)]
pub struct ResourceLookup {
    /// Why the address that the challenge names is no good, if it names one and it is not.
    pub broken_pointer: Option<Missing>,
    pub found: Lookup,
}

impl Metadata {
    pub fn text(&self, member: &str) -> Option<&str> {
        self.json[member].as_str()
    }

    /// The strings of a list; `None` when the member is no list.
    pub fn list(&self, member: &str) -> Option<Vec<&str>> {
        Some(self.json[member].as_array()?.iter().filter_map(Value::as_str).collect())
    }

    /// Why this resource metadata is not that of the server at `endpoint`.
    pub fn resource_mismatch(&self, endpoint: &Url) -> Option<String> {
        match self.text("resource") {
            None => Some("the resource metadata has no `resource`".to_owned()),
            Some(resource) if Url::parse(resource).is_ok_and(|resource| covers(&resource, endpoint)) => None,
            Some(other) => {
                Some(format!("the resource metadata is for {}, not for {}", quote(other), shown(endpoint)))
            }
        }
    }

    /// Why this authorization server metadata is not that of `issuer`. A slash after a bare host is let
    /// pass: URL types add it unasked, and it leads to the same document.
    pub fn issuer_mismatch(&self, issuer: &str) -> Option<String> {
        let bare = |text: &'_ str| {
            text.strip_suffix('/').filter(|rest| rest.matches('/').count() == 2).unwrap_or(text).to_owned()
        };
        let stated = self.text("issuer").unwrap_or_default();
        (bare(stated) != bare(issuer)).then(|| {
            format!(
                "the metadata at {} names the issuer {}, not {}",
                shown(&self.url),
                quote(stated),
                quote(issuer)
            )
        })
    }

    /// Why a client must refuse this authorization server.
    pub fn lack_of_pkce(&self) -> Option<String> {
        let methods = self.list("code_challenge_methods_supported").unwrap_or_default();
        (!methods.contains(&"S256")).then(|| {
            format!("the metadata at {} does not list S256 in `code_challenge_methods_supported`, so clients must refuse to sign in without PKCE", shown(&self.url))
        })
    }
}

/// A resource is the endpoint or a path above it, as clients take it. The names of loopback are one host.
fn covers(resource: &Url, endpoint: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.scheme() == endpoint.scheme()
        && (resource.host() == endpoint.host() || is_loopback(resource) && is_loopback(endpoint))
        && resource.port() == endpoint.port()
        && resource.fragment().is_none()
        && folder(endpoint).starts_with(&folder(resource))
}

pub async fn resource_metadata(
    fetcher: &GuardedFetcher,
    endpoint: &Url,
    challenge: Option<&Challenge>,
) -> ResourceLookup {
    let mut broken_pointer = None;
    if let Some(address) = challenge.and_then(|challenge| challenge.get("resource_metadata")) {
        let named = match Url::parse(address) {
            Ok(url) => document(fetcher, url).await,
            Err(_) => Err(Missing::Absent(format!("{} is not an absolute URL", quote(address)))),
        };
        match named {
            Ok(_) => return ResourceLookup { broken_pointer, found: named },
            Err(missing) => broken_pointer = Some(missing),
        }
    }
    let path = endpoint.path();
    let places =
        [path, path.trim_end_matches('/'), ""].map(|path| well_known(endpoint, "", RESOURCE_SUFFIX, path));
    let fits = |found: &Metadata| found.resource_mismatch(endpoint).is_none();
    let found = best_of(fetcher, places.into(), ["resource", "authorization_servers"], fits).await;
    ResourceLookup {
        found: found.map_err(|missing| broken_pointer.clone().unwrap_or(missing)),
        broken_pointer,
    }
}

/// The caller must still ask `issuer_mismatch`.
pub async fn issuer_metadata(fetcher: &GuardedFetcher, issuer: &str) -> Lookup {
    let url = Url::parse(issuer).ok().filter(Url::has_host);
    let url = url.ok_or_else(|| Missing::Absent(format!("the issuer {} is not a URL", quote(issuer))))?;
    let fits = |found: &Metadata| found.issuer_mismatch(issuer).is_none();
    best_of(fetcher, issuer_places(&url), ["issuer", "token_endpoint"], fits).await
}

fn issuer_places(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    vec![
        well_known(issuer, "", "oauth-authorization-server", path),
        well_known(issuer, "", "openid-configuration", path),
        well_known(issuer, path, "openid-configuration", ""),
    ]
}

fn well_known(base: &Url, before: &str, suffix: &str, after: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{before}/.well-known/{suffix}{}", if after == "/" { "" } else { after }));
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// The first document that `fits`, or else the first with one of `members`: some servers answer any path.
async fn best_of(
    fetcher: &GuardedFetcher,
    mut places: Vec<Url>,
    members: [&str; 2],
    fits: impl Fn(&Metadata) -> bool,
) -> Lookup {
    places.dedup();
    let tried: Vec<String> = places.iter().map(shown).collect();
    let mut best = Err(Missing::Absent(format!("there is none at {}", tried.join(" or "))));
    for place in places {
        match document(fetcher, place).await {
            Ok(found) if fits(&found) => return Ok(found),
            Ok(found) if members.iter().any(|member| found.json.get(member).is_some()) => {
                best = best.or(Ok(found))
            }
            Err(missing @ Missing::OutOfReach(_)) => best = best.or(Err(missing)),
            _ => {}
        }
    }
    best
}

pub async fn document(fetcher: &GuardedFetcher, mut url: Url) -> Lookup {
    let mut request = Outgoing { http_method: Some("GET".to_owned()), ..Outgoing::default() };
    request.headers.set("Accept", "application/json");
    for _ in 0..=MAX_REDIRECTS {
        let page = fetcher.fetch(&url, &request).await.map_err(Missing::OutOfReach)?;
        let answered = format!("{} answered status {}", shown(&url), page.status);
        let location = page.headers.get("location").and_then(|location| url.join(location).ok());
        match (page.status, location) {
            (300..400, Some(location)) => url = location,
            (200, _) => {
                let body = page.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&page.body);
                return match json::parse(&String::from_utf8_lossy(body)).ok().filter(Value::is_object) {
                    Some(json) => Ok(Metadata { url, page, json }),
                    None => Err(Missing::Absent(format!("{} is not a JSON object", shown(&url)))),
                };
            }
            (407 | 429 | 502..=504, _) => return Err(Missing::OutOfReach(answered)),
            _ => return Err(Missing::Absent(answered)),
        }
    }
    Err(Missing::Absent(format!("{} comes after more than {MAX_REDIRECTS} redirects", shown(&url))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_the_endpoint_or_a_path_above_it() {
        let covered =
            |resource: &str, endpoint: &str| covers(&resource.parse().unwrap(), &endpoint.parse().unwrap());
        for resource in
            ["https://a.test/v1/mcp", "HTTPS://A.TEST:443/v1/mcp/", "https://a.test/v1", "https://a.test"]
        {
            assert!(covered(resource, "https://a.test/v1/mcp?tenant=1"), "{resource}");
        }
        for resource in [
            "https://b.test/v1/mcp",
            "https://a.test/v1/m",
            "https://a.test:8443",
            "http://a.test",
            "https://a.test/#x",
        ] {
            assert!(!covered(resource, "https://a.test/v1/mcp"), "{resource}");
        }
        assert!(covered("http://localhost:1/mcp", "http://127.0.0.1:1/mcp"));
        assert!(!covered("http://localhost:2/mcp", "http://127.0.0.1:1/mcp"));
    }

    #[test]
    fn an_issuer_with_a_path_is_looked_for_in_the_order_of_the_specification() {
        let places = issuer_places(&"https://a.test/tenant/".parse().unwrap());
        let expected = [
            "/.well-known/oauth-authorization-server/tenant",
            "/.well-known/openid-configuration/tenant",
            "/tenant/.well-known/openid-configuration",
        ];
        assert_eq!(Vec::from_iter(places.iter().map(Url::path)), expected);
    }
}
