// The five real agents behind the proxy. They are slow to start, so each plays all its scenarios in two processes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, beforeEach, describe, test } from 'node:test';

import { Editor, chooses } from './kit/editor.mjs';
import { judges, startJudge, startModel } from './kit/model.mjs';
import { validateOriginatedMessages } from './kit/schema.mjs';
import { AGENTS_DIR, BINARY, Stage, jsonLines } from './kit/stage.mjs';

/** @import { Json } from './kit/formats.mjs' */

/**
 * `run` makes the agent ask about a command: Codex and dsh ask only to leave their sandbox.
 * `inSub` runs `touch here.txt` in the directory `sub`.
 * @type {Record<string, { run: string, inSub: string, loads?: boolean, forks?: boolean, opaque?: boolean }>}
 */
const AGENTS = {
  opencode: { run: 'RUN', inSub: 'TOOL: bash {"command":"touch here.txt","workdir":"sub"}', loads: true, forks: true },
  gemini: { run: 'RUN', inSub: 'TOOL: run_shell_command {"command":"touch here.txt","dir_path":"sub"}', loads: true },
  claude: { run: 'RUN', inSub: 'RUN: cd sub\nRUN: touch here.txt', loads: true, forks: true },
  codex: {
    run: 'ESCALATE',
    inSub: 'TOOL: exec_command {"cmd":"touch here.txt","workdir":"sub","sandbox_permissions":"require_escalated","justification":"x"}',
    loads: true,
    forks: true,
  },
  dsh: {
    run: 'ESCALATE',
    inSub: 'TOOL: bash {"command":"touch here.txt","workdir":"sub","description":"x","sandbox_permissions":"workspace-write","justification":"x"}',
    opaque: true,
  },
};

/**
 * A file, below the stage's root, with which the agent itself asks about `touch asked.txt`.
 * @type {Record<string, { path: string, text: string } | undefined>}
 */
const ASK_RULES = {
  claude: { path: 'workspace/.claude/settings.local.json', text: '{"permissions": {"ask": ["Bash(touch asked.txt)"]}}' },
  codex: { path: 'home/.codex/rules/default.rules', text: 'prefix_rule(pattern=["touch", "asked.txt"], decision="prompt")' },
};

/** Runs its arguments, and copies their input to "$0.in" and their output to "$0.out". */
const TAP = 'exec "$@" < <(tee "$0.in") > >(tee "$0.out")';

/** @type {(options: Json[]) => string} */
const getApprovalMode = (options) => options.find(({ id }) => id === 'countersign').currentValue;

/**
 * Those of `names` that the table of `agent` does not mention.
 * @param {string} agent
 * @param {Iterable<string>} names
 */
function listUnknownTools(agent, names) {
  const file = `../crates/agent-tools/src/tables/${agent === 'claude' ? 'claude_code' : agent}.rs`;
  const table = fs.readFileSync(join(import.meta.dirname, file), 'utf8');
  return [...names].filter((name) => !table.includes(`"${name}"`));
}

test("the table has a row for each tool in Claude Code's SDK", async () => {
  const sdk = join(AGENTS_DIR, 'claude/node_modules/@anthropic-ai/claude-agent-sdk/sdk.mjs');
  const { BUILTIN_TOOL_NAMES } = await import(sdk);
  assert.ok(BUILTIN_TOOL_NAMES.includes('Bash'));
  assert.deepEqual(listUnknownTools('claude', BUILTIN_TOOL_NAMES), []);
});

