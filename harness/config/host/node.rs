//! A value in a host's file, whose errors name its line.

use super::tree::{Tree, Value};
use crate::config::{
    ConfigError,
    source::{Result, Source},
};

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    source: &'a Source,
    tree: &'a Tree,
    /// The nearest member name, which errors use instead of the value.
    label: &'a str,
}

impl<'a> Node<'a> {
    pub fn root(source: &'a Source, tree: &'a Tree) -> Self {
        Self { source, tree, label: "the file" }
    }

    pub fn line(&self) -> usize {
        self.source.line_of(self.tree.offset)
    }

    pub fn error(&self, cause: impl Into<String>) -> ConfigError {
        self.source.error_at(self.tree.offset, cause)
    }

    pub fn expected(&self, what: &str) -> ConfigError {
        self.error(format!("{}: expected {what}", self.label))
    }

    pub fn is_object(&self) -> bool {
        matches!(self.tree.value, Value::Object(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.tree.value, Value::List(_))
    }

    /// An object's members, without those that are null.
    pub fn members(&self) -> Result<Vec<(&'a str, Self)>> {
        let Value::Object(members) = &self.tree.value else { return Err(self.expected("an object")) };
        let present = members.iter().filter(|(_, tree)| !matches!(tree.value, Value::Null));
        Ok(present.map(|(label, tree)| (label.as_str(), Self { tree, label, ..*self })).collect())
    }

    /// The member called `name`, in any letter case.
    pub fn member(&self, name: &str) -> Result<Option<Self>> {
        let members = self.members()?.into_iter();
        let mut found = members.filter(|(label, _)| label.eq_ignore_ascii_case(name));
        match (found.next(), found.next()) {
            (Some((_, first)), Some((_, second))) => {
                Err(second.error(format!("`{name}` is already given on line {}", first.line())))
            }
            (only, _) => Ok(only.map(|(_, node)| node)),
        }
    }

    /// The first of these members that it has.
    pub fn any_member(&self, names: &[&str]) -> Result<Option<Self>> {
        names.iter().find_map(|name| self.member(name).transpose()).transpose()
    }

    /// What is at the end of `path`, if each step before it is an object.
    pub fn at(&self, path: &[&str]) -> Result<Option<Self>> {
        match path.split_first() {
            None => Ok(Some(*self)),
            Some((name, rest)) if self.is_object() => self.member(name)?.map_or(Ok(None), |it| it.at(rest)),
            Some(_) => Ok(None),
        }
    }

    pub fn has(&self, path: &[&str]) -> bool {
        !matches!(self.at(path), Ok(None))
    }

    /// The strings of the list at `path`.
    pub fn texts_at(&self, path: &[&str]) -> Result<Option<Vec<String>>> {
        self.at(path)?.map(|list| list.items()?.iter().map(Node::text).collect()).transpose()
    }

    /// Empty if nothing is at `path`.
    pub fn members_at(&self, path: &[&str]) -> Result<Vec<(&'a str, Self)>> {
        self.at(path)?.map_or(Ok(Vec::new()), |object| object.members())
    }

    pub fn boolean_at(&self, path: &[&str]) -> Result<Option<bool>> {
        self.at(path)?.as_ref().map(Node::boolean).transpose()
    }

    pub fn text_at(&self, path: &[&str]) -> Result<Option<String>> {
        self.at(path)?.as_ref().map(Node::text).transpose()
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let Value::List(items) = &self.tree.value else { return Err(self.expected("a list")) };
        Ok(items.iter().map(|tree| Self { tree, ..*self }).collect())
    }

    /// The members of a map, or the items of a list under their `name`. Continue names a shared one in `uses`.
    pub fn named_items(&self) -> Result<Vec<(String, Self)>> {
        if !self.is_list() {
            let members = self.members()?.into_iter();
            return Ok(members.map(|(name, node)| (name.to_owned(), node)).collect());
        }
        let named = |item: Self| match item.any_member(&["name", "uses"])? {
            Some(name) => Ok((name.text()?, item)),
            None => Err(item.expected("a `name` in each entry of the list")),
        };
        self.items()?.into_iter().map(named).collect()
    }

    /// A string, or a number or boolean as it is written.
    pub fn text(&self) -> Result<String> {
        match &self.tree.value {
            Value::Text(text) => Ok(text.clone()),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        let parsed = self.text().ok().and_then(|text| text.to_lowercase().parse().ok());
        parsed.ok_or_else(|| self.expected("true or false"))
    }
}
