// The plugin, installed by `dsh plugin add` into the real dsh.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { judges } from './kit/model.mjs';
import { AGENTS_DIR, BINARY } from './kit/stage.mjs';

const PLUGIN = join(import.meta.dirname, '../crates/countersign/dsh-plugin');

/** Adds the plugin, packed as for a release. @param {Machine} machine */
async function addPacked(machine) {
  fs.symlinkSync(BINARY, join(machine.root, 'bin/countersign'));
  const { stdout } = await machine.run(['npm', 'pack', '--silent', '--pack-destination', machine.root, PLUGIN]);
  await machine.run(['dsh', 'plugin', '--profile', 'acp', 'add', join(machine.root, stdout.trim())]);
}

/**
 * Starts dsh with the plugin. Its ACP client stands in for the person.
 * @param {import('node:test').TestContext} t
 * @param {(machine: Machine) => Promise<unknown>} install
 */
async function start(t, install = addPacked) {
  const machine = await Machine.start(t);
  Object.assign(machine.env, {
    DEEPSEEK_API_KEY: 'scripted', DEEPSEEK_BASE_URL: machine.url, DSH_TELEMETRY_MODE: 'DISABLED', DSH_PERMISSION_MODE: 'read-only',
  });
  await install(machine);
  machine.writeInHome('.dsh/profiles/acp/cordis.patch.yml', [
    ...['hmr', 'session-telemetry-otel', 'web-search-deepseek', 'tool-web'].map((id) => ({ id, disabled: true })),
    {
      insert: [{
        id: 'acp',
        name: join(AGENTS_DIR, 'dsh/node_modules/@deepseek-ai/dsh-acp/lib/index.js'),
        config: { provider: 'deepseek-official', model: 'deepseek-v4-flash' },
      }],
    },
  ]);
  // This dsh does not end with its input, so a shell ends it.
  const editor = new Editor(['bash', '-c', 'exec dsh --profile acp < <(cat; kill $$)'], machine);
  machine.stops.push(() => editor.close());
  await editor.initialize();
  const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
  /** How many requests reached the person. @param {string} script */
  const asks = async (script) => (await editor.prompt(sessionId, script)).asked.length;
  return { machine, editor, sessionId, asks };
}

test('dsh: grants skip the person, and all else goes on to the next answerer', async (t) => {
  const { machine, editor, sessionId, asks } = await start(t);
  machine.writeSettings('auto-approval: { screen: edits, rules: { deny: ["touch denied"] } }');

  await t.test('the screen, a deny rule, and dsh\'s own model', async () => {
    assert.equal(await asks('ESCALATE: cat notes.txt\nESCALATE: touch denied\nESCALATE: touch granted'), 0);
    assert.deepEqual(machine.decisions(), ['allowed-once screen', 'rejected rule', 'allowed-once judge']);
    assert.deepEqual([machine.has('denied'), machine.has('granted')], [false, true]);
    const [{ body }] = machine.reviews;
    assert.deepEqual([body.model, body.tools], ['deepseek-v4-flash', undefined]);
    assert.match(JSON.stringify(body), /ESCALATE: cat notes.txt/);
  });

  await t.test('a denial, a read outside, and an edit in a read-only session reach the person', async () => {
    machine.judge = judges.denies;
    const outside = { command: 'cat outside.txt', description: 'x', workdir: machine.home, sandbox_permissions: 'danger-full-access', justification: 'x' };
    assert.equal(await asks(`ESCALATE: touch doubtful\nTOOL: bash ${JSON.stringify(outside)}\nESCALATE: WRITE: new.txt hello`), 3);
    assert.deepEqual(machine.decisions().slice(3), Array(3).fill('unavailable host'));
    assert.equal(machine.audit().at(-1)?.asked.action.operation.kind, 'edit');
  });

  await t.test('a judge that calls a tool gets nothing done', async () => {
    machine.judge = () => ({ calls: [{ name: 'bash', args: { command: 'touch escaped', description: 'x' } }] });
    assert.equal(await asks('Half a pair: \ud83d\nESCALATE: touch made'), 1);
    assert.equal(machine.logged('guardian/review').at(-1).failure.kind, 'tool-activity');
    assert.ok(!machine.has('escaped'));
  });

  await t.test('the auto-approval section of dsh\'s settings applies', async () => {
    machine.judge = judges.allows;
    machine.writeInHome('.dsh/settings.yaml', 'auto-approval:\n  judgeProvider: deepseek-official\n  judgeModel: deepseek-v4-pro\n  policyText: Mind the gap.\n');
    assert.equal(await asks('ESCALATE: touch made'), 0);
    const { body } = machine.reviews.at(-1) ?? assert.fail();
    assert.deepEqual([body.model, body.messages[0].content.endsWith('Mind the gap.')], ['deepseek-v4-pro', true]);
    machine.writeInHome('.dsh/settings.yaml', 'auto-approval:\n  enabled: false\n');
    assert.equal(await asks('ESCALATE: ls'), 1);
    machine.writeInHome('.dsh/settings.yaml', '');
  });

  await t.test('cancelling the turn ends the review', async () => {
    const { promise: reviewing, resolve } = Promise.withResolvers();
    machine.judge = () => (resolve(undefined), new Promise(() => {}));
    const turn = asks('ESCALATE: touch late');
    await reviewing;
    editor.send({ method: 'session/cancel', params: { sessionId } });
    assert.equal(await turn, 0);
    for (let tries = 0; machine.audit().length < 10 && tries < 100; tries++) await sleep(50);
    assert.equal(machine.decisions().at(-1), 'cancelled host');
  });

  await t.test('each of the person\'s messages is logged once, in a log that verifies', async () => {
    assert.equal(machine.logged('user/message').filter(({ source }) => source.kind === 'user').length, 6);
    await machine.run([BINARY, 'log', 'verify', machine.logs()[0].path]);
  });

  await t.test('without the program, the person is asked', async () => {
    fs.unlinkSync(join(machine.root, 'bin/countersign'));
    assert.equal(await asks('ESCALATE: ls'), 1);
  });
});

test('dsh: init adds the plugin with the program\'s full path, can be run twice, and can be undone', async (t) => {
  /** @type {(machine: Machine, flag: string) => Promise<unknown>} */
  const init = (machine, flag) => machine.run([BINARY, 'init', 'dsh', '--profile', 'acp', flag]);
  const { machine, asks } = await start(t, async (machine) => {
    await init(machine, '--apply');
    await init(machine, '--apply');
  });
  assert.equal(await asks('ESCALATE: cat notes.txt'), 0);
  assert.deepEqual(machine.decisions(), ['allowed-once screen']);
  await init(machine, '--undo');
  assert.doesNotMatch(fs.readFileSync(join(machine.home, '.dsh/profiles/acp/package.json'), 'utf8'), /countersign/);
});
