// The plugin against dsh releases that do not install whole: the real session and Cordis packages
// of 0.1.5, and stand-ins for what later releases change.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';

import * as plugin from '../crates/countersign/dsh-plugin/index.js';
import { verdict } from './kit/model.mjs';
import { AGENTS_DIR, BINARY, Stage } from './kit/stage.mjs';

/** @import { Json } from './kit/formats.mjs' */

const loadPackage = createRequire(join(AGENTS_DIR, 'dsh-session/'));
const { Context } = loadPackage('@deepseek-ai/cordis');
const { Session, SESSION_FORMAT_VERSION } = loadPackage('@deepseek-ai/dsh-session');

/**
 * Loads the plugin into Cordis, with a session in which the person has written one message.
 * @param {import('node:test').TestContext} t
 */
async function startPlugin(t) {
  const stage = new Stage();
  t.after(() => stage.remove());
  stage.writeSettings('auto-approval: { rules: { deny: [rm] } }');
  Object.assign(process.env, stage.env);
  const ctx = new Context();
  /** @type {string[]} */
  const prompts = [];
  const inbox = { nextStep: /** @type {Json[]} */ ([]), nextTurn: [] };
  const model = { onCall: () => {} };
  ctx.provide('llm', {
    async *stream(/** @type {Json} */ { messages }) {
      prompts.push(messages[0].content[0].text);
      model.onCall();
      yield { type: 'block-end', block: { type: 'text', ...verdict('low', 'high', 'allow', 'Asked for.') } };
      yield { type: 'finish', reason: { kind: 'stop' } };
    },
  });
  await ctx.plugin(plugin, { command: BINARY });
  const header = { version: SESSION_FORMAT_VERSION, id: 's', createdAt: 1, cwd: stage.workspace, isSeeded: false };
  const session = Session.create('s', undefined, header);
  session.append('turn/start', { turn: 1 });
  const message = { id: 'm', role: 'user', content: [{ type: 'text', text: 'Make the file.' }], source: { kind: 'user' } };
  session.append('user/message', message, { surfaceOp: 'append' });
  let step = 0;

  /**
   * Logs a call in a new step, and sends its approval request.
   * @param {string} name
   * @param {Json} input
   * @param {{ asSeen?: object, isFromCode?: boolean }} [options] `asSeen` replaces the session object.
   */
  function requestApproval(name, input, { asSeen = session, isFromCode = false } = {}) {
    const callId = `call-${++step}`;
    session.append('step/start', { turn: 1, step });
    if (isFromCode) session.append('tool/ptc-dispatch-start', { rootCallId: 'r', parentCallId: 'r', subCallId: callId, name, arguments: input });
    else session.append('tool/call', { turn: 1, step, callId, name, arguments: JSON.stringify(input) });
    const request = { agent: { session: asSeen, inbox }, toolName: name, callId, reason: 'escalate sandbox to danger-full-access: x' };
    return ctx.waterfall('approval/request', request, async () => 'next');
  }
  return { stage, ctx, session, inbox, model, prompts, requestApproval };
}

test('dsh 0.1.5: the screen, a deny rule and the judge work without session.events', async (t) => {
  const { session, prompts, requestApproval } = await startPlugin(t);
  assert.equal(session.events, undefined);
  assert.equal(await requestApproval('bash', { command: 'cat notes.txt' }), 'allowed-once');
  assert.equal(await requestApproval('bash', { command: 'rm notes.txt' }, { isFromCode: true }), 'rejected');
  assert.equal(await requestApproval('bash', { command: 'touch made' }), 'allowed-once');
  assert.match(prompts.join(), /Make the file\./);
});

test('dsh 0.1.5: a message queued during a review voids the grant', async (t) => {
  const { inbox, model, requestApproval } = await startPlugin(t);
  model.onCall = () => void inbox.nextStep.push({ source: { kind: 'user' } });
  assert.equal(await requestApproval('bash', { command: 'touch made' }), 'next');
});

test('dsh 0.4: readEvents, a format 4 result, a moved directory and apply_patch', async (t) => {
  const { stage, ctx, session, prompts, requestApproval } = await startPlugin(t);
  const message = { role: 'tool', toolCallId: 'earlier', content: [{ type: 'text', text: 'format four output' }], isError: false };
  const asSeen = {
    id: 's',
    header: { ...session.header, version: 4 },
    requestHeader: () => undefined,
    readEvents: async () => session.snapshotEvents().toSpliced(2, 0, { type: 'tool/result', data: { message } }),
  };
  let directory = join(stage.workspace, 'sub');
  ctx.provide('workingDirectory', { get: () => directory, host: () => undefined });
  assert.equal(await requestApproval('bash', { command: 'cat ../notes.txt' }, { asSeen }), 'allowed-once');
  assert.equal(prompts.length, 0);
  const input = '*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch';
  assert.equal(await requestApproval('apply_patch', { input }, { asSeen }), 'allowed-once');
  const action = stage.audit().at(-1)?.asked.action;
  assert.deepEqual([action.directory, action.operation.changes], [{ known: directory }, [{ path: 'new.txt', kind: 'write' }]]);
  assert.match(prompts[0], /format four output/);
  directory = stage.home;
  await requestApproval('bash', { command: 'cat outside.txt' }, { asSeen });
  assert.equal(prompts.length, 2);
});

test('an unknown session API leaves the request to dsh, and says so', async (t) => {
  const { session, requestApproval } = await startPlugin(t);
  const printError = t.mock.method(console, 'error', () => {});
  assert.equal(await requestApproval('bash', { command: 'ls' }, { asSeen: { id: 's', header: session.header } }), 'next');
  assert.match(printError.mock.calls[0].arguments[0], /Countersign failed.*update Countersign/);
});
