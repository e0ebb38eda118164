// The plugin's toggle and settings page, in the real dsh's web app in Chromium.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { chromium } from 'playwright-core';

import { Machine } from './hosts.mjs';
import { judges } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { waitUntil } from './kit/terminal.mjs';

/**
 * Starts `dsh web` with the plugin, and opens its page.
 * @param {import('node:test').TestContext} t
 */
async function openWebApp(t) {
  const machine = await Machine.start(t);
  Object.assign(machine.env, {
    DEEPSEEK_API_KEY: 'scripted', DEEPSEEK_BASE_URL: machine.url, DSH_TELEMETRY_MODE: 'DISABLED', DSH_PERMISSION_MODE: 'read-only',
  });
  await machine.run([BINARY, 'init', 'dsh', '--apply']);
  const dsh = spawn('dsh', ['web', '--port', '0'], { cwd: machine.workspace, env: machine.env });
  const closed = once(dsh, 'close');
  let output = '';
  for (const stream of [dsh.stdout, dsh.stderr]) stream.setEncoding('utf8').on('data', (text) => { output += text; });
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu'],
  });
  machine.stops.push(() => browser.close(), () => (dsh.kill('SIGKILL'), closed));
  const url = await waitUntil(() => output.match(/http:\/\/127\.0\.0\.1:\d+\S*/)?.[0], () => `dsh's URL in: ${output}`);
  const page = await browser.newPage({ locale: 'en-US' });
  page.setDefaultTimeout(30_000);
  // The directory picker is a native dialog, so the workspace is added through dsh's API.
  const call = { type: 'client-request', rpcId: '1', method: 'workspace.create', payload: { path: machine.workspace } };
  const response = await page.request.post(new URL('/api/workspace.create', url).href, { data: call });
  assert.equal((await response.json()).result.ok, true);
  await page.goto(url);
  await page.getByRole('button', { name: 'Continue' }).click();
  return { machine, page };
}

test('dsh web: the Auto toggle and the settings page', async (t) => {
  const { machine, page } = await openWebApp(t);
  const settingsPage = page.getByRole('region', { name: 'Countersign' });
  const toggle = page.getByRole('switch', { name: 'Auto' }).first();
  /** @param {string} script */
  const submitPrompt = async (script) => {
    await page.getByRole('button', { name: 'Send message' }).waitFor();
    await page.locator('textarea').fill(script);
    await page.getByRole('button', { name: 'Send message' }).click();
  };
  /** @param {string[]} expected */
  const waitForDecisions = async (expected) => {
    await waitUntil(() => machine.logged('approval/decided').length === expected.length, () => `${expected}`);
    assert.deepEqual(machine.decisions(), expected);
  };
  const rejectInDsh = () => page.getByRole('button', { name: 'Reject', exact: true }).click();
  const openSettings = async () => {
    await page.getByRole('button', { name: 'Settings' }).click();
    await page.getByRole('button', { name: 'Countersign' }).click();
  };
  /** @param {string[]} expected */
  const waitForCounts = (expected) => waitUntil(
    async () => (await settingsPage.locator('dd').allTextContents()).join() === expected.join(), () => `the counts ${expected}`);
  const decisions = ['allowed-once screen', 'allowed-once judge'];

  await t.test('the toggle shows a running review', async () => {
    await toggle.and(page.locator('[aria-checked=true]')).waitFor();
    const { promise: released, resolve: release } = Promise.withResolvers();
    machine.judge = async () => (await released, judges.allows());
    await submitPrompt('ESCALATE: cat notes.txt\nESCALATE: touch granted');
    await toggle.filter({ hasText: 'reviewing' }).waitFor();
    release(undefined);
    await waitForDecisions(decisions);
    await toggle.filter({ hasNotText: 'reviewing' }).waitFor();
  });

  await t.test('a denial and a judge failure reach the person', async () => {
    for (const judge of [judges.denies, () => ({ text: 'junk' })]) {
      machine.judge = judge;
      await submitPrompt('ESCALATE: touch "<img src=x>"');
      await rejectInDsh();
      decisions.push('unavailable host');
      await waitForDecisions(decisions);
    }
  });

  await t.test('with the toggle off, even a read reaches the person', async () => {
    await toggle.click();
    await toggle.filter({ hasText: 'Auto: off' }).waitFor();
    assert.match(fs.readFileSync(join(machine.state, 'settings.yaml'), 'utf8'), /^ +enabled: false/m);
    await submitPrompt('ESCALATE: cat notes.txt');
    await rejectInDsh();
  });

  await t.test('the page has the switch, the counts, the decisions and Clear', async () => {
    await openSettings();
    await waitForCounts(['5', '2', '3', '1']);
    const rows = await settingsPage.getByRole('listitem').allTextContents();
    const { rationale } = machine.logged('guardian/review')[0].verdict;
    assert.match(rows[2], /^touch "<img src=x>"Left to you · \[\w+·auth:\w+·1 step\]/);
    assert.ok(rows[3].startsWith('touch grantedAllowed by: judge') && rows[3].endsWith(rationale), rows[3]);
    await settingsPage.getByRole('switch', { checked: false }).click();
    await settingsPage.getByRole('switch', { checked: true }).waitFor();
    await settingsPage.getByRole('button', { name: 'Clear' }).click();
    await waitForCounts(['0', '0', '0', '0']);
    assert.equal(machine.decisions().length, 5);
  });

  await t.test('broken settings are shown', async () => {
    machine.writeSettings('auto-approval: { enabeld: true }');
    await settingsPage.getByRole('alert').filter({ hasText: 'enabeld' }).waitFor();
  });
});
