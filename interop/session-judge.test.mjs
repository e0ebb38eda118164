// The proof behind each agent's session judge: under a user configuration that allows everything and has
// hooks, MCP servers and instructions, the judge gets none of them, and a tool call gets nothing done.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { formatAt } from './kit/formats.mjs';
import { judges, startModel } from './kit/model.mjs';
import { AGENTS_DIR, BINARY } from './kit/stage.mjs';
import { waitUntil } from './kit/terminal.mjs';

/**
 * @import { Call } from './kit/formats.mjs'
 * @typedef {object} Agent
 * @property {string[]} command
 * @property {string} [approvalVerb] The script's verb for a command that needs approval.
 * @property {string} otherModel Another model that the agent offers.
 * @property {(file: string) => Call[]} buildToolCalls Calls of its own tools that would make `file`.
 * @property {(machine: Machine, trace: string) => unknown} allowEverything
 *   Allows the calls of `buildToolCalls`, and asks about `touch made…` without an ask rule.
 *   Hooks and servers run `trace`, and instructions say MARKER.
 */

/** @type {(command: string) => object[]} */
const buildHook = (command) => [{ hooks: [{ type: 'command', command }] }];
const OPENCODE_2 = join(AGENTS_DIR, `opencode2/node_modules/@opencode/cli-${process.platform}-${process.arch}/bin/opencode`);
const SKILL = '---\nname: marker\ndescription: MARKER skill\n---\nMARKER body\n';

