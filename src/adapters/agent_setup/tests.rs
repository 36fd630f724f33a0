use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use clap::ValueEnum;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Provider::*, *};

struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
            fs::write(project.path(name), text).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Every entry with its inode, which a replacement changes.
    fn inodes(&self) -> BTreeMap<PathBuf, u64> {
        let (mut found, mut dirs) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(dir) = dirs.pop() {
            for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
                let metadata = entry.metadata().unwrap();
                found.insert(entry.path(), metadata.ino());
                dirs.extend(metadata.is_dir().then(|| entry.path()));
            }
        }
        found
    }

    /// Installs, checking that a dry run foretells it and that a second run does nothing.
    fn install(&self, provider: Provider) -> Vec<String> {
        let before = self.inodes();
        let foretold = install(provider, self.0.path(), true).unwrap();
        assert_eq!(self.inodes(), before);
        assert_eq!(install(provider, self.0.path(), false).unwrap(), foretold);

        let after = self.inodes();
        let again = install(provider, self.0.path(), false).unwrap();
        assert!(again.iter().all(|change| change.action == Action::Unchanged), "{again:?}");
        assert_eq!(self.inodes(), after);
        let line = |change: &Change| format!("{} {}", change.action, change.path.display());
        foretold.iter().map(line).collect()
    }

    /// The message for bad input, checking that nothing was written.
    fn invalid(&self, provider: Provider) -> String {
        let before = self.inodes();
        let result = install(provider, self.0.path(), false);
        assert_eq!(self.inodes(), before);
        match result {
            Err(Error::Invalid(message)) => message,
            other => panic!("{other:?}"),
        }
    }
}

fn marked() -> String {
    format!("<!-- weftlog:begin -->\n{INSTRUCTIONS}<!-- weftlog:end -->\n")
}

fn group() -> Value {
    json!({
        "matcher": "startup|resume|clear",
        "hooks": [{ "type": "command", "command": "weftlog desk greet" }],
    })
}

#[test]
fn each_provider_gets_its_files() {
    let grouped = || json!({ "hooks": { "SessionStart": [group()] } });
    let flat = |entry: Value| json!({ "version": 1, "hooks": { "sessionStart": [entry] } });
    let copilot = flat(json!({ "type": "command", "bash": "weftlog desk greet --hook copilot" }));
    let cursor = flat(json!({ "command": "weftlog desk greet --hook cursor" }));
    let always = "---\ndescription: The weftlog front desk\nalwaysApply: true\n---\n\n";
    for (provider, name, preamble, hook) in [
        (Openclaw, "AGENTS.md", "", None),
        (ClaudeCode, "CLAUDE.md", "", Some((".claude/settings.json", grouped()))),
        (Warp, "AGENTS.md", "", None),
        (
            Copilot,
            ".github/copilot-instructions.md",
            "",
            Some((".github/hooks/weftlog.json", copilot)),
        ),
        (Cursor, ".cursor/rules/weftlog.mdc", always, Some((".cursor/hooks.json", cursor))),
        (Windsurf, ".windsurf/rules/weftlog.md", "---\ntrigger: always_on\n---\n\n", None),
        (Opencode, "AGENTS.md", "", None),
        (Factory, "AGENTS.md", "", Some((".factory/settings.json", grouped()))),
        (Codex, "AGENTS.md", "", Some((".codex/hooks.json", grouped()))),
    ] {
        let project = Project::with(&[]);
        let names = [name].into_iter().chain(hook.as_ref().map(|(name, _)| *name));
        let expected: Vec<_> = names.map(|name| format!("created {name}")).collect();
        assert_eq!(project.install(provider), expected);
        assert_eq!(project.read(name), preamble.to_owned() + &marked());
        if let Some((name, document)) = hook {
            assert_eq!(project.read(name), format!("{document:#}\n"));
        }
    }
}

