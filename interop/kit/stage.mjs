// Temporary directories for one test, and the audit trail that the binary leaves in them.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** @import { Json } from './formats.mjs' */

/** @param {string} name */
function getRequiredVariable(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run this through \`cargo xtask interop\``);
  return value;
}

export const BINARY = getRequiredVariable('COUNTERSIGN_BIN');
export const AGENTS_DIR = fs.realpathSync(getRequiredVariable('AGENTS_DIR'));

/** @type {(text: string) => Json[]} */
export const jsonLines = (text) => text.split('\n').filter(Boolean).map((line) => JSON.parse(line));

export class Stage {
  root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'countersign-')));
  /** A git repository that holds `notes.txt` and `sub/`. */
  workspace = join(this.root, 'workspace');
  /** The agent's home, which holds `outside.txt`. */
  home = join(this.root, 'home');
  /** `COUNTERSIGN_HOME`. */
  state = join(this.root, 'state');
  /** The whole environment of the binary and of agent.sh. */
  env = { PATH: process.env.PATH, HOME: this.home, AGENT_HOME: this.home, COUNTERSIGN_HOME: this.state, AGENTS_DIR };

  constructor() {
    for (const directory of [join(this.workspace, 'sub'), this.home, this.state]) fs.mkdirSync(directory, { recursive: true });
    fs.writeFileSync(join(this.workspace, 'notes.txt'), 'alpha\nbeta\n');
    fs.writeFileSync(join(this.home, 'outside.txt'), 'outside the workspace\n');
    execFileSync('git', ['init', '-q', this.workspace]);
  }

  /** @param {string} text */
  writeSettings(text) {
    fs.writeFileSync(join(this.state, 'settings.yaml'), text);
  }

  /** @param {string} path Relative to the workspace. */
  has(path) {
    return fs.existsSync(join(this.workspace, path));
  }

  /**
   * The command line of a real agent behind the proxy.
   * @param {string} agent
   * @param {string} modelUrl
   * @param {string[]} [flags] The proxy's own.
   */
  proxied(agent, modelUrl, flags = []) {
    return [BINARY, 'proxy', ...flags, '--', join(import.meta.dirname, 'agent.sh'), agent, modelUrl];
  }

  /** Every log, oldest first. */
  logs() {
    const logs = fs.globSync('sessions/**/*.jsonl', { cwd: this.state }).map((name) => {
      const path = join(this.state, name);
      const [header, ...events] = jsonLines(fs.readFileSync(path, 'utf8').replace(/[^\n]*$/, '')); // A hook may be writing the last line.
      return { path, header, events };
    });
    return logs.sort((a, b) => a.header.createdAt - b.header.createdAt);
  }

  /** The `data` of each session's own audit pairs, oldest first. */
  audit() {
    const events = this.logs().flatMap(({ header, events }) => events.slice(header.seedLength ?? 0));
    return events.filter(({ type }) => type === 'approval/asked').sort((a, b) => a.time - b.time).map(({ data: asked }) => ({
      asked,
      decided: events.find(({ type, data }) => type === 'approval/decided' && data.id === asked.id)?.data,
    }));
  }

  remove() {
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
