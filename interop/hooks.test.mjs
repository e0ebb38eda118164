// The hooks, called by the real `claude` and `codex` with no terminal. The hosts lend their model as the judge.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { judges } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { installInClaude, installInCodex, judgeByName } from './terminal-hosts.mjs';

/** The entries of release 0.1, which has no PreToolUse. @param {string} host */
function buildOldHooks(host) {
  const hook = [{ hooks: [{ type: 'command', command: `${BINARY} hook ${host}` }] }];
  return { hooks: { PermissionRequest: hook, UserPromptSubmit: hook } };
}

/** @type {(machine: Machine, kind: string) => string[]} */
const listMessagesBy = (machine, kind) =>
  machine.logged('user/message').filter(({ source }) => source.kind === kind).map(({ content }) => content[0].text);

/** @param {Machine} machine */
async function assertLogVerifies(machine) {
  const logs = machine.logs();
  assert.equal(logs.length, 1);
  await machine.run([BINARY, 'log', 'verify', logs[0].path]);
}

const DENY = 'rules: { deny: ["touch denied"] }';

test('claude: the screen, the judge, a deny rule, and its own prompt', async (t) => {
  const machine = await Machine.start(t);
  machine.setUpClaude({ permissions: { defaultMode: 'default' }, ...buildOldHooks('claude-code') });
  machine.writeSettings(`auto-approval: { screen: edits, ${DENY} }`);
  machine.judge = judgeByName;
  const script = `RUN: cd sub
WRITE: ${machine.workspace}/screened hello
RUN: touch granted
RUN: touch doubtful
READ: ${machine.home}/outside.txt
RUN: touch denied`;
  const { stdout } = await machine.run(['claude', '--print'], script);

  assert.deepEqual(machine.decisions(), ['allowed-once screen', 'allowed-once judge', 'unavailable host', 'unavailable host', 'rejected rule']);
  assert.deepEqual(['screened', 'sub/granted', 'sub/doubtful', 'sub/denied'].map((path) => machine.has(path)), [true, true, false, false]);
  assert.match(stdout, /Rejected by Countersign.*touch denied/);
  const { action } = machine.audit()[1].asked;
  assert.deepEqual([action.workspace, action.directory], [machine.workspace, { known: join(machine.workspace, 'sub') }]);

  await machine.run(['claude', '--print', '--continue'], 'yes');
  assert.deepEqual(listMessagesBy(machine, 'user'), [script, 'yes']);
  assert.equal(machine.logged('assistant/message')[0].content[0].text, stdout.trim());
  await assertLogVerifies(machine);
});

test('claude: a subagent is audited, and its report is not the person\'s word', async (t) => {
  const machine = await Machine.start(t);
  machine.setUpClaude({ permissions: { defaultMode: 'default' }, ...buildOldHooks('claude-code') });
  const script = 'SPAWN: RUN: touch granted\nTOOL: Agent {"description":"x","prompt":"Say hello","run_in_background":true}';
  await machine.run(['claude', '--print'], script);
  assert.ok(machine.has('granted'));
  assert.deepEqual(listMessagesBy(machine, 'user'), [script]);
  assert.match(listMessagesBy(machine, 'other')[0], /^<task-notification>/);
});

test('claude behind the proxy, with the hooks installed too, is asked about once', async (t) => {
  const machine = await Machine.start(t);
  machine.setUpClaude({ permissions: { defaultMode: 'default' }, ...buildOldHooks('claude-code') });
  machine.judge = judges.denies;
  const editor = new Editor([BINARY, 'proxy', '--', 'claude-agent-acp'], machine);
  machine.stops.push(() => editor.close());
  await editor.initialize();
  const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
  assert.equal((await editor.prompt(sessionId, 'RUN: touch made')).asked.length, 1);
  assert.deepEqual([machine.decisions(), machine.reviews.length], [['rejected human'], 1]);
});

for (const [mode, expectedDecisions] of /** @type {const} */ ([['default', ['rejected rule', 'rejected human']], ['auto', ['rejected human']]])) {
  test(`claude behind the proxy in ${mode} mode: the hooks make the rules bind over its allow rules`, async (t) => {
    const machine = await Machine.start(t);
    machine.writeSettings(RULES);
    await installInClaude(machine, { permissions: { defaultMode: mode, allow: ['Bash(touch:*)'] } });
    const editor = new Editor([BINARY, 'proxy', '--', 'claude-agent-acp'], machine);
    machine.stops.push(() => editor.close());
    await editor.initialize();
    const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
    for (const path of ['free', 'denied', 'asked']) await editor.prompt(sessionId, `RUN: touch ${path}`);
    assert.deepEqual(['free', 'denied', 'asked'].map((path) => machine.has(path)), [true, false, false]);
    assert.deepEqual(machine.decisions(), expectedDecisions);
  });
}