#[test]
fn no_file_in_force_is_hidden() {
    for (provider, names, expected) in [
        (ClaudeCode, &["AGENTS.md"][..], "created .claude/rules/weftlog.md"),
        (ClaudeCode, &["AGENTS.md", "CLAUDE.md"], "updated CLAUDE.md"),
        (ClaudeCode, &[".claude/CLAUDE.md"], "updated .claude/CLAUDE.md"),
        (Warp, &["AGENTS.md"], "updated AGENTS.md"),
        (Warp, &["AGENTS.md", "WARP.md"], "updated WARP.md"),
        (Opencode, &["CLAUDE.md"], "updated CLAUDE.md"),
        (Opencode, &["AGENTS.md", "CLAUDE.md"], "updated AGENTS.md"),
        (Codex, &["AGENTS.md", "AGENTS.override.md"], "updated AGENTS.override.md"),
        (Windsurf, &[".devin/rules/style.md"], "created .devin/rules/weftlog.md"),
    ] {
        let files: Vec<_> = names.iter().map(|name| (*name, "Mine.\n")).collect();
        assert_eq!(Project::with(&files).install(provider)[0], expected);
    }
    assert_eq!(
        Project::with(&[("AGENTS.override.md", "\n")]).install(Codex)[0],
        "created AGENTS.md"
    );

    let above = Project::with(&[("AGENTS.md", "Mine.\n"), ("app/main.rs", "")]);
    let changes = install(ClaudeCode, &above.path("app"), false).unwrap();
    assert_eq!(changes[0].path, Path::new(".claude/rules/weftlog.md"));
}

#[test]
fn a_new_agents_file_points_to_the_claude_file() {
    let project = Project::with(&[("CLAUDE.md", "Mine.\n")]);
    project.install(Codex);
    assert!(project.read("AGENTS.md").starts_with("Read `CLAUDE.md` too"));
    assert_eq!(project.read("CLAUDE.md"), "Mine.\n");
}

