// A Countersign process that exchanges one JSON value to a line.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

/** @import { Program } from './types.js' */

const MAX_STDERR_LENGTH = 4096;

/**
 * Clipped output may end in half a surrogate pair, which is not valid in UTF-8.
 * @type {(key: string, value: unknown) => unknown}
 */
const replaceLoneSurrogates = (_, value) => (typeof value === 'string' ? value.toWellFormed() : value);

/**
 * @param {Program} program
 * @param {string[]} subcommand
 * @param {AbortSignal} [signal] Terminates the process.
 */
export function startChild({ command, args }, subcommand, signal) {
  const child = spawn(command, [...subcommand, ...args], { signal });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const exited = new AbortController();
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text) => { stderr = (stderr + text).slice(-MAX_STDERR_LENGTH); });
  // A write fails only if the process has ended, and `receive` reports why it did.
  child.stdin.on('error', () => {});
  /** @type {Promise<Error | undefined>} */
  const failure = new Promise((resolve) => {
    child.on('error', resolve).on('close', (code, signalName) => {
      resolve(code === 0 ? undefined : new Error(stderr.trim() || `${command} ended with ${signalName ?? code}`));
    });
  });
  void failure.then(() => exited.abort());
  return {
    /** Fires when the process has ended. */
    exited: exited.signal,
    /** @param {unknown} message */
    send: (message) => void child.stdin.write(`${JSON.stringify(message, replaceLoneSurrogates)}\n`),
    /** @returns {Promise<any>} The next value, or `undefined` once the process has succeeded. */
    async receive() {
      const { done, value } = await lines.next();
      if (!done) return JSON.parse(value);
      const error = await failure;
      if (error) throw error;
      return undefined;
    },
    stop: () => void child.kill(),
  };
}
