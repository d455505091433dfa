//! The members of a host's file that limit what may run. Each is honoured, or else its entry is refused.

use super::node::Node;
use crate::config::{ToolFilter, source::Result};

#[derive(Default)]
pub(super) struct Limits {
    pub is_disabled: bool,
    pub tools: ToolFilter,
}

const ONLY_THESE: [&str; 2] = ["includeTools", "enabled_tools"];
const NOT_THESE: [&str; 3] = ["excludeTools", "disabled_tools", "disabledTools"];

fn refusal(node: Node, what: &str) -> Result<()> {
    Err(node.error(format!(
        "{what}, which mcp-conform cannot do. To test the server without that, give its command after `--`, or its --url"
    )))
}

/// Refuses if the member at `path` is set to anything but false or an empty list.
fn refuse_if_set(holder: Node, path: &[&str], what: &str) -> Result<()> {
    let is_off =
        |node: &Node| node.boolean().is_ok_and(|on| !on) || node.items().is_ok_and(|it| it.is_empty());
    match holder.at(path)?.filter(|node| !is_off(node)) {
        Some(node) => refusal(node, &format!("`{}` {what}", path.join("."))),
        None => Ok(()),
    }
}

impl Limits {
    /// Those in an entry, whichever host they are from.
    pub fn read_entry(&mut self, entry: Node) -> Result<()> {
        self.is_disabled |=
            entry.boolean_at(&["disabled"])? == Some(true) || entry.boolean_at(&["enabled"])? == Some(false);
        if self.is_disabled {
            return Ok(());
        }
        refuse_if_set(entry, &["sandboxEnabled"], "runs it in a sandbox")?;
        refuse_if_set(entry, &["socket"], "reaches it through a Unix socket")?;
        if let Some(place) = entry.any_member(&["environment_id", "experimental_environment"])?
            && place.text()? != "local"
        {
            return refusal(place, "Codex starts it on another machine");
        }
        // Copilot's `tools` is a list, and Codex's a table of approvals.
        let tools = entry.at(&["tools"])?.filter(Node::is_list).map(|_| "tools");
        for member in ONLY_THESE.into_iter().chain(tools) {
            self.allow_only(entry, entry.texts_at(&[member])?)?;
        }
        self.allow_only(entry, entry.texts_at(&["available_tools"])?.filter(|names| !names.is_empty()))?;
        NOT_THESE.iter().try_for_each(|member| self.exclude(entry, entry.texts_at(&[member])?))
    }

    /// Gemini CLI takes `name(arguments)` for the name.
    fn allow_only(&mut self, holder: Node, names: Option<Vec<String>>) -> Result<()> {
        let Some(names) = names else { return Ok(()) };
        let bare = names.iter().map(|name| name.split('(').next().unwrap_or_default().to_owned());
        self.tools.allow_only(bare.collect()).map_err(|cause| holder.error(cause))
    }

    fn exclude(&mut self, holder: Node, names: Option<Vec<String>>) -> Result<()> {
        names.map_or(Ok(()), |names| self.tools.exclude(names).map_err(|cause| holder.error(cause)))
    }

    fn exclude_all(&mut self, holder: Node) -> Result<()> {
        self.allow_only(holder, Some(Vec::new()))
    }
}

pub(super) fn of_claude_code(_: &mut Limits, root: Node, _: &str) -> Result<()> {
    ["allowedMcpServers", "deniedMcpServers"]
        .iter()
        .try_for_each(|member| refuse_if_set(root, &[member], "has a policy decide what may start"))
}