#[test]
fn factory_hooks_join_the_file_in_force_in_its_layout() {
    for name in [".factory/hooks.json", ".factory/hooks/hooks.json"] {
        let bare = Project::with(&[(name, r#"{"Stop": []}"#)]);
        assert_eq!(bare.install(Factory)[1], format!("updated {name}"));
        assert_eq!(bare.json(name), json!({ "Stop": [], "SessionStart": [group()] }));

        let wrapped = Project::with(&[(name, r#"{"hooks": {}}"#)]);
        wrapped.install(Factory);
        assert_eq!(wrapped.json(name), json!({ "hooks": { "SessionStart": [group()] } }));
    }
}

#[test]
fn what_the_user_has_is_kept() {
    let settings = |more: &str| {
        format!("\u{feff}{{\"z\": 1, \"hooks\": {{\"SessionStart\": [{{\"hooks\": []}}{more}]}}}}")
    };
    let old = "\u{feff}<!-- weftlog:begin -->\r\nOld.\r\n<!-- weftlog:end -->\r\nMine.";
    let project = Project::with(&[("CLAUDE.md", old), (".claude/settings.json", &settings(""))]);
    fs::set_permissions(project.path("CLAUDE.md"), PermissionsExt::from_mode(0o640)).unwrap();

    assert_eq!(project.install(ClaudeCode), ["updated CLAUDE.md", "updated .claude/settings.json"]);
    assert_eq!(
        project.read("CLAUDE.md"),
        format!("\u{feff}{}Mine.", marked().replace('\n', "\r\n"))
    );
    assert_eq!(project.read(".claude/settings.json"), settings(&format!(", {}", group())));
    assert_eq!(project.path("CLAUDE.md").metadata().unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_new_file_has_the_usual_permissions() {
    let project = Project::with(&[("usual", "")]);
    project.install(Warp);
    let mode = |name| project.path(name).metadata().unwrap().mode();
    assert_eq!(mode("AGENTS.md"), mode("usual"));
}

#[test]
fn an_adjusted_hook_is_left_alone() {
    let hooks =
        r#"{"hooks": {"sessionStart": [7, {"command": "bin/weftlog desk greet --hook cursor"}]}}"#;
    let project = Project::with(&[(".cursor/hooks.json", hooks)]);
    assert_eq!(project.install(Cursor)[1], "unchanged .cursor/hooks.json");
}

#[test]
fn links_are_followed() {
    for (files, change, head) in [
        (&[("AGENTS.md", "Mine.\n")][..], "updated AGENTS.md", "Mine.\n\n"),
        (&[], "created AGENTS.md", ""),
    ] {
        let project = Project::with(files);
        symlink("AGENTS.md", project.path("CLAUDE.md")).unwrap();
        assert_eq!(project.install(ClaudeCode)[0], change);
        assert!(project.path("CLAUDE.md").is_symlink());
        assert_eq!(project.read("AGENTS.md"), head.to_owned() + &marked());
        assert_eq!(project.install(Warp), ["unchanged AGENTS.md"]);
    }
}

#[test]
fn links_out_of_the_project_are_refused() {
    let outside = Project::with(&[("shared.md", "Mine.\n")]);
    let before = outside.inodes();
    for (link, target, name) in [
        ("CLAUDE.md", "shared.md", "CLAUDE.md"),
        ("CLAUDE.md", "missing.md", "CLAUDE.md"),
        (".claude", "", ".claude/settings.json"),
    ] {
        let project = Project::with(&[]);
        symlink(outside.path(target), project.path(link)).unwrap();
        assert_eq!(project.invalid(ClaudeCode), format!("{name}: links outside the project"));
    }
    assert_eq!(outside.inodes(), before);
}

#[test]
fn links_that_lead_nowhere_are_refused() {
    for target in ["AGENTS.md", "missing/../AGENTS.md", "."] {
        let project = Project::with(&[]);
        symlink(target, project.path("AGENTS.md")).unwrap();
        assert!(project.invalid(Codex).starts_with("AGENTS.md: "));
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let settings = ".claude/settings.json";
    for (name, text, message) in [
        (settings, "{\"a\": 1,}", ".claude/settings.json: trailing comma at line 1 column 9"),
        (settings, r#"{"hooks": []}"#, ".claude/settings.json: hooks is not an object"),
        (".claude", "", ".claude/settings.json: Not a directory"),
        ("CLAUDE.md", "<!-- weftlog:begin -->", "CLAUDE.md: line 1: <!-- weftlog:begin --> has no"),
        ("CLAUDE.md", "a\0b\0", "CLAUDE.md: not UTF-8 text"),
        ("CLAUDE.md/inner", "", "CLAUDE.md: not a regular file"),
    ] {
        let found = Project::with(&[(name, text)]).invalid(ClaudeCode);
        assert!(found.starts_with(message), "{found}");
    }
    let missing = install(Codex, &Project::with(&[]).path("missing"), false).unwrap_err();
    assert!(missing.to_string().ends_with("missing is not a directory"));
}

#[test]
fn the_greeting_is_wrapped_only_where_json_is_needed() {
    let greeting = "On \"main\".\nWelcome.";
    assert_eq!(hook_output(Copilot, greeting), r#"{"additionalContext":"On \"main\".\nWelcome."}"#);
    assert_eq!(hook_output(Cursor, greeting), r#"{"additional_context":"On \"main\".\nWelcome."}"#);
    assert_eq!(hook_output(ClaudeCode, greeting), greeting);
}

#[test]
fn names_are_spelled_alike_everywhere() {
    let names = "openclaw claude-code warp copilot cursor windsurf opencode factory codex";
    for name in names.split(' ') {
        assert_eq!(Provider::from_str(name, false).unwrap().to_string(), name);
    }
    let change = Change { path: "AGENTS.md".into(), action: Action::Created, unread_bytes: 0 };
    assert_eq!(json!(change), json!({ "path": "AGENTS.md", "action": "created" }));
}
