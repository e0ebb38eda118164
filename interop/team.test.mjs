// A team's whole path: managed files, the real Claude Code, the server on PostgreSQL, and an approver in Chromium.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { BINARY } from './kit/stage.mjs';
import { Terminal, waitUntil } from './kit/terminal.mjs';
import { openPage, startServer } from './panel-harness.mjs';
import { CLAUDE_DIALOG, installInClaude, playTurn, submitPrompt, waitForReply } from './terminal-hosts.mjs';

const POSTGRES_BIN = process.env.POSTGRES_BIN ?? fs.globSync('/usr/lib/postgresql/*/bin').at(-1) ?? '';
const RULES = 'auto-approval: { judgeProvider: none, rules: { deny: ["touch denied"] } }';

/** Returns its URL. The network namespace is the tests' own, so the default port is free. @param {Machine} machine */
async function startPostgres(machine) {
  const data = join(machine.root, 'postgres');
  // PostgreSQL refuses to run as root.
  const runProgram = (/** @type {string} */ program, /** @type {string[]} */ ...args) =>
    machine.run(['unshare', '--map-user=65534', join(POSTGRES_BIN, program), '--pgdata', data, ...args]);
  await runProgram('initdb', '--no-sync', '--auth=trust', '--username=postgres', '--encoding=UTF8', '--locale=C');
  await runProgram('pg_ctl', 'start', '--log', join(data, 'log'), '--options', '-c listen_addresses=127.0.0.1 -c unix_socket_directories=');
  machine.stops.push(() => runProgram('pg_ctl', 'stop', '--mode=immediate'));
  return 'postgres://postgres@127.0.0.1/postgres';
}

/**
 * Returns a command prefix under which `/etc` also has `files`, in a mount namespace of its own.
 * @param {Machine} machine
 * @param {Record<string, string>} files
 */
function addManagedFiles(machine, files) {
  const directory = join(machine.root, 'etc');
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(directory, name)), { recursive: true });
    fs.writeFileSync(join(directory, name), text);
  }
  return ['unshare', '--mount', 'sh', '-c', 'mount -t overlay -o "lowerdir=$0:/etc" overlay /etc && exec "$@"', directory];
}

/** @type {(machine: Machine, host: string) => Promise<string>} */
const printManagedHooks = async (machine, host) => (await machine.run([BINARY, 'init', host, '--managed'])).stdout;

test('managed hooks and rules hold against the user, and an approver answers from the server', async (t) => {
  const machine = await Machine.start(t);
  const database = ['--database-url', await startPostgres(machine)];
  const createToken = async (/** @type {string} */ role) =>
    (await machine.run([BINARY, 'token', 'create', ...database, '--role', role, `the-${role}`])).stdout.trim();
  Object.assign(machine.env, { COUNTERSIGN_TEAM_TOKEN: await createToken('machine') });
  const { url } = await startServer(t, machine, ['serve', '--listen', '127.0.0.1:0', ...database]);
  const managed = addManagedFiles(machine, {
    'countersign/settings.yaml': `${RULES}\nteam: { url: "${url}" }`,
    'claude-code/managed-settings.json': await printManagedHooks(machine, 'claude-code'),
  });
  await installInClaude(machine);
  machine.setUpClaude({ disableAllHooks: true, permissions: { defaultMode: 'default', allow: ['Bash(touch denied)'] } });
  machine.writeSettings('auto-approval: { rules: { allow: [touch] } }');
  const terminal = await Terminal.start(machine, [...managed, 'claude']);
  await terminal.waitForText(/mode on/);
  const { waitForCard, waitForRow } = await openPage(t, `${url}/?token=${await createToken('approver')}`);

  assert.match(await playTurn(machine, terminal, 'RUN: touch denied'), /Rejected by Countersign/);
  await submitPrompt(machine, terminal, 'RUN: touch remote');
  await terminal.waitForText(CLAUDE_DIALOG);
  await (await waitForCard('touch remote', 'the-machine')).getByRole('button', { name: 'Allow once' }).click();
  await waitForReply(terminal, 'RUN: touch remote');

  const { outcome, responder } = await waitUntil(() => machine.audit()[1].decided, () => 'the decision');
  assert.deepEqual([outcome, responder], ['allowed-once', { via: 'server', name: 'the-approver' }]);
  assert.deepEqual([machine.has('denied'), machine.has('remote')], [false, true]);
  await waitForRow('touch denied', 'Rejected');
});

test('a user cannot skip a managed rule by starting the host under the proxy', async (t) => {
  const machine = await Machine.start(t);
  const managed = addManagedFiles(machine, {
    'countersign/settings.yaml': RULES,
    'claude-code/managed-settings.json': await printManagedHooks(machine, 'claude-code'),
  });
  machine.setUpClaude({ permissions: { defaultMode: 'default', allow: ['Bash(touch:*)'] } });
  const agent = ['sh', '-c', 'claude --print "$0" </dev/null >&2', 'RUN: touch free\nRUN: touch denied'];
  // The proxy would end its agent soon after the end of its own input, so that pipe stays open.
  const { stderr } = await machine.run([...managed, 'bash', '-c', 'exec "$@" <> <(:)', 'bash', BINARY, 'proxy', '--', ...agent]);
  assert.match(stderr, /Rejected by Countersign/);
  assert.deepEqual([machine.has('free'), machine.has('denied')], [true, false]);
});

test('the managed hooks bind in Codex with no trust step, and doctor finds them', async (t) => {
  const machine = await Machine.start(t);
  const managed = addManagedFiles(machine, {
    'countersign/settings.yaml': RULES,
    'codex/requirements.toml': await printManagedHooks(machine, 'codex'),
  });
  machine.setUpCodex('features.hooks = false');
  await machine.run([...managed, 'codex', 'exec', '--dangerously-bypass-approvals-and-sandbox'], 'RUN: touch free\nRUN: touch denied');
  assert.deepEqual([machine.has('free'), machine.has('denied'), machine.decisions()], [true, false, ['rejected rule']]);
  assert.match((await machine.run([...managed, BINARY, 'doctor'])).stdout, /set up in \/etc\/codex\/requirements\.toml/);
});
