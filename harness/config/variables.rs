//! `${…}` references, in every form that a host expands.

use std::path::{MAIN_SEPARATOR, Path};

use crate::os::HOME_VARIABLE;

const MAX_NESTING: usize = 8;

/// Looks up an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Variables<'a> {
    environment: Environment<'a>,
    workspace: &'a Path,
    /// The `default` of each of VS Code's `inputs` that has one, by id.
    pub input_defaults: &'a [(String, String)],
    /// Each environment variable that was used, with its value.
    pub substituted: Vec<(String, String)>,
}

impl<'a> Variables<'a> {
    pub fn new(environment: Environment<'a>, workspace: &'a Path) -> Self {
        Self { environment, workspace, input_defaults: &[], substituted: Vec::new() }
    }

    /// Replaces the references in `text`. What a variable holds is not expanded again.
    pub fn expand(&mut self, text: &str) -> Result<String, String> {
        self.expand_nested(text, 0)
    }

    fn expand_nested(&mut self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_NESTING {
            return Err(format!("defaults are nested more than {MAX_NESTING} deep"));
        }
        let mut expanded = String::new();
        while let Some((before, opened)) = text.split_once("${")
            && let Some((reference, after)) = split_at_closing_brace(opened)
        {
            expanded += before;
            expanded += &self.resolve(reference, depth)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn resolve(&mut self, reference: &str, depth: usize) -> Result<String, String> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let unset =
            |name: &str| format!("the variable {name} is not set; set it, or give a default: ${{{name}:-…}}");
        let value = match name.split_once(':') {
            Some(("env", name)) => self.look_up(name).ok_or_else(|| unset(name)),
            Some(("input", id)) => self.input(id),
            Some(("command" | "config" | "workspaceFolder", _)) => {
                Err(format!("only the editor knows ${{{name}}}; use an environment variable instead"))
            }
            _ => match name {
                "workspaceFolder" | "workspaceRoot" => Ok(self.workspace.display().to_string()),
                "workspaceFolderBasename" => {
                    Ok(self.workspace.file_name().unwrap_or_default().display().to_string())
                }
                "userHome" => (self.environment)(HOME_VARIABLE).ok_or_else(|| unset(HOME_VARIABLE)),
                "pathSeparator" | "/" => Ok(MAIN_SEPARATOR.to_string()),
                _ if is_variable_name(name) => self.look_up(name).ok_or_else(|| unset(name)),
                // Such as `${1}` or `${FILE%.txt}`, meant for a shell that the entry starts.
                _ => return Ok(format!("${{{reference}}}")),
            },
        };
        match default {
            Some(default) if value.as_deref().map_or(true, str::is_empty) => {
                self.expand_nested(default, depth + 1)
            }
            _ => value,
        }
    }

    fn look_up(&mut self, name: &str) -> Option<String> {
        let value = (self.environment)(name)?;
        if !self.substituted.iter().any(|(known, _)| known == name) {
            self.substituted.push((name.to_owned(), value.clone()));
        }
        Some(value)
    }

    fn input(&mut self, id: &str) -> Result<String, String> {
        let suffix = id.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let name = format!("MCP_INPUT_{}", suffix.to_ascii_uppercase());
        let default = self.input_defaults.iter().find(|(known, _)| known == id);
        self.look_up(&name).or_else(|| default.map(|(_, value)| value.clone())).ok_or_else(|| {
            format!(
                "the editor would prompt for ${{input:{id}}}; supply it in the environment variable {name}"
            )
        })
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1_usize;
    let end = text.bytes().position(|byte| {
        match byte {
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::testing::environment;

    fn expand(text: &str) -> Result<String, String> {
        Variables::new(&environment, Path::new("/code/app")).expand(text)
    }

    #[test]
    fn expands_every_form() {
        for (text, expected) in [
            ("é${TOKEN}/${env:TOKEN}", "és3cret-value/s3cret-value"),
            ("${UNSET:-a:-b} ${EMPTY:-c} ${env:UNSET:-}.", "a:-b c ."),
            ("${UNSET:-${TOKEN}} ${TOKEN:-${UNSET}}", "s3cret-value s3cret-value"),
            ("[${EMPTY}] ${INDIRECT}", "[] ${TOKEN}"),
            ("${workspaceFolder}${/}${workspaceFolderBasename}", &format!("/code/app{MAIN_SEPARATOR}app")),
            ("${userHome} ${input:api-key}", "/home/user typed-in"),
            ("$TOKEN ${1:-x} ${A%.txt} ${} ${TOKEN", "$TOKEN ${1:-x} ${A%.txt} ${} ${TOKEN"),
        ] {
            assert_eq!(expand(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn says_how_to_supply_what_is_missing() {
        let nested = format!("{}{}", "${UNSET:-".repeat(10_000), "}".repeat(10_000));
        for (text, expected) in [
            ("${env:UNSET}", "UNSET is not set"),
            ("${input:db.url}", "MCP_INPUT_DB_URL"),
            ("${config:python.path}", "only the editor knows"),
            (&nested, "nested more than 8 deep"),
        ] {
            let cause = expand(text).unwrap_err();
            assert!(cause.contains(expected), "{cause}");
        }
    }
}
