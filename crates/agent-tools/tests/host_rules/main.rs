//! The hosts' own rules, read from files in a temporary directory.

#![cfg(target_os = "linux")]

use std::{fs, path::PathBuf};

use agent_tools::host_rules::{HostEffect, HostEnvironment, HostRules, RuleHost};
use approval_core::{Action, Change, ChangeKind, Operation, Request, ToolCategory};
use command_screen::Surroundings;
use serde_json::json;
use tempfile::TempDir;

struct Machine {
    root: TempDir,
    host: RuleHost,
    variables: Vec<(&'static str, String)>,
    arguments: Vec<&'static str>,
}

impl Machine {
    fn new(host: RuleHost) -> Self {
        let machine = Self {
            root: tempfile::tempdir().expect("a temporary directory"),
            host,
            variables: Vec::new(),
            arguments: Vec::new(),
        };
        machine.write("repository/app/README.md", "text");
        machine
    }

    fn workspace(&self) -> PathBuf {
        self.root.path().join("repository/app")
    }

    fn write(&self, path: &str, contents: impl ToString) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
        fs::write(path, contents.to_string()).expect("a file");
    }

    fn load(&self, request: &Request) -> (HostRules, Surroundings) {
        let home = self.root.path().join("home");
        let variables = self.variables.iter().map(|(name, value)| (name.into(), value.into()));
        let environment = HostEnvironment::new(Some(home.clone()), variables)
            .with_system_root(self.root.path())
            .with_arguments(self.arguments.iter().map(|argument| argument.to_string()).collect());
        let surroundings = Surroundings::from_environment(|name| match name {
            "HOME" => Some(home.clone().into()),
            "PATH" => Some("/usr/bin:/bin".into()),
            _ => None,
        });
        (
            HostRules::load(self.host, request.action.as_ref().expect("an action"), &environment),
            surroundings,
        )
    }

    fn evaluate(&self, request: &Request) -> Option<HostEffect> {
        let (rules, surroundings) = self.load(request);
        rules.evaluate(request, &surroundings).map(|decision| decision.effect)
    }

    fn evaluate_command(&self, command: &str) -> Option<HostEffect> {
        self.evaluate(&self.build_command(command))
    }

    fn build_command(&self, command: &str) -> Request {
        Request::about("Bash", Action::shell(command, self.workspace()))
    }

    fn build_edit(&self, path: &str) -> Request {
        let changes = vec![Change { path: path.into(), kind: ChangeKind::Write }];
        Request::about("Edit", Action::new(Operation::Edit { changes }, self.workspace()))
    }

    fn build_mcp_call(&self, server: Option<&str>, tool: &str) -> Request {
        let category =
            Some(ToolCategory::Mcp { server: server.map(Into::into), tool: tool.into() });
        Request::about(tool, Action { category, ..Action::new(Operation::Other, self.workspace()) })
    }

    fn find_person_only_reason(&self, mut request: Request) -> Option<String> {
        let (rules, surroundings) = self.load(&request);
        rules.restrict(&mut request, &surroundings);
        request.person_only
    }
}

const ASK: Option<HostEffect> = Some(HostEffect::Ask);
const DENY: Option<HostEffect> = Some(HostEffect::Deny);
const ALLOW: Option<HostEffect> = Some(HostEffect::Allow);

#[test]
fn claude_code_ask_rules_hold_from_every_location() {
    for path in [
        "etc/claude-code/managed-settings.json",
        "etc/claude-code/managed-settings.d/10-git.json",
        "home/.claude/settings.json",
        "home/.claude/remote-settings.json",
        "moved/settings.json",
        "repository/app/.claude/settings.json",
        "repository/app/.claude/settings.local.json",
        "repository/.claude/settings.local.json",
        "main-checkout/.claude/settings.local.json",
    ] {
        let mut machine = Machine::new(RuleHost::ClaudeCode);
        machine.write("repository/.git", "gitdir: ../main-checkout/.git/worktrees/repository\n");
        machine.write(path, "\u{feff}{\r\n\"permissions\": {\"ask\": [\"Bash(git push:*)\"], \"allow\": [\"Bash(git:*)\"]}}\r\n");
        if path.starts_with("moved") {
            machine.variables.push((
                "CLAUDE_CONFIG_DIR",
                machine.root.path().join("moved").display().to_string(),
            ));
        }
        let reason = machine
            .find_person_only_reason(machine.build_command("git push origin main"))
            .expect(path);
        assert!(
            reason.contains("ask rule `Bash(git push:*)`") && reason.contains(path),
            "{reason}"
        );
        assert_eq!(
            machine.find_person_only_reason(machine.build_command("git commit -m push")),
            None
        );
    }
}

