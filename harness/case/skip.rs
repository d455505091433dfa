//! Why a case was not played, or a rule not judged.

/// Why something was not tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    /// False when the rule has no bearing on this server.
    pub is_applicable: bool,
    /// The case ran, and the server took a way that is allowed and shows nothing.
    pub was_played: bool,
    pub reason: String,
}

impl Skip {
    pub fn untested(reason: impl Into<String>) -> Self {
        Self { is_applicable: true, was_played: false, reason: reason.into() }
    }

    pub fn inconclusive(reason: impl Into<String>) -> Self {
        Self { was_played: true, ..Self::untested(reason) }
    }

    pub fn not_applicable(reason: impl Into<String>) -> Self {
        Self { is_applicable: false, ..Self::untested(reason) }
    }
}
