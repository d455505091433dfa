//! What the name of an argument or of a result's member says about its value.

/// They identify something wherever they stand.
const ID_FIELDS: [&str; 15] = [
    "id",
    "uuid",
    "guid",
    "identifier",
    "uri",
    "url",
    "sku",
    "slug",
    "sha",
    "ref",
    "handle",
    "cursor",
    "path",
    "file",
    "filename",
];
/// They identify something after a noun, as in `table_name`, or in a tool that looks something up.
const LABEL_FIELDS: [&str; 8] = ["name", "key", "code", "number", "email", "username", "title", "index"];

/// `first_name` is the name of no thing that can be looked up.
const QUALIFIERS: [&str; 15] = [
    "first", "last", "full", "display", "given", "family", "new", "phone", "country", "currency", "zip",
    "postal", "language", "page", "line",
];

/// `noteId` is the `id` of a `note`; `id` has no entity, and `table` no field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub entity: String,
    pub field: String,
}

impl Name {
    pub fn of(member: &str) -> Self {
        let mut words = words(member);
        let last = words.pop().unwrap_or_default();
        if LABEL_FIELDS.contains(&&*last) && words.last().is_some_and(|word| QUALIFIERS.contains(&&**word)) {
            Self { entity: format!("{} {last}", words.pop().unwrap_or_default()), field: String::new() }
        } else if ID_FIELDS.contains(&&*last) || LABEL_FIELDS.contains(&&*last) {
            Self { entity: words.pop().unwrap_or_default(), field: last }
        } else {
            Self { entity: last, field: String::new() }
        }
    }

    /// The same name, as that of a part of `entity` unless it names its own.
    pub fn within(mut self, entity: &str) -> Self {
        if self.entity.is_empty() {
            entity.clone_into(&mut self.entity);
        }
        self
    }

    pub fn is_id(&self) -> bool {
        ID_FIELDS.contains(&&*self.field)
    }

    /// Whether equal values are the same thing, whatever entity they are said to belong to.
    pub fn is_global(&self) -> bool {
        self.is_id() && !matches!(&*self.field, "id" | "identifier") || self.field == "email"
    }
}

/// The words of `snake_case`, `camelCase` and the like, in lower case and in the singular.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for character in name.chars().take(200) {
        if character.is_uppercase() && follows_lower {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
        follows_lower = character.is_lowercase();
    }
    spaced.to_lowercase().split_whitespace().map(singular).collect()
}

fn singular(word: &str) -> String {
    let is_plural = word.len() > 2 && !["ss", "us", "sis"].iter().any(|end| word.ends_with(end));
    if let Some(stem) = word.strip_suffix("ies") {
        format!("{stem}y")
    } else if ["sses", "tuses", "xes", "ches", "shes"].iter().any(|end| word.ends_with(end)) {
        word[..word.len() - 2].to_owned()
    } else if is_plural || word == "skus" {
        word.strip_suffix('s').unwrap_or(word).to_owned()
    } else {
        word.to_owned()
    }
}
