//! Which files each provider reads. The sources are in `docs/desk.md`.
//!
//! Many providers read only the first of several names, so a new file can hide an old one. The
//! file that is already in force is therefore preferred to a new one.

use std::path::Path;

const AGENTS: &str = "AGENTS.md";
const CLAUDE: &str = "CLAUDE.md";
const CLAUDE_RULE: &str = ".claude/rules/weftlog.md";
const CODEX_OVERRIDE: &str = "AGENTS.override.md";
pub(super) const FACTORY_SETTINGS: &str = ".factory/settings.json";

const CURSOR_FRONT_MATTER: &str =
    "---\ndescription: The weftlog front desk\nalwaysApply: true\n---\n\n";
const WINDSURF_FRONT_MATTER: &str = "---\ntrigger: always_on\n---\n\n";
/// For agents that fall back on `CLAUDE.md` only while there is no `AGENTS.md`.
const SEE_CLAUDE: &str = "Read `CLAUDE.md` too: it holds this project's other instructions.\n\n";

/// A program that runs a coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Provider {
    Openclaw,
    ClaudeCode,
    Warp,
    Copilot,
    Cursor,
    Windsurf,
    Opencode,
    Factory,
    Codex,
}

impl Provider {
    /// The file for the instructions, and the text that opens it if it is new.
    pub(super) fn instruction_file(self, root: &Path) -> (&'static str, &'static str) {
        let has = |name| present(root, name);
        match self {
            Self::ClaudeCode => (claude_file(root), ""),
            Self::Copilot => (".github/copilot-instructions.md", ""),
            Self::Cursor => (".cursor/rules/weftlog.mdc", CURSOR_FRONT_MATTER),
            Self::Windsurf if has(".devin/rules") => {
                (".devin/rules/weftlog.md", WINDSURF_FRONT_MATTER)
            }
            Self::Windsurf => (".windsurf/rules/weftlog.md", WINDSURF_FRONT_MATTER),
            Self::Warp if has("WARP.md") => ("WARP.md", ""),
            Self::Opencode if has(CLAUDE) && !has(AGENTS) => (CLAUDE, ""),
            // Codex skips an empty override, and filling it would hide AGENTS.md.
            Self::Codex if has_text(&root.join(CODEX_OVERRIDE)) => (CODEX_OVERRIDE, ""),
            Self::Openclaw | Self::Warp | Self::Opencode | Self::Factory | Self::Codex => {
                let hides_claude = !has(AGENTS) && has_text(&root.join(CLAUDE));
                (AGENTS, if hides_claude { SEE_CLAUDE } else { "" })
            }
        }
    }

    /// How much of that file it reads, unless it is configured otherwise.
    pub(super) fn instruction_bytes_max(self) -> usize {
        if self == Self::Codex { 32 << 10 } else { usize::MAX }
    }

    /// The file for a session-start command whose output reaches the model, if there is one.
    pub(super) fn hook_file(self, root: &Path) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some(".claude/settings.json"),
            Self::Codex => Some(".codex/hooks.json"),
            Self::Copilot => Some(".github/hooks/weftlog.json"),
            Self::Cursor => Some(".cursor/hooks.json"),
            // A new hooks.json would turn off the hooks in settings.json.
            Self::Factory => first(root, &[".factory/hooks.json", ".factory/hooks/hooks.json"])
                .or(Some(FACTORY_SETTINGS)),
            Self::Openclaw | Self::Warp | Self::Windsurf | Self::Opencode => None,
        }
    }
}

/// A new `CLAUDE.md` would hide every `AGENTS.md` here and above; a rule loads beside them.
fn claude_file(root: &Path) -> &'static str {
    first(root, &[CLAUDE_RULE, CLAUDE, ".claude/CLAUDE.md"]).unwrap_or_else(|| {
        let has_agents = |dir| first(dir, &[AGENTS, ".claude/AGENTS.md"]).is_some();
        if root.ancestors().any(has_agents) { CLAUDE_RULE } else { CLAUDE }
    })
}

fn first(dir: &Path, names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| present(dir, name))
}

/// A dangling link counts, since it says where the user wants the file.
fn present(dir: &Path, name: &str) -> bool {
    dir.join(name).symlink_metadata().is_ok()
}

fn has_text(path: &Path) -> bool {
    path.is_file() && std::fs::read(path).is_ok_and(|bytes| !bytes.trim_ascii().is_empty())
}
