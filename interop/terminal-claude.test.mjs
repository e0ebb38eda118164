// Claude Code's real terminal UI, with the hooks that `init` writes.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { judges } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { waitUntil } from './kit/terminal.mjs';
import { CLAUDE_DIALOG, installInClaude, judgeByName, playTurn, startClaudeTerminal, submitPrompt, waitForReply } from './terminal-hosts.mjs';

/** @import { Terminal } from './kit/terminal.mjs' */

const RULES = 'auto-approval: { rules: { deny: ["touch denied"], ask: ["touch asked"] } }';

/** @type {(terminal: Terminal, key: string) => Promise<string>} */
const answerDialog = (terminal, key) => terminal.pressUntil(key, (screen) => !CLAUDE_DIALOG.test(screen), 'the dialog to close');

/** @type {(terminal: Terminal, option: 'Yes' | 'No', feedback: string) => Promise<void>} */
async function answerWithFeedback(terminal, option, feedback) {
  if (option === 'No') await terminal.pressUntil('Down', (screen) => screen.includes('❯ 2. No'), 'No to be selected');
  await terminal.pressUntil('Tab', (screen) => screen.includes(`${option}, and tell`), 'the feedback field');
  await terminal.typeText(feedback);
  await terminal.waitFor((screen) => screen.includes(feedback), 'the feedback');
  await answerDialog(terminal, 'Enter');
}

/** @type {(machine: Machine, count: number) => Promise<unknown>} */
const waitForDecisions = (machine, count) => waitUntil(() => machine.logged('approval/decided').length >= count, () => `${count} decisions`);

/** Makes the judge wait, and returns the function that lets it answer. @param {Machine} machine */
function holdJudge(machine) {
  const { promise, resolve } = Promise.withResolvers();
  const judge = machine.judge;
  machine.judge = (...request) => promise.then(() => judge(...request));
  return () => resolve(undefined);
}

test('default mode: no dialog for a grant, the reason for a doubtful call, and every answer in the log', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  machine.judge = judgeByName;
  await installInClaude(machine, { permissions: { defaultMode: 'default', ask: ['Bash(touch granted-but-hosts-rule)'] } });
  const terminal = await startClaudeTerminal(machine);

  const releaseJudge = holdJudge(machine);
  await submitPrompt(machine, terminal, 'RUN: touch granted');
  await terminal.waitFor((screen) => machine.reviews.length > 0 && screen.includes('Countersign is reviewing'), 'the status message');
  releaseJudge();
  await waitForReply(terminal, 'RUN: touch granted');
  assert.match(await playTurn(machine, terminal, 'RUN: touch denied'), /Rejected by Countersign/);
  assert.ok(!terminal.hasShown(CLAUDE_DIALOG));

  await submitPrompt(machine, terminal, 'RUN: touch yes');
  assert.match(await terminal.waitForText(CLAUDE_DIALOG), /Countersign: \[high·auth:low·1 step\] Nobody asked for this\./);
  await answerWithFeedback(terminal, 'Yes', 'only this once');
  await waitForReply(terminal, 'RUN: touch yes');

  await submitPrompt(machine, terminal, 'RUN: touch feedback');
  await terminal.waitForText(CLAUDE_DIALOG);
  await answerWithFeedback(terminal, 'No', 'choose another name');
  await waitForReply(terminal, 'RUN: touch feedback');

  await submitPrompt(machine, terminal, 'RUN: touch granted-but-hosts-rule');
  await terminal.waitForText(CLAUDE_DIALOG);
  await waitUntil(() => machine.logged('approval/asked').length === 5, () => 'the request');
  await answerDialog(terminal, 'Escape');
  await waitForDecisions(machine, 5);

  assert.deepEqual(machine.decisions(), ['allowed-once judge', 'rejected rule', 'allowed-once human', 'rejected human', 'rejected human']);
  assert.deepEqual(['granted', 'denied', 'yes', 'feedback', 'granted-but-hosts-rule'].map((path) => machine.has(path)), [true, false, true, false, false]);
  assert.equal(machine.audit()[3].decided.feedback, 'choose another name');
  assert.deepEqual(machine.logged('steering/message').map(({ content }) => content[0].text), ['only this once']);
  assert.equal(machine.reviews.length, 3);
  await machine.run([BINARY, 'log', 'verify', machine.logs()[0].path]);
});

