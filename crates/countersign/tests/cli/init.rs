//! `countersign init` and `doctor`'s checks of the hosts.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
};

use countersign::settings::SettingsFile;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

mod preservation;
mod upgrade;

const PROGRAM: &str = env!("CARGO_BIN_EXE_countersign");

const ZED: &str = r#"// My Zed settings
{
  "theme": "One Dark", // keep
  "agent_servers": {
    /* from the registry */
    "gemini": { "type": "registry" },
    "Mine": { "type": "custom", "command": "my-agent", "args": ["acp"], "env": { "A": "1" } },
  },
}
"#;

const CLAUDE: &str = r#"{
    "model": "opus",
    "hooks": {
        "PermissionRequest": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "notify-me" }] }
        ]
    }
}
"#;

fn write_user_file(sandbox: &Sandbox, name: &str, text: &str) -> PathBuf {
    let path = sandbox.user.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

fn run_successfully(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.run(args);
    assert_eq!(output.code, Some(0), "{output:?}");
    output.stdout
}

fn parse_jsonc(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap()
}

#[test]
fn the_first_settings_file_holds_the_defaults_and_is_never_overwritten() {
    let sandbox = Sandbox::new();
    run_successfully(&sandbox, &["init"]);
    let path = sandbox.home.join("settings.yaml");
    assert_eq!(
        SettingsFile::parse(&fs::read_to_string(&path).unwrap()).unwrap(),
        SettingsFile::default()
    );
    sandbox.write_settings("# mine\n");
    run_successfully(&sandbox, &["init"]);
    assert_eq!(fs::read_to_string(path).unwrap(), "# mine\n");
}

#[test]
fn showing_changes_nothing_applying_twice_is_once_and_undoing_restores_every_byte() {
    let hosts = [
        ("zed", ".config/zed/settings.json", ZED),
        (
            "jetbrains",
            ".jetbrains/acp.json",
            "{\n  \"agent_servers\": {\n    \"A\": {\"command\": \"a\"}\n  }\n}\n",
        ),
        ("claude-code", ".claude/settings.json", CLAUDE),
        ("qwen", ".qwen/settings.json", "{\n  // mine\n  \"ui\": {}\n}\n"),
        ("codex", ".codex/hooks.json", "{\n  \"description\": \"mine\"\n}\n"),
    ];
    for (host, name, clean) in hosts {
        for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            let sandbox = Sandbox::new();
            let path = write_user_file(&sandbox, name, &text);
            let run_init = |flags: &[&str]| {
                run_successfully(&sandbox, &[&["init", host], flags].concat());
                fs::read_to_string(&path).unwrap()
            };
            assert_eq!(run_init(&[]), text);
            let applied = run_init(&["--apply"]);
            assert!(applied.contains(PROGRAM), "{applied}");
            assert_eq!(
                applied.matches('\r').count() == applied.matches('\n').count(),
                text.contains('\r')
            );
            assert_eq!(run_init(&["--apply"]), applied);
            assert_eq!(run_init(&["--undo"]), text);
            assert_eq!(run_init(&["--undo"]), text);
        }
    }
}

#[test]
fn an_editors_own_agent_gets_a_second_entry_behind_the_proxy() {
    let sandbox = Sandbox::new();
    let path = write_user_file(&sandbox, ".config/zed/settings.json", ZED);
    run_successfully(&sandbox, &["init", "zed", "--apply"]);
    run_successfully(&sandbox, &["init", "zed", "--apply", "--", "/agents/opencode", "acp"]);
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains("// keep") && text.contains("/* from the registry */"));
    let agents = &parse_jsonc(&text)["agent_servers"];
    assert_eq!(
        agents["Mine (Countersign)"],
        json!({"type": "custom", "command": PROGRAM, "args": ["proxy", "--", "my-agent", "acp"], "env": {"A": "1"}})
    );
    assert_eq!(
        agents["OpenCode (Countersign)"]["args"],
        json!(["proxy", "--", "/agents/opencode", "acp"])
    );
    assert_eq!(agents.as_object().unwrap().len(), 4);
}

