//! The clients that an authorization server knows, and how one becomes known.

use serde_json::{Value, json};
use url::Url;

use super::{
    Answer, Asked, OAuth,
    credentials::{CLIENT_ID, Credentials, new_secret},
};
use crate::{judge::monitors::checks, spec::shapes::quote};

checks! {
    SUPPORTED = "auth/dynamic-registration-supported",
    TYPE_SENT = "auth/application-type-sent",
    TYPE_FITS = "auth/application-type-fits",
    REDIRECT_SAFE = "auth/redirect-uri-safe",
    ID_OBTAINED = "auth/client-id-obtained-first",
    DOCUMENT_ADVERTISED = "auth/cimd-only-if-advertised",
    DOCUMENT_URL = "auth/cimd-url-form",
    BOUND_TO_ISSUER = "auth/credentials-bound-to-issuer",
    MISMATCH_STOPS = "auth/preregistered-mismatch-stops",
}

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// Of the authorization server that knows it.
    pub site: usize,
    /// What it registered, as that was confirmed; null for one that did not register here.
    pub metadata: Value,
}

impl Client {
    pub fn given(credentials: &Credentials, site: usize) -> Self {
        Self {
            id: CLIENT_ID.to_owned(),
            secret: Some(credentials.secret.clone()),
            site,
            metadata: Value::Null,
        }
    }
}

pub fn is_on_loopback(uri: &Url) -> bool {
    match uri.host() {
        Some(url::Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl OAuth {
    pub(super) fn register(&mut self, asked: &Asked) -> Answer {
        let mut metadata = Value::from(asked.params.clone());
        let uris: Vec<&str> =
            metadata["redirect_uris"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        uris.iter().for_each(|uri| self.judge_redirect_uri(uri));
        self.observations.pass(SUPPORTED);
        let kind = asked.param("application_type");
        self.observations.check(TYPE_SENT, kind.is_some(), "the registration has no application_type");
        if let Some(kind) = kind {
            let is_local = !uris.is_empty()
                && uris.iter().all(|uri| Url::parse(uri).is_ok_and(|uri| is_on_loopback(&uri)));
            let problem =
                format!("application_type is {}, for a client whose redirect URIs are {uris:?}", quote(kind));
            self.observations.check(TYPE_FITS, kind == "native" || kind == "web" && !is_local, problem);
        }
        self.registrations += 1;
        let event = json!({"event": "register", "round": self.registrations});
        if self.settings.refuses_registration {
            return Answer::refusal("invalid_redirect_uri", event);
        }
        let offered = self.issuer_metadata(asked.site)["token_endpoint_auth_methods_supported"].clone();
        let wanted = &metadata["token_endpoint_auth_method"];
        let method =
            if offered.as_array().is_some_and(|all| all.contains(wanted)) { wanted } else { &offered[0] }
                .clone();
        let secret = method
            .as_str()
            .is_some_and(|method| method.starts_with("client_secret"))
            .then(|| new_secret("secret"));
        let id = format!("registered-client-{}", self.clients.len());
        (metadata["client_id"], metadata["token_endpoint_auth_method"]) = (json!(id), method);
        if let Some(secret) = &secret {
            (metadata["client_secret"], metadata["client_secret_expires_at"]) = (json!(secret), json!(0));
        }
        self.clients.push(Client { id, secret, site: asked.site, metadata: metadata.clone() });
        Answer::new(201, metadata, event)
    }

    pub(super) fn judge_redirect_uri(&mut self, uri: &str) {
        let problem = format!("the redirect URI {} is neither https nor on localhost", quote(uri));
        match Url::parse(uri) {
            Ok(url) if url.scheme() == "https" || url.scheme() == "http" && is_on_loopback(&url) => {
                self.observations.pass(REDIRECT_SAFE)
            }
            // OAuth itself allows an app a scheme of its own.
            Ok(url) if url.scheme() != "http" => self.observations.warn(REDIRECT_SAFE, problem),
            _ => self.observations.fail(REDIRECT_SAFE, problem),
        }
    }

    /// The client with this id. One that is not known here is served all the same.
    pub(super) fn identify(&mut self, id: &str, site: usize) -> Client {
        let known = self.clients.iter().find(|client| client.id == id).cloned();
        let takes_documents = self.issuer_metadata(site)["client_id_metadata_document_supported"] == true;
        let foreign = format!("the client id {} is from another authorization server", quote(id));
        let observations = &mut self.observations;
        match (&known, Url::parse(id)) {
            (Some(client), _) if client.site != site && client.metadata.is_null() => {
                observations.fail(MISMATCH_STOPS, foreign)
            }
            (Some(client), _) if client.site != site => observations.fail(BOUND_TO_ISSUER, foreign),
            (Some(_), _) => {
                observations.pass(ID_OBTAINED);
                if !takes_documents {
                    observations.pass(DOCUMENT_ADVERTISED);
                }
                if self.settings.moves && site != super::ISSUER {
                    observations.pass(BOUND_TO_ISSUER);
                }
            }
            (None, Ok(url)) if url.has_host() => {
                observations.pass(ID_OBTAINED);
                let problem = "the client id is a URL, though the server does not advertise client_id_metadata_document_supported";
                observations.check(DOCUMENT_ADVERTISED, takes_documents, problem);
                let problem = format!("the client id {} is not an https URL with a path", quote(id));
                observations.check(DOCUMENT_URL, url.scheme() == "https" && url.path() != "/", problem);
            }
            (None, _) => observations
                .fail(ID_OBTAINED, format!("the client id {} was neither given nor registered", quote(id))),
        }
        known.unwrap_or_else(|| Client { id: id.to_owned(), secret: None, site, metadata: Value::Null })
    }
}
