//! Signing in against mocks that answer as the large identity providers do, by their documents.

use std::{collections::HashMap, net::TcpListener, thread};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{
    login::assert_ends,
    user::{MACHINE, User},
};
use crate::common::Ended;

const TENANT: &str = "72f988bf-0000-41af-91ab-2d7cd011db47";
const CLIENT: [&str; 2] = ["--client-id", "my-client"];
const TOKEN: &str = "an-issued-access-token";

/// A request's parameters, with `basic` if it has such credentials.
type Params = HashMap<String, String>;
/// Gives a status and a body.
type TokenEndpoint = fn(&Params) -> (u16, String);

/// An MCP server's challenge, and its provider at the same origin, which `ORIGIN` stands for.
#[derive(Clone)]
struct Provider {
    issuer_path: &'static str,
    metadata_path: &'static str,
    metadata: Value,
    resource: Value,
    /// The query of the callback, less its `state`.
    authorize: fn(&Params) -> String,
    token: TokenEndpoint,
}

fn usual() -> Provider {
    Provider {
        issuer_path: "/pool",
        metadata_path: "/pool/.well-known/openid-configuration",
        metadata: json!({"code_challenge_methods_supported": ["S256"]}),
        resource: json!({}),
        authorize: |_| "code=an-issued-code".to_owned(),
        token: |_| granted(json!({})),
    }
}

fn merged(mut usual: Value, changes: &Value) -> String {
    usual.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    usual.to_string()
}

fn granted(changes: Value) -> (u16, String) {
    (200, merged(json!({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}), &changes))
}

fn refused(error: &str, description: &str) -> (u16, String) {
    (400, json!({"error": error, "error_description": description}).to_string())
}

fn has(params: &Params, name: &str, value: &str) -> bool {
    params.get(name).is_some_and(|given| given == value)
}

impl Provider {
    fn answer(&self, origin: &str, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
        let pairs = form_urlencoded::parse(uri.query().map_or(&body[..], str::as_bytes));
        let mut params: Params = pairs.into_owned().collect();
        params.extend(headers.get("authorization").map(|_| ("basic".to_owned(), String::new())));
        let issuer = format!("ORIGIN{}", self.issuer_path);
        let (status, body) = match uri.path() {
            "/mcp" => return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response(),
            "/authorize" => {
                assert!(has(&params, "code_challenge_method", "S256"));
                let query = (self.authorize)(&params).replace("ORIGIN", origin);
                let location = format!("{}?{query}&state={}", params["redirect_uri"], params["state"]);
                return (StatusCode::FOUND, [("location", location)]).into_response();
            }
            "/token" => (self.token)(&params),
            "/register" if String::from_utf8_lossy(&body).contains("scope") => {
                (403, refused("insufficient_scope", "Policy").1)
            }
            "/register" => (201, json!({"client_id": "registered"}).to_string()),
            "/.well-known/oauth-protected-resource/mcp" => (
                200,
                merged(json!({"resource": "ORIGIN/mcp", "authorization_servers": [issuer]}), &self.resource),
            ),
            path if path == self.metadata_path => {
                let usual = json!({"issuer": issuer, "authorization_endpoint": "ORIGIN/authorize", "token_endpoint": "ORIGIN/token"});
                (200, merged(usual, &self.metadata))
            }
            _ => (400, json!({"code": "BadRequest"}).to_string()),
        };
        (StatusCode::from_u16(status).unwrap(), body.replace("ORIGIN", origin)).into_response()
    }

    /// Returns the address of the MCP server.
    fn start(self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let url = format!("{origin}/mcp");
        let app = Router::new().fallback(move |uri, headers, body| {
            let response = self.answer(&origin, uri, headers, body);
            async { response }
        });
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
            })
        });
        url
    }

    fn login(self, flags: &[&[&str]]) -> (Ended, User) {
        let (user, url) = (User::new(), self.start());
        (user.login_with(&[&["--url", &url], &flags.concat()[..]].concat(), |callback| callback), user)
    }
}

fn entra() -> Provider {
    Provider {
        issuer_path: "/common/v2.0",
        metadata_path: "/common/v2.0/.well-known/openid-configuration",
        metadata: json!({"issuer": "ORIGIN/{tenantid}/v2.0", "cloud_instance_name": "microsoftonline.com", "scopes_supported": ["openid", "offline_access"]}),
        resource: json!({"resource": "api://notes", "scopes_supported": ["api://notes/read"]}),
        authorize: |params| match params.get("resource") {
            _ if params.contains_key("prompt") => "error=access_denied".to_owned(),
            Some(other) if other != "api://notes" => "error=invalid_target".to_owned(),
            _ => format!("code=an-issued-code&iss=ORIGIN/{TENANT}/v2.0"),
        },
        token: |params| {
            if has(params, "grant_type", "client_credentials")
                && !has(params, "scope", "api://notes/.default")
            {
                return refused("invalid_scope", "AADSTS1002012");
            }
            granted(json!({"expires_in": "3599", "ext_expires_in": "3599"}))
        },
    }
}