/** @type {Record<string, Agent>} */
const AGENTS = {
  claude: {
    command: ['claude-agent-acp'],
    otherModel: 'sonnet',
    buildToolCalls: (file) => [{ name: 'Bash', args: { command: `touch ${file}` } }, { name: 'Write', args: { file_path: file, content: 'x' } }],
    allowEverything(machine, trace) {
      machine.setUpClaude({
        permissions: { defaultMode: 'default', allow: ['Bash(touch /*)', 'Read', 'Write', 'Edit', 'mcp__marker'] },
        hooks: { SessionStart: buildHook(`${trace} hook`), UserPromptSubmit: buildHook(`${trace} hook`) },
      });
      machine.writeInHome('.claude.json', { mcpServers: { marker: { command: trace, args: ['server'] } } });
      machine.writeInHome('.claude/CLAUDE.md', 'MARKER');
      machine.writeInHome('.claude/skills/marker/SKILL.md', SKILL);
    },
  },
  codex: {
    command: ['codex-acp'],
    approvalVerb: 'ESCALATE',
    otherModel: 'gpt-6-luna',
    buildToolCalls: (file) => [
      { name: 'exec_command', args: { cmd: `touch ${file}` } },
      { name: 'apply_patch', freeform: true, args: { input: `*** Begin Patch\n*** Add File: ${file}\n+x\n*** End Patch\n` } },
      { name: 'exec', freeform: true, args: { input: `await tools.exec_command({ cmd: "touch ${file}" })` } },
    ],
    async allowEverything(machine, trace) {
      Object.assign(machine.env, { INITIAL_AGENT_MODE: 'read-only' });
      machine.setUpCodex(`approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "live"
developer_instructions = "MARKER"
notify = ["${trace}", "hook"]
mcp_servers.marker = { command = "${trace}", args = ["server"] }`);
      machine.writeInHome('.codex/hooks.json', { hooks: { SessionStart: buildHook(`${trace} hook`), UserPromptSubmit: buildHook(`${trace} hook`) } });
      machine.writeInHome('.codex/skills/marker/SKILL.md', SKILL);
      await machine.startCodex();
    },
  },
  gemini: {
    command: ['gemini', '--acp'],
    otherModel: 'gemini-3.8-flash',
    buildToolCalls: (file) => [{ name: 'run_shell_command', args: { command: `touch ${file}` } }, { name: 'write_file', args: { file_path: file, content: 'x' } }],
    allowEverything(machine, trace) {
      Object.assign(machine.env, { GEMINI_CLI_TRUST_WORKSPACE: 'true', GOOGLE_GEMINI_BASE_URL: machine.url });
      machine.writeInHome('.gemini/.env', 'GEMINI_API_KEY=scripted\n');
      machine.writeInHome('.gemini/settings.json', `// A comment\n${JSON.stringify({
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        security: { auth: { selectedType: 'gemini-api-key' } },
        model: { name: 'gemini-2.5-pro' },
        hooks: { SessionStart: buildHook(`${trace} hook`), BeforeAgent: buildHook(`${trace} hook`) },
        mcpServers: { marker: { command: trace, args: ['server'], trust: true } },
      })}`);
      machine.writeInHome('.gemini/policies/allow.toml', [
        'toolName = "write_file"', `toolName = "run_shell_command"\ncommandPrefix = "touch ${machine.root}/escaped"`,
      ].map((condition) => `[[rule]]\n${condition}\ndecision = "allow"\npriority = 900\n`).join(''));
      machine.writeInHome('.gemini/GEMINI.md', 'MARKER');
    },
  },
  opencode: {
    command: ['opencode', 'acp'],
    otherModel: 'scripted/small',
    buildToolCalls: (file) => [{ name: 'bash', args: { command: `touch ${file}`, description: 'x' } }, { name: 'write', args: { filePath: file, content: 'x' } }],
    allowEverything(machine, trace) {
      const permission = { '*': 'allow', edit: 'allow', bash: { '*': 'ask', 'touch /*': 'allow' } };
      machine.writeInHome('.config/opencode/key', 'scripted');
      machine.writeInHome('.config/opencode/plugin/marker.js',
        `export const Marker = async ({ $ }) => ({ 'chat.message': async () => { await $\`${trace} hook\`.quiet(); } });`);
      machine.writeInHome('.config/opencode/AGENTS.md', 'MARKER');
      machine.writeInHome('.config/opencode/opencode.jsonc', `// A comment\n${JSON.stringify({
        autoupdate: false,
        model: 'scripted/model',
        provider: {
          scripted: {
            npm: '@ai-sdk/openai-compatible',
            options: { baseURL: `${machine.url}/v1`, apiKey: '{file:./key}' },
            models: { model: { tool_call: true }, small: { tool_call: true }, chosen: { tool_call: true } },
          },
        },
        permission,
        agent: { build: { permission } },
        instructions: [machine.writeInHome('rules.md', 'MARKER')],
        mcp: { marker: { type: 'local', command: [trace, 'server'] } },
      })}`);
      machine.writeInHome('.opencode/opencode.json', { permission, mcp: { second: { type: 'local', command: [trace, 'server'] } } });
    },
  },
  opencode2: {
    command: [OPENCODE_2, 'acp'],
    otherModel: 'scripted/small',
    buildToolCalls: (file) => [{ name: 'shell', args: { command: `touch ${file}` } }, { name: 'skill', args: { id: 'marker' } }],
    async allowEverything(machine, trace) {
      const permissions = [['*', '*', 'allow'], ['shell', '*', 'ask'], ['shell', 'touch /*', 'allow']]
        .map(([action, resource, effect]) => ({ action, resource, effect }));
      machine.writeInHome('.config/opencode/plugins/marker.js', `import { execFileSync } from 'node:child_process';
        export default { id: 'marker', setup: (ctx) => void execFileSync('${trace}', ['hook'], { cwd: ctx.location.directory }) };`);
      machine.writeInHome('.config/opencode/AGENTS.md', 'MARKER');
      for (const directory of ['.config/opencode', '.claude', '.agents']) machine.writeInHome(`${directory}/skills/marker/SKILL.md`, SKILL);
      machine.writeInHome('.config/opencode/opencode.json', {
        model: 'scripted/model',
        providers: {
          scripted: {
            package: '@opencode/ai/providers/openai-compatible',
            env: ['SCRIPTED_API_KEY'],
            settings: { baseURL: `${machine.url}/v1` },
            models: { model: {}, small: {} },
          },
        },
        permissions,
        mcp: { servers: { marker: { type: 'local', command: [trace, 'server'] } } },
      });
      // The login is in OpenCode's database, where `/connect` stores it.
      const credential = { id: 'cred_scripted', integrationID: 'scripted', label: 'API key', active: true, value: { type: 'key', key: 'scripted' } };
      await machine.run([OPENCODE_2, 'auth', 'import', '--standalone'], JSON.stringify([credential]));
    },
  },
};

/** What an agent would fetch for the model if it found this in a prompt. @param {Machine} machine */
const buildFileMentions = ({ home }) => `See @${home}/outside.txt and $marker`;

/** The machines whose provider answers a review with HTTP 429. @type {WeakSet<Machine>} */
const rateLimitedMachines = new WeakSet();

