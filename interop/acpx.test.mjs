// A real headless client. With nobody to ask, what the guardian approves proceeds and the rest is refused.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { judges, startJudge, startModel } from './kit/model.mjs';
import { AGENTS_DIR, Stage } from './kit/stage.mjs';

/** What acpx exits with when it has refused a request. */
const REFUSED = 5;

test('acpx runs OpenCode through the proxy', { timeout: 180_000 }, async (t) => {
  const verdicts = [judges.allows, judges.denies];
  const [stage, model, judge] = [new Stage(), await startModel(), await startJudge(() => (verdicts.shift() ?? judges.denies)())];
  t.after(() => (model.close(), judge.close(), stage.remove()));
  stage.writeSettings(judge.settings());

  const script = 'RUN: cat notes.txt\nRUN: touch approved.txt\nRUN: touch refused.txt';
  const args = ['--cwd', stage.workspace, '--agent', stage.proxied('opencode', model.url).join(' '), '--deny-all', 'exec', script];
  const acpx = spawn(join(AGENTS_DIR, 'acpx/node_modules/.bin/acpx'), args, { env: stage.env, stdio: ['ignore', 'pipe', 'pipe'] });
  const [output, errors, [code]] = await Promise.all([text(acpx.stdout), text(acpx.stderr), once(acpx, 'close')]);

  assert.equal(code, REFUSED, output + errors);
  assert.deepEqual(
    stage.audit().map(({ decided }) => `${decided.outcome} by ${decided.by}`),
    ['allowed-once by screen', 'allowed-once by judge', 'rejected by human'],
  );
  assert.deepEqual([stage.has('approved.txt'), stage.has('refused.txt')], [true, false]);
});
