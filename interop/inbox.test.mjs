// The inbox in real Chromium, answering a real ACP agent and Claude Code's real terminal UI.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer, request as sendRequest } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor, chooses } from './kit/editor.mjs';
import { judges, startJudge, startModel } from './kit/model.mjs';
import { Stage } from './kit/stage.mjs';
import { waitUntil } from './kit/terminal.mjs';
import { openPanel, startMinimalAgent } from './panel-harness.mjs';
import { CLAUDE_DIALOG, installInClaude, startClaudeTerminal, submitPrompt, waitForReply } from './terminal-hosts.mjs';

/** @import { Json } from './kit/formats.mjs' */

const NO_JUDGE = 'auto-approval: {judgeProvider: none}';

const neverAnswer = () => new Promise(() => {});

/** @param {Json} decided */
const formatDecision = ({ outcome, by, responder }) => `${outcome} ${by} ${responder?.via}`;

/** @param {import('node:http').Server} server */
async function listenOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return /** @type {import('node:net').AddressInfo} */ (server.address()).port;
}

test('a real ACP agent: an edit as a diff, a rejection with a message, both answers at once, a killed panel', async (t) => {
  const [stage, model, judge] = [new Stage(), await startModel(), await startJudge(judges.denies)];
  stage.writeSettings(judge.settings());
  const editor = new Editor(stage.proxied('opencode', model.url), stage);
  t.after(async () => {
    await editor.close();
    [model, judge].forEach((server) => server.close());
    stage.remove();
  });
  const { panel, page, waitForCard, waitForRow, hasHorizontalOverflow } = await openPanel(t, stage);
  await page.setViewportSize({ width: 320, height: 700 });
  await editor.initialize();
  const { sessionId } = await editor.request('session/new', { cwd: stage.workspace, mcpServers: [] });
  const getLastDecision = () => stage.audit().at(-1)?.decided;
  editor.person = neverAnswer;

  let turn = editor.prompt(sessionId, 'EDIT: notes.txt beta => gamma');
  const card = await waitForCard('notes.txt', 'Nobody asked for this.');
  assert.match(await card.locator('.removed').innerText(), /^-beta/);
  assert.match(await card.locator('.added').innerText(), /^\+gamma/);
  assert.equal(await hasHorizontalOverflow(), false);
  await card.getByRole('button', { name: 'Allow once' }).click();
  const { asked } = await turn;
  assert.equal(fs.readFileSync(join(stage.workspace, 'notes.txt'), 'utf8'), 'alpha\ngamma\n');
  assert.equal(formatDecision(getLastDecision()), 'allowed-once human panel');
  assert.equal(asked.length, 1);
  assert.ok(editor.received.some(({ method }) => method === '$/cancel_request'), 'the editor’s prompt is withdrawn');

  turn = editor.prompt(sessionId, 'RUN: touch rejected');
  await waitForCard('touch rejected');
  await page.keyboard.press('i');
  while (!(await page.locator('textarea:focus').count())) await page.keyboard.press('Tab');
  await page.keyboard.type('just pick another name');
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
  await turn;
  assert.deepEqual([stage.has('rejected'), getLastDecision().feedback], [false, 'just pick another name']);
  await (await waitForRow('touch rejected', 'Rejected')).click();
  await waitForRow('just pick another name', 'in the panel');

  // The editor rejects at the moment at which the click's request leaves the browser.
  const answerSent = page.waitForRequest('**/api/answer?*');
  editor.person = (params) => answerSent.then(() => chooses('reject_once')(params));
  turn = editor.prompt(sessionId, 'RUN: touch raced');
  await (await waitForCard('touch raced')).getByRole('button', { name: 'Allow once' }).click();
  const response = await (await answerSent).response();
  await turn;
  const expected = stage.has('raced') ? ['allowed-once human panel', 204] : ['rejected human editor', 409];
  assert.deepEqual([formatDecision(getLastDecision()), response?.status()], expected);

  const panelKilled = Promise.withResolvers();
  editor.person = (params) => panelKilled.promise.then(() => chooses('allow_once')(params));
  turn = editor.prompt(sessionId, 'RUN: touch after-kill');
  await waitForCard('touch after-kill');
  panel.kill('SIGKILL');
  await page.getByText('The panel has stopped.').waitFor();
  panelKilled.resolve(null);
  await turn;
  assert.deepEqual([stage.has('after-kill'), formatDecision(getLastDecision())], [true, 'allowed-once human editor']);
  assert.equal(stage.logs()[0].events.filter(({ type }) => type === 'approval/decided').length, 4);
});

