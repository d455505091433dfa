//! A case may fail because of those before it or beside it. Such a failure counts once it has recurred
//! on a fresh connection.

use crate::{
    case::{Case, Phase, Skip, format::Connection},
    engine::{Loss, Outcome},
    spec::Level,
};

/// What two plays of a case come to.
pub struct Reconciled {
    pub outcome: Outcome,
    /// The server was lost only the first time, so something earlier is to blame.
    pub unexplained: Option<Loss>,
    /// The messages of the violations that did not recur.
    pub vanished: Vec<String>,
}

/// What a monitor saw is a fact of the bytes, so only a loss or the case's own conclusion is in doubt.
pub fn is_wanted(case: &Case, outcome: &Outcome) -> bool {
    let has_failed = outcome.concluded.violations.iter().any(|violation| violation.level > Level::Advice);
    outcome.loss.is_some() && case.connection() != Connection::Fresh
        || has_failed && case.connection() == Connection::Shared && case.phase() != Phase::Opening
}

/// Among other cases on the same server, even advice or a refusal may be their doing.
pub fn may_be_disturbed(case: &Case, outcome: &Outcome) -> bool {
    let is_unjudged = outcome.was_throttled && outcome.skip.is_some() || outcome.is_turned_away;
    case.phase() != Phase::Opening
        && (outcome.loss.is_some() || !outcome.concluded.violations.is_empty() || is_unjudged)
}

/// `may_have_clashed` says that another copy of the server ran beside the first play.
pub fn reconcile(first: Outcome, mut second: Outcome, may_have_clashed: bool) -> Reconciled {
    let (mut unexplained, mut vanished) = (None, Vec::new());
    if second.is_unplayed {
        return Reconciled { outcome: first, unexplained, vanished };
    }
    match (first.loss, &second.loss) {
        // The first wait was the full one.
        (Some(loss), Some(again)) if again.is_tentative => second.loss = Some(loss),
        (Some(_), Some(_)) => {}
        (Some(loss), None) if may_have_clashed && loss.is_death => {}
        (Some(loss), None) => unexplained = Some(loss),
        (None, _) => {
            for violation in first.concluded.violations {
                if second.concluded.violations.iter().any(|again| again.requirement == violation.requirement)
                {
                    continue;
                }
                let held = second.concluded.held.extract_if(.., |(id, ..)| violation.requirement == *id);
                let skip = Skip::untested("it failed after other cases, and held on a fresh connection");
                second.doubts.extend(held.map(|(id, ..)| (id, skip.clone())));
                vanished.push(violation.message);
            }
        }
    }
    Reconciled { outcome: second, unexplained, vanished }
}
