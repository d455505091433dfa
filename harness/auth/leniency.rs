//! Where signing in departs from the specifications, because large identity providers do. Judging uses none of this.

use serde_json::{Value, json};
use url::{Url, form_urlencoded};
use uuid::Uuid;

use super::discovery::Metadata;

const TENANT_TEMPLATE: &str = "{tenantid}";
/// The first host's metadata names an issuer on the second, in version 1 of Entra ID.
const ENTRA_HOSTS: [&str; 2] = ["login.microsoftonline.com", "sts.windows.net"];
/// These are about a person, and providers refuse them to a client that acts for itself.
const OPENID_SCOPES: [&str; 6] = ["openid", "profile", "email", "address", "phone", "offline_access"];

pub(super) fn is_entra(metadata: &Metadata) -> bool {
    metadata.url.host_str() == Some(ENTRA_HOSTS[0]) || metadata.text("cloud_instance_name").is_some()
}

fn is_guid(text: &str) -> bool {
    Uuid::try_parse(text).is_ok()
}

/// Whether `metadata` names `issuer` as a provider with many tenants does: with the tenant's id or a template
/// in place of its name. One id never stands for another, and the endpoints must be where the metadata is.
pub(super) fn names_tenant_of(metadata: &Metadata, issuer: &str) -> bool {
    let origin = |address: &str| Url::parse(address).ok().map(|url| url.origin());
    let own = Some(metadata.url.origin());
    let is_at_home = ["authorization_endpoint", "token_endpoint"]
        .iter()
        .all(|member| metadata.text(member).and_then(origin) == own);
    let stated = metadata.text("issuer").unwrap_or_default();
    let parts = |text: &str| text.trim_end_matches('/').splitn(5, '/').map(str::to_owned).collect::<Vec<_>>();
    let (asked, stated) = (parts(issuer), parts(stated));
    let (
        [scheme, _, host, tenant, rest @ ..],
        [stated_scheme, _, stated_host, stated_tenant, stated_rest @ ..],
    ) = (&asked[..], &stated[..])
    else {
        return false;
    };
    let is_same_host = host == stated_host || [host, stated_host] == ENTRA_HOSTS;
    let is_same_tenant = !is_guid(tenant) && (stated_tenant == TENANT_TEMPLATE || is_guid(stated_tenant))
        || tenant == stated_tenant && host != stated_host;
    is_at_home
        && origin(issuer) == own
        && scheme == stated_scheme
        && is_same_host
        && is_same_tenant
        && rest == stated_rest
}

/// Whether the `iss` of a callback is `issuer`, which may be a template.
pub(super) fn is_from(issuer: &str, iss: &str) -> bool {
    match issuer.split_once(TENANT_TEMPLATE) {
        Some((before, after)) => {
            iss.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).is_some_and(is_guid)
        }
        None => iss == issuer,
    }
}

/// What a client that acts for itself asks for, of the scopes that the server names.
pub(super) fn machine_scopes(named: &[String], resource: &str, metadata: &Metadata) -> Vec<String> {
    let takes_only_default =
        is_entra(metadata) && metadata.text("issuer").is_some_and(|it| it.ends_with("/v2.0"));
    if takes_only_default && !named.iter().any(|scope| scope.ends_with("/.default")) {
        return vec![format!("{resource}/.default")];
    }
    named.iter().filter(|scope| !OPENID_SCOPES.contains(&scope.as_str())).cloned().collect()
}

/// The body of a token response, as RFC 6749 would have it. GitHub's may be a form, and Entra ID's has its lifetime as text.
pub fn token_response(body: &[u8]) -> Option<Value> {
    let form = || {
        form_urlencoded::parse(body).map(|(name, value)| (name.into_owned(), value.into_owned())).collect()
    };
    let mut response: Value = serde_json::from_slice(body).unwrap_or_else(|_| form());
    let members = response.as_object_mut()?;
    if !members.contains_key("access_token") && !members.contains_key("error") {
        return None;
    }
    // Nothing reads it, and some send a list.
    members.remove("scope");
    if let Some(lifetime) = members.get_mut("expires_in")
        && let Some(seconds) = lifetime.as_f64().or_else(|| lifetime.as_str()?.trim().parse().ok())
    {
        *lifetime = json!(seconds as u64);
    }
    Some(response)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::Page;

    const ID: &str = "72f988bf-0000-41af-91ab-2d7cd011db47";
    const OTHER_ID: &str = "9188040d-0000-4c5b-b112-36a304b66dad";

    fn accepts(asked: &str, stated: &str, endpoints: &str) -> bool {
        let named = |path: &str| {
            format!(
                "https://{}",
                path.replace("ENTRA", ENTRA_HOSTS[0]).replace("OTHER", OTHER_ID).replace("ID", ID)
            )
        };
        let json = json!({"issuer": named(stated), "authorization_endpoint": named(endpoints), "token_endpoint": named(endpoints)});
        let page = Page { status: 200, headers: Default::default(), body: Vec::new() };
        names_tenant_of(&Metadata { url: named(asked).parse().unwrap(), page, json }, &named(asked))
    }

    #[test]
    fn only_the_tenant_of_an_issuer_may_be_named_in_another_way() {
        assert!(accepts("a.test/common/v2.0", "a.test/{tenantid}/v2.0", "a.test"));
        assert!(accepts("a.test/contoso.com/v2.0", "a.test/ID/v2.0", "a.test"));
        assert!(accepts("ENTRA/ID", "sts.windows.net/ID/", "ENTRA"));
        for (asked, stated, endpoints) in [
            ("a.test/ID/v2.0", "a.test/OTHER/v2.0", "a.test"),
            ("ENTRA/ID", "sts.windows.net/OTHER/", "ENTRA"),
            ("a.test/common/v2.0", "b.test/ID/v2.0", "a.test"),
            ("a.test/common/v2.0", "a.test/ID/v2.0", "b.test"),
            ("a.test/common/v2.0", "a.test/ID/v1.0", "a.test"),
            ("a.test/realm", "a.test/other-realm", "a.test"),
            ("a.test/realm", "a.test/realm/", "a.test"),
            ("a.test/ID", "sts.windows.net/ID/", "a.test"),
        ] {
            assert!(!accepts(asked, stated, endpoints), "{asked} {stated}");
        }
    }

    #[test]
    fn a_template_stands_for_one_tenants_id() {
        let template = "https://a.test/{tenantid}/v2.0";
        assert!(is_from(template, &format!("https://a.test/{ID}/v2.0")));
        assert!(
            !is_from(template, "https://a.test/x/y/v2.0")
                && !is_from(template, &format!("https://b.test/{ID}/v2.0"))
        );
    }
}
