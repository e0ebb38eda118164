# Countersign's settings. A save applies at once, with no restart.
# Every value below is the default, and every section may be left out.

approval:
  # ask: consult the rules, the screen, the judge and then you.
  # never: reject whatever needs approval, and ask nobody.
  policy: ask
  # approver: { command: ["/usr/local/bin/ask-on-call"] }
  # notify: { desktop: true }

auto-approval:
  # The master switch. When false, only you can approve; deny rules still apply.
  enabled: true

  # What is approved with no model call: off, reads (provably read-only inside
  # the workspace), or edits (those, and file edits inside the workspace).
  screen: reads

  # Who judges the rest: session (the agent's own model, with its own login),
  # none, a name under `providers`, or a built-in provider.
  judgeProvider: session
  # judgeModel: some-model

  # The timeout of one review, and its maximum number of model calls.
  timeoutMs: 90000
  maxSteps: 4

  # When true, review and record, but always ask you.
  shadow: false

  # When true, one review can cover the routine requests that follow it.
  precedents: true

  # Each rule is the first words of a command, or is in Claude Code's syntax.
  # The strictest match wins.
  rules:
    allow: []  # such as "cargo test"
    ask: []    # such as "git push"
    deny: []   # such as "terraform destroy"

# projects:
#   "~/work/shop":
#     readableDirectories: ["~/work/shared-lib"]
#     auto-approval: { rules: { allow: ["git push"] } }

# team: { url: "https://countersign.example.com", tokenEnv: COUNTERSIGN_TEAM_TOKEN }

# providers:
#   local:
#     api: openai
#     baseUrl: http://127.0.0.1:8080/v1
#     apiKeyEnv: LOCAL_KEY
