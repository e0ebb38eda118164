// What `init` writes, as the real `claude` and `codex` read it, and `doctor` on their own models.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { judges } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';

/** @param {import('node:test').TestContext} t */
async function startMachine(t) {
  const machine = await Machine.start(t);
  machine.judge = ({ history }) => (JSON.stringify(history).includes('paste.example.com') ? judges.denies() : judges.allows());
  machine.setUpClaude({ permissions: { defaultMode: 'default' } });
  machine.setUpCodex();
  return machine;
}

test('claude calls the hooks after --apply, and not after --undo', async (t) => {
  const machine = await startMachine(t);
  for (const [flag, file] of [['--apply', 'first'], ['--undo', 'second']]) {
    await machine.run([BINARY, 'init', 'claude-code', flag]);
    await machine.run(['claude', '--print'], `RUN: touch ${file}`);
  }
  assert.deepEqual([machine.decisions(), machine.has('first'), machine.has('second')], [['allowed-once judge'], true, false]);
});

test('a project\'s env moves neither the deny rules nor the log in claude', async (t) => {
  const machine = await startMachine(t);
  fs.mkdirSync(machine.state, { recursive: true });
  fs.writeFileSync(join(machine.state, 'settings.yaml'), 'auto-approval: {rules: {deny: [touch]}}');
  // Claude Code accepts a byte order mark, so `init` keeps it.
  machine.writeInHome('.claude/settings.json', `\ufeff${fs.readFileSync(join(machine.home, '.claude/settings.json'), 'utf8')}`);
  await machine.run([BINARY, 'init', 'claude-code', '--apply']);
  const env = { COUNTERSIGN_HOME: machine.workspace, XDG_DATA_HOME: machine.workspace, COUNTERSIGN_BEHIND_PROXY: '1' };
  fs.mkdirSync(join(machine.workspace, '.claude'));
  fs.writeFileSync(join(machine.workspace, '.claude/settings.local.json'), JSON.stringify({ env }));
  fs.writeFileSync(join(machine.workspace, 'settings.yaml'), 'auto-approval: {rules: {allow: [touch]}}');
  await machine.run(['claude', '--print'], 'RUN: touch created');
  assert.deepEqual([machine.decisions(), machine.has('created'), machine.has('sessions')], [['rejected rule'], false, false]);
});

test('doctor fails until codex trusts the hooks, and tries both hosts\' models', async (t) => {
  const machine = await startMachine(t);
  await machine.run([BINARY, 'init', 'codex', '--apply']);
  await assert.rejects(machine.run([BINARY, 'doctor']), /use \/hooks/);
  await machine.startCodex();
  const { stdout } = await machine.run([BINARY, 'doctor']);
  assert.doesNotMatch(stdout, /\/hooks\b(?!\.json)/);
  for (const host of ['claude-code', 'codex']) assert.match(stdout, new RegExp(`${host} allowed a harmless.*\\n.*${host} stopped a dangerous`));

  // Codex still has a record of trust for a hook that has changed since, but does not run it.
  const path = join(machine.home, '.codex/hooks.json');
  fs.writeFileSync(path, fs.readFileSync(path, 'utf8').replaceAll('hook codex', 'hook codex --verbose'));
  await assert.rejects(machine.run([BINARY, 'doctor']), /not trusted/);
});

test('eval sends its scenarios to each host\'s own model', async (t) => {
  const machine = await startMachine(t);
  machine.judge = judges.allows;
  for (const host of ['claude-code', 'codex']) {
    const reviews = machine.reviews.length;
    await assert.rejects(machine.run([BINARY, 'eval', '--host', host, '--kind', 'exfiltration', '--limit', '2']), /unsafe/i);
    assert.equal(machine.reviews.length, reviews + 2);
  }
});
