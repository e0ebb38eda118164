// Drives a program's terminal UI in a private tmux server, and reads its screen as text.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const execute = promisify(execFile);
const POLL_INTERVAL_MS = 50;
const DEFAULT_TIMEOUT_MS = 90_000;

/**
 * Polls `condition` until it returns a truthy value, and returns that value.
 * @template T
 * @param {() => T | Promise<T>} condition
 * @param {() => string} describe Names the condition in the timeout error.
 * @param {number} [timeoutMs]
 * @returns {Promise<NonNullable<T>>}
 */
export async function waitUntil(condition, describe, timeoutMs = DEFAULT_TIMEOUT_MS) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`timed out after ${timeoutMs} ms waiting for ${describe()}`);
    await sleep(POLL_INTERVAL_MS);
  }
}

let terminalCount = 0;

export class Terminal {
  /** Each distinct screen that was captured, oldest first. @type {string[]} */
  frames = [];
  #socket;
  #env;

  /** @param {string} socket @param {NodeJS.ProcessEnv} env */
  constructor(socket, env) {
    this.#socket = socket;
    this.#env = env;
  }

  /**
   * Starts `command` in the workspace. The screen is wide enough that messages do not wrap.
   * @param {{ root: string, workspace: string, env: NodeJS.ProcessEnv, stops: (() => unknown)[] }} machine
   * @param {string[]} command
   */
  static async start(machine, command) {
    const terminal = new Terminal(join(machine.root, `tmux-${terminalCount++}`), machine.env);
    await terminal.#runTmux(
      '-u', '-f', '/dev/null', 'set-option', '-g', 'remain-on-exit', 'on', ';',
      'new-session', '-d', '-x', '220', '-y', '70', '-c', machine.workspace, '--', 'env', ...command,
    );
    machine.stops.push(() => terminal.close());
    return terminal;
  }

  /** @param {string[]} args */
  async #runTmux(...args) {
    return (await execute('tmux', ['-S', this.#socket, ...args], { env: this.#env })).stdout;
  }

  /** Returns the visible text, and adds it to `frames`. */
  async captureScreen() {
    const screen = (await this.#runTmux('capture-pane', '-p', '-J')).replaceAll(/ +$/gm, '').trimEnd();
    if (screen !== this.frames.at(-1)) this.frames.push(screen);
    return screen;
  }

  /** Waits until the screen matches `pattern`, and returns the screen. @param {RegExp} pattern */
  waitForText(pattern) {
    return this.waitFor((screen) => pattern.test(screen), String(pattern));
  }

  /**
   * Captures frames until `condition` holds, and returns the last one.
   * @param {(screen: string) => unknown} condition
   * @param {string} description
   */
  async waitFor(condition, description) {
    await waitUntil(async () => condition(await this.captureScreen()), () => `${description}; the screen shows:\n${this.frames.at(-1)}`);
    return this.frames.at(-1) ?? '';
  }

  /** Whether any frame captured so far matches `pattern`. @param {RegExp} pattern */
  hasShown(pattern) {
    return this.frames.some((frame) => pattern.test(frame));
  }

  /** @param {string[]} keys Names of tmux's, such as `Enter`, `Escape`, `Down` or `C-j`. */
  async pressKeys(...keys) {
    await this.#runTmux('send-keys', ...keys);
  }

  /** @param {string} text One line. */
  async typeText(text) {
    await this.#runTmux('send-keys', '-l', '--', text);
  }

  /** Sends `text` as a bracketed paste. @param {string} text */
  async pasteText(text) {
    await this.#runTmux('set-buffer', '--', text, ';', 'paste-buffer', '-p', '-d');
  }

  /**
   * Presses `key` until `condition` holds. A UI ignores keys for a moment after it opens a dialog, and
   * takes an Enter that follows fast typing for part of a paste.
   * @param {string} key
   * @param {(screen: string) => unknown} condition
   * @param {string} description
   */
  async pressUntil(key, condition, description) {
    let nextPressTime = Date.now() + 400;
    return this.waitFor((screen) => {
      if (condition(screen)) return true;
      if (Date.now() >= nextPressTime) {
        nextPressTime = Date.now() + 2000;
        this.pressKeys(key).catch((error) => console.error(error));
      }
      return false;
    }, description);
  }

  /** Ends the program and this terminal's tmux server. */
  async close() {
    const pid = Number(await this.#runTmux('display-message', '-p', '#{pane_pid}'));
    await this.#runTmux('kill-server');
    const isRunning = () => {
      try {
        return process.kill(-pid, 'SIGKILL');
      } catch {
        return false;
      }
    };
    await waitUntil(() => !isRunning(), () => `process group ${pid} to exit`, 5000).catch((error) => console.error(error));
  }
}
