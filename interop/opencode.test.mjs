// The plugin in the real terminal UI of OpenCode 1 and 2, with the session judge.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { AGENTS_DIR, BINARY } from './kit/stage.mjs';
import { Terminal } from './kit/terminal.mjs';
import { judgeByName, submitPrompt, waitForReply } from './terminal-hosts.mjs';

const DIALOG = /Allow once/;
const OPENCODE_2 = join(AGENTS_DIR, `opencode2/node_modules/@opencode/cli-${process.platform}-${process.arch}/bin/opencode`);
// Version 2 otherwise starts a background service, which would outlive the test.
const COMMANDS = { 1: ['opencode'], 2: [OPENCODE_2, '--standalone'] };

for (const [version, command] of Object.entries(COMMANDS)) {
  test(`OpenCode ${version} gets the rules, the screen, the judge and the log`, async (t) => {
    const machine = await Machine.start(t);
    machine.judge = judgeByName;
    // Edits keep OpenCode's default, and run unasked.
    machine.writeInHome('.config/opencode/opencode.json', {
      autoupdate: false,
      model: 'scripted/model',
      provider: { scripted: { npm: '@ai-sdk/openai-compatible', options: { baseURL: `${machine.url}/v1`, apiKey: 'scripted' }, models: { model: {} } } },
      permission: { bash: { '*': 'ask', 'touch host-rule*': 'ask' } },
    });
    machine.writeSettings('auto-approval: { rules: { ask: [touch asked, "Edit(held.txt)"], deny: ["Edit(denied.txt)"] } }');
    const program = join(machine.root, 'countersign');
    fs.copyFileSync(BINARY, program);
    await machine.run([program, 'init', 'opencode', '--apply']);
    const terminal = await Terminal.start(machine, command);
    await terminal.waitForText(/Ask anything/);

    /** Submits `prompt`, answers its dialog with `key` if one is expected, and waits for the call's result. @type {(prompt: string, dialog?: { reason: RegExp, key: string }) => Promise<void>} */
    async function playCall(prompt, dialog) {
      const resultCount = machine.logged('tool/result').length;
      const hasResult = () => machine.logged('tool/result').length > resultCount;
      await submitPrompt(machine, terminal, prompt);
      if (dialog) {
        await terminal.waitFor((screen) => DIALOG.test(screen) && dialog.reason.test(screen), `the dialog with ${dialog.reason}`);
        await terminal.pressUntil(dialog.key, (screen) => !DIALOG.test(screen), 'the dialog to close');
      }
      if (dialog?.key !== 'Escape') await waitForReply(terminal, prompt);
      await terminal.waitFor((screen) => hasResult() && !/esc (again to )?interrupt/.test(screen), `the end of ${prompt}`);
    }

    await playCall('RUN: cat notes.txt');
    await playCall('RUN: touch granted');
    // Version 1 cannot be answered before its dialog opens.
    if (version === '2') assert.ok(!terminal.hasShown(DIALOG));
    await playCall('WRITE: denied.txt text');
    assert.match(JSON.stringify(machine.requests), /Rejected by Countersign: .*denied.txt/);
    await playCall('RUN: touch doubtful', { reason: /Nobody asked/, key: 'Escape' });
    await playCall('RUN: touch asked', { reason: /`touch asked`/, key: 'Enter' });
    await playCall('RUN: touch host-rule', { reason: /OpenCode's/, key: 'Escape' });
    // Version 1 cannot be made to prompt, so an ask rule blocks a call that it would run unasked.
    await playCall('WRITE: held.txt text', version === '2' ? { reason: /held.txt` matches/, key: 'Escape' } : undefined);
    await playCall('WRITE: ordinary.txt text');

    const files = ['granted', 'denied.txt', 'doubtful', 'asked', 'host-rule', 'held.txt', 'ordinary.txt'];
    assert.deepEqual(files.filter((file) => machine.has(file)), ['granted', 'asked', 'ordinary.txt']);
    assert.deepEqual(machine.decisions().slice(0, 3), ['allowed-once screen', 'allowed-once judge', 'rejected rule']);
    const answers = machine.logged('approval/answered').map(({ outcome, feedback }) => feedback ?? outcome);
    assert.deepEqual(answers, ['rejected', 'allowed-once', 'rejected', ...version === '2' ? ['rejected'] : []]);
    assert.deepEqual(machine.logged('approval/observed').map(({ toolName }) => toolName), ['write']);
    assert.equal(machine.reviews.length, 2);
    assert.match(JSON.stringify(machine.logged('assistant/message')), /alpha/);

    // Without the program, OpenCode's own prompt remains.
    fs.rmSync(program);
    await terminal.typeText('RUN: touch granted-later');
    await terminal.pressUntil('Enter', (screen) => /\$ touch granted-later/.test(screen), 'the call');
    await terminal.waitFor((screen) => DIALOG.test(screen) && /one of your messages/.test(screen), 'the dialog with the failure');
    assert.ok(!machine.has('granted-later'));
  });
}
