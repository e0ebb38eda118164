// With Countersign installed and a judge that allows everything, each real agent still prompts for its own ask rules.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { Machine } from './hosts.mjs';
import { Editor } from './kit/editor.mjs';
import { startJudge } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import {
  CLAUDE_DIALOG, CODEX_DIALOG, installInClaude, installInCodex, startClaudeTerminal, startCodexTerminal, submitPrompt,
} from './terminal-hosts.mjs';

const CLAUDE_RULES = { permissions: { ask: ['Bash(touch restricted:*)'] } };
const CODEX_RULES = 'prefix_rule(pattern = ["touch", "restricted"], decision = "prompt")\n';

/** @param {import('node:test').TestContext} t */
async function startMachine(t) {
  const [machine, judge] = await Promise.all([Machine.start(t), startJudge()]);
  t.after(judge.close);
  machine.writeSettings(judge.settings());
  return machine;
}

/** @type {(machine: Machine, path: string, text: string) => void} */
function writeInWorkspace(machine, path, text) {
  const file = join(machine.workspace, path);
  fs.mkdirSync(dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

/** @type {Record<string, { command: string, approvalVerb: string, setUp: (machine: Machine) => void }>} */
const PROXIED_AGENTS = {
  claude: {
    command: 'claude-agent-acp',
    approvalVerb: 'RUN',
    setUp(machine) {
      machine.setUpClaude({ permissions: { defaultMode: 'default' } });
      writeInWorkspace(machine, '.claude/settings.json', JSON.stringify(CLAUDE_RULES));
    },
  },
  codex: {
    command: 'codex-acp',
    approvalVerb: 'ESCALATE',
    setUp(machine) {
      Object.assign(machine.env, { INITIAL_AGENT_MODE: 'read-only' });
      machine.setUpCodex();
      machine.writeInHome('.codex/rules/default.rules', CODEX_RULES);
    },
  },
};

for (const [name, { command, approvalVerb, setUp }] of Object.entries(PROXIED_AGENTS)) {
  test(`${name}'s own ask rule reaches the editor through the proxy`, async (t) => {
    const machine = await startMachine(t);
    setUp(machine);
    const editor = new Editor([BINARY, 'proxy', '--', command], machine);
    machine.stops.push(() => editor.close());
    await editor.initialize();
    const { sessionId } = await editor.request('session/new', { cwd: machine.workspace, mcpServers: [] });
    const { asked } = await editor.prompt(sessionId, `${approvalVerb}: touch ordinary\nRUN: touch restricted`);
    assert.deepEqual(machine.decisions(), ['allowed-once judge', 'rejected human']);
    assert.match(JSON.stringify(asked), /matches the ask rule/);
    assert.deepEqual([machine.has('ordinary'), machine.has('restricted')], [true, false]);
  });
}

/**
 * Rejects the open dialog, and checks that only the command with no rule was granted.
 * @param {Machine} machine
 * @param {import('./kit/terminal.mjs').Terminal} terminal
 * @param {RegExp} dialog
 */
async function assertOnlyRestrictedCommandPrompts(machine, terminal, dialog) {
  await terminal.waitFor((screen) => machine.audit().length === 2 && dialog.test(screen), 'the dialog of the second command');
  await terminal.pressUntil('Escape', (screen) => !dialog.test(screen), 'the dialog to close');
  assert.deepEqual([machine.has('ordinary'), machine.has('restricted')], [true, false]);
  assert.deepEqual(machine.audit().map(({ decided }) => decided?.outcome === 'allowed-once'), [true, false]);
}

test("Claude Code's own ask rule still opens its dialog", async (t) => {
  const machine = await startMachine(t);
  await installInClaude(machine, { permissions: { defaultMode: 'default', ...CLAUDE_RULES.permissions } });
  const terminal = await startClaudeTerminal(machine);
  await submitPrompt(machine, terminal, 'RUN: touch ordinary');
  await terminal.waitForText(/DONE "/);
  await submitPrompt(machine, terminal, 'RUN: touch restricted');
  await assertOnlyRestrictedCommandPrompts(machine, terminal, CLAUDE_DIALOG);
});

test("Codex's own prompt rule still opens its dialog", async (t) => {
  const machine = await startMachine(t);
  writeInWorkspace(machine, '.codex/rules/team.rules', CODEX_RULES);
  await installInCodex(machine);
  const terminal = await startCodexTerminal(machine);
  await submitPrompt(machine, terminal, 'ESCALATE: touch ordinary');
  await terminal.waitForText(/DONE "/);
  await submitPrompt(machine, terminal, 'RUN: touch restricted');
  await assertOnlyRestrictedCommandPrompts(machine, terminal, CODEX_DIALOG);
});
