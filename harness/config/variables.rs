//! References to variables, in every form that a host expands.

use std::{
    path::{MAIN_SEPARATOR, Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::source::Source;
use crate::{os::HOME_VARIABLE, patterns::regex};

const MAX_NESTING: usize = 8;

static BARE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$([A-Za-z_][A-Za-z0-9_]*)"));
static GOOSE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\$(\{ *[A-Za-z_][A-Za-z0-9_]* *\}|[A-Za-z_][A-Za-z0-9_]*)"));
static OPENCODE: LazyLock<Regex> = LazyLock::new(|| regex(r"\{((?:env|file):[^}]+)\}"));
static CONTINUE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\{\{ *((?:secrets|inputs)\.[^} ]+) *\}\}"));

/// Looks up an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    None,
    /// `${NAME}`, `${env:NAME}` and the like.
    Braces,
    /// Also `${file:PATH}`.
    BracesOrFile,
    /// Also `$NAME`.
    BracesOrBare,
    /// `${NAME}`, of only what the host defines.
    Defined,
    /// `$NAME` and `${NAME}`, of only what the entry defines.
    Goose,
    /// `{env:NAME}` and `{file:PATH}`.
    Opencode,
    /// `${{ secrets.NAME }}`.
    Continue,
}

/// A value that a host would ask its user for.
pub(super) struct Input {
    pub id: String,
    pub default: Option<Vec<String>>,
    /// Without a value, a reference to it stays as it is.
    pub is_optional: bool,
    pub is_list: bool,
}

pub(super) struct Variables<'a> {
    environment: Environment<'a>,
    workspace: &'a Path,
    pub syntax: Syntax,
    /// Where the path of `file:` starts.
    pub folder: &'a Path,
    pub inputs: &'a [Input],
    pub paths: &'a [(String, String)],
    /// These come before the environment's.
    pub secrets: Vec<(String, String)>,
    /// A reference to one of these stays as it is if the variable is unset, because the server expands it.
    pub left_to_server: Vec<String>,
    /// Each environment variable that was used, with its value.
    pub substituted: Vec<(String, String)>,
}

impl<'a> Variables<'a> {
    pub fn new(environment: Environment<'a>, workspace: &'a Path) -> Self {
        Self {
            environment,
            workspace,
            syntax: Syntax::Braces,
            folder: workspace,
            inputs: &[],
            paths: &[],
            secrets: Vec::new(),
            left_to_server: Vec::new(),
            substituted: Vec::new(),
        }
    }

