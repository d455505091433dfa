//! Which cases of a revision are played, in what order, and on which connection.

use crate::{
    case::{Case, Phase, format::Connection},
    spec::{Revision, Transport},
};

pub struct Plan<'a> {
    /// They find out what the server offers, one after the other on the connection that opened.
    pub discovering: Vec<&'a Case>,
    /// They follow on that connection, whatever may harm it last.
    pub shared: Vec<&'a Case>,
    /// Each has a connection of its own, beside the shared one.
    pub apart: Vec<&'a Case>,
}

impl<'a> Plan<'a> {
    /// The selected cases, with the discovery that they need.
    pub fn new(
        cases: &'a [Case],
        revision: Revision,
        transport: Transport,
        is_selected: impl Fn(&Case) -> bool,
        is_skipped: impl Fn(&Case) -> bool,
    ) -> Self {
        let mut cases: Vec<&Case> = cases.iter().filter(|case| case.applies(revision, transport)).collect();
        let needs_first_calls = cases.iter().any(|case| is_selected(case) && case.needs_first_calls());
        let calls_tools = needs_first_calls
            || cases.iter().any(|case| is_selected(case) && case.phase() == Phase::FirstCall);
        cases.retain(|case| {
            is_selected(case)
                || case.phase() <= Phase::Listing
                || case.phase() <= Phase::FirstCall
                    && calls_tools
                    && !(case.phase() == Phase::Reading && is_skipped(case))
        });
        cases.sort_by_key(|case| (case.phase(), case.is_users()));
        let rest = cases.split_off(cases.partition_point(|case| case.phase() <= Phase::Exercise));
        let (shared, apart) = rest.into_iter().partition(|case| case.connection() == Connection::Shared);
        Self { discovering: cases, shared, apart }
    }

    /// Without tools that write, nothing needs the exercise to be over before it begins.
    pub fn leave_exercise_to_shared(&mut self) {
        let first = self.discovering.partition_point(|case| case.phase() < Phase::Exercise);
        self.shared.splice(..0, self.discovering.split_off(first));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(is_selected: impl Fn(&Case) -> bool) -> [Vec<String>; 3] {
        let cases = crate::checks::server::cases();
        let plan = Plan::new(&cases, Revision::NEWEST_LEGACY, Transport::Stdio, is_selected, |_| false);
        [plan.discovering, plan.shared, plan.apart]
            .map(|cases| cases.iter().map(|case| case.id.clone()).collect())
    }

    #[test]
    fn tools_are_called_only_for_a_case_that_needs_it() {
        let calls_tools = |id: &str| planned(|case| case.id == id)[0].contains(&"tools/call".to_owned());
        assert_eq!((calls_tools("lifecycle/ping"), calls_tools("tools/invalid-arguments")), (false, true));
    }

    #[test]
    fn the_opening_and_the_lists_come_first_under_any_selection() {
        let [discovering, shared, apart] = planned(|case| case.id == "lifecycle/ping");
        assert_eq!(
            (discovering[0].as_str(), shared, apart),
            ("lifecycle/opening", vec!["lifecycle/ping".to_owned()], vec![])
        );
        assert!(discovering.contains(&"tools/list".to_owned()));
    }

    #[test]
    fn invalid_input_follows_valid_input_and_a_handshake_gets_its_own_connection() {
        let [_, shared, apart] = planned(|_| true);
        let position = |id: &str| shared.iter().position(|known| known == id).unwrap();
        assert!(position("resources/missing") < position("jsonrpc/parse-error"));
        assert!(apart.contains(&"lifecycle/unknown-version".to_owned()));
        assert!(!shared.iter().any(|id| id.starts_with("http/")));
    }
}
