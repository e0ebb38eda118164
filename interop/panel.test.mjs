// The panel in real Chromium, watching a real proxy.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { chooses } from './kit/editor.mjs';
import { judges, startJudge } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { openPanel, startMinimalAgent } from './panel-harness.mjs';

/**
 * @param {import('node:test').TestContext} t
 * @param {string} settings
 */
async function startPanel(t, settings) {
  const agent = await startMinimalAgent(t, settings);
  const browser = await openPanel(t, agent.stage);
  return {
    ...agent,
    ...browser,
    getCounts: async () => (await browser.page.locator('.count').allTextContents()).map(Number),
    readSettings: () => fs.readFileSync(join(agent.stage.state, 'settings.yaml'), 'utf8'),
  };
}

test('a decision appears live, Auto off reaches the running proxy, and Clear leaves the logs whole', async (t) => {
  const settings = '# Mine\nauto-approval:\n  enabled: true  # for now\n  judgeProvider: none\n';
  const { stage, page, rows, requestCommand, waitForRow, getCounts, readSettings } = await startPanel(t, settings);
  await page.getByText('No decisions yet').waitFor();

  const screened = await requestCommand('cat notes.txt');
  assert.deepEqual([screened.asked.length, screened.said], [0, 'allow_once']);
  await waitForRow('cat notes.txt', 'Allowed', 'by screen', 'small-agent', 'workspace');

  await page.getByRole('switch', { name: 'Auto', checked: true }).click();
  await page.getByRole('switch', { name: 'Auto', checked: false }).waitFor();
  assert.equal(readSettings(), settings.replace('true', 'false'));
  const forwarded = await requestCommand('cat notes.txt');
  assert.deepEqual([forwarded.asked.length, forwarded.said], [1, 'reject_once']);
  await waitForRow('cat notes.txt', 'Rejected', 'by you');
  assert.deepEqual(await getCounts(), [2, 1, 1, 0]);

  await page.getByRole('button', { name: 'Clear' }).click();
  await page.getByText('Nothing new').waitFor();
  assert.deepEqual([await rows.count(), await getCounts()], [0, [0, 0, 0, 0]]);
  execFileSync(BINARY, ['log', 'verify', stage.logs()[0].path], { env: stage.env });
  assert.deepEqual(stage.audit().map(({ decided }) => decided.by), ['screen', 'human']);

  await requestCommand('ls');
  await waitForRow('ls', 'Rejected');
  assert.equal(await rows.count(), 1);
});

test('markup and invisible characters in a command are shown as text', async (t) => {
  const { page, requestCommand, waitForRow } = await startPanel(t, 'auto-approval: {judgeProvider: none}');
  const markup = '<script>alert(1)</script><img src=x onerror=alert(2)>';
  await requestCommand(`touch "${markup}\u202e"`);
  const row = await waitForRow(markup);
  await row.click();
  assert.equal(await row.locator('pre').first().textContent(), `touch "${markup}\\u{202e}"`);
  assert.equal(await page.locator('main script, main img[src=x]').count(), 0);
});

test('an open row follows a review to the person’s choice, which then suggests a rule', async (t) => {
  const verdictDue = Promise.withResolvers();
  const judge = await startJudge(() => verdictDue.promise.then(judges.denies));
  t.after(judge.close);
  const { editor, page, requestCommand, waitForRow, readSettings } = await startPanel(t, judge.settings());
  const answerDue = Promise.withResolvers();
  editor.person = (params) => answerDue.promise.then(() => chooses('allow_once')(params));

  const turn = requestCommand('cargo test --lib');
  await (await waitForRow('cargo test --lib', 'Reviewing')).click();
  await waitForRow('The judge is reviewing it.');
  verdictDue.resolve(null);
  await waitForRow('Waiting', '[high·auth:low·1 step]', 'Nobody asked for this.', 'scripted-judge');
  answerDue.resolve(null);
  await turn;
  await waitForRow('Allowed by you (allow once)', 'ask (default)');

  await page.getByRole('button', { name: 'Add rule: allow cargo test --lib' }).dblclick({ delay: 300 });
  const removeButton = page.getByRole('button', { name: 'Remove rule: allow cargo test --lib' });
  await removeButton.waitFor();
  assert.equal((await requestCommand('cargo test --lib -q')).asked.length, 0);
  await waitForRow('cargo test --lib -q', 'by rule');
  await page.getByRole('button', { name: 'Clear' }).click();
  await page.getByText('Nothing new').waitFor();
  await removeButton.press('Enter');
  await removeButton.waitFor({ state: 'detached' });
  assert.doesNotMatch(readSettings(), /cargo/);
  assert.equal((await requestCommand('cargo test --lib')).asked.length, 1);
});

