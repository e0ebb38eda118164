// Starts the panel, and opens it in real Chromium.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';

import { chromium } from 'playwright-core';

import { Editor } from './kit/editor.mjs';
import { BINARY, Stage } from './kit/stage.mjs';

/** @import { TestContext } from 'node:test' */

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-gpu'],
});
after(() => browser.close());

/**
 * Starts the binary as a server, and returns once it has printed its URL.
 * @param {TestContext} t
 * @param {Stage} stage
 * @param {string[]} args
 * @param {number} [urlLine] The index of the output line that has the URL.
 */
export async function startServer(t, stage, args, urlLine = 0) {
  const server = spawn(BINARY, args, { env: stage.env });
  const exited = once(server, 'close');
  t.after(() => (server.kill('SIGKILL'), exited));
  const lines = [];
  for await (const line of createInterface({ input: server.stdout })) if (lines.push(line) > urlLine) break;
  return { server, url: lines[urlLine] };
}

/**
 * @param {TestContext} t
 * @param {Stage} stage
 * @param {{ args?: string[], urlLine?: number }} [options]
 */
export async function openPanel(t, stage, { args = [], urlLine = 0 } = {}) {
  const { server, url } = await startServer(t, stage, ['panel', '--no-open', ...args], urlLine);
  return { panel: server, ...(await openPage(t, url)) };
}

/**
 * The test fails if the page throws, violates its content security policy, opens a dialog or
 * requests another origin.
 * @param {TestContext} t
 * @param {string} url
 */
export async function openPage(t, url) {
  const page = await browser.newPage();
  /** @type {string[]} */
  const violations = [];
  t.after(async () => {
    await page.close();
    assert.deepEqual(violations, []);
  });
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => violations.push(error.message));
  page.on('dialog', (dialog) => violations.push(dialog.message()));
  page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && violations.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin === new URL(url).origin || violations.push(request.url()));
  await page.goto(url);

  /** @type {(name: string) => (...texts: string[]) => Promise<import('playwright-core').Locator>} */
  const createItemWaiter = (name) => async (...texts) => {
    const items = page.getByRole('list', { name }).getByRole('listitem');
    const item = texts.reduce((matches, hasText) => matches.filter({ hasText }), items).first();
    await item.waitFor();
    return item;
  };
  return {
    page,
    rows: page.getByRole('list', { name: 'Decisions' }).getByRole('listitem'),
    /** Waits for a row of the list that holds all of the texts. */
    waitForRow: createItemWaiter('Decisions'),
    /** Waits for a card of the inbox that holds all of the texts. */
    waitForCard: createItemWaiter('Waiting for you'),
    hasHorizontalOverflow: () => page.evaluate(() => document.documentElement.scrollWidth > innerWidth),
  };
}

/**
 * Starts a proxy with one session of the minimal agent, whose prompts are the commands to ask about.
 * @param {TestContext} t
 * @param {string} settings
 */
export async function startMinimalAgent(t, settings) {
  const stage = new Stage();
  stage.writeSettings(settings);
  const editor = new Editor([BINARY, 'proxy', '--', process.execPath, join(import.meta.dirname, 'panel-agent.mjs')], stage);
  t.after(async () => {
    await editor.close();
    stage.remove();
  });
  await editor.initialize();
  const { sessionId } = await editor.request('session/new', { cwd: stage.workspace, mcpServers: [] });
  return { stage, editor, requestCommand: (/** @type {string} */ command) => editor.prompt(sessionId, command) };
}
