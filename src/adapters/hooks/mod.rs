//! Coding agents' tool hooks: what each agent sends, and the settings that make it fail closed.

mod check;
mod payload;
mod settings;

pub(crate) use check::{check, refuse_a_second};
pub(crate) use payload::{HookEvent, SKIP_PROMPT, read};
pub(crate) use settings::{HookLine, install, uninstall};

/// The hook gives up this long after its `--wait`, whatever is stuck.
pub(crate) const DEADLINE_SECS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CodingAgent {
    ClaudeCode,
    Codex,
    Gemini,
}

impl CodingAgent {
    fn settings_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude/settings.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    fn event_before(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    fn events_after(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["PostToolUse", "PostToolUseFailure"],
            Self::Codex => &["PostToolUse"],
            Self::Gemini => &["AfterTool"],
        }
    }

    fn shell_tool(self) -> &'static str {
        if self == Self::Gemini { "run_shell_command" } else { "Bash" }
    }

    fn timeout_units_per_sec(self) -> u64 {
        if self == Self::Gemini { 1000 } else { 1 }
    }

    /// How long it gives a hook whose settings have no `timeout`.
    fn usual_timeout_secs(self) -> u64 {
        if self == Self::Gemini { 60 } else { 600 }
    }

    /// With [`DEADLINE_SECS`], this is within the usual timeout.
    pub(crate) fn usual_wait_secs(self) -> u32 {
        if self == Self::Gemini { 30 } else { 300 }
    }

    /// Whether a setting can make it block a call when the hook fails or times out.
    fn has_on_failure(self) -> bool {
        self != Self::Gemini
    }
}
