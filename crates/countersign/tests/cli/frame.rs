//! What all subcommands share: usage errors, the diagnostics, completions.

use crate::support::{CommandOutput, Sandbox};

#[test]
fn a_usage_error_exits_2_except_in_a_hook() {
    let sandbox = Sandbox::with_settings("");
    assert_eq!(sandbox.run(&["proxy", "--nonsense"]).code, Some(2));
    let hook = sandbox.run(&["hook", "--nonsense"]);
    assert_eq!((hook.code, hook.stdout.as_str()), (Some(1), ""));
    assert!(hook.stderr.contains("--nonsense"), "{hook:?}");
    assert!(sandbox.read_events("approval/asked").is_empty());
}

#[test]
fn completions_name_the_subcommands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let output = CommandOutput::capture(sandbox.command(&["completions", shell]), "");
        assert!(
            output.code == Some(0) && sandbox.redact(&output.stdout).contains("proxy"),
            "{output:?}"
        );
    }
}

#[test]
fn diagnostics_are_printed_only_on_request_and_are_masked() {
    let (sandbox, token) = (Sandbox::new(), format!("ghp_{}", "a1".repeat(18)));
    let run_check = |flags: &[&str], filter| {
        let mut command = sandbox.command(&[flags, &["check", "ls"]].concat());
        command.env("COUNTERSIGN_HOME", sandbox.root.join(&token)).env("COUNTERSIGN_LOG", filter);
        CommandOutput::capture(command, "")
    };
    let quiet = run_check(&[], "");
    assert_eq!((quiet.stderr.as_str(), run_check(&[], "error").stderr.as_str()), ("", ""));
    for output in [run_check(&["--verbose"], ""), run_check(&[], "countersign=debug")] {
        assert_eq!(output.stdout, quiet.stdout);
        assert!(
            output.stderr.contains("located the files") && !output.stderr.contains(&token),
            "{output:?}"
        );
    }
    assert_eq!(sandbox.run(&["--verbose", "hook", "--nonsense"]).code, Some(1));
}