pub(super) fn of_gemini(limits: &mut Limits, root: Node, server: &str) -> Result<()> {
    let list =
        |new: &[&str], old: &str| Ok(root.texts_at(new)?.or(root.texts_at(&[old])?).unwrap_or_default());
    let (allowed, excluded): (Vec<String>, Vec<String>) =
        (list(&["mcp", "allowed"], "allowMCPServers")?, list(&["mcp", "excluded"], "excludeMCPServers")?);
    limits.is_disabled |= excluded.iter().any(|name| name == server || name == "*")
        || !allowed.is_empty() && !allowed.iter().any(|name| name == server);
    if limits.is_disabled {
        return Ok(());
    }
    refuse_if_set(root, &["tools", "sandbox"], "runs it in a sandbox")?;
    refuse_if_set(root, &["sandbox"], "runs it in a sandbox")?;
    refuse_if_set(root, &["policyPaths"], "has a policy decide what may run")?;
    let prefix = format!("mcp_{server}_");
    let bare = |name: String| match name.as_str() {
        "mcp_*" => "*".to_owned(),
        _ => name.strip_prefix(&prefix).unwrap_or(&name).to_owned(),
    };
    limits
        .exclude(root, Some(list(&["tools", "exclude"], "excludeTools")?.into_iter().map(bare).collect()))?;
    limits.allow_only(
        root,
        root.texts_at(&["tools", "core"])?.map(|names| names.into_iter().map(bare).collect()),
    )
}

pub(super) fn of_goose(limits: &mut Limits, root: Node, _: &str) -> Result<()> {
    refuse_if_set(root, &["GOOSE_ALLOWLIST"], "fetches a list of what may start")?;
    if root.text_at(&["GOOSE_MODE"])?.as_deref() == Some("chat") {
        limits.exclude_all(root)?;
    }
    Ok(())
}

pub(super) fn of_zed(limits: &mut Limits, root: Node, server: &str) -> Result<()> {
    limits.is_disabled |= root.boolean_at(&["disable_ai"])? == Some(true);
    let mut add = |rules| limits.tools.add(None, rules).map_err(|cause| root.error(cause));

    let is_allowed = |holder: Node| Ok(holder.text_at(&["default"])?.map(|mode| mode != "deny"));
    let usual = root.at(&["agent", "tool_permissions"])?.map(is_allowed).transpose()?.flatten();
    let mut rules = vec![("*".to_owned(), usual.unwrap_or(true))];
    for (name, permission) in root.members_at(&["agent", "tool_permissions", "tools"])? {
        let tool = name.strip_prefix(&format!("mcp:{server}:"));
        rules.extend(tool.map(str::to_owned).zip(is_allowed(permission)?));
    }
    add(rules)?;

    let profile = root.text_at(&["agent", "default_profile"])?.unwrap_or_else(|| "write".to_owned());
    let enables_all = root.boolean_at(&["agent", "profiles", &profile, "enable_all_context_servers"])?;
    let mut rules = vec![("*".to_owned(), enables_all.unwrap_or(profile == "write"))];
    for (tool, is_on) in
        root.members_at(&["agent", "profiles", &profile, "context_servers", server, "tools"])?
    {
        rules.push((tool.to_owned(), is_on.boolean()?));
    }
    add(rules)
}

pub(super) fn of_opencode(limits: &mut Limits, root: Node, server: &str) -> Result<()> {
    refuse_if_set(root, &["permissions"], "has a list of rules decide what may run")?;
    let agent = root.text_at(&["default_agent"])?.unwrap_or_else(|| "build".to_owned());
    let mut rules = Vec::new();
    for holder in [Some(root), root.at(&["agent", &agent])?].into_iter().flatten() {
        for (pattern, is_on) in holder.members_at(&["tools"])? {
            rules.push((pattern.to_owned(), is_on.boolean()?));
        }
        let permissions = match holder.at(&["permission"])? {
            Some(map) if map.is_object() => map.members()?,
            for_all => for_all.map(|action| ("*", action)).into_iter().collect(),
        };
        for (pattern, permission) in permissions {
            let action =
                if permission.is_object() { permission.text_at(&["*"])? } else { Some(permission.text()?) };
            rules.extend(action.map(|action| (pattern.to_owned(), action != "deny")));
        }
    }
    limits.tools.add(Some(format!("{server}_")), rules).map_err(|cause| root.error(cause))
}

pub(super) fn of_bundle(_: &mut Limits, root: Node, _: &str) -> Result<()> {
    let platforms = root.texts_at(&["compatibility", "platforms"])?;
    match platforms.filter(|platforms| !platforms.iter().any(|platform| platform == super::bundle::PLATFORM))
    {
        Some(platforms) => Err(root.error(format!("it runs only on {}", platforms.join(" and ")))),
        None => Ok(()),
    }
}
