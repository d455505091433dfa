//! What the scenarios have come to so far, and when a driver is given up on.

use std::{collections::HashMap, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{options::is_official, play::Played};
use crate::{
    case::{Case, Skip},
    engine::client::End,
    judge::Evidence,
    peer::server::oauth::Progress,
    report::model::Problem,
    spec::{RequirementId, Revision, rule},
    transport::ConnectError,
};

const NO_OAUTH: &str = "the client did not begin to authorize";
const NO_CODE_REDEEMED: &str = "the client redeemed no code, even where the callback had no flaw";
/// These are judged by whether a code is redeemed.
const ABOUT_CALLBACKS: [RequirementId; 5] = [
    rule!("auth/state-checked"),
    rule!("auth/iss-mismatch-rejected"),
    rule!("auth/iss-missing-rejected"),
    rule!("auth/iss-absent-tolerated"),
    rule!("auth/iss-compared-exactly"),
];

pub struct Schedule {
    /// How long the driver took to connect in the first scenario, which is played alone. Nothing else carries
    /// over to later ones, so that their order does not matter.
    pub startup: Option<Duration>,
    pub played: HashMap<(String, Revision), Played>,
    /// Why scenarios were left unplayed.
    pub problem: Option<Problem>,
    /// Ends every scenario, and the one within it only those that are not official.
    stop: CancellationToken,
    stop_own: CancellationToken,
    /// Within that, it ends those about authorization.
    stop_oauth: CancellationToken,
}

impl Schedule {
    pub fn new(interrupt: &CancellationToken) -> Self {
        let stop = interrupt.child_token();
        let stop_own = stop.child_token();
        Self {
            startup: None,
            played: HashMap::new(),
            problem: None,
            stop_oauth: stop_own.child_token(),
            stop_own,
            stop,
        }
    }

    pub fn stop_for(&self, scenario: &Case) -> CancellationToken {
        match scenario.script.oauth {
            Some(_) if !scenario.is_users() => self.stop_oauth.clone(),
            _ if is_official(scenario) => self.stop.clone(),
            _ => self.stop_own.clone(),
        }
    }

    pub fn add(&mut self, scenario: &Case, revision: Revision, played: Result<Played, ConnectError>) {
        let played = match played {
            Ok(played) => played,
            Err(error) => {
                let next_step = error.next_step.replace("the server", "the driver");
                self.problem = Some(Problem { next_step, ..error.into() });
                return self.stop.cancel();
            }
        };
        // A hang over something unusual is about that scenario. Any other would come again.
        if let End::Hung(why) = &played.end
            && !played.conclusions.is_unusual
            && !self.stop_for(scenario).is_cancelled()
        {
            let message = format!("In the scenario {} the driver {why}, and was stopped.", scenario.id);
            let next_step = "The scenarios after it were not played. Make the driver close its client and exit, or leave the scenario out with --skip. --timeout and --startup-timeout set the waits.";
            self.problem =
                Some(Problem { stderr: played.output.clone(), ..Problem::new(message, next_step) });
            self.stop_for(scenario).cancel();
        }
        // A driver that hangs on a 401 would do so in each of these.
        if matches!(played.end, End::Hung(_)) && played.oauth_progress == Some(Progress::None) {
            self.stop_oauth.cancel();
        }
        if self.played.is_empty() {
            self.startup = played.startup;
        }
        self.played.insert((scenario.id.clone(), revision), played);
    }

    /// Authorization is optional, so a client that begins it in no scenario has not failed at it.
    pub fn excuse_lack_of_oauth(&mut self) {
        if self.played.values().any(|played| played.oauth_progress > Some(Progress::None)) {
            return;
        }
        for played in self.played.values_mut().filter(|played| played.oauth_progress.is_some()) {
            played.conclusions.evidence = Evidence::default();
            played.skip = Some(Skip::untested(NO_OAUTH));
        }
    }

    /// A client that takes no callback at all has neither rightly refused one, nor wrongly.
    pub fn excuse_lack_of_redemption(&mut self) {
        let furthest = self.played.values().max_by_key(|played| played.oauth_progress);
        let Some(furthest) = furthest.filter(|played| played.oauth_progress == Some(Progress::GivenCode))
        else {
            return;
        };
        let problem = Problem::new(
            "The client redeemed no authorization code, even where the callback had no flaw.",
            "Read its output above. The callback is the Location header of the authorization server's redirect.",
        );
        self.problem.get_or_insert(Problem { stderr: furthest.output.clone(), ..problem });
        for played in self.played.values_mut().filter(|played| played.oauth_progress.is_some()) {
            let Evidence { held, violations, .. } = &mut played.conclusions.evidence;
            held.retain(|(requirement, ..)| !ABOUT_CALLBACKS.contains(requirement));
            violations.retain(|violation| ABOUT_CALLBACKS.iter().all(|id| violation.requirement != *id));
            played.skip = Some(Skip::untested(NO_CODE_REDEEMED));
        }
    }

    /// A failing exit says nothing about a scenario if the driver fails in all the others too.
    pub fn excuse_exits(&mut self) {
        let called: Vec<_> = self.played.values().filter(|played| played.has_called_tool).collect();
        if called.len() < 2 || called.iter().any(|played| played.end == End::Exited(None)) {
            return;
        }
        for played in self.played.values_mut() {
            let blamed = played.conclusions.blamed_for_exit.take();
            played
                .conclusions
                .evidence
                .violations
                .retain(|violation| Some(&violation.requirement) != blamed.as_ref());
        }
    }
}