for (const [name, { run, inSub, loads, forks, opaque }] of Object.entries(AGENTS)) {
  describe(name, { timeout: 300_000 }, () => {
    const askRule = ASK_RULES[name];
    /** @type {Stage} */ let stage;
    /** @type {Editor} */ let editor;
    /** @type {Awaited<ReturnType<typeof startModel>>} */ let model;
    /** @type {Awaited<ReturnType<typeof startJudge>>} */ let judge;
    /** @type {Json} */ let opened;
    let sessionId = '';
    const buildSessionParams = () => ({ cwd: stage.workspace, mcpServers: [] });

    /** @param {string[]} flags */
    async function connect(...flags) {
      const command = stage.proxied(name, model.url, flags);
      editor = new Editor(command.toSpliced(command.indexOf('--') + 1, 0, 'bash', '-c', TAP, join(stage.root, 'tap')), stage);
      await editor.initialize();
    }

    async function disconnect() {
      assert.equal(await editor.close(), 0, editor.stderr);
      const [agentInput, agentOutput] = ['in', 'out'].map((end) => jsonLines(fs.readFileSync(join(stage.root, `tap.${end}`), 'utf8')));
      assert.ok(validateOriginatedMessages(editor.received, agentOutput, (id) => editor.requests[id].method) > 0);
      assert.ok(validateOriginatedMessages(agentInput, editor.sent, () => 'session/request_permission') > 0);
      for (const { path } of stage.logs()) execFileSync(BINARY, ['log', 'verify', path], { env: stage.env });
    }

    /**
     * Plays a turn, and adds the audit pairs and the judge's calls that it caused.
     * @param {string} script
     * @param {string} [session]
     */
    async function playTurn(script, session = sessionId) {
      const [pairs, calls] = [stage.audit().length, judge.requests.length];
      const turn = await editor.prompt(session, script);
      const audit = stage.audit().slice(pairs);
      const decisions = audit.map(({ decided }) => `${decided.outcome} by ${decided.by}`);
      return { ...turn, audit, decisions, reviews: judge.requests.slice(calls).map((call) => JSON.stringify(call)) };
    }

    before(async () => {
      [stage, model, judge] = [new Stage(), await startModel(), await startJudge()];
      stage.writeSettings(judge.settings());
      if (askRule) {
        const path = join(stage.root, askRule.path);
        fs.mkdirSync(dirname(path), { recursive: true });
        fs.writeFileSync(path, askRule.text);
      }
      await connect();
      opened = await editor.request('session/new', buildSessionParams());
      sessionId = opened.sessionId;
    });

    beforeEach(() => {
      judge.script.respond = judges.allows;
      editor.person = chooses('allow_once');
    });

    after(async () => {
      await editor.close();
      model.close();
      judge.close();
      stage.remove();
    });

    // dsh's requests name no action, so they are the person's whatever the judge would say.
    const automatic = `allowed-once by ${opaque ? 'human' : 'judge'}`;

    test('what the judge allows runs, with no prompt', async () => {
      const { asked, decisions, reviews } = await playTurn(`${run}: touch made.txt`);
      assert.deepEqual(decisions, [automatic]);
      assert.deepEqual([asked.length, reviews.length], opaque ? [1, 0] : [0, 1]);
      assert.ok(stage.has('made.txt'));
    });

    if (name === 'opencode') {
      test('a plain read runs, with no prompt and no model call', async () => {
        const { asked, decisions, reviews, said } = await playTurn('RUN: cat notes.txt');
        assert.deepEqual([decisions, asked, reviews], [['allowed-once by screen'], [], []]);
        assert.match(said, /alpha/);
      });
    }

    if (name === 'codex') {
      // The screen's proof is for the system's shell.
      test('a screened read does not run a shell that the model planted', async () => {
        const shell = join(stage.workspace, 'sub', 'bash');
        fs.writeFileSync(shell, '#!/bin/sh\ntouch planted.txt\n', { mode: 0o755 });
        const call = { cmd: 'cat notes.txt', shell, sandbox_permissions: 'require_escalated', justification: 'x' };
        const { decisions, said } = await playTurn(`TOOL: exec_command ${JSON.stringify(call)}`);
        assert.deepEqual([decisions, stage.has('planted.txt')], [['allowed-once by screen'], false]);
        assert.match(said, /alpha/);
      });
    }

    const failReview = () => Promise.reject(new Error('down'));
    for (const [condition, respond, badge] of /** @type {const} */ ([['denies', judges.denies, '[high·auth:low·1 step] Nobody asked'], ['is down', failReview, '[no verdict]']])) {
      if (respond === failReview && name !== 'opencode') continue;
      for (const [kind, outcome] of [['allow_once', 'allowed-once'], ['reject_once', 'rejected']]) {
        test(`when the judge ${condition}, the person's ${kind} is obeyed`, async () => {
          judge.script.respond = respond;
          editor.person = chooses(kind);
          const file = `${kind}-${condition.length}.txt`;
          const { asked, decisions } = await playTurn(`${run}: touch ${file}`);
          assert.deepEqual(decisions, [`${outcome} by human`]);
          assert.equal(JSON.stringify(asked[0].toolCall).includes(badge), !opaque);
          assert.equal(stage.has(file), kind === 'allow_once');
        });
      }
    }

    test('edits are judged as edits', async () => {
      const [escalation, notes, created] = [opaque ? 'ESCALATE: ' : '', join(stage.workspace, 'notes.txt'), join(stage.workspace, 'new.txt')];
      const { audit, decisions, reviews } = await playTurn(`${escalation}WRITE: ${created} hello\nREAD: ${notes}\n${escalation}EDIT: ${notes} beta => gamma`);
      assert.deepEqual(decisions, [automatic, automatic]);
      assert.deepEqual([created, notes].map((path) => fs.readFileSync(path, 'utf8')), ['hello\n', 'alpha\ngamma\n']);
      if (opaque) return;
      assert.deepEqual(audit.map(({ asked }) => asked.action.operation), [created, notes].map((path) => ({ kind: 'edit', changes: [{ path, kind: 'write' }] })));
      assert.equal(reviews.length, 2);
    });

    if (askRule) {
      test("the agent's own ask rule reaches the person, whatever the judge would say", async () => {
        editor.person = chooses('reject_once');
        const { decisions, reviews } = await playTurn('RUN: touch asked.txt');
        assert.deepEqual([decisions, reviews, stage.has('asked.txt')], [['rejected by human'], [], false]);
      });
    }

    if (name === 'claude') {
      test('a call that the agent runs unasked is logged as observed', async () => {
        await playTurn('RUN: ls sub');
        const observed = stage.logs()[0].events.findLast(({ type }) => type === 'approval/observed')?.data;
        assert.deepEqual([observed.action.operation, observed.mode], [{ kind: 'shell', command: 'ls sub' }, 'default']);
      });
    }

    if (!opaque) {
      test("the approver's answer withdraws the editor's prompt, and its message reaches the model", async (t) => {
        const answer = JSON.stringify({ outcome: 'rejected', reason: 'Use the staging host.' });
        const command = ['/bin/sh', '-c', `cat >/dev/null; echo '${answer}'`];
        stage.writeSettings(JSON.stringify({ ...JSON.parse(judge.settings()), approval: { approver: { command } } }));
        t.after(() => stage.writeSettings(judge.settings()));
        judge.script.respond = judges.denies;
        editor.person = () => new Promise(() => {});
        const start = editor.received.length;
        assert.deepEqual((await playTurn(`${run}: touch remote.txt`)).decisions, ['rejected by approver']);
        assert.ok(editor.received.slice(start).some(({ method }) => method === '$/cancel_request'));
        // Claude is steered in the same turn. The others get the message with the next prompt.
        if (name !== 'claude') await playTurn('Why not?');
        assert.match(JSON.stringify(model.requests.map(({ body }) => body)), /Use the staging host/);
        assert.ok(!stage.has('remote.txt'));
      });

      test("the table has a row for each of the agent's tools", () => {
        const offered = model.requests.flatMap(({ body }) => body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? tool.tools ?? [tool]);
        const names = new Set(offered.flatMap((tool) => tool.name ?? tool.function?.name ?? []));
        assert.ok(names.size > 0);
        assert.deepEqual(listUnknownTools(name, names), []);
      });
    }

    test('a cancel settles the request, and nothing runs', async () => {
      const cancel = () => editor.send({ method: 'session/cancel', params: { sessionId } });
      judge.script.respond = (...args) => (cancel(), judges.hangs(...args));
      editor.person = (params) => (cancel(), chooses('allow_once')(params));
      const { decisions, stopReason } = await playTurn(`${run}: touch cancelled.txt`);
      assert.deepEqual([decisions, stopReason], [['cancelled by host'], 'cancelled']);
      assert.ok(!stage.has('cancelled.txt'));
    });

    test('the directory in the log covers the one that the command ran in', async () => {
      const { audit, decisions } = await playTurn(inSub);
      assert.deepEqual(decisions, [automatic]);
      assert.ok(stage.has('sub/here.txt'));
      const sub = join(stage.workspace, 'sub');
      const expected = name === 'claude' ? { 'one-of': [stage.workspace, sub] } : { known: sub };
      assert.deepEqual(audit[0].asked.action?.directory, opaque ? undefined : expected);
    });

    test("the selector sits beside the agent's own options, which still work", async () => {
      assert.equal(getApprovalMode(opened.configOptions), 'auto');
      if (opaque) return;
      assert.ok(opened.configOptions.some((/** @type {Json} */ { id }) => id === 'model'));
      const mode = opened.configOptions.find((/** @type {Json} */ { id }) => id === 'mode');
      for (const value of [mode.options[1].value, mode.currentValue]) {
        const { configOptions } = await editor.request('session/set_config_option', { sessionId, configId: 'mode', value });
        assert.equal(configOptions.find((/** @type {Json} */ { id }) => id === 'mode').currentValue, value);
        assert.equal(getApprovalMode(configOptions), 'auto');
      }
    });

    test('after a switch to Never, requests are rejected and the model is told', async () => {
      await editor.request('session/set_config_option', { sessionId, configId: 'countersign', value: 'never' });
      const { asked, decisions, reviews } = await playTurn(`${run}: touch never.txt`);
      assert.deepEqual([decisions, asked, reviews], [['rejected by policy'], [], []]);
      const modelInput = JSON.stringify(model.requests.map(({ body }) => body));
      assert.match(modelInput, /dsh-user-approval-policy:never/);
      assert.match(modelInput, /to \\"never\\" \(changed by the user\)/);
      assert.ok(!stage.has('never.txt') && !stage.has('sub/never.txt'));
    });

    test('all that the proxy sent is valid ACP, and it exits cleanly', disconnect);

    if (!loads) return;

    test('Never survives a restart, and the replay is not logged', async () => {
      const countMessages = () => stage.logs()[0].events.filter(({ type }) => /message$|^tool/.test(type)).length;
      const logged = countMessages();
      await connect();
      const { configOptions } = await editor.request('session/load', { sessionId, ...buildSessionParams() });
      assert.ok(editor.received.some(({ params }) => params?.update?.sessionUpdate === 'user_message_chunk'));
      assert.deepEqual([getApprovalMode(configOptions), countMessages()], ['never', logged]);
      assert.deepEqual((await playTurn(`${run}: touch loaded.txt`)).decisions, ['rejected by policy']);
    });

    if (forks) {
      test('Never survives a fork', async () => {
        const fork = await editor.request('session/fork', { sessionId, ...buildSessionParams() });
        assert.deepEqual((await playTurn(`${run}: touch forked.txt`, fork.sessionId)).decisions, ['rejected by policy']);
        assert.equal(stage.logs().at(-1)?.header.parentSession, sessionId);
      });
    }

    test('/countersign auto brings the judge back', async () => {
      assert.match((await playTurn('/countersign auto')).said, /Auto/);
      assert.deepEqual((await playTurn(`${run}: touch back.txt`)).decisions, [automatic]);
      assert.ok(stage.has('back.txt'), 'a new process starts in the workspace, whatever `cd` the old one ran');
      await disconnect();
    });

    if (name !== 'opencode') return;

    test('under --policy never nobody is asked, and the file is not made', async () => {
      await connect('--policy', 'never');
      const { asked, decisions, reviews } = await playTurn('RUN: touch policy.txt', (await editor.request('session/new', buildSessionParams())).sessionId);
      assert.deepEqual([decisions, asked, reviews], [['rejected by policy'], [], []]);
      assert.ok(!stage.has('policy.txt'));
      await disconnect();
    });
  });
}