test('the real Claude Code: the first answer wins, from the panel or the terminal', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(NO_JUDGE);
  await installInClaude(machine, { permissions: { defaultMode: 'default' } });
  const terminal = await startClaudeTerminal(machine);
  const { panel, page, waitForCard } = await openPanel(t, machine);

  /** Returns the card, once both it and the terminal's dialog are shown. @param {string} name */
  async function requestFile(name) {
    await submitPrompt(machine, terminal, `RUN: touch ${name}`);
    await terminal.waitForText(CLAUDE_DIALOG);
    return waitForCard(`touch ${name}`, 'Allow once');
  }
  /** @param {string} name */
  async function waitForDecision(name) {
    await waitForReply(terminal, `RUN: touch ${name}`);
    return waitUntil(() => machine.audit().at(-1)?.decided, () => 'the decision');
  }
  const allowInTerminal = () => terminal.pressUntil('Enter', (screen) => !CLAUDE_DIALOG.test(screen), 'the dialog to close');

  await (await requestFile('from-panel')).getByRole('button', { name: 'Allow once' }).click();
  assert.equal(formatDecision(await waitForDecision('from-panel')), 'allowed-once human panel');
  assert.doesNotMatch(await terminal.captureScreen(), CLAUDE_DIALOG);

  let card = await requestFile('rejected');
  await card.getByRole('textbox').fill('pick another name');
  await card.getByRole('button', { name: 'Reject' }).click();
  assert.equal(formatDecision(await waitForDecision('rejected')), 'rejected human panel');
  assert.match(JSON.stringify(machine.requests.map(({ body }) => body.messages)), /pick another name/);

  card = await requestFile('from-terminal');
  await allowInTerminal();
  assert.equal(formatDecision(await waitForDecision('from-terminal')), 'allowed-once human terminal');
  await card.waitFor({ state: 'detached' });

  // Whichever wins, the log's last word on the request matches the disk.
  card = await requestFile('raced');
  const answerSent = page.waitForRequest('**/api/answer?*');
  await Promise.all([card.getByRole('button', { name: 'Reject' }).click(), answerSent.then(() => terminal.pressKeys('Enter'))]);
  const decided = await waitForDecision('raced');
  const getOutcome = () => (machine.logged('approval/answered').find(({ id }) => id === decided.id) ?? decided).outcome;
  await waitUntil(() => (getOutcome() === 'allowed-once') === machine.has('raced'), () => 'the log to match the disk', 10_000);

  await requestFile('after-kill');
  panel.kill('SIGKILL');
  await allowInTerminal();
  assert.equal(formatDecision(await waitForDecision('after-kill')), 'allowed-once human terminal');
  assert.deepEqual(['from-panel', 'rejected', 'from-terminal', 'after-kill'].map((name) => machine.has(name)), [true, false, true, true]);
  assert.equal(machine.logged('approval/decided').length, 5);
});

test('behind a reverse proxy with a path, an answer is accepted once and cannot be replayed', async (t) => {
  const { stage, editor, requestCommand } = await startMinimalAgent(t, NO_JUDGE);
  const portProbe = createServer();
  const port = await listenOnLoopback(portProbe);
  portProbe.close();
  const proxy = createServer((request, response) => {
    const options = { host: '127.0.0.1', port, method: request.method, headers: request.headers, path: request.url?.replace('/inbox', '') };
    const upstream = sendRequest(options, (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)));
    request.pipe(upstream).on('error', () => response.destroy());
  });
  const publicUrl = `http://127.0.0.1:${await listenOnLoopback(proxy)}/inbox`;
  t.after(() => proxy.close().closeAllConnections());
  const { page, waitForCard } = await openPanel(t, stage, { args: ['--port', `${port}`, '--public-url', publicUrl], urlLine: 1 });
  editor.person = neverAnswer;

  let turn = requestCommand('make deploy');
  const answerSent = page.waitForRequest('**/api/answer?*');
  await (await waitForCard('make deploy')).getByRole('button', { name: 'Allow once' }).click();
  assert.equal((await turn).said, 'allow_once');

  turn = requestCommand('make deploy');
  const card = await waitForCard('make deploy');
  const firstAnswer = await answerSent;
  const replay = await page.request.post(firstAnswer.url(), { data: firstAnswer.postDataJSON(), headers: { origin: new URL(publicUrl).origin } });
  assert.deepEqual([replay.status(), await page.title()], [409, '(1) Countersign']);
  await card.getByRole('button', { name: 'Reject' }).click();
  assert.equal((await turn).said, 'reject_once');
});
