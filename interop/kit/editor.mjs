// A small ACP client that plays the editor and the person.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';

/**
 * @import { Json } from './formats.mjs'
 * @import { Stage } from './stage.mjs'
 * @typedef {(params: Json) => Json} Person Answers a permission request with its `outcome`.
 */

/** @type {(kind: string) => Person} */
export const chooses = (kind) => ({ options }) =>
  ({ outcome: 'selected', optionId: options.find((/** @type {Json} */ option) => option.kind === kind).optionId });

export class Editor {
  /** Every message received. @type {Json[]} */
  received = [];
  /** Every message sent. @type {Json[]} */
  sent = [];
  /** Every request sent, by id. @type {Json[]} */
  requests = [];
  /** @type {Person} */
  person = chooses('reject_once');
  /** Answers a form. @type {(params: Json) => Json} */
  form = () => ({ action: 'cancel' });
  stderr = '';
  #events = new EventEmitter();
  #child;
  #closed;

  /**
   * Starts `command` in the stage's workspace.
   * @param {string[]} command
   * @param {Stage} stage
   */
  constructor([program, ...args], stage) {
    this.#child = spawn(program, args, { cwd: stage.workspace, env: stage.env });
    this.#closed = once(this.#child, 'close');
    this.#child.stderr.on('data', (data) => { this.stderr += data; });
    createInterface({ input: this.#child.stdout }).on('line', (line) => this.#receiveMessage(JSON.parse(line)));
  }

  /** The id of the process that it started. */
  get pid() {
    return this.#child.pid ?? assert.fail('it did not start');
  }

  /** @param {Json} message */
  async #receiveMessage(message) {
    this.received.push(message);
    this.#events.emit('message');
    const { id, method, params } = message;
    if (method === 'session/request_permission') this.send({ id, result: { outcome: await this.person(params) } });
    else if (method === 'elicitation/create') this.send({ id, result: this.form(params) });
    else if (method && id !== undefined) this.send({ id, error: { code: -32601, message: 'Method not found' } });
  }

  /** @param {Json} body */
  send(body) {
    this.sent.push({ jsonrpc: '2.0', ...body });
    if (this.#child.stdin.writable) this.#child.stdin.write(`${JSON.stringify(this.sent.at(-1))}\n`);
  }

  /**
   * The first message from index `from` on that satisfies `predicate`, whenever it comes.
   * @param {(message: Json) => boolean} predicate
   * @param {number} [from]
   */
  async waitFor(predicate, from = 0) {
    const exited = this.#closed.then(() => new Error(`the agent exited:\n${this.stderr}`));
    for (;;) {
      const match = this.received.slice(from).find(predicate);
      if (match) return match;
      const result = await Promise.race([once(this.#events, 'message'), exited]);
      if (result instanceof Error) throw result;
    }
  }

  /** @type {(method: string, params: Json) => Promise<Json>} */
  async request(method, params) {
    const id = this.requests.push({ method, params }) - 1;
    this.send({ id, method, params });
    const { result, error } = await this.waitFor((message) => message.id === id && !message.method);
    if (error) throw new Error(`${method}: ${JSON.stringify(error)}`);
    return result;
  }

  /** @param {Json} [clientCapabilities] */
  initialize(clientCapabilities = {}) {
    return this.request('initialize', { protocolVersion: 1, clientInfo: { name: 'interop', version: '1' }, clientCapabilities });
  }

  /**
   * Plays one turn. `asked` holds the permission requests that reached the person, and `said` the agent's words.
   * @param {string} sessionId
   * @param {string} text
   */
  async prompt(sessionId, text) {
    const from = this.received.length;
    const { stopReason } = await this.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
    const messages = this.received.slice(from);
    const updates = messages.flatMap(({ params }) => params?.update ?? []);
    return {
      stopReason,
      updates,
      asked: messages.filter(({ method }) => method === 'session/request_permission').map(({ params }) => params),
      said: updates.filter(({ sessionUpdate }) => sessionUpdate === 'agent_message_chunk').map(({ content }) => content.text).join(''),
    };
  }

  /** Ends the agent's input, and returns the exit code. */
  async close() {
    this.#child.stdin.end();
    const [code] = await this.#closed;
    return code;
  }
}