    /// Replaces the references in `text`. What a variable holds is not expanded again.
    pub fn expand(&mut self, text: &str) -> Result<String, String> {
        match self.syntax {
            Syntax::None => Ok(text.to_owned()),
            Syntax::Braces | Syntax::BracesOrFile | Syntax::BracesOrBare | Syntax::Defined => {
                self.expand_nested(text, 0)
            }
            Syntax::Goose => self.replace(&GOOSE, text, |this, name| {
                let name = name.trim_matches(['{', '}', ' ']);
                Ok(this.secrets.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone()))
            }),
            Syntax::Opencode => {
                self.replace(&OPENCODE, text, |this, reference| match reference.split_once(':') {
                    Some(("file", path)) => this.file(path).map(Some),
                    _ => this.required(&reference["env:".len()..]).map(Some),
                })
            }
            Syntax::Continue => {
                self.replace(&CONTINUE, text, |this, reference| match reference.split_once('.') {
                    Some(("inputs", id)) => this.input(id).map(|values| values.map(|it| it.concat())),
                    _ => this.required(&reference["secrets.".len()..]).map(Some),
                })
            }
        }
    }

    /// The same for one of a command's arguments, which may stand for a list.
    pub fn expand_argument(&mut self, text: &str) -> Result<Vec<String>, String> {
        let id = text.strip_prefix("${user_config.").and_then(|rest| rest.strip_suffix('}'));
        match id.filter(|id| self.inputs.iter().any(|input| input.id == *id && input.is_list)) {
            Some(id) => Ok(self.input(id)?.unwrap_or_else(|| vec![text.to_owned()])),
            None => Ok(vec![self.expand(text)?]),
        }
    }

    pub fn required(&mut self, name: &str) -> Result<String, String> {
        self.look_up(name).ok_or_else(|| format!("the variable {name} is not set"))
    }

    /// `resolve` gets the first group of each match. `None` leaves the match as it is.
    fn replace(
        &mut self,
        references: &Regex,
        text: &str,
        resolve: fn(&mut Self, &str) -> Result<Option<String>, String>,
    ) -> Result<String, String> {
        let (mut expanded, mut copied) = (String::new(), 0);
        for found in references.captures_iter(text) {
            let whole = found.get_match();
            expanded += &text[copied..whole.start()];
            expanded += resolve(self, &found[1])?.as_deref().unwrap_or(whole.as_str());
            copied = whole.end();
        }
        Ok(expanded + &text[copied..])
    }

    /// An unset one stays, since it may be meant for a shell.
    fn expand_bare(&mut self, text: &str) -> Result<String, String> {
        match self.syntax {
            Syntax::BracesOrBare => self.replace(&BARE, text, |this, name| Ok(this.look_up(name))),
            _ => Ok(text.to_owned()),
        }
    }

    fn expand_nested(&mut self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_NESTING {
            return Err(format!("defaults are nested more than {MAX_NESTING} deep"));
        }
        let mut expanded = String::new();
        while let Some((before, opened)) = text.split_once("${")
            && let Some((reference, after)) = split_at_closing_brace(opened)
        {
            expanded += &self.expand_bare(before)?;
            expanded += &self.resolve(reference, depth)?;
            text = after;
        }
        Ok(expanded + &self.expand_bare(text)?)
    }

    fn resolve(&mut self, reference: &str, depth: usize) -> Result<String, String> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let unset =
            |name: &str| format!("the variable {name} is not set; set it, or give a default: ${{{name}:-…}}");
        let as_it_is = || format!("${{{reference}}}");
        if let Some((_, path)) = self.paths.iter().find(|(known, _)| known == name) {
            return Ok(path.clone());
        }
        if let Some(id) = name.strip_prefix("user_config.") {
            return Ok(self.input(id)?.map_or_else(as_it_is, |values| values.join(",")));
        }
        let value = match name.split_once(':') {
            _ if self.syntax == Syntax::Defined && !["pathSeparator", "/"].contains(&name) => {
                return Ok(as_it_is());
            }
            Some(("file", path)) if self.syntax == Syntax::BracesOrFile => self.file(path),
            Some(("env", name)) => self.look_up(name).ok_or_else(|| unset(name)),
            Some(("input", id)) => self.input(id).map(|values| values.unwrap_or_default().concat()),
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
                _ if default.is_none() && self.left_to_server.iter().any(|own| own == name) => {
                    return Ok(self.look_up(name).unwrap_or_else(as_it_is));
                }
                _ if is_variable_name(name) => self.look_up(name).ok_or_else(|| unset(name)),
                // Such as `${1}` or `${FILE%.txt}`, meant for a shell that the entry starts.
                _ => return Ok(as_it_is()),
            },
        };
        match default {
            Some(default) if value.as_deref().map_or(true, str::is_empty) => {
                self.expand_nested(default, depth + 1)
            }
            _ => value,
        }
    }

    pub fn look_up(&mut self, name: &str) -> Option<String> {
        let secret = self.secrets.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone());
        let value = secret.or_else(|| (self.environment)(name))?;
        if !self.substituted.iter().any(|(known, _)| known == name) {
            self.substituted.push((name.to_owned(), value.clone()));
        }
        Some(value)
    }

    fn file(&mut self, path: &str) -> Result<String, String> {
        let path = match path.strip_prefix("~/") {
            Some(rest) => PathBuf::from((self.environment)(HOME_VARIABLE).unwrap_or_default()).join(rest),
            None => self.folder.join(path),
        };
        let value = Source::read(&path).map_err(|error| error.to_string())?.text.trim().to_owned();
        self.substituted.push(("SECRET_FROM_FILE".to_owned(), value.clone()));
        Ok(value)
    }

    /// `None` for an optional one that has no value.
    fn input(&mut self, id: &str) -> Result<Option<Vec<String>>, String> {
        let suffix = id.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let name = format!("MCP_INPUT_{}", suffix.to_ascii_uppercase());
        let declared = self.inputs.iter().find(|input| input.id == id);
        match (self.look_up(&name), declared) {
            (Some(list), Some(Input { is_list: true, .. })) => {
                Ok(Some(std::env::split_paths(&list).map(|item| item.display().to_string()).collect()))
            }
            (Some(value), _) => Ok(Some(vec![value])),
            (None, Some(Input { default: Some(values), .. })) => {
                let with_paths = |value: &String| {
                    self.paths.iter().fold(value.clone(), |value, (name, path)| {
                        value.replace(&format!("${{{name}}}"), path)
                    })
                };
                Ok(Some(values.iter().map(with_paths).collect()))
            }
            (None, Some(Input { is_optional: true, .. })) => Ok(None),
            (None, _) => {
                Err(format!("the host would ask for `{id}`; supply it in the environment variable {name}"))
            }
        }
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
