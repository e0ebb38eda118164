// Connects dsh's approval requests and its web app to Countersign. Nothing is decided here.
import { createRequire } from 'node:module';

import { requestOutcome } from './approval.js';
import { serveWebApp } from './web.js';

/** @import { Context, Program, Status } from './types.js' */

export const name = 'countersign';

/**
 * @param {Context} ctx
 * @param {{ command?: string }} [config] `command` replaces the program in pins.json.
 */
export function apply(ctx, config) {
  /** @type {Program} */
  const pins = createRequire(import.meta.url)('./pins.json');
  const program = { ...pins, command: config?.command ?? pins.command };
  /** @type {Status} */
  const status = { reviewing: new Set(), failure: null };

  ctx.on('approval/request', async (request, next) => {
    let outcome;
    try {
      outcome = await requestOutcome(ctx, program, request, status);
      status.failure = null;
    } catch (error) {
      if (!request.signal?.aborted) reportFailure(status, error);
    }
    if (request.signal?.aborted) return 'cancelled';
    return outcome === 'allowed-once' || outcome === 'rejected' ? outcome : next();
  }, { prepend: true });

  ctx.inject(['connection'], (scope) => serveWebApp(scope, program, status));
}

/**
 * dsh shows a plugin's log to nobody by default, so a failure goes to stderr and to the web app.
 * @param {Status} status
 * @param {unknown} error
 */
function reportFailure(status, error) {
  const cause = error instanceof Error ? error.message : String(error);
  const failure = `Countersign failed, so dsh asks you itself: ${cause}`;
  if (failure !== status.failure) console.error(failure);
  status.failure = failure;
}
