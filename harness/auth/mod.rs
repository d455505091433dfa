//! OAuth as MCP prescribes it: finding the authorization server, signing in, and keeping tokens fresh.

mod browser;
mod callback;
pub mod challenge;
pub mod discovery;
mod grant;
pub mod jwt;
pub mod leniency;
mod registration;
mod renewal;
mod sign_in;
mod steps;
mod store;

pub use browser::open_browser;
pub use callback::Callback;
pub use renewal::token_source;
pub use sign_in::SignIn;
pub use steps::describe_steps;
pub use store::TokenFile;

/// What the user says about the OAuth client. The rest is discovered.
#[derive(Clone, Default)]
pub struct ClientSettings {
    pub id: Option<String>,
    pub secret: Option<String>,
    /// The address of a client id metadata document.
    pub document: Option<String>,
    pub scopes: Vec<String>,
    /// The authorization server's metadata, in place of the one that the server names.
    pub issuer_metadata: Option<url::Url>,
    /// The `resource` to ask for, in place of the one that the server names.
    pub resource: Option<String>,
    pub omits_resource: bool,
    /// Auth0's name for the API that a token is for.
    pub audience: Option<String>,
    /// Signs in as the client itself, with no person.
    pub is_machine: bool,
}

/// A server's own words, cut to a length that suits a message. Secrets are masked before the cut.
fn excerpt(text: &str, secrets: &crate::redact::Secrets) -> String {
    crate::redact::text::visible(&secrets.mask(text).chars().take(300).collect::<String>())
}

/// An OAuth error code, and its description if it has one.
fn described(error: &str, description: Option<&str>, secrets: &crate::redact::Secrets) -> String {
    let description = description.map(|text| format!(" ({text})")).unwrap_or_default();
    excerpt(&format!("{error}{description}"), secrets)
}
