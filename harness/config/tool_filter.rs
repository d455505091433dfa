//! The tools that a host's file keeps from being called.

use super::Globs;

/// A tool is allowed if each list allows it.
#[derive(Clone, Debug, Default)]
pub struct ToolFilter(Vec<RuleList>);

/// The last pattern that matches a name decides. A name that none matches is allowed.
#[derive(Clone, Debug)]
struct RuleList {
    patterns: Globs,
    allows: Vec<bool>,
    /// The host names a tool by this, and its own name with `_` for each unusual character.
    prefix: Option<String>,
}

impl ToolFilter {
    pub fn allows(&self, tool: &str) -> bool {
        self.0.iter().all(|list| {
            let name = list
                .prefix
                .as_ref()
                .map_or_else(|| tool.to_owned(), |prefix| plain(&format!("{prefix}{tool}")));
            list.patterns.matches(&name).last().is_none_or(|position| list.allows[position])
        })
    }

    /// In each pattern, `*` and `?` are wildcards.
    pub(super) fn add(&mut self, prefix: Option<String>, rules: Vec<(String, bool)>) -> Result<(), String> {
        let glob = |pattern: &str| pattern.replace('\\', "[\\]").replace("[*]", "*").replace("[?]", "?");
        let patterns: Vec<String> =
            rules.iter().map(|(pattern, _)| glob(&globset::escape(pattern))).collect();
        let allows = rules.into_iter().map(|(_, allows)| allows).collect();
        self.0.push(RuleList { patterns: Globs::new(&patterns)?, allows, prefix });
        Ok(())
    }

    pub(super) fn allow_only(&mut self, names: Vec<String>) -> Result<(), String> {
        let allowed = names.into_iter().map(|name| (name, true));
        self.add(None, [("*".to_owned(), false)].into_iter().chain(allowed).collect())
    }

    pub(super) fn exclude(&mut self, names: Vec<String>) -> Result<(), String> {
        self.add(None, names.into_iter().map(|name| (name, false)).collect())
    }
}

fn plain(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}
