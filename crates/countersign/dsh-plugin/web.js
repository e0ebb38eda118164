// Relays the web app's calls to `countersign dsh-ui`, which folds the logs and edits the settings.
import { startChild } from './child.js';

/** @import { Context, Program, Status } from './types.js' */

/**
 * @param {Context} ctx
 * @param {Program} program
 * @param {Status} status
 */
export function serveWebApp(ctx, program, status) {
  /** @type {ReturnType<typeof startChild> | undefined} */
  let child;
  /** Replies carry no id, so calls are made one at a time. @type {Promise<unknown>} */
  let previousCall = Promise.resolve();

  /** @param {object} call */
  async function sendCall(call) {
    if (!child || child.exited.aborted) child = startChild(program, ['dsh-ui']);
    child.send({ ...call, settingsFile: ctx.get('settings')?.documentPath });
    return child.receive();
  }

  /** @type {(method: string, payload: object) => Promise<object>} */
  async function handleCall(method, payload) {
    const reply = previousCall.then(() => sendCall({ ...payload, method })).catch((error) => ({ error: error.message }));
    previousCall = reply;
    const { error, view } = await reply ?? {};
    const reviewing = [...status.reviewing].map(({ agent }) => agent.session.id);
    return { ok: true, value: { view: view ?? null, error: error ?? null, failure: status.failure, reviewing } };
  }

  ctx.get('connection').rpc.handle('/countersign', handleCall, { authority: 'loopback' });
  ctx.effect(() => () => child?.stop());
}