#[test]
fn entra_id_takes_a_person_and_a_machine_once_the_resource_is_named() {
    let resource = ["--resource", "api://notes"];
    assert_ends(&entra().login(&[&CLIENT]).0, 3, "pass it with --resource");
    assert_ends(&entra().login(&[&CLIENT, &["--resource", "api://other"]]).0, 3, "--no-resource");
    assert_ends(
        &entra().login(&[&CLIENT, &["--resource", "api://other", "--no-resource"]]).0,
        0,
        "Signed in",
    );
    let (ended, user) = entra().login(&[&CLIENT, &resource]);
    assert_ends(&ended, 0, "a strict host will refuse");
    assert_eq!(user.grant()["lifetime"]["secs"], 3599);
    assert_ends(&entra().login(&[&MACHINE, &resource, &["--client-credentials"]]).0, 0, "Signed in");
}

#[test]
fn pkce_need_not_be_listed_as_in_cognito_but_a_list_without_s256_is_refused() {
    assert_ends(&Provider { metadata: json!({}), ..usual() }.login(&[&CLIENT]).0, 0, "Signed in");
    let only_plain = json!({"code_challenge_methods_supported": ["plain"]});
    assert_ends(&Provider { metadata: only_plain, ..usual() }.login(&[&CLIENT]).0, 3, "S256");
}

#[test]
fn keycloak_may_refuse_to_register_a_scope_that_it_lists() {
    let metadata = json!({"registration_endpoint": "ORIGIN/register", "scopes_supported": ["openid"]});
    let token = |_: &Params| granted(json!({"scope": ["openid"], "token_type": "bearer"}));
    assert_ends(&Provider { metadata, token, ..usual() }.login(&[&["--scope", "openid"]]).0, 0, "Signed in");
}

#[test]
fn auth0_and_okta_get_their_audience_their_scopes_and_the_secret_in_their_own_way() {
    let provider = Provider {
        issuer_path: "",
        metadata_path: "/.well-known/openid-configuration",
        metadata: json!({"issuer": "ORIGIN/"}),
        resource: json!({"scopes_supported": ["openid", "notes"]}),
        token: |params| match params.get("audience") {
            _ if params.contains_key("basic") => refused("invalid_client", "Client authentication failed"),
            _ if !has(params, "scope", "notes") => refused("invalid_scope", "Cannot request openid"),
            None => refused("access_denied", "No audience parameter was provided"),
            Some(_) => granted(json!({})),
        },
        ..usual()
    };
    let machine = [&MACHINE[..], &["--client-credentials"]].concat();
    assert_ends(&provider.clone().login(&[&machine]).0, 3, "--audience names the API");
    assert_ends(&provider.login(&[&machine, &["--audience", "https://notes.test"]]).0, 0, "Signed in");
}

#[test]
fn github_answers_in_a_form_and_refuses_with_status_200() {
    let github = |token| Provider {
        issuer_path: "/login/oauth",
        metadata_path: "/.well-known/oauth-authorization-server/login/oauth",
        token,
        ..usual()
    };
    let (ended, user) =
        github(|_| (200, format!("access_token={TOKEN}&scope=repo%2Cgist&token_type=bearer")))
            .login(&[&CLIENT]);
    assert_eq!((ended.code, user.grant()["access_token"].take()), (0, json!(TOKEN)));
    assert_ends(
        &github(|_| (200, "error=bad_verification_code".to_owned())).login(&[&CLIENT]).0,
        3,
        "bad_verification_code",
    );
}

#[test]
fn a_failure_shows_each_request_and_the_failed_one_whole_without_its_secrets() {
    let replies: [TokenEndpoint; 2] = [
        |_| granted(json!({"token_type": 5, "refresh_token": "an-issued-refresh-token"})),
        |_| (200, format!("access_token={TOKEN}&refresh_token=an-issued-refresh-token")),
    ];
    for token in replies {
        let metadata = json!({"token_endpoint_auth_methods_supported": ["client_secret_post"]});
        let (ended, _) = Provider { metadata, token, ..usual() }.login(&[&MACHINE]);
        for shown in [
            "oauth-authorization-server/pool: status 400",
            "✗ 5. POST",
            "request grant_type=authorization_code",
            "reply   ",
        ] {
            assert_ends(&ended, 3, shown);
        }
        assert!(
            !ended.stderr.contains("an-issued") && !ended.stderr.contains(MACHINE[3]),
            "{}",
            ended.stderr
        );
    }
}
