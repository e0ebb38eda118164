//! Auto / Ask / Never, and what the model is told of it.

use approval_core::{ApprovalPolicy, prompt::section};
use serde_json::{Value, json};

use super::harness::*;

/// Each option as `ID=VALUE`.
pub fn list_option_values(holder: &Value) -> Vec<String> {
    let pair = |option: &Value| {
        format!("{}={}", option["id"].as_str().unwrap(), option["currentValue"].as_str().unwrap())
    };
    holder["configOptions"].as_array().unwrap().iter().map(pair).collect()
}

/// What a prompt gains on its way to the agent.
fn list_prompt_additions(harness: &TestHarness, text: &str) -> Vec<String> {
    let prompt =
        harness.send_prompt("s", text).parse_agent_messages()[0]["params"]["prompt"].take();
    harness.end_turn("s");
    prompt.as_array().unwrap()[1..]
        .iter()
        .map(|block| block["text"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_selector_stays_beside_the_agents_options() {
    let harness = TestHarness::uninitialized();
    let model = |value| json!([{ "id": "model", "currentValue": value, "unknown": 1 }]);
    let opened = harness.exchange_messages(
        "session/new",
        json!({ "cwd": "/w" }),
        json!({ "sessionId": "s", "configOptions": model("a") }),
    );
    assert_eq!(
        (list_option_values(&opened), &opened["configOptions"][0]),
        (vec!["model=a".into(), "countersign=auto".into()], &model("a")[0])
    );

    let output = harness.send_from_agent(build_update(
        "s",
        json!({ "sessionUpdate": "config_option_update", "configOptions": model("b") }),
    ));
    assert_eq!(
        list_option_values(&output.parse_client_messages()[0]["params"]["update"]),
        ["model=b", "countersign=auto"]
    );
    let output = harness.select_mode("s", "ask");
    assert_eq!(
        (list_option_values(&output.parse_client_messages()[0]["result"]), output.agent),
        (vec!["model=b".into(), "countersign=ask".into()], String::new())
    );
    let set = json!({ "sessionId": "s", "configId": "model", "value": "c" });
    assert_eq!(
        list_option_values(&harness.exchange_messages(
            "session/set_config_option",
            set,
            json!({ "configOptions": model("c") })
        )),
        ["model=c", "countersign=ask"]
    );
    assert_eq!(harness.environment.models.lock().last().unwrap(), "c");

    for refused in [harness.select_mode("s", "always"), harness.select_mode("other", "auto")] {
        assert_eq!(refused.parse_client_messages()[0]["error"]["code"], -32602);
    }
}

#[test]
fn modes_and_models_become_options_that_work() {
    let harness = TestHarness::uninitialized();
    let modes = json!({ "availableModes": [{ "id": "default", "name": "D" }, { "id": "plan", "name": "P" }], "currentModeId": "default" });
    let result = json!({ "sessionId": "s", "modes": modes, "models": { "availableModels": [], "currentModelId": "m" } });
    let opened = harness.exchange_messages("session/new", json!({ "cwd": "/w" }), result);
    assert_eq!(
        (list_option_values(&opened).join(" ").as_str(), &opened["modes"]),
        ("mode=default model=m countersign=auto", &modes)
    );

    let set = |id, value| {
        build_request(
            7,
            "session/set_config_option",
            json!({ "sessionId": "s", "configId": id, "value": value }),
        )
    };
    assert_eq!(
        harness.send_from_client(set("mode", "plan")).parse_agent_messages(),
        [build_request(7, "session/set_mode", json!({ "sessionId": "s", "modeId": "plan" }))]
    );
    assert_eq!(
        list_option_values(
            &harness.send_from_agent(build_response(7, json!(null))).parse_client_messages()[0]["result"]
        )[0],
        "mode=plan"
    );
    assert_eq!(
        harness.send_from_client(set("model", "n")).parse_agent_messages()[0]["method"],
        "session/set_model"
    );
    harness.send_from_agent(json!({ "id": 7, "error": { "code": 1, "message": "no" } }));

    let output = harness.send_from_agent(build_update(
        "s",
        json!({ "sessionUpdate": "current_mode_update", "currentModeId": "default" }),
    ));
    assert_eq!(
        list_option_values(&output.parse_client_messages()[1]["params"]["update"]),
        ["mode=default", "model=m", "countersign=auto"]
    );
}

#[test]
fn geminis_mode_follows_its_words_only_after_an_approved_switch() {
    let harness = TestHarness::uninitialized().initialize_as("gemini-cli");
    harness.exchange_messages(
        "session/new",
        json!({ "cwd": "/w" }),
        json!({ "sessionId": "s", "modes": { "currentModeId": "plan" } }),
    );
    let words = build_update(
        "s",
        json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": "[MODE_UPDATE] default" } }),
    );
    assert_eq!(harness.send_from_agent(&words).parse_client_messages().len(), 1);
    harness.send_from_agent(build_permission_request(
        0,
        "s",
        json!({ "toolCallId": "exit_plan_mode__1", "kind": "other" }),
    ));
    harness.send_from_client(build_choice(0, "once"));
    assert_eq!(
        list_option_values(
            &harness.send_from_agent(&words).parse_client_messages()[1]["params"]["update"]
        )[0],
        "mode=default"
    );
}

#[test]
fn the_slash_command_does_the_same_and_never_reaches_the_agent() {
    let harness = TestHarness::new();
    harness.end_turn("s");
    let output = harness.send_from_agent(build_update(
        "s",
        json!({ "sessionUpdate": "available_commands_update", "availableCommands": [] }),
    ));
    assert_eq!(
        output.parse_client_messages()[0]["params"]["update"]["availableCommands"][0]["name"],
        "countersign"
    );
    for (text, says) in [
        ("/countersign", "**Auto**"),
        (" /countersign  NEVER\n", "**Never**"),
        ("/countersign off", "Nothing was changed"),
        ("/countersign status", "**Never**"),
    ] {
        let output = harness.send_prompt("s", text);
        assert!(output.agent.is_empty() && output.client.contains(says), "{output:?}");
        assert_eq!(
            output.parse_client_messages().pop().unwrap(),
            build_response("s", json!({ "stopReason": "end_turn" }))
        );
    }
    // The agent's own words switch nothing.
    harness.send_from_agent(build_update("s", json!({ "sessionUpdate": "user_message_chunk", "content": { "type": "text", "text": "/countersign auto" } })));
    assert_eq!(harness.send_from_agent(build_shell_request(0, "s")).list_answers(), ["no"]);
}

#[test]
fn switching_during_a_review_takes_effect_at_once() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    harness.send_from_agent(build_shell_request(0, "s"));
    assert!(harness.select_mode("s", "ask").asks_person());
    let output = harness.select_mode("s", "never");
    assert!(output.list_answers() == ["no"] && output.client.contains("$/cancel_request"));
    assert_eq!(harness.send_from_client(build_choice(0, "once")).agent, "");
    assert_eq!(harness.list_decisions("s"), ["rejected by policy"]);
}

#[test]
fn a_refusal_is_never_reject_always() {
    let harness = TestHarness::new();
    harness.select_mode("s", "never");
    let mut request = build_shell_request(0, "s");
    request["params"]["options"]
        .as_array_mut()
        .unwrap()
        .retain(|option| option["kind"] != "reject_once");
    assert_eq!(harness.send_from_agent(request).list_answers(), ["cancelled"]);
}

#[test]
fn the_hosts_switch_is_above_the_selector() {
    let harness = TestHarness::new();
    *harness.environment.auto_off.lock() = Some("It is off in the settings.".into());
    assert_eq!(
        list_option_values(
            &harness.send_prompt("s", "Go on.").parse_client_messages()[0]["params"]["update"]
        ),
        ["countersign=ask"]
    );
    assert_eq!(
        list_option_values(&harness.select_mode("s", "auto").parse_client_messages()[0]["result"]),
        ["countersign=ask"]
    );
    assert!(harness.send_from_agent(build_shell_request(0, "s")).asks_person());
    assert!(
        harness
            .send_prompt("s", "/countersign status")
            .client
            .contains("It is off in the settings.")
    );
}

#[test]
fn the_model_gets_the_section_under_never_and_one_notice_after_a_switch() {
    let never = section(ApprovalPolicy::Never);
    let notice = |old, new, cause| {
        format!("The approval policy changed from \"{old}\" to \"{new}\" (changed by the {cause}).")
    };
    let harness = TestHarness::uninitialized();
    harness.open_session("session/new", "s");
    assert!(list_prompt_additions(&harness, "a").is_empty());
    for value in ["never", "ask"] {
        harness.select_mode("s", value);
    }
    assert!(list_prompt_additions(&harness, "b").is_empty());
    harness.select_mode("s", "never");
    assert!(list_prompt_additions(&harness, "/compact").is_empty());
    assert_eq!(
        list_prompt_additions(&harness, "/w/c is broken"),
        [&notice("ask", "never", "user"), never]
    );
    assert_eq!(list_prompt_additions(&harness, "d"), [never]);
    harness.select_mode("s", "auto");
    assert_eq!(list_prompt_additions(&harness, "e"), [notice("never", "ask", "user")]);
    assert!(list_prompt_additions(&harness, "f").is_empty());

    let harness = harness.restart(ApprovalPolicy::Never);
    harness.open_session("session/new", "s");
    assert_eq!(list_prompt_additions(&harness, "a"), [never]);
    let harness = harness.restart(ApprovalPolicy::Ask);
    harness.open_session("session/load", "s");
    assert_eq!(list_prompt_additions(&harness, "b"), [notice("never", "ask", "operator/config")]);
}