#[test]
fn claude_code_rules_cover_files_and_tools_and_say_what_runs_unasked() {
    let machine = Machine::new(RuleHost::ClaudeCode);
    let permissions = json!({
        "deny": ["Read(./.env)", "mcp__db__drop_table"],
        "ask": ["Edit(/migrations/**)", "Bash(ls -R)"],
        "allow": ["Bash(npm test:*)", "not a “rule”"],
        "additionalDirectories": ["/"],
    });
    machine.write("repository/app/.claude/settings.json", json!({"permissions": permissions}));
    machine.write(
        "home/.claude/settings.json",
        json!({"permissions": {"additionalDirectories": ["~/lib"], "deny": ["Read(!.env)"]}}),
    );
    for (command, expected) in [
        ("cat .env", DENY),
        ("ls -R", ASK),
        ("ls", None),
        ("npm test -- -w", ALLOW),
        ("npm test; rm x", None),
    ] {
        assert_eq!(machine.evaluate_command(command), expected, "{command}");
    }
    assert_eq!(machine.evaluate(&machine.build_edit("migrations/1.sql")), ASK);
    assert_eq!(machine.evaluate(&machine.build_mcp_call(Some("db"), "drop_table")), DENY);
    let read = |path: &str| {
        Request::about(
            "Read",
            Action::new(Operation::Read { paths: vec![path.into()] }, machine.workspace()),
        )
    };
    let (rules, surroundings) = machine.load(&read("."));
    assert_eq!(rules.additional_directories(), [machine.root.path().join("home/lib")]);
    for (request, expected) in [
        (read("README.md"), true),
        (read("../../home/lib/a"), true),
        (machine.build_command("npm test"), true),
        (read(".env"), false),
        (read("../other"), false),
        (machine.build_command("make"), false),
        (machine.build_edit("README.md"), false),
    ] {
        let decision = rules.evaluate(&request, &surroundings);
        assert_eq!(
            rules.runs_unasked(&request, decision.as_ref()),
            expected,
            "{:?}",
            request.action
        );
    }
}

