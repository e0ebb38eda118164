// The generated JSON Schemas, held by an independent validator against what the binary reads and writes.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Ajv2020 } from 'ajv/dist/2020.js';

import { BINARY, Stage, jsonLines } from './kit/stage.mjs';

/** @param {string} path From the root of the checkout. */
const read = (path) => fs.readFileSync(join(import.meta.dirname, '..', path), 'utf8');

/** @param {string} name */
const validator = (name) =>
  new Ajv2020({ strictTypes: false, validateFormats: false }).compile(JSON.parse(read(`docs/reference/${name}.schema.json`)));

test('the event schema accepts every line that is written, and no word outside a vocabulary', (t) => {
  const stage = new Stage();
  t.after(() => stage.remove());
  spawnSync(BINARY, ['review', 'cat notes.txt', 'rm notes.txt'], { cwd: stage.workspace, env: stage.env });
  assert.equal(stage.audit().length, 2);

  const valid = validator('events');
  const stored = read('crates/session-log/tests/log/fixtures/countersign-1.jsonl');
  const written = stage.logs().flatMap(({ header, events }) => [header, ...events]);
  for (const line of [...written, ...jsonLines(stored)]) assert.ok(valid(line), JSON.stringify(line));
  for (const word of ['"never"', '"read-only"', '"allowed-once"', '"append"']) {
    assert.ok(jsonLines(stored.replaceAll(word, '"other"')).some((line) => !valid(line)), word);
  }
});

test('the settings schema and the binary accept the same settings', (t) => {
  const stage = new Stage();
  t.after(() => stage.remove());
  const valid = validator('settings');
  const local = { api: 'openai', baseUrl: 'http://127.0.0.1:8080/v1' };
  /** @type {[boolean, object][]} */
  const cases = [
    [true, {}],
    [true, { approval: { policy: 'never' }, 'another-program': { colour: 'red' } }],
    [true, { 'auto-approval': { judgeProvider: 'local', screen: 'edits', rules: { deny: ['git push'] } }, providers: { local } }],
    [false, { approval: { policy: 'always' } }],
    [false, { 'auto-approval': { maxSteps: 0 } }],
    [false, { 'auto-approval': { enable: true } }],
    [false, { providers: { local: { baseUrl: local.baseUrl } } }],
  ];
  for (const [accepted, settings] of cases) {
    const text = JSON.stringify(settings);
    stage.writeSettings(text);
    const { status } = spawnSync(BINARY, ['check', 'ls'], { cwd: stage.workspace, env: stage.env });
    assert.deepEqual([valid(settings), status !== 2], [accepted, accepted], text);
  }
});