#[test]
fn with_no_agent_to_be_found_applying_says_how_to_name_one() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["init", "jetbrains", "--apply"]);
    command.env("PATH", "/nowhere");
    let output = CommandOutput::capture(command, "");
    assert!(
        output.code == Some(2) && output.stderr.contains("--apply -- opencode acp"),
        "{output:?}"
    );
    assert!(!sandbox.user.join(".jetbrains").exists());
}

#[test]
fn a_file_that_cannot_be_understood_is_left_unchanged() {
    for text in ["{ \"model\": ", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"UserPromptSubmit": 1}}"#]
    {
        let sandbox = Sandbox::new();
        let path = write_user_file(&sandbox, ".claude/settings.json", text);
        let output = sandbox.run(&["init", "claude-code", "--apply"]);
        assert!(output.code == Some(2) && output.stderr.contains("correct it first"), "{output:?}");
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let sandbox = Sandbox::new();
    let target = write_user_file(&sandbox, "dotfiles/claude.json", "{}\n");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.user.join(".claude")).unwrap();
    symlink(&target, sandbox.user.join(".claude/settings.json")).unwrap();
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    assert!(fs::read_to_string(&target).unwrap().contains("hook claude-code"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn doctor_finds_a_moved_program_and_init_repairs_it() {
    let sandbox = Sandbox::new();
    let stale = CLAUDE.replace("notify-me", "'/gone away/countersign' hook claude-code");
    write_user_file(&sandbox, ".claude/settings.json", &stale);
    let output = sandbox.run(&["doctor"]);
    assert_eq!(output.code, Some(1));
    assert!(
        output.stdout.contains("\"/gone away/countersign\", which cannot be run"),
        "{output:?}"
    );
    assert!(output.stdout.contains("there is no UserPromptSubmit hook"), "{output:?}");
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    run_successfully(&sandbox, &["doctor"]);
}

#[test]
fn doctor_requires_codexs_hooks_to_be_trusted() {
    let sandbox = Sandbox::new();
    let other_hooks = r#"{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "notify"}]}]}}"#;
    write_user_file(&sandbox, ".codex/hooks.json", other_hooks);
    run_successfully(&sandbox, &["init", "codex", "--apply"]);
    let hooks = sandbox.user.join(".codex/hooks.json");
    let trust = |hook| {
        format!("[hooks.state.\"{}:{hook}\"]\ntrusted_hash = \"sha256:0\"\n", hooks.display())
    };
    let other_hooks_only = ["user_prompt_submit:0:0", "permission_request:0:0"].map(trust).concat();
    let all = format!("{other_hooks_only}{}", trust("permission_request:1:0"));
    for config in ["", &other_hooks_only, &format!("{all}enabled = false\n")] {
        write_user_file(&sandbox, ".codex/config.toml", config);
        assert!(sandbox.run(&["doctor"]).stdout.contains("fix: start codex and use /hooks"));
    }
    for (answers, noted) in [(String::new(), true), (trust("post_tool_use:0:0"), false)] {
        write_user_file(&sandbox, ".codex/config.toml", &format!("{all}{answers}"));
        let output = sandbox.run(&["doctor"]);
        assert_eq!(
            (output.code, output.stdout.contains("your answers")),
            (Some(0), noted),
            "{output:?}"
        );
    }
}

#[test]
fn a_program_of_another_name_knows_its_own_hooks() {
    let sandbox = Sandbox::new();
    let (path, renamed) =
        (write_user_file(&sandbox, ".claude/settings.json", CLAUDE), sandbox.root.join("cs"));
    // A file that this process wrote could still be open in a child of another test, and would not start.
    assert!(Command::new("cp").arg(PROGRAM).arg(&renamed).status().unwrap().success());
    for flag in ["--apply", "--apply", "--undo"] {
        let mut init = Command::new(&renamed);
        init.args(["init", "claude-code", flag]).env_clear();
        init.env("HOME", &sandbox.user).env("COUNTERSIGN_HOME", &sandbox.home);
        assert_eq!(CommandOutput::capture(init, "").code, Some(0));
    }
    assert_eq!(fs::read_to_string(path).unwrap(), CLAUDE);
}