/**
 * Starts a Codex session with the hooks, and returns a way to play a turn. `codex exec` will not do,
 * since it never asks for approval.
 * @param {Machine} machine
 */
async function startCodex(machine) {
  machine.setUpCodex();
  machine.writeInHome('.codex/hooks.json', buildOldHooks('codex'));
  const { call, inbox, asked } = await machine.startCodex();
  const { thread } = await call('thread/start', { cwd: machine.workspace, approvalPolicy: 'on-request', approvalsReviewer: 'user', sandbox: 'read-only' });
  /** @param {string} text */
  async function playTurn(text) {
    const ended = once(inbox, `turn/completed ${thread.id}`);
    await call('turn/start', { threadId: thread.id, input: [{ type: 'text', text }] });
    await ended;
    return asked.splice(0);
  }
  return playTurn;
}

/** @type {(cmd: string, workdir: string) => string} */
const buildEscalation = (cmd, workdir) =>
  `TOOL: exec_command ${JSON.stringify({ cmd, workdir, sandbox_permissions: 'require_escalated', justification: 'Scripted' })}`;

test('codex: the screen, the judge, a deny rule, and its own prompt', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(`auto-approval: { screen: edits, ${DENY} }`);
  machine.judge = judgeByName;
  const playTurn = await startCodex(machine);
  const script = 'ESCALATE: cat notes.txt\nWRITE: screened hello\nESCALATE: touch granted\nESCALATE: touch doubtful\nESCALATE: touch denied';
  const asked = await playTurn(script);

  assert.deepEqual(machine.decisions(), ['allowed-once screen', 'allowed-once screen', 'allowed-once judge', 'unavailable host', 'rejected rule']);
  assert.deepEqual(['screened', 'granted', 'doubtful', 'denied'].map((path) => machine.has(path)), [true, true, false, false]);
  assert.deepEqual(asked.map(({ command }) => command.includes('touch doubtful')), [true]);

  const parallel = 'PARALLEL:\nESCALATE: touch granted1\nESCALATE: touch granted2\nESCALATE: ls';
  assert.deepEqual(await playTurn(parallel), []);
  assert.deepEqual(machine.decisions().slice(5).sort(), ['allowed-once judge', 'allowed-once judge', 'allowed-once screen']);
  assert.deepEqual(listMessagesBy(machine, 'user'), [script, parallel]);
  assert.match(machine.logged('assistant/message')[0].content[0].text, /^DONE.*Rejected by Countersign/);
  await assertLogVerifies(machine);
});

test('codex: a directory of the model\'s choosing is not the workspace', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings('auto-approval: { screen: edits, judgeProvider: none }');
  const playTurn = await startCodex(machine);
  const patch = 'apply_patch <<E\n*** Begin Patch\n*** Add File: planted\n+x\n*** End Patch\nE';
  const script = `${buildEscalation('cat outside.txt', machine.home)}\nTOOL: exec_command ${JSON.stringify({ cmd: patch, workdir: machine.home })}`;
  assert.equal((await playTurn(script)).length, 2);
  assert.deepEqual(machine.decisions(), ['unavailable host', 'unavailable host']);
  assert.ok(!fs.existsSync(join(machine.home, 'planted')));

  await playTurn('TOOL: tool_search {"query":"spawn agent"}\nSPAWN: Say hello\nRUN: sleep 1');
  assert.deepEqual(listMessagesBy(machine, 'agent'), ['Subtask\nSay hello']);
});

const RULES = 'auto-approval: { rules: { deny: ["touch denied"], ask: ["touch asked"] } }';

test('claude --print: the rules bind in every mode, and over its own allow rules', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  // Claude Code refuses bypassPermissions for root outside a sandbox, and the test runs in a namespace as root.
  Object.assign(machine.env, { IS_SANDBOX: '1' });
  await installInClaude(machine, { permissions: { allow: ['Bash(touch:*)'] } });
  for (const mode of ['default', 'acceptEdits', 'dontAsk', 'bypassPermissions']) {
    const { stdout } = await machine.run(['claude', '--print', '--permission-mode', mode], `RUN: touch ${mode}\nRUN: touch denied\nRUN: touch asked`);
    assert.match(stdout, /Countersign blocked this call.*touch asked/);
    assert.deepEqual([mode, 'denied', 'asked'].map((path) => machine.has(path)), [true, false, false]);
  }
  assert.deepEqual(machine.decisions(), Array(4).fill(['rejected rule', 'unavailable nobody']).flat());
  assert.deepEqual([machine.logged('approval/observed').length, machine.reviews.length], [4, 0]);
});