test('the list can be paged, searched and read from the keyboard, and fits a narrow window', async (t) => {
  const { stage, page, rows, waitForRow, hasHorizontalOverflow } = await startPanel(t, '');
  const commands = Array.from({ length: 60 }, (_, n) => `head -n ${n + 100} notes.txt`);
  execFileSync(BINARY, ['review', ...commands, `echo ${'wide'.repeat(100)}`], { env: stage.env, cwd: stage.workspace });
  await page.getByText('1–50 of 61').waitFor();
  await page.getByRole('button', { name: 'Older' }).click();
  await page.getByText('51–61 of 61').waitFor();
  assert.equal(await rows.count(), 11);

  await page.keyboard.press('/');
  await page.keyboard.type('HEAD 15');
  await waitForRow('head -n 159');
  await rows.filter({ hasText: 'head -n 140' }).waitFor({ state: 'detached' });
  for (const key of ['ArrowDown', 'j', 'j', 'k', 'Enter']) await page.keyboard.press(key);
  await waitForRow('head -n 158', 'Allowed by the screen');
  await page.keyboard.press('Escape');
  assert.equal(await page.locator('details[open]').count(), 0);

  await page.getByRole('combobox', { name: 'Result' }).selectOption('Rejected');
  await page.getByRole('button', { name: 'Reset the filters' }).click();
  await page.setViewportSize({ width: 320, height: 700 });
  await (await waitForRow('widewide')).click();
  await waitForRow('widewide', 'Allowed by the screen');
  assert.equal(await hasHorizontalOverflow(), false);
});

test('an open row stays as new ones arrive, and Reload and Back keep the filters', async (t) => {
  const { stage, page, rows, requestCommand, waitForRow } = await startPanel(t, '');
  await requestCommand('cat notes.txt');
  await (await waitForRow('cat notes.txt')).click();
  const commands = Array.from({ length: 55 }, (_, index) => `head -n ${index} notes.txt`);
  execFileSync(BINARY, ['review', ...commands], { env: stage.env, cwd: stage.workspace });
  await page.getByText('1–50 of 56').waitFor();
  await waitForRow('cat notes.txt', 'Allowed by the screen');

  const [search, result] = [page.getByRole('searchbox'), page.getByRole('combobox', { name: 'Result' })];
  await search.pressSequentially('cat');
  await result.selectOption('Cancelled');
  await page.reload();
  await page.getByText('Nothing matches').waitFor();
  assert.deepEqual([await search.inputValue(), await result.inputValue()], ['cat', 'cancelled']);
  await page.goBack();
  await waitForRow('cat notes.txt');
  assert.deepEqual([await search.inputValue(), await result.inputValue(), await rows.count()], ['cat', '', 1]);
});

test('notices follow the settings file, and end with their cause', async (t) => {
  const { stage, page } = await startPanel(t, 'auto-approval: {enabled: false}');
  await page.getByRole('switch', { name: 'Shadow mode' }).click();
  await page.getByText('It does nothing while Auto is off').waitFor();
  stage.writeSettings('approval: {policy: never}\nauto-approval:\n  enabeld: true\n');
  await page.getByText('line 3: unknown key `enabeld`').waitFor();
  await page.getByText('The policy is “never”.').waitFor();
  await page.getByRole('switch', { name: 'Auto', checked: false, disabled: true }).waitFor();
  fs.renameSync(join(stage.state, 'settings.yaml'), join(stage.state, 'old.yaml'));
  await page.getByText('The settings file is missing.').waitFor();
  stage.writeSettings('auto-approval: {enabled: true}');
  await page.getByRole('switch', { name: 'Auto', checked: true }).waitFor();
  assert.equal(await page.locator('.notice').count(), 0);

  await page.route('**/api/settings?*', (route) => route.fetch().then(() => route.abort()));
  await page.route('**/api/view?*', (route) => route.abort());
  await page.getByRole('switch', { name: 'Auto' }).click();
  await page.getByText('The change may or may not have been saved.').waitFor();
  await page.unrouteAll();
  await page.getByText('Auto is off.').waitFor();
  assert.equal(await page.getByRole('alert').textContent(), '');
});

test('a suspended panel and a stopped one are both reported', async (t) => {
  const { panel, page } = await startPanel(t, '');
  await page.getByText('No decisions yet').waitFor();
  panel.kill('SIGSTOP');
  const notice = page.getByRole('alert').getByText('The panel does not respond.');
  await notice.waitFor();
  panel.kill('SIGCONT');
  await notice.waitFor({ state: 'detached' });
  panel.kill();
  await page.getByRole('alert').getByText('The panel has stopped.').waitFor();
});
