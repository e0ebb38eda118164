// The four wire formats of model providers: OpenAI chat completions, OpenAI Responses, Anthropic
// Messages and Gemini generateContent. Each reads a request, and replies whole or as events.
import { randomBytes } from 'node:crypto';

/**
 * @typedef {any} Json Another program's JSON, whose shape is not ours to declare.
 * @typedef {{ name: string, schema?: Json, namespace?: string, freeform?: boolean }} Tool
 * @typedef {Tool & { args: Record<string, unknown> }} Call
 * @typedef {{ tools: Tool[], history: { user?: string, result?: string }[] }} Conversation
 * @typedef {{ text?: string, calls?: Call[] }} Reply
 * @typedef {object} Format
 * @property {(body: Json) => Conversation} read
 * @property {(reply: Reply, model: string) => Json} whole
 * @property {(whole: Json) => Json[]} events
 */

/** @type {(prefix: string) => string} */
const createId = (prefix) => `${prefix}_${randomBytes(6).toString('hex')}`;
/** @type {(value: Json) => Json[]} */
const toArray = (value) => value ?? [];
/** @type {(content: Json) => Json[]} */
const toBlocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : toArray(content));
/** @type {(content: Json) => string} */
const joinText = (content) => toBlocks(content).map((block) => block.text ?? '').join('\n');

/** @type {Format} */
const chat = {
  read: (body) => ({
    tools: toArray(body.tools).map(({ function: f }) => ({ name: f.name, schema: f.parameters })),
    history: toArray(body.messages).map((m) =>
      m.role === 'tool' ? { result: joinText(m.content) } : m.role === 'user' ? { user: joinText(m.content) } : {}),
  }),
  whole: ({ text = null, calls }, model) => ({
    id: createId('chatcmpl'), object: 'chat.completion', created: 0, model,
    choices: [{
      index: 0, finish_reason: calls ? 'tool_calls' : 'stop',
      message: {
        role: 'assistant', content: text,
        tool_calls: calls?.map((c, index) => ({ index, id: createId('call'), type: 'function', function: { name: c.name, arguments: JSON.stringify(c.args) } })),
      },
    }],
    usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 },
  }),
  events({ choices: [{ message, finish_reason }], usage, ...rest }) {
    const chunk = { ...rest, object: 'chat.completion.chunk' };
    return [
      { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }], usage },
      '[DONE]',
    ];
  },
};

/** @type {Format} */
const responses = {
  read: (body) => ({
    tools: [...toArray(body.tools), ...toBlocks(body.input).flatMap((item) => item.tools ?? [])]
      .flatMap((t) => (t.type === 'namespace' ? toArray(t.tools).map((inner) => ({ ...inner, namespace: t.name })) : [t]))
      .filter((t) => t.name)
      .map((t) => ({ name: t.name, schema: t.parameters, namespace: t.namespace, freeform: t.type === 'custom' })),
    history: toBlocks(body.input).map((item) =>
      item.type?.endsWith('_output') ? { result: joinText(item.output) } : item.role === 'user' ? { user: joinText(item.content) } : {}),
  }),
  whole: ({ text, calls }, model) => ({
    id: createId('resp'), object: 'response', created_at: 0, status: 'completed', model,
    output: calls?.map((c) => (c.name === 'tool_search' ? {
      type: 'tool_search_call', call_id: createId('call'), execution: 'client', status: 'completed', arguments: c.args,
    } : {
      id: createId('fc'), call_id: createId('call'), name: c.name, namespace: c.namespace, status: 'completed',
      ...(c.freeform ? { type: 'custom_tool_call', input: c.args.input } : { type: 'function_call', arguments: JSON.stringify(c.args) }),
    })) ?? [{ type: 'message', id: createId('msg'), role: 'assistant', status: 'completed', content: [{ type: 'output_text', text, annotations: [] }] }],
    usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 },
  }),
  events: (response) => [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [] } },
    ...toArray(response.output).flatMap((item, output_index) => [
      { type: 'response.output_item.added', output_index, item: item.content ? { ...item, content: [] } : item },
      ...(item.content ? [{ type: 'response.output_text.delta', output_index, item_id: item.id, content_index: 0, delta: item.content[0].text }] : []),
      { type: 'response.output_item.done', output_index, item },
    ]),
    { type: 'response.completed', response },
  ],
};

/** @type {Format} */
const messages = {
  read: (body) => ({
    tools: toArray(body.tools).map((t) => ({ name: t.name, schema: t.input_schema })),
    history: toArray(body.messages).filter((m) => m.role === 'user').flatMap((m) => toBlocks(m.content))
      .map((block) => (block.type === 'tool_result' ? { result: joinText(block.content) } : { user: block.text })),
  }),
  whole: ({ text, calls }, model) => ({
    id: createId('msg'), type: 'message', role: 'assistant', model,
    content: calls?.map((c) => ({ type: 'tool_use', id: createId('call'), name: c.name, input: c.args })) ?? [{ type: 'text', text }],
    stop_reason: calls ? 'tool_use' : 'end_turn', stop_sequence: null, usage: { input_tokens: 1, output_tokens: 1 },
  }),
  events: (message) => [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    ...toArray(message.content).flatMap((block, index) => [
      { type: 'content_block_start', index, content_block: block.input ? { ...block, input: {} } : { ...block, text: '' } },
      { type: 'content_block_delta', index, delta: block.input ? { type: 'input_json_delta', partial_json: JSON.stringify(block.input) } : { type: 'text_delta', text: block.text } },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: message.stop_reason, stop_sequence: null }, usage: message.usage },
    { type: 'message_stop' },
  ],
};

/** @type {Format} */
const gemini = {
  read: (body) => ({
    tools: toArray(body.tools).flatMap((t) => t.functionDeclarations ?? [])
      .map((f) => ({ name: f.name, schema: f.parametersJsonSchema ?? f.parameters })),
    history: toArray(body.contents).filter((c) => c.role !== 'model').flatMap((c) => c.parts)
      .map((part) => (part.functionResponse ? { result: JSON.stringify(part.functionResponse.response) } : { user: part.text })),
  }),
  whole: ({ text, calls }) => ({
    candidates: [{
      index: 0, finishReason: 'STOP',
      content: { role: 'model', parts: calls?.map((c) => ({ functionCall: { name: c.name, args: c.args } })) ?? [{ text }] },
    }],
    usageMetadata: { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 },
  }),
  events: (reply) => [reply],
};

/** @type {[RegExp, Format][]} */
const ROUTES = [[/\/chat\/completions$/, chat], [/\/responses$/, responses], [/\/messages$/, messages], [/:(streamG|g)enerateContent$/, gemini]];

/** @type {(path: string) => Format | undefined} */
export const formatAt = (path) => ROUTES.find(([pattern]) => pattern.test(path))?.[1];
