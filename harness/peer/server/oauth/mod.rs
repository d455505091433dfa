//! A scripted server that demands a token, and the authorization servers that give one. They are lenient, so that
//! one fault of a client is one finding, and they never fetch an address that a client supplies.

mod authentication;
mod authorization;
mod credentials;
mod discovery;
mod dpop;
mod guard;
mod http;
mod observations;
mod registration;
mod settings;
mod tokens;

use credentials::Credentials;
use http::{Answer, Asked};
use observations::Observations;
use serde_json::{Value, json};
pub use settings::Settings;

use super::{ClientEvent, Due, conversations::Conversations, input::Request};
use crate::{
    judge::Entry,
    spec::{RequirementId, Revision},
};

/// The listeners of a scenario, by number: the MCP server, its authorization server, and one more that is the
/// next authorization server, the identity provider, or a stranger.
pub const SITES: usize = 3;
const SERVER: usize = 0;
const ISSUER: usize = 1;
const ELSEWHERE: usize = 2;

pub const EVENTS: [&str; 7] =
    ["challenge", "resource-metadata", "issuer-metadata", "register", "authorize", "token", "not-found"];

/// The requirements that the endpoints judge, whatever the scenario.
pub const COVERAGE: &[(&str, &[RequirementId])] = &[
    ("oauth_authentication", authentication::CHECKS),
    ("oauth_authorization", authorization::CHECKS),
    ("oauth_discovery", discovery::CHECKS),
    ("oauth_dpop", dpop::CHECKS),
    ("oauth_guard", guard::CHECKS),
    ("oauth_registration", registration::CHECKS),
    ("oauth_tokens", tokens::CHECKS),
];

/// How far a client got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    None,
    Begun,
    /// It was sent a callback that has no flaw.
    GivenCode,
    RedeemedCode,
}

pub struct OAuth {
    pub settings: Settings,
    pub observations: Observations,
    /// That of the last request which the guard read.
    pub spoken: Option<Revision>,
    pub progress: Progress,
    origins: [String; SITES],
    /// The site of the authorization server that the MCP server names now.
    issuer_site: usize,
    credentials: Credentials,
    discovery: discovery::State,
    clients: Vec<registration::Client>,
    /// How often the client has tried to register.
    registrations: usize,
    authorizations: Vec<authorization::Authorization>,
    tokens: Vec<tokens::Token>,
    guard: guard::State,
    dpop: dpop::State,
}

impl OAuth {
    pub fn new(settings: Settings, origins: [String; SITES]) -> Self {
        let issuer_site = if settings.same_origin { SERVER } else { ISSUER };
        let issuer = format!("{}{}", origins[issuer_site], settings.issuer_path);
        let credentials = Credentials::new(&issuer, &origins[ELSEWHERE]);
        Self {
            clients: vec![registration::Client::given(&credentials, issuer_site)],
            settings,
            observations: Observations::default(),
            spoken: None,
            progress: Progress::None,
            origins,
            issuer_site,
            credentials,
            discovery: discovery::State::default(),
            registrations: 0,
            authorizations: Vec::new(),
            tokens: Vec::new(),
            guard: guard::State::default(),
            dpop: dpop::State::default(),
        }
    }

    /// What a scenario has as `${oauth.NAME}`.
    pub fn variables(&self) -> Value {
        let Credentials { secret, private_key_pem, id_token, workload_jwt, foreign_jwt, expired_jwt, .. } =
            &self.credentials;
        json!({
            "origin": self.origins[SERVER],
            "resource": self.resource(),
            "resource_in_capitals": self.resource().replace("http:", "HTTP:"),
            "issuer": self.issuer(self.issuer_site),
            "elsewhere": self.origins[ELSEWHERE],
            "client_id": credentials::CLIENT_ID,
            "client_secret": secret,
            "private_key_pem": private_key_pem,
            "idp_client_id": credentials::IDP_CLIENT_ID,
            "id_token": id_token,
            "workload_jwt": workload_jwt,
            "foreign_jwt": foreign_jwt,
            "expired_jwt": expired_jwt,
        })
    }

    /// Answers a request that is about authorization, or lacks it. Any other is given back to be served.
    pub fn receive(
        &mut self,
        request: Request,
        conversations: &mut Conversations,
    ) -> Result<ClientEvent, Box<Request>> {
        let asked = Asked::of(&request);
        let answer = if asked.site == SERVER && asked.path.trim_end_matches('/') == "/mcp" {
            self.spoken =
                conversations.revision_asked_by(&asked.params.clone().into(), &asked.headers).or(self.spoken);
            match self.guard(&asked) {
                Some(refusal) => refusal,
                None => {
                    let accepted = Answer::new(200, Value::Null, Value::Null);
                    self.note(&asked, &accepted, conversations);
                    return Err(Box::new(request));
                }
            }
        } else {
            if asked.path != "/favicon.ico" {
                self.reach(Progress::Begun);
            }
            self.judge_what_is_shown(&asked);
            self.serve(&asked)
        };
        _ = request.head.send(answer.response());
        let entry = self.note(&asked, &answer, conversations);
        let mut value = answer.event;
        (value["path"], value["status"]) = (json!(asked.path), json!(answer.status));
        (value["params"], value["elsewhere"]) = (asked.params.into(), json!(asked.site == ELSEWHERE));
        Ok(ClientEvent { value, entry, conversation: None, due: Due::Nothing, answers: None })
    }

    fn note(&mut self, asked: &Asked, answer: &Answer, conversations: &mut Conversations) -> Entry {
        conversations.touch();
        let entry = conversations.remark(&asked.describe(&self.origins[asked.site], answer));
        self.observations.exchanges.push(entry.clone());
        entry
    }

    fn serve(&mut self, asked: &Asked) -> Answer {
        if let Some(answer) = self.metadata(asked) {
            return answer;
        }
        let endpoint = asked.path.rsplit('/').next().unwrap_or_default();
        if !["register", "authorize", "token"].contains(&endpoint) || !self.admits_to_endpoint(asked) {
            return Answer::new(404, Value::Null, json!({"event": "not-found"}));
        }
        match endpoint {
            "register" => self.register(asked),
            "authorize" => self.authorize(asked),
            _ => self.token(asked),
        }
    }

    fn reach(&mut self, progress: Progress) {
        self.progress = self.progress.max(progress);
    }

    fn resource(&self) -> String {
        format!("{}/mcp", self.origins[SERVER])
    }

    fn issuer(&self, site: usize) -> String {
        format!("{}{}", self.origins[site], self.settings.issuer_path)
    }
}
