// Sends one approval request to `countersign hook dsh`, and lends it dsh's own model.
// docs/dsh.md describes the exchange.
import { randomUUID } from 'node:crypto';

import { startChild } from './child.js';

/** @import { Agent, Context, Event, Program, Request, Route, Session, Status } from './types.js' */

/**
 * @param {Context} ctx
 * @param {Program} program
 * @param {Request} request
 * @param {Status} status
 * @returns {Promise<string | undefined>} The outcome, if Countersign reached one.
 */
export async function requestOutcome(ctx, program, request, status) {
  const { agent, toolName, callId, reason, signal } = request;
  const { session } = agent;
  const events = await readEvents(session);
  const workingDirectory = ctx.get('workingDirectory');
  const question = {
    header: session.header,
    toolName,
    callId,
    reason,
    calls: findStepCalls(events),
    workingDirectory: workingDirectory?.get(session),
    executionHost: workingDirectory?.host?.(session)?.id,
    hasQueuedMessage: hasQueuedMessage(agent),
    sandboxMode: ctx.get('sandboxPolicy')?.resolve({ session }).mode,
    settingsFile: ctx.get('settings')?.documentPath,
  };
  const child = startChild(program, ['hook', 'dsh'], signal);
  try {
    child.send(question);
    let outcome;
    for (let message; (message = await child.receive());) {
      if (message.events) {
        const { types, from, to } = message.events;
        child.send(events.filter(({ type }) => types.includes(type)).slice(from, to));
      } else if (message.complete) {
        status.reviewing.add(request);
        // The hook may end first, at its deadline, so this loop must not wait for the model.
        void callModel(ctx, session, message.complete, child.exited)
          .catch((error) => ({ error: error.message }))
          .then((reply) => child.send({ ...reply, hasQueuedMessage: hasQueuedMessage(agent) }));
      } else {
        outcome = message.outcome;
      }
    }
    return outcome;
  } finally {
    status.reviewing.delete(request);
    child.stop();
  }
}

/** @param {Session} session */
async function readEvents(session) {
  const events = await (session.readEvents?.() ?? session.snapshotEvents?.() ?? session.events);
  if (!events) throw new Error('this release of dsh has no known way to read a session; update Countersign');
  return events;
}

/**
 * Whether the person has written something that dsh has not logged as a message yet.
 * @param {Agent} agent
 */
function hasQueuedMessage({ inbox }) {
  return [...inbox?.nextStep ?? [], ...inbox?.nextTurn ?? []].some(({ source }) => source?.kind === 'user');
}

/**
 * A request holds no arguments. They are in the log, with the model's own calls or its code's.
 * @param {readonly Event[]} events
 */
function findStepCalls(events) {
  const step = events.slice(events.findLastIndex(({ type }) => type === 'step/start') + 1);
  return step.flatMap(({ type, data }) => {
    if (type === 'tool/call') return { callId: data.callId, name: data.name, arguments: data.arguments };
    if (type !== 'tool/code-dispatch-start' && type !== 'tool/ptc-dispatch-start') return [];
    return { callId: data.subCallId, name: data.name, arguments: JSON.stringify(data.arguments) };
  });
}

/**
 * One call of the model, outside any session and with no tools.
 * @param {Context} ctx
 * @param {Session} session
 * @param {Route & { system: string, text: string }} prompt
 * @param {AbortSignal} signal
 */
async function callModel(ctx, session, { provider, model, system, text }, signal) {
  const route = session.requestHeader()?.config;
  const source = { kind: 'plugin', plugin: 'countersign' };
  const message = { id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source };
  const options = { provider: provider ?? route?.provider, model: model ?? route?.model, system, messages: [message], signal };
  /** @type {{ blocks: object[], usage?: object, finish?: object }} */
  const reply = { blocks: [] };
  for await (const chunk of ctx.get('llm').stream(options)) {
    if (chunk.type === 'block-end') reply.blocks.push(chunk.block);
    if (chunk.type === 'usage') reply.usage = chunk.usage;
    if (chunk.type === 'finish') reply.finish = chunk.reason;
  }
  return reply;
}
