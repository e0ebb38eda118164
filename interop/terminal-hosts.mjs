// Starts each host's real terminal UI with Countersign installed by `init`, as after a user's first run.
import { judges } from './kit/model.mjs';
import { BINARY } from './kit/stage.mjs';
import { Terminal } from './kit/terminal.mjs';

/**
 * @import { Machine } from './hosts.mjs'
 * @import { Json } from './kit/formats.mjs'
 * @import { Responder } from './kit/model.mjs'
 */

export const CLAUDE_DIALOG = /Do you want to/;
export const CODEX_DIALOG = /Yes, proceed/;
export const QWEN_DIALOG = /Yes, allow once/;

/** Allows an action that has `granted` in it, and denies any other. @type {Responder} */
export const judgeByName = ({ history }) => {
  const action = history.map(({ user }) => user ?? '').join().split('>>> TRANSCRIPT END').at(-1);
  return action?.includes('granted') ? judges.allows() : judges.denies();
};

/**
 * @param {Machine} machine
 * @param {Json} [settings] More keys of Claude Code's user settings.
 */
export async function installInClaude(machine, settings = {}) {
  machine.setUpClaude(settings);
  machine.writeInHome('.claude.json', {
    hasCompletedOnboarding: true,
    hasSeenAutoDefaultNudge: true,
    customApiKeyResponses: { approved: ['scripted'], rejected: [] },
    projects: { [machine.workspace]: { hasTrustDialogAccepted: true } },
  });
  await machine.run([BINARY, 'init', 'claude-code', '--apply']);
}

/** @type {(machine: Machine, args?: string[]) => Promise<Terminal>} */
export async function startClaudeTerminal(machine, args = []) {
  const terminal = await Terminal.start(machine, ['claude', ...args]);
  await terminal.waitForText(/mode on|permissions on|edits on|ask on/);
  return terminal;
}

/** Uses Codex's default model, and trusts the hooks as `/hooks` does. @param {Machine} machine */
export async function installInCodex(machine) {
  machine.setUpCodex(`projects."${machine.workspace}".trust_level = "trusted"`, null);
  await machine.run([BINARY, 'init', 'codex', '--apply']);
  await machine.startCodex();
}

/** @type {(machine: Machine, args?: string[]) => Promise<Terminal>} */
export async function startCodexTerminal(machine, args = []) {
  const terminal = await Terminal.start(machine, ['codex', ...args]);
  await terminal.waitFor((screen) => screen.includes('Ask Codex') && screen.includes(` · ${machine.workspace}`), 'the composer');
  return terminal;
}

/** @type {(machine: Machine, args?: string[]) => Promise<Terminal>} */
export async function startQwenTerminal(machine, args = []) {
  const terminal = await Terminal.start(machine, ['qwen', ...args]);
  await terminal.waitForText(/Type your message/);
  return terminal;
}

/**
 * Types a one-line prompt, and submits it.
 * @param {Machine} machine
 * @param {Terminal} terminal
 * @param {string} text
 */
export async function submitPrompt(machine, terminal, text) {
  const countMessages = () => machine.logged('user/message').length;
  const previousCount = countMessages();
  await terminal.typeText(text);
  await terminal.waitFor((screen) => screen.includes(text.slice(-40)), 'the typed prompt');
  await terminal.pressUntil('Enter', () => countMessages() > previousCount, 'the prompt to be logged');
}

/**
 * Submits a prompt, and waits until the model has replied to the result of its call.
 * @param {Machine} machine
 * @param {Terminal} terminal
 * @param {string} text
 */
export async function playTurn(machine, terminal, text) {
  await submitPrompt(machine, terminal, text);
  return waitForReply(terminal, text);
}

/** Returns the screen from `prompt` on, once the model's reply is there. @type {(terminal: Terminal, prompt: string) => Promise<string>} */
export async function waitForReply(terminal, prompt) {
  /** @param {string} screen */
  const sliceTurn = (screen) => (screen.includes(prompt) ? screen.slice(screen.indexOf(prompt)) : '');
  return sliceTurn(await terminal.waitFor((screen) => sliceTurn(screen).includes('DONE "'), `the reply to ${prompt}`));
}
