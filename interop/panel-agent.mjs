// The smallest ACP agent that asks for permission. Each prompt is a command: the agent asks to run
// it, never does, and replies with the kind of the option that it was given.
import { createInterface } from 'node:readline';

/** @import { Json } from './kit/formats.mjs' */

const options = ['allow_once', 'reject_once'].map((kind) => ({ optionId: kind, name: kind, kind }));

/** The prompts that wait for an answer, by the id of their permission request. @type {Map<string, Json>} */
const prompts = new Map();

/** @param {Json} body */
const send = (body) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...body })}\n`);

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  const { id, method, params } = message;
  if (method === 'initialize') {
    send({ id, result: { protocolVersion: 1, agentInfo: { name: 'small-agent', version: '1' }, agentCapabilities: {} } });
  } else if (method === 'session/new') {
    send({ id, result: { sessionId: crypto.randomUUID() } });
  } else if (method === 'session/prompt') {
    const toolCallId = crypto.randomUUID();
    const toolCall = { toolCallId, title: 'Run a command', kind: 'execute', rawInput: { command: params.prompt[0].text } };
    prompts.set(toolCallId, message);
    send({ id: toolCallId, method: 'session/request_permission', params: { sessionId: params.sessionId, toolCall, options } });
  } else if (!method) {
    const prompt = prompts.get(id);
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: message.result?.outcome.optionId ?? 'none' } };
    send({ method: 'session/update', params: { sessionId: prompt.params.sessionId, update } });
    send({ id: prompt.id, result: { stopReason: 'end_turn' } });
  }
}