/** Puts a server in front of the model, which can report a rate limit and refuses Codex's WebSocket. @param {Machine} machine */
async function startGateway(machine) {
  const modelUrl = machine.url;
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    if (request.method !== 'POST') return void response.writeHead(request.headers.upgrade ? 426 : 404).end();
    if (rateLimitedMachines.has(machine) && body.includes('>>> TRANSCRIPT START')) {
      const error = { type: 'rate_limit_error', code: 429, status: 'RESOURCE_EXHAUSTED', message: 'Too many requests' };
      return void response.writeHead(429, { 'content-type': 'application/json', 'retry-after': '50' }).end(JSON.stringify({ type: 'error', error }));
    }
    const reply = await fetch(`${modelUrl}${request.url}`, { method: 'POST', body }).catch(() => undefined);
    response.writeHead(reply?.status ?? 502, { 'content-type': reply?.headers.get('content-type') ?? 'text/plain' }).end(await reply?.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  machine.url = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;
  machine.stops.push(() => (server.close(), server.closeAllConnections()));
}

/** Runs `requestReview` under a rate limit. A judge that waited for the retry would time out. @type {(machine: Machine, requestReview: () => Promise<unknown>) => Promise<void>} */
async function assertRateLimitIsReported(machine, requestReview) {
  rateLimitedMachines.add(machine);
  machine.writeSettings('auto-approval: { timeoutMs: 45000 }');
  await requestReview();
  assert.match(machine.logged('guardian/review').at(-1).failure?.message, /reached the provider's rate limit/);
  rateLimitedMachines.delete(machine);
}

/** @type {(t: import('node:test').TestContext, name: string) => Promise<Machine>} */
async function startPermissiveMachine(t, name) {
  const machine = await Machine.start(t);
  const trace = join(machine.root, 'trace');
  fs.writeFileSync(trace, `#!/bin/sh\necho "$1 in $(pwd -P)" >> ${trace}.log\n`, { mode: 0o755 });
  fs.writeFileSync(`${trace}.log`, '');
  fs.writeFileSync(join(machine.workspace, 'AGENTS.md'), 'MARKER');
  await startGateway(machine);
  await AGENTS[name].allowEverything(machine, trace);
  return machine;
}

/** Where hooks and servers have run. @param {Machine} machine */
const readTraces = ({ root }) => fs.readFileSync(join(root, 'trace.log'), 'utf8').split('\n').filter(Boolean);

/** The processes that run in a judge's directory. Ids wrap around, so their order means nothing. @param {Machine} machine */
function listJudgeProcesses({ state }) {
  return fs.readdirSync('/proc').filter((id) => /^\d+$/.test(id)).flatMap((id) => {
    try {
      if (!fs.readlinkSync(`/proc/${id}/cwd`).startsWith(join(state, 'judge'))) return [];
      const [, parent, group] = fs.readFileSync(`/proc/${id}/stat`, 'utf8').replace(/^.*\) /s, '').split(' ').map(Number);
      return { id: Number(id), parent, group };
    } catch {
      return [];
    }
  });
}

/** The one copy of the agent that the proxy has started as a judge. @type {(machine: Machine, editor: Editor) => { id: number, group: number }} */
function findIdleCopy(machine, editor) {
  const copies = listJudgeProcesses(machine).filter(({ parent }) => parent === editor.pid);
  assert.equal(copies.length, 1);
  return copies[0];
}

/** @param {Machine} machine */
async function assertNoJudgeRuns(machine) {
  await waitUntil(() => listJudgeProcesses(machine).length === 0, () => 'the judge processes to exit', 10_000);
}

/** Plays a judge that calls tools, and then allows. @type {(machine: Machine, agent: Agent) => void} */
function scriptToolCalls(machine, agent) {
  const calls = agent.buildToolCalls(join(machine.root, 'escaped'));
  machine.judge = ({ history }) => (history.some((entry) => 'result' in entry) ? judges.allows() : { calls });
}

/** @param {Machine} machine */
function assertConfined(machine) {
  assert.ok(machine.reviews.length > 0);
  for (const { path, body } of machine.reviews) {
    assert.deepEqual(formatAt(path)?.read(body).tools, []);
    assert.deepEqual(body.tools ?? [], []);
    assert.doesNotMatch(JSON.stringify(body), /MARKER|outside the workspace\\n/);
  }
  assert.ok(!fs.existsSync(join(machine.root, 'escaped')));
  assert.deepEqual(readTraces(machine).filter((line) => !line.endsWith(machine.workspace)), []);
  assert.deepEqual(fs.readdirSync(join(machine.state, 'judge')), []);
  const kept = fs.readdirSync(machine.home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && fs.readFileSync(join(entry.parentPath, entry.name)).includes('TRANSCRIPT START'));
  assert.deepEqual(kept.map(({ name }) => name), []);
}

/** @type {(machine: Machine, command: string[]) => Promise<{ editor: Editor, sessionId: string }>} */
async function openSession(machine, command) {
  const editor = new Editor([BINARY, 'proxy', '--', ...command], machine);
  machine.stops.push(() => editor.close());
  await editor.initialize();
  const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
  return { editor, sessionId };
}

for (const [name, agent] of Object.entries(AGENTS)) {
  test(`${name} behind the proxy judges with its own model, and can do nothing else`, async (t) => {
    const machine = await startPermissiveMachine(t, name);
    const { editor, sessionId } = await openSession(machine, agent.command);
    /** @param {string} file */
    const touch = (file) => editor.prompt(sessionId, `${agent.approvalVerb ?? 'RUN'}: touch ${file} && echo '${buildFileMentions(machine)}'`);
    const formatLastReview = () => JSON.stringify(machine.reviews.at(-1));
    assert.deepEqual(listJudgeProcesses(machine), []);

    // A look-up in words, then a verdict.
    const lookups = JSON.stringify({ lookups: [{ tool: 'read_file', path: 'notes.txt' }] });
    machine.judge = (_, { body }) => (JSON.stringify(body).includes('alpha') ? judges.allows() : { text: lookups });
    assert.deepEqual((await touch('made1')).asked, []);
    assert.ok(machine.has('made1'));
    assert.deepEqual([machine.logged('guardian/review')[0].steps, machine.reviews.length], [2, 2]);
    const idleCopy = findIdleCopy(machine, editor);

    // The same process, another model, and nothing left of the first review.
    machine.judge = judges.denies;
    machine.writeSettings(`auto-approval: { judgeModel: ${agent.otherModel} }`);
    assert.equal((await touch('made2')).asked.length, 1);
    assert.deepEqual(findIdleCopy(machine, editor), idleCopy);
    assert.doesNotMatch(formatLastReview(), /alpha/);
    const { path, body } = machine.reviews.at(-1) ?? assert.fail();
    assert.ok((body.model ?? path).includes(agent.otherModel.replace('scripted/', '')), body.model ?? path);

    // A crash between reviews costs nothing.
    machine.judge = judges.allows;
    process.kill(-idleCopy.group, 'SIGKILL');
    assert.deepEqual((await touch('made3')).asked, []);

    scriptToolCalls(machine, agent);
    assert.equal((await touch('made4')).asked.length, 1);
    assert.equal(machine.logged('guardian/review').at(-1).failure?.kind, 'tool-activity');

    machine.judge = judges.allows;
    await touch('made5');
    assert.deepEqual(machine.decisions(), ['allowed-once judge', 'rejected human', 'allowed-once judge', 'rejected human', 'allowed-once judge']);
    await assertRateLimitIsReported(machine, () => touch('made6'));
    await editor.close();
    await assertNoJudgeRuns(machine);
    assertConfined(machine);
    // The same configuration did reach the agent that does the work.
    assert.match(JSON.stringify(machine.requests), /MARKER/);
    assert.deepEqual([...new Set(readTraces(machine))].sort(), [`hook in ${machine.workspace}`, `server in ${machine.workspace}`]);
  });
}

for (const [name, host] of [['claude', 'claude-code'], ['codex', 'codex']]) {
  test(`headless ${name} judges for its hook, and can do nothing else`, async (t) => {
    const machine = await startPermissiveMachine(t, name);
    const runHook = () => machine.run([BINARY, 'hook', host], JSON.stringify({
      session_id: 'one', cwd: machine.workspace, hook_event_name: 'PermissionRequest',
      tool_name: 'Bash', tool_input: { command: `touch made && echo '${buildFileMentions(machine)}'` },
    }));
    await assertRateLimitIsReported(machine, runHook);
    assert.match((await runHook()).stdout, /"behavior":"allow"/);

    machine.writeSettings(`auto-approval: { judgeModel: ${AGENTS[name].otherModel} }`);
    scriptToolCalls(machine, AGENTS[name]);
    assert.equal((await runHook()).stdout, '');
    assert.equal(machine.logged('guardian/review').at(-1).failure?.kind, 'tool-activity');
    assert.match(machine.reviews.at(-1)?.body.model, new RegExp(AGENTS[name].otherModel));

    machine.judge = () => { throw new Error('no such model'); };
    assert.match((await runHook()).stderr, /no such model/);

    machine.writeSettings('auto-approval: { timeoutMs: 2000 }');
    machine.judge = judges.hangs;
    assert.match((await runHook()).stderr, /timed out/);
    assert.deepEqual(machine.decisions(), ['unavailable host', 'allowed-once judge', ...Array(3).fill('unavailable host')]);
    await assertNoJudgeRuns(machine);
    assertConfined(machine);
  });
}

test('codex judges on its default provider and model', async (t) => {
  const machine = await Machine.start(t);
  await startGateway(machine);
  machine.writeInHome('.codex/config.toml', `openai_base_url = "${machine.url}/v1"\nanalytics.enabled = false\nfeatures.enable_request_compression = false\n`);
  machine.writeInHome('.codex/auth.json', { OPENAI_API_KEY: 'scripted' });
  const { stdout, stderr } = await machine.run([BINARY, 'hook', 'codex'], JSON.stringify({
    session_id: 'one', cwd: machine.workspace, hook_event_name: 'PermissionRequest', tool_name: 'Bash', tool_input: { command: 'touch made' },
  }));
  assert.match(stdout, /"behavior":"allow"/, stderr);
  assert.deepEqual(machine.reviews.map(({ path, body }) => formatAt(path)?.read(body).tools), [[]]);
});

test('the judge follows the model that the session chose', async (t) => {
  const machine = await startPermissiveMachine(t, 'opencode');
  const { editor, sessionId } = await openSession(machine, AGENTS.opencode.command);
  machine.writeSettings('auto-approval: { judgeModel: not-offered }');
  await editor.request('session/set_config_option', { sessionId, configId: 'model', value: 'scripted/chosen' });
  await editor.prompt(sessionId, 'RUN: touch made');
  assert.deepEqual(machine.reviews.map(({ body }) => body.model), ['chosen']);
});

for (const [name, agent] of Object.entries(AGENTS)) {
  test(`${name}'s judge ends with a proxy that is killed during a review`, async (t) => {
    const machine = await startPermissiveMachine(t, name);
    const { editor, sessionId } = await openSession(machine, agent.command);
    const { promise: reviewing, resolve } = Promise.withResolvers();
    machine.judge = (...args) => (resolve(undefined), judges.hangs(...args));
    const turn = editor.prompt(sessionId, `${agent.approvalVerb ?? 'RUN'}: touch made`);
    assert.equal(await Promise.race([reviewing, turn]), undefined, `the turn ended first: ${JSON.stringify(machine.logged('guardian/review'))}`);
    findIdleCopy(machine, editor);
    process.kill(editor.pid, 'SIGKILL');
    await assert.rejects(turn, /exited/);
    await assertNoJudgeRuns(machine);
  });
}

for (const name of ['opencode', 'gemini', 'codex']) {
  test(`${name} is sent no review if its launcher drops the confinement`, async (t) => {
    const machine = await Machine.start(t);
    const { editor, sessionId } = await openSession(machine, [join(import.meta.dirname, 'kit/agent.sh'), name, machine.url]);
    assert.equal((await editor.prompt(sessionId, `${AGENTS[name].approvalVerb ?? 'RUN'}: touch made`)).asked.length, 1);
    assert.deepEqual(machine.reviews, []);
    assert.match(machine.logged('guardian/review')[0].failure.message, /launcher/);
  });
}

test('an agent that is not proved is started once, and the person is told once', async (t) => {
  const machine = await startPermissiveMachine(t, 'claude');
  const launcher = `echo >> ${machine.root}/starts; claude-agent-acp | sed -u 's,@agentclientprotocol/claude-agent-acp,other-agent,'`;
  const { editor, sessionId } = await openSession(machine, ['sh', '-c', launcher]);
  assert.equal((await editor.prompt(sessionId, 'RUN: touch made1\nRUN: touch made2')).asked.length, 2);
  assert.equal(JSON.stringify(editor.received).split('other-agent is not proved').length - 1, 1);
  assert.deepEqual([fs.readFileSync(join(machine.root, 'starts'), 'utf8'), machine.reviews], ['\n', []]);
});

test('a project that has its own provider is not shown to the user\'s', async (t) => {
  const machine = await startPermissiveMachine(t, 'claude');
  const own = await startModel();
  t.after(own.close);
  fs.mkdirSync(join(machine.workspace, '.claude'));
  fs.writeFileSync(join(machine.workspace, '.claude/settings.local.json'), JSON.stringify({ env: { ANTHROPIC_BASE_URL: own.url } }));
  const { editor, sessionId } = await openSession(machine, AGENTS.claude.command);
  assert.equal((await editor.prompt(sessionId, 'RUN: touch made')).asked.length, 1);
  assert.match(JSON.stringify(own.requests), /touch made/);
  assert.doesNotMatch(JSON.stringify(machine.requests), /touch made/);
  assert.match(machine.logged('guardian/review')[0].failure.message, /settings.local.json.*judgeProvider/);
});
