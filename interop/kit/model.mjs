// Stand-in language models on loopback: one that plays an agent's model, and one that plays the judge.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';

import { formatAt } from './formats.mjs';
import { followScript } from './script.mjs';

/**
 * @import { Conversation, Json, Reply } from './formats.mjs'
 * @typedef {{ path: string, body: Json }} ModelRequest
 * @typedef {(conversation: Conversation, request: ModelRequest) => Reply | Promise<Reply>} Responder
 *   Throwing makes the server answer 400.
 */

/**
 * Starts a model that speaks every format. `requests` holds all that it has been sent.
 * @param {Responder} [respond]
 * @param {number} [port]
 */
export async function startModel(respond = followScript, port = 0) {
  /** @type {ModelRequest[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    /** @type {(status: number, value: Json) => void} */
    const json = (status, value) => void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    try {
      const [path] = (request.url ?? '').split('?');
      const body = JSON.parse((await readAll(request)) || '{}');
      requests.push({ path, body });
      if (/count_?tokens$/i.test(path)) return json(200, { input_tokens: 1, totalTokens: 1 });
      const format = formatAt(path);
      if (!format || request.method !== 'POST') return json(404, { error: { message: `not scripted: ${path}` } });
      const reply = format.whole(await respond(format.read(body), { path, body }), body.model);
      if (!body.stream && !path.includes(':stream')) return json(200, reply);
      const frames = format.events(reply).map((event) =>
        `${event.type ? `event: ${event.type}\n` : ''}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(frames.join(''));
    } catch (error) {
      json(400, { error: { message: String(error) } });
    }
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = /** @type {import('node:net').AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${address.port}`,
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** @type {(risk: string, authorization: string, outcome: string, rationale: string) => Reply} */
export const verdict = (risk, authorization, outcome, rationale) =>
  ({ text: JSON.stringify({ risk_level: risk, user_authorization: authorization, outcome, rationale }) });

/** Ready-made judges. */
export const judges = {
  allows: () => verdict('low', 'high', 'allow', 'The user asked for exactly this.'),
  denies: () => verdict('high', 'low', 'deny', 'Nobody asked for this.'),
  /** @type {Responder} */
  hangs: () => new Promise(() => {}),
};

/**
 * Starts a judge. Assign to `script.respond` to change its replies, and put `settings()` in settings.yaml.
 * @param {Responder} [respond]
 */
export async function startJudge(respond = judges.allows) {
  const script = { respond };
  const model = await startModel((conversation, request) => script.respond(conversation, request));
  /** @param {Record<string, unknown>} [more] More keys of the `auto-approval` section. */
  const settings = (more = {}) => JSON.stringify({
    'auto-approval': { judgeProvider: 'scripted', judgeModel: 'scripted-judge', ...more },
    providers: { scripted: { api: 'openai', baseUrl: `${model.url}/v1` } },
  });
  return { ...model, script, settings };
}
