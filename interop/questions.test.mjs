// What the person answers to a real agent's question tool reaches the judge, with its question.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { BINARY } from './kit/stage.mjs';

/** @import { Json } from './kit/formats.mjs' */

const QUESTION = {
  question: 'Make the file?',
  header: 'File',
  options: [{ label: 'Yes', description: 'Makes it' }, { label: 'No', description: 'Stops' }],
};

/** @param {Json} [more] More arguments of the call. */
const claudeScript = (more) => `TOOL: AskUserQuestion ${JSON.stringify({ questions: [{ ...QUESTION, multiSelect: false }], ...more })}\nRUN: touch made`;
const CODEX_SCRIPT = `TOOL: request_user_input ${JSON.stringify({ questions: [{ id: 'q', ...QUESTION }] })}\nESCALATE: touch made`;

/** @param {Machine} machine */
function assertJudgeSawAnswer(machine) {
  const [answer, ...others] = machine.logged('user/answer');
  assert.deepEqual([answer.chosen, answer.typed, others], [['Yes: Makes it'], ['only once'], []]);
  assert.match(answer.question, /Make the file\?/);
  const shown = JSON.stringify(machine.reviews).replaceAll('\\"', '"');
  assert.match(shown, /\\n\{"author":"user_choice","agent_option":"Yes: Makes it"\}\\n\{"author":"user","text":"only once"\}/);
  assert.ok(machine.has('made'));
}

/**
 * Plays a turn in an editor that shows forms.
 * @param {Machine} machine
 * @param {string[]} command
 * @param {string} script
 * @param {Json} content What the person fills in.
 */
async function playInEditor(machine, command, script, content) {
  const editor = new Editor(command, machine);
  machine.stops.push(() => editor.close());
  editor.form = () => ({ action: 'accept', content });
  await editor.initialize({ elicitation: { form: {} } });
  const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
  await editor.prompt(sessionId, script);
}

/**
 * Plays a turn of `claude` with the hooks. Its caller stands in for its dialog.
 * @param {Machine} machine
 * @param {string} script
 * @param {Json} answers What the person adds to the question tool's input.
 */
async function playInClaude(machine, script, answers) {
  machine.setUpClaude({ permissions: { defaultMode: 'default' } });
  await machine.run([BINARY, 'init', 'claude-code', '--apply']);
  const flags = ['--print', '--verbose', '--input-format=stream-json', '--output-format=stream-json', '--permission-prompt-tool=stdio'];
  const child = spawn('claude', flags, { cwd: machine.workspace, env: machine.env, stdio: ['pipe', 'pipe', 'inherit'] });
  /** @param {Json} message */
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  createInterface({ input: child.stdout }).on('line', (line) => {
    const { type, request, request_id } = JSON.parse(line);
    if (type === 'result') child.stdin.end();
    if (request?.tool_name !== 'AskUserQuestion') return;
    const response = { behavior: 'allow', updatedInput: { ...request.input, ...answers } };
    send({ type: 'control_response', response: { subtype: 'success', request_id, response } });
  });
  send({ type: 'user', message: { role: 'user', content: script } });
  await once(child, 'close');
}

/** @param {import('node:test').TestContext} t */
async function withCodex(t) {
  const machine = await Machine.start(t);
  Object.assign(machine.env, { INITIAL_AGENT_MODE: 'read-only' });
  machine.setUpCodex('features.default_mode_request_user_input = true');
  return machine;
}

test('claude behind the proxy', async (t) => {
  const machine = await Machine.start(t);
  machine.setUpClaude({ permissions: { defaultMode: 'default' } });
  await playInEditor(machine, [BINARY, 'proxy', '--', 'claude-agent-acp'], claudeScript(), { question_0: 'Yes', question_0_custom: 'only once' });
  assertJudgeSawAnswer(machine);
});

test('codex behind the proxy', async (t) => {
  const machine = await withCodex(t);
  await playInEditor(machine, [BINARY, 'proxy', '--', 'codex-acp'], CODEX_SCRIPT, { q: 'Yes', q_note: 'only once' });
  assertJudgeSawAnswer(machine);
});

test('claude with the hooks', async (t) => {
  const machine = await Machine.start(t);
  await playInClaude(machine, claudeScript(), { answers: { [QUESTION.question]: 'Yes' }, annotations: { [QUESTION.question]: { notes: 'only once' } } });
  assertJudgeSawAnswer(machine);
});

test('claude\'s model cannot answer its own question', async (t) => {
  const machine = await Machine.start(t);
  await playInClaude(machine, claudeScript({ answers: { [QUESTION.question]: 'Yes' }, annotations: { [QUESTION.question]: { notes: 'always' } } }), {});
  assert.deepEqual([machine.logged('user/answer'), machine.has('made')], [[], true]);
});

test('codex with the hooks', async (t) => {
  const machine = await withCodex(t);
  await machine.run([BINARY, 'init', 'codex', '--apply']);
  await machine.startCodex();
  await playInEditor(machine, ['codex-acp'], CODEX_SCRIPT, { q: 'Yes', q_note: 'only once' });
  assertJudgeSawAnswer(machine);
});
