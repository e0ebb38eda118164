// Checks messages against the ACP schema that the official TypeScript SDK ships.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';

import { Ajv2020 } from 'ajv/dist/2020.js';

import { AGENTS_DIR } from './stage.mjs';

/** @import { Json } from './formats.mjs' */

const SDK = join(AGENTS_DIR, 'claude/node_modules/@agentclientprotocol/sdk');
// Agents already use parts of version 1 that are marked unstable, such as forks and subagents.
const schema = JSON.parse(fs.readFileSync(join(SDK, 'schema/v1/schema.unstable.json'), 'utf8'));
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema({ $defs: schema.$defs }, 'acp');

/** @type {(method: string, suffix: RegExp, value: Json) => void} */
function validateMessage(method, suffix, value) {
  const name = Object.keys(schema.$defs).find((name) => schema.$defs[name]['x-method'] === method && suffix.test(name));
  assert.ok(name, `ACP has no ${method}`);
  assert.ok(ajv.validate(`acp#/$defs/${name}`, value), `not a valid ${name}: ${JSON.stringify(value)}\n${ajv.errorsText()}`);
}

/**
 * Checks each message that one side received and the other did not send, and returns how many there were.
 * @param {Json[]} received
 * @param {Json[]} sent By the other side.
 * @param {(id: Json) => string} getMethod The method of the receiver's request with this id.
 */
export function validateOriginatedMessages(received, sent, getMethod) {
  const relayed = new Set(sent.map((message) => JSON.stringify(message)));
  const originated = received.filter((message) => !relayed.has(JSON.stringify(message)));
  for (const { jsonrpc, id, method, params, result, error } of originated) {
    assert.equal(jsonrpc, '2.0');
    if (error) assert.ok(ajv.validate('acp#/$defs/Error', error), ajv.errorsText());
    else if (!method) validateMessage(getMethod(id), /Response$/, result);
    // The schema has dropped the first, which Gemini CLI still needs. The second is Claude's extension.
    else if (!['session/set_model', '_session/steering'].includes(method)) validateMessage(method, /(Request|Notification)$/, params);
  }
  return originated.length;
}