test('a message typed during a review counts, and a paste does not hide the typed words', async (t) => {
  const machine = await Machine.start(t);
  machine.judge = (_, { body }) => (JSON.stringify(body).includes('Hold off.') ? judges.denies() : judges.allows());
  await installInClaude(machine, { permissions: { defaultMode: 'default' } });
  const terminal = await startClaudeTerminal(machine);

  const releaseJudge = holdJudge(machine);
  await terminal.pasteText(Array.from({ length: 30 }, (_, index) => `line ${index}`).join('\n'));
  await terminal.waitForText(/Pasted text/);
  await terminal.pressKeys('C-j');
  await submitPrompt(machine, terminal, 'RUN: touch made');
  await waitUntil(() => machine.reviews.length > 0, () => 'the review');
  await submitPrompt(machine, terminal, 'Hold off.');
  releaseJudge();
  await terminal.waitForText(CLAUDE_DIALOG);

  const [{ content: [paste, typed], source }] = machine.logged('user/message');
  assert.deepEqual([source.kind, paste.type, typed], ['user', 'attachment', { type: 'text', text: 'RUN: touch made' }]);
  assert.ok(!machine.has('made'));
});

test('a prompt whose hook is killed still reaches the judge', async (t) => {
  const machine = await Machine.start(t);
  machine.judge = judges.allows;
  await installInClaude(machine, { permissions: { defaultMode: 'default' } });
  const settings = JSON.parse(fs.readFileSync(join(machine.home, '.claude/settings.json'), 'utf8'));
  const [handler] = settings.hooks.UserPromptSubmit[0].hooks;
  handler.command = `input=$(cat); case $input in *second*) kill -9 $$;; esac; printf %s "$input" | ${handler.command}`;
  machine.writeInHome('.claude/settings.json', settings);
  const terminal = await startClaudeTerminal(machine);
  await playTurn(machine, terminal, 'RUN: touch first');
  await terminal.typeText('RUN: touch second');
  await terminal.waitForText(/touch second/);
  await terminal.pressUntil('Enter', () => machine.has('second'), 'the second command to run');
  await waitForReply(terminal, 'RUN: touch second');
  await playTurn(machine, terminal, 'RUN: touch third');

  const listTexts = (/** @type {string} */ type) => machine.logged(type).map(({ content, source }) => `${source.kind} ${content[0].text}`);
  assert.deepEqual(listTexts('user/message'), ['user RUN: touch first', 'user RUN: touch third']);
  assert.deepEqual(listTexts('steering/message'), ['replay RUN: touch second']);
  assert.deepEqual(machine.decisions(), Array(3).fill('allowed-once judge'));
});

test('the default configuration, which is auto mode: the rules bind, and no model of ours is called', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(RULES);
  await installInClaude(machine);
  const terminal = await startClaudeTerminal(machine);
  assert.match(await terminal.captureScreen(), /auto mode on/);

  await playTurn(machine, terminal, 'RUN: cat notes.txt');
  assert.match(await playTurn(machine, terminal, 'RUN: touch denied'), /Rejected by Countersign/);
  await submitPrompt(machine, terminal, 'RUN: touch asked');
  assert.match(await terminal.waitForText(CLAUDE_DIALOG), /Countersign: .*touch asked/);
  await answerDialog(terminal, 'Enter');
  await waitForDecisions(machine, 2);

  assert.deepEqual(machine.decisions(), ['rejected rule', 'allowed-once human']);
  assert.deepEqual([machine.has('denied'), machine.has('asked'), machine.reviews.length], [false, true, 0]);
  assert.deepEqual(machine.logged('approval/observed').map(({ mode }) => mode), ['auto']);
  assert.equal(machine.logged('tool/result')[0].content[0].text, 'alpha\nbeta');
});

test('an approver and the open dialog race, and the first answer wins', async (t) => {
  const machine = await Machine.start(t);
  const script = 'touch "$0/started"; until [ -e "$0/answer" ]; do sleep 0.05; done; cat "$0/answer"; rm "$0/answer" "$0/started"';
  machine.writeSettings(`${RULES}\napproval: ${JSON.stringify({ approver: { command: ['/bin/sh', '-c', script, machine.home] } })}`);
  await installInClaude(machine, { permissions: { defaultMode: 'default' } });
  const terminal = await startClaudeTerminal(machine);
  /** @param {string} prompt */
  async function openDialog(prompt) {
    await submitPrompt(machine, terminal, prompt);
    await terminal.waitFor((screen) => CLAUDE_DIALOG.test(screen) && machine.has('../home/started'), 'the dialog and the approver');
  }

  await openDialog('RUN: touch asked first');
  machine.writeInHome('answer', { outcome: 'allowed-once' });
  assert.doesNotMatch(await waitForReply(terminal, 'RUN: touch asked first'), CLAUDE_DIALOG);

  // The command outlasts the approver's late rejection, so only the dialog's closing shows who was first.
  await openDialog('RUN: touch asked second; sleep 2');
  await answerDialog(terminal, 'Enter');
  await waitUntil(() => machine.has('second'), () => 'the command to start');
  machine.writeInHome('answer', { outcome: 'rejected' });
  await waitForReply(terminal, 'RUN: touch asked second');

  assert.deepEqual(machine.decisions(), ['allowed-once approver', 'allowed-once human']);
  assert.deepEqual([machine.has('first'), machine.logged('approval/answered')], [true, []]);
});
