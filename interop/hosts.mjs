// Real agents as a user installs them: on the PATH, set up by files in the home directory, with no launcher.
import { execFile, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

import { judges, startModel } from './kit/model.mjs';
import { followScript } from './kit/script.mjs';
import { AGENTS_DIR, Stage } from './kit/stage.mjs';

/**
 * @import { TestContext } from 'node:test'
 * @import { Json } from './kit/formats.mjs'
 * @import { ModelRequest, Responder } from './kit/model.mjs'
 */

const PLATFORM = `${process.platform}-${process.arch}`;
const PROGRAMS = {
  claude: `claude-code/node_modules/@anthropic-ai/claude-code-${PLATFORM}/claude`,
  'claude-agent-acp': 'claude/node_modules/.bin/claude-agent-acp',
  codex: 'codex-cli/node_modules/.bin/codex',
  'codex-acp': 'codex/node_modules/.bin/codex-acp',
  dsh: 'dsh/node_modules/.bin/dsh',
  gemini: 'gemini/node_modules/.bin/gemini',
  opencode: `opencode/node_modules/opencode-${PLATFORM}/bin/opencode`,
  pnpm: 'pnpm/node_modules/.bin/pnpm',
  qwen: 'qwen/node_modules/.bin/qwen',
};

const OFFLINE_ENVIRONMENT = {
  SHELL: '/bin/bash', LANG: 'C.UTF-8', DO_NOT_TRACK: '1', NO_BROWSER: '1', npm_config_offline: 'true',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', OPENCODE_DISABLE_MODELS_FETCH: '1',
};

/** @param {ModelRequest} request */
const isReview = ({ body }) => JSON.stringify(body).includes('>>> TRANSCRIPT START');

/** Kills the processes that run a program installed under `home`. Codex's terminal UI leaves such a daemon. @param {string} home */
function killDaemons(home) {
  for (const pid of fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      if (fs.readlinkSync(`/proc/${pid}/exe`).startsWith(`${home}/`)) process.kill(Number(pid), 'SIGKILL');
    } catch {
      // The process has exited, or belongs to another user.
    }
  }
}

/** A stage with every agent on its PATH, and one model that plays both the agent's part and the judge's. */
export class Machine extends Stage {
  /** @type {Responder} */
  judge = judges.allows;
  url = '';
  /** @type {ModelRequest[]} */
  requests = [];
  /** What to stop before the directories are removed. @type {(() => unknown)[]} */
  stops = [];

  /** @param {TestContext} t */
  static async start(t) {
    const machine = new Machine();
    const bin = join(machine.root, 'bin');
    fs.mkdirSync(bin);
    for (const [name, path] of Object.entries(PROGRAMS)) fs.symlinkSync(join(AGENTS_DIR, path), join(bin, name));
    Object.assign(machine.env, OFFLINE_ENVIRONMENT, { PATH: `${bin}${delimiter}${process.env.PATH}` });
    const model = await startModel((conversation, request) =>
      (isReview(request) ? machine.judge(conversation, request) : followScript(conversation)));
    Object.assign(machine, { url: model.url, requests: model.requests });
    t.after(async () => {
      for (const stop of machine.stops) await stop();
      killDaemons(machine.home);
      model.close();
      machine.remove();
    });
    return machine;
  }

  /** What the judge has been sent. */
  get reviews() {
    return this.requests.filter(isReview).filter(({ path }) => !/count_?tokens$/i.test(path));
  }

  /** @type {(path: string, content: Json) => string} */
  writeInHome(path, content) {
    const file = join(this.home, path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
    return file;
  }

  /** The login is in the settings file, where a judge that ignored that file would not find it. @param {Json} extra */
  setUpClaude(extra) {
    this.writeInHome('.claude/settings.json', { env: { ANTHROPIC_BASE_URL: this.url, ANTHROPIC_API_KEY: 'scripted' }, ...extra });
  }

  /**
   * @param {string} [extra] Lines of TOML with dotted keys.
   * @param {string | null} [model] `null` leaves Codex's default model, which calls its tools from JavaScript.
   */
  setUpCodex(extra = '', model = 'gpt-5.5') {
    this.writeInHome('.codex/config.toml', `${model ? `model = "${model}"` : ''}
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
model_providers.scripted = { name = "Scripted", base_url = "${this.url}/v1", wire_api = "responses" }
${extra}
`);
  }

  /** @param {Json} [extra] More keys of Qwen Code's settings. */
  setUpQwen(extra = {}) {
    Object.assign(this.env, { OPENAI_BASE_URL: `${this.url}/v1`, OPENAI_MODEL: 'scripted', OPENAI_API_KEY: 'scripted' });
    this.writeInHome('.qwen/settings.json', { security: { auth: { selectedType: 'openai' } }, ...extra });
  }

  /** Starts the server that is behind Codex's terminal, and trusts the user's hooks as `/hooks` does. */
  async startCodex() {
    const child = spawn('codex', ['app-server'], { cwd: this.home, env: this.env, stdio: ['pipe', 'pipe', 'ignore'] });
    const closed = once(child, 'close');
    this.stops.push(() => (child.stdin.end(), closed));
    const inbox = new EventEmitter();
    /** @param {Json} message */
    const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
    /** What reached Codex's own prompt. @type {Json[]} */
    const asked = [];
    createInterface({ input: child.stdout }).on('line', (line) => {
      const { id, method, params, result, error } = JSON.parse(line);
      if (!method) inbox.emit(error ? 'error' : id, error ? new Error(error.message) : result);
      else if (id === undefined) inbox.emit(`${method} ${params.threadId}`);
      else asked.push(params), send({ id, result: { decision: 'decline' } });
    });
    /** @type {(method: string, params: Json) => Promise<Json>} */
    const call = async (method, params) => (send({ id: method, method, params }), (await once(inbox, method))[0]);

    await call('initialize', { clientInfo: { name: 'interop', version: '1' } });
    const { data: [found] } = await call('hooks/list', { cwds: [this.workspace] });
    const value = Object.fromEntries(found.hooks.map((/** @type {Json} */ hook) => [hook.key, { trusted_hash: hook.currentHash }]));
    await call('config/batchWrite', { edits: [{ keyPath: 'hooks.state', mergeStrategy: 'upsert', value }], reloadUserConfig: true });
    return { call, inbox, asked };
  }

  /** The `data` of each logged event of a type. @param {string} kind */
  logged(kind) {
    return this.logs().flatMap(({ events }) => events).filter(({ type }) => type === kind).map(({ data }) => data);
  }

  /** Each decision as `outcome by`. */
  decisions() {
    return this.audit().map(({ decided }) => `${decided.outcome} ${decided.by}`);
  }

  /**
   * Runs a program in the workspace to its end. Failing rejects.
   * @param {string[]} command
   * @param {string} [input]
   * @returns {Promise<{ stdout: string, stderr: string }>}
   */
  run([program, ...args], input = '') {
    return new Promise((resolve, reject) => {
      const child = execFile(program, args, { cwd: this.workspace, env: this.env }, (error, stdout, stderr) =>
        (error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve({ stdout, stderr })));
      child.stdin?.on('error', () => {}).end(input);
    });
  }
}