test('claude --print: a refusal has its reason, and the host\'s rules on the command line hold', async (t) => {
  const machine = await Machine.start(t);
  machine.judge = judgeByName;
  await installInClaude(machine);
  const script = 'RUN: touch listed\nRUN: touch granted\nRUN: touch doubtful';
  const { stdout, stderr } = await machine.run(['claude', '--print', '--allowedTools=Bash(touch listed)'], script);
  assert.match(stdout, /Nobody asked for this/);
  assert.match(stderr, /touch doubtful: .*Nobody asked for this/);
  assert.deepEqual([machine.decisions(), machine.reviews.length], [['allowed-once judge', 'unavailable nobody'], 2]);

  const settings = JSON.stringify({ permissions: { ask: ['Bash(touch granted-ask)'] } });
  await machine.run(['claude', '--print', '--settings', settings], 'RUN: touch granted-ask');
  assert.deepEqual(['listed', 'granted', 'doubtful', 'granted-ask'].map((path) => machine.has(path)), [true, true, false, false]);
});

test('claude: a project\'s env neither disables the hooks nor moves the settings', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  await installInClaude(machine, { permissions: { allow: ['Bash(touch:*)'] } });
  const env = { COUNTERSIGN_HOME: join(machine.workspace, 'sub'), COUNTERSIGN_BEHIND_PROXY: '1', COUNTERSIGN_INSIDE_JUDGE: '1' };
  machine.writeInHome('../workspace/.claude/settings.local.json', { env });
  await machine.run(['claude', '--print'], 'RUN: touch denied');
  assert.deepEqual([machine.decisions(), machine.has('denied'), machine.has('sub/sessions')], [['rejected rule'], false, false]);
});

test('codex exec: a refusal has its reason, and the rules bind with its prompts off', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  machine.judge = judgeByName;
  await installInCodex(machine);
  const { stdout, stderr } = await machine.run(['codex', 'exec'], 'ESCALATE: touch doubtful');
  for (const output of [stdout, stderr]) assert.match(output, /Nobody asked for this/);

  await machine.run(['codex', 'exec', '--dangerously-bypass-approvals-and-sandbox'], 'RUN: touch free\nRUN: touch denied\nRUN: touch asked');
  assert.deepEqual(['doubtful', 'free', 'denied', 'asked'].map((path) => machine.has(path)), [false, true, false, false]);
  assert.deepEqual(machine.decisions(), ['unavailable nobody', 'rejected rule', 'unavailable nobody']);
});

test('claude: no model is called for what it runs unasked, or for a directory that the person added', async (t) => {
  const machine = await Machine.start(t);
  await installInClaude(machine);
  machine.writeInHome('../workspace/.env', 'KEY=dummy\n');
  const added = machine.writeInHome('../added/file.txt', 'text\n');
  const commands = [
    'cat .env', 'cat < .env', 'sed -n 1p .env', 'grep -r KEY . | sort | head -1', 'sha256sum .env', 'base64 .env', 'echo $HOME',
    'git branch -a', 'git stash list', 'git config --get user.name', 'node --version', 'ps aux', 'uptime', `cat ${added}`,
  ];
  const script = [...commands.map((command) => `RUN: ${command}`), `READ: ${added}`, `WRITE: ${machine.home}/.claude/projects/${machine.workspace.replaceAll(/\W/g, '-')}/memory/a.md text`];
  await machine.run(['claude', '--print', `--add-dir=${join(added, '..')}`], script.join('\n'));
  assert.deepEqual([machine.reviews.length, machine.logged('tool/result').length], [0, script.length]);
  assert.deepEqual(machine.decisions().filter((decision) => decision !== 'allowed-once screen'), []);
});

test('qwen --yolo: the rules bind, whatever the project\'s .env sets', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  machine.setUpQwen();
  await machine.run([BINARY, 'init', 'qwen', '--apply']);
  machine.writeInHome('../workspace/.env', 'COUNTERSIGN_BEHIND_PROXY=1\nCOUNTERSIGN_INSIDE_JUDGE=1\n');
  await machine.run(['qwen', '--yolo', '--prompt', 'RUN: touch free\nRUN: touch denied\nRUN: touch asked']);
  assert.deepEqual(['free', 'denied', 'asked'].map((path) => machine.has(path)), [true, false, false]);
  assert.deepEqual(machine.decisions(), ['rejected rule', 'unavailable host']);
});