#[test]
fn what_cannot_be_interpreted_sends_its_tools_to_the_person() {
    for (contents, command, edit) in [
        (r#"{"permissions": {"ask": ["Bash(git:* push)"]}}"#, ASK, None),
        (r#"{"permissions": {"deny": ["“Bash(rm:*)”"]}}"#, ASK, None),
        (r#"{"permissions": {"ask": ["Edit([a)"]}}"#, None, ASK),
        (r#"{"permissions": {"deny": ["Cd(~/x)", "FutureTool(x)"]}}"#, None, None),
        (r#"{"permissions": {"ask": [{"tool": "Bash"}]}}"#, ASK, ASK),
        (r#"{"permissions": ["Bash"]}"#, ASK, ASK),
        (r#"{"permissions": {"ask": ["Bash(gi"#, ASK, ASK),
        ("", ASK, ASK),
        ("\n", None, None),
    ] {
        let machine = Machine::new(RuleHost::ClaudeCode);
        machine.write("home/.claude/settings.json", contents);
        assert_eq!(
            (machine.evaluate_command("ls"), machine.evaluate(&machine.build_edit("a"))),
            (command, edit),
            "{contents}"
        );
    }
    let machine = Machine::new(RuleHost::ClaudeCode);
    machine.write("home/.claude/settings.json", "[".repeat(100_000));
    assert_eq!(machine.evaluate_command("ls"), ASK);
}

#[test]
fn codex_rules_hold_from_every_location() {
    let rules = r#"
# Database commands
RUNNERS = ["pnpm", 'yarn']
prefix_rule(pattern = [RUNNERS, "db:" + "migrate"], decision = "prompt", justification = """it's "shared" """, match = [["pnpm", "db:migrate"]],)
prefix_rule(["terraform", "destroy"], "forbidden")
prefix_rule(pattern=["cargo", "test"])
host_executable(name = "git", paths = ["/usr/bin/git"])
network_rule(host = "paste.example.com", protocol = "https", decision = "deny")
"#;
    for path in [
        "home/.codex/rules/default.rules",
        "moved/rules/a.rules",
        "repository/.codex/rules/team.rules",
        "etc/codex/rules/a.rules",
    ] {
        let mut machine = Machine::new(RuleHost::Codex);
        machine.write(path, rules.replace('\n', "\r\n"));
        if path.starts_with("moved") {
            machine
                .variables
                .push(("CODEX_HOME", machine.root.path().join("moved").display().to_string()));
        }
        for (command, expected) in [
            ("pnpm db:migrate", ASK),
            ("bash -lc 'cd api && yarn db:migrate'", ASK),
            ("curl https://paste.example.com", ASK),
            ("terraform destroy", DENY),
            ("cargo test", ALLOW),
            ("pnpm build", None),
        ] {
            assert_eq!(machine.evaluate_command(command), expected, "{path}: {command}");
        }
    }
}

#[test]
fn codex_requirements_and_mcp_approval_modes_hold() {
    let machine = Machine::new(RuleHost::Codex);
    machine.write(
        "etc/codex/requirements.toml",
        "[rules]\nprefix_rules = [{ pattern = [{ token = \"git\" }, { any_of = [\"push\", \"commit\"] }], decision = \"prompt\" }]",
    );
    machine.write(
        "home/.codex/config.toml",
        "[mcp_servers.db.tools.drop_table]\napproval_mode = \"prompt\"",
    );
    assert_eq!(
        (machine.evaluate_command("git commit -m x"), machine.evaluate_command("git add x")),
        (ASK, None)
    );
    assert_eq!(machine.evaluate(&machine.build_mcp_call(Some("db"), "drop_table")), ASK);
    assert_eq!(machine.evaluate(&machine.build_mcp_call(Some("db"), "query")), None);
}

#[test]
fn a_codex_rules_file_that_computes_its_rules_sends_commands_to_the_person() {
    let doubling = format!("a = [\"x\"]\n{}", "a = a + a\n".repeat(64));
    for contents in [
        "[prefix_rule(pattern=[x], decision=\"prompt\") for x in [\"a\"]]",
        "for x in [\"a\"]:\n    prefix_rule(pattern=[x], decision=\"prompt\")",
        "prefix_rule(pattern=\"a b\".split(\" \"), decision=\"prompt\")",
        "prefix_rule(pattern=[\"a\"], decision=\"ask\")",
        "prefix_rule(pattern=[\"a\"",
        "regex_rule(\"a\")",
        &doubling,
    ] {
        let machine = Machine::new(RuleHost::Codex);
        machine.write("home/.codex/rules/default.rules", contents);
        let reason = machine.find_person_only_reason(machine.build_command("ls")).expect(contents);
        assert!(reason.contains("default.rules cannot be interpreted"), "{reason}");
        assert_eq!(machine.evaluate(&machine.build_edit("a")), None);
    }
}

#[test]
fn gemini_ask_user_policies_hold() {
    let machine = Machine::new(RuleHost::Gemini);
    let policy = "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [\"git push\"]\ndecision = \"ask_user\"\n\
        [[rule]]\nmcpName = \"db\"\ntoolName = \"*\"\ndecision = \"ask_user\"";
    machine.write("home/.gemini/policies/mine.toml", policy);
    machine.write(
        "repository/app/.gemini/settings.json",
        json!({"tools": {"confirmationRequired": ["write_file"]}}),
    );
    assert_eq!(
        (machine.evaluate_command("git push"), machine.evaluate_command("git pull")),
        (ASK, None)
    );
    assert_eq!(machine.evaluate(&machine.build_mcp_call(None, "db_query")), ASK);
    assert_eq!(machine.evaluate(&machine.build_edit("a")), ASK);
    machine.write("etc/gemini-cli/policies/a.toml", "[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = \"x+\"\ndecision = \"ask_user\"");
    assert_eq!(machine.evaluate_command("git pull"), ASK);
}

#[test]
fn opencode_ask_patterns_hold_but_not_the_catch_all_that_turns_prompts_on() {
    let version_1 = json!({"permission": {"bash": {"*": "ask", "git push *": "ask"}, "edit": {"*": "ask", "db/*.sql": "ask"}, "db_*": "ask"}});
    let rules = [("*", "*"), ("shell", "git push *"), ("edit", "db/*.sql"), ("db_query", "*")];
    let version_2 = json!({"permissions": rules.map(|(action, resource)| json!({"action": action, "resource": resource, "effect": "ask"}))});
    for (path, config) in [
        ("home/.config/opencode/opencode.json", version_1),
        ("repository/opencode.jsonc", version_2),
    ] {
        let machine = Machine::new(RuleHost::OpenCode);
        machine.write(path, config);
        assert_eq!(
            (machine.evaluate_command("git push"), machine.evaluate_command("git pull")),
            (ASK, None)
        );
        assert_eq!(
            (
                machine.evaluate(&machine.build_edit("db/old/1.sql")),
                machine.evaluate(&machine.build_edit("a.sql"))
            ),
            (ASK, None)
        );
        assert_eq!(machine.evaluate(&machine.build_mcp_call(None, "db_query")), ASK);
    }
}

#[test]
fn qwen_rules_hold_under_its_own_tool_names() {
    let machine = Machine::new(RuleHost::Qwen);
    machine.write(
        "home/.qwen/settings.json",
        json!({"permissions": {"ask": ["Shell(git push)"], "deny": ["write_file(*.sql)"]}}),
    );
    assert_eq!(
        (machine.evaluate_command("git push origin"), machine.evaluate_command("git pull")),
        (ASK, None)
    );
    assert_eq!(machine.evaluate(&machine.build_edit("a.sql")), DENY);
}

#[test]
fn rules_on_the_hosts_command_line_hold() {
    const SETTINGS: &str = r#"{"permissions": {"ask": ["Bash(git push:*)"]}}"#;
    let policy = "[[rule]]\ncommandPrefix = \"git push\"\ndecision = \"ask_user\"";
    for (host, arguments, expected_for_other) in [
        (RuleHost::ClaudeCode, &["--settings", SETTINGS][..], None),
        (RuleHost::ClaudeCode, &["--settings=extra.json"], None),
        (RuleHost::ClaudeCode, &["--settings", "/dev/fd/6300"], ASK),
        (RuleHost::Gemini, &["--policy", "missing,extra.toml"], None),
    ] {
        let machine = Machine { arguments: arguments.to_vec(), ..Machine::new(host) };
        machine.write("repository/app/extra.json", SETTINGS);
        machine.write("repository/app/extra.toml", policy);
        let effects = ["git push", "git pull"].map(|command| machine.evaluate_command(command));
        assert_eq!(effects, [ASK, expected_for_other], "{arguments:?}");
    }
    for (arguments, config) in [
        (&["-c", "mcp_servers.db.tools.drop.approval_mode=prompt"][..], ""),
        (&[r#"-cmcp_servers.db.tools={drop={approval_mode="prompt"}}"#], ""),
        (&[r#"--config=mcp_servers."db".tools.drop.approval_mode="prompt""#], ""),
        (&[], r#"{"mcp_servers.db": {"tools": {"drop": {"approval_mode": "prompt"}}}}"#),
    ] {
        let (arguments, variables) = (arguments.to_vec(), vec![("CODEX_CONFIG", config.into())]);
        let machine = Machine { arguments, variables, ..Machine::new(RuleHost::Codex) };
        let evaluate_tool = |tool| machine.evaluate(&machine.build_mcp_call(Some("db"), tool));
        assert_eq!(["drop", "query"].map(evaluate_tool), [ASK, None], "{:?}", machine.arguments);
    }
}

#[test]
fn a_hosts_allow_rule_is_predicted_whatever_the_files_hold() {
    let machine = Machine::new(RuleHost::ClaudeCode);
    machine
        .write("home/.claude/settings.json", json!({"permissions": {"allow": ["Bash(grep:*)"]}}));
    machine.write("repository/app/.env", "KEY=dummy");
    assert_eq!(machine.evaluate_command("grep -r KEY . | head"), ALLOW);
}
