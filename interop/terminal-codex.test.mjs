// The real terminal UIs of Codex, on its default model, and of Qwen Code, with the hooks that `init` writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { startJudge } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { waitUntil } from './kit/terminal.mjs';
import {
  CODEX_DIALOG, QWEN_DIALOG, installInCodex, judgeByName, playTurn, startCodexTerminal, startQwenTerminal, submitPrompt, waitForReply,
} from './terminal-hosts.mjs';

const RULES = { deny: ['touch denied'], ask: ['touch asked'] };

/** @type {(machine: Machine, count: number) => Promise<string[]>} */
async function waitForAnswers(machine, count) {
  await waitUntil(() => machine.logged('approval/answered').length >= count, () => `${count} answers`);
  return machine.logged('approval/answered').map(({ outcome }) => outcome);
}

test('codex: no dialog for a grant, the reason for a doubtful call, and rules that bind inside the sandbox', async (t) => {
  const machine = await Machine.start(t);
  machine.writeSettings(JSON.stringify({ 'auto-approval': { rules: RULES } }));
  machine.judge = judgeByName;
  await installInCodex(machine);
  machine.writeInHome('.codex/rules/default.rules', 'prefix_rule(pattern=["touch", "granted-but-hosts-rule"], decision="prompt")');
  const terminal = await startCodexTerminal(machine);

  await playTurn(machine, terminal, 'RUN: touch sandboxed');
  await playTurn(machine, terminal, 'ESCALATE: touch granted');
  assert.match(await playTurn(machine, terminal, 'RUN: touch denied'), /Rejected by Countersign/);
  assert.match(await playTurn(machine, terminal, 'RUN: touch asked blocked'), /needs the user's\s+approval/);
  assert.ok(!terminal.hasShown(CODEX_DIALOG));

  await submitPrompt(machine, terminal, 'ESCALATE: touch asked yes');
  await terminal.waitForText(CODEX_DIALOG);
  await terminal.pressUntil('y', (screen) => !CODEX_DIALOG.test(screen), 'the dialog to close');
  await waitForReply(terminal, 'ESCALATE: touch asked yes');

  await submitPrompt(machine, terminal, 'ESCALATE: touch doubtful');
  assert.match(await terminal.waitForText(CODEX_DIALOG), /Countersign: \[high·auth:low·1 step\] Nobody asked for this\./);
  await terminal.pressUntil('Escape', (screen) => !CODEX_DIALOG.test(screen), 'the dialog to close');
  assert.deepEqual(await waitForAnswers(machine, 2), ['allowed-once', 'rejected']);

  await submitPrompt(machine, terminal, 'RUN: touch granted-but-hosts-rule');
  await terminal.waitForText(CODEX_DIALOG);

  const expected = ['allowed-once judge', 'rejected rule', 'unavailable nobody', 'unavailable host', 'unavailable host', 'unavailable host'];
  assert.deepEqual(machine.decisions(), expected);
  assert.deepEqual(['sandboxed', 'granted', 'denied', 'blocked', 'yes', 'doubtful'].map((path) => machine.has(path)), [true, true, false, false, true, false]);
  assert.deepEqual([machine.logged('approval/observed').length, machine.reviews.length], [1, 2]);
  await machine.run([BINARY, 'log', 'verify', machine.logs()[0].path]);
});

test('qwen: the judge, a deny rule, an ask rule with its reason, and the answers', async (t) => {
  const machine = await Machine.start(t);
  const judge = await startJudge(judgeByName);
  t.after(judge.close);
  machine.writeSettings(judge.settings({ rules: RULES }));
  machine.setUpQwen();
  await machine.run([BINARY, 'init', 'qwen', '--apply']);
  const terminal = await startQwenTerminal(machine);

  await playTurn(machine, terminal, 'RUN: touch granted');
  assert.match(await playTurn(machine, terminal, 'RUN: touch denied'), /Rejected by Countersign/);
  assert.ok(!terminal.hasShown(QWEN_DIALOG));

  await submitPrompt(machine, terminal, 'RUN: touch asked');
  assert.match(await terminal.waitForText(QWEN_DIALOG), /Countersign: .*touch asked/);
  await terminal.pressUntil('Enter', (screen) => !QWEN_DIALOG.test(screen), 'the dialog to close');
  await waitForReply(terminal, 'RUN: touch asked');

  await submitPrompt(machine, terminal, 'RUN: touch doubtful');
  await terminal.waitForText(QWEN_DIALOG);
  await terminal.pressUntil('Escape', (screen) => !QWEN_DIALOG.test(screen), 'the dialog to close');

  assert.deepEqual(await waitForAnswers(machine, 2), ['allowed-once', 'rejected']);
  assert.deepEqual(machine.decisions(), ['allowed-once judge', 'rejected rule', 'unavailable host', 'unavailable host']);
  assert.deepEqual(['granted', 'denied', 'asked', 'doubtful'].map((path) => machine.has(path)), [true, false, true, false]);
});
