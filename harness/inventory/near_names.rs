//! The listed tools that a mistyped name may have meant.

use super::Inventory;

const MAX_NEAR: usize = 3;
const SIMILAR_ENOUGH: f64 = 0.8;

impl Inventory {
    /// The nearest first.
    pub fn tools_named_like(&self, name: &str) -> Vec<&str> {
        near(name, self.tools().iter().filter_map(|tool| tool["name"].as_str()))
    }
}

fn near<'a>(name: &str, listed: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
    let wanted = letters(name);
    let mut scored = Vec::new();
    for listed in listed {
        let candidate = letters(listed);
        let score = strsim::jaro_winkler(&wanted, &candidate);
        if score >= SIMILAR_ENOUGH || candidate.contains(&wanted) {
            scored.push((score, listed));
        }
    }
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.into_iter().take(MAX_NEAR).map(|(_, listed)| listed).collect()
}

#[cfg(test)]
mod tests {
    use super::near;

    #[test]
    fn typos_other_spellings_and_parts_are_near() {
        let listed = ["add", "get_note", "list_directory_with_sizes"];
        for (name, expected) in [
            ("get_ntoe", &["get_note"][..]),
            ("getNote", &["get_note"]),
            ("sizes", &["list_directory_with_sizes"]),
            ("weather", &[]),
        ] {
            assert_eq!(near(name, listed.into_iter()), expected, "{name}");
        }
    }
}
