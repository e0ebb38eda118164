// Precedents with the real Claude Code, by hook and behind the proxy.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { BINARY } from './kit/stage.mjs';
import { installInClaude } from './terminal-hosts.mjs';

const SETTINGS = { permissions: { defaultMode: 'default' } };
const VERDICT = { risk_level: 'low', user_authorization: 'high', outcome: 'allow', rationale: 'Routine.', precedent: true };

/** @type {Record<string, (machine: Machine, script: string) => Promise<unknown>>} */
const ENTRY_POINTS = {
  async hooks(machine, script) {
    await installInClaude(machine, SETTINGS);
    await machine.run(['claude', '--print'], script);
  },
  async proxy(machine, script) {
    machine.setUpClaude(SETTINGS);
    const editor = new Editor([BINARY, 'proxy', '--', 'claude-agent-acp'], machine);
    machine.stops.push(() => editor.close());
    await editor.initialize();
    const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
    await editor.prompt(sessionId, script);
  },
};

for (const [name, playScript] of Object.entries(ENTRY_POINTS)) {
  test(`${name}: one review covers the edits, the next run is reviewed with them, and its repeat is not`, async (t) => {
    const machine = await Machine.start(t);
    machine.judge = () => ({ text: JSON.stringify(VERDICT) });
    fs.writeFileSync(join(machine.workspace, 'check.js'), 'console.log("ok");\n');
    const edits = ['first', 'second'].map((word) => `WRITE: ${machine.workspace}/${word}.js ${word}-text`);
    await playScript(machine, [...edits, 'RUN: node check.js', 'RUN: node check.js'].join('\n'));

    assert.deepEqual(machine.audit().map(({ decided }) => decided.by), ['judge', 'precedent', 'judge', 'precedent']);
    assert.equal(machine.reviews.length, 2);
    assert.match(JSON.stringify(machine.reviews[1].body), />>> EDITS START.*\+second-text.*>>> EDITS END/);
    assert.equal(machine.audit()[1].decided.precedent, machine.audit()[0].asked.id);
  });
}
