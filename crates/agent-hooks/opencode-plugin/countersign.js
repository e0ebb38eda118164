// Countersign's plugin for OpenCode, written by `countersign init opencode`.
//
// It decides nothing. It translates OpenCode's events into calls of `countersign hook opencode`, and applies
// the replies. When a call fails, OpenCode's own rules and prompt apply. Version 1 calls `server`, and
// version 2 calls `setup`.
import { spawn } from 'node:child_process';

const COMMAND = ['countersign', 'hook', 'opencode'];

/** The most characters of a tool's output, or of the agent's last message, that are passed on. */
const MAX_EXCERPT_LENGTH = 32_000;
/** Starts the response of a call that the person rejected. The hook looks for the same text. */
const REJECTION_PREFIX = 'The user rejected this call.';
/** The permission that a tool asks for, where that is not its own name. @type {Record<string, string>} */
const PERMISSION_BY_TOOL = { write: 'edit', patch: 'edit', apply_patch: 'edit' };
/** Version 2's tools that always evaluate a permission before they act. */
const SELF_CHECKING_TOOLS = new Set(['shell', 'read', 'edit', 'write', 'patch', 'glob', 'grep', 'webfetch', 'websearch', 'subagent', 'skill']);
/** The permission through which a prompt is opened for any other tool. */
const FORCED_PERMISSION = 'countersign';

/**
 * @typedef {any} Json A value of OpenCode's, which publishes no types that both versions share.
 * @typedef {'forcible' | 'certain' | 'unknown'} PromptControl Whether the plugin can open a prompt or, if not, whether OpenCode will.
 * @typedef {{ behavior?: 'allow' | 'deny' | 'ask', message?: string, hasFailed?: boolean }} Decision
 * @typedef {object} Call A tool call that has started and not ended.
 * @property {string} sessionId
 * @property {string} hostId OpenCode's id, which the calls nested in Code Mode share.
 * @property {string} id
 * @property {string} tool
 * @property {Json} input
 * @property {AbortController} review Aborted when the answer is no longer needed.
 * @property {string} [askMessage] Set if a rule requires the person.
 * @property {Promise<Decision>} [decision] One call may ask for several permissions, and is reviewed once.
 * @property {'plugin' | 'person'} [rejectedBy]
 */

/** @param {unknown} value */
const toExcerpt = (value) => (typeof value === 'string' ? value : JSON.stringify(value) ?? '').slice(0, MAX_EXCERPT_LENGTH).toWellFormed();

/** The state of one workspace, and the hook protocol. */
class HookClient {
  /** @type {Set<Call>} */
  calls = new Set();
  /** By session, as `provider/model`. @type {Map<string, string>} */
  models = new Map();
  /** By session. @type {Map<string, string>} */
  lastAssistantMessages = new Map();
  /** The permission requests that are on screen. @type {Map<string, Call>} */
  prompts = new Map();
  /** @type {Map<string, string>} */
  #rootSessionIds = new Map();
  /** Sessions in which words of the person may be missing from the log. @type {Set<string>} */
  #incompleteSessionIds = new Set();
  /** Settles when everything that the person has said so far is logged. @type {Promise<unknown>} */
  #pendingMessages = Promise.resolve();
  #messageCount = 0;
  #workspace;
  #promptControl;
  #getSession;

  /**
   * @param {string} workspace
   * @param {PromptControl} promptControl
   * @param {(sessionId: string) => Promise<Json>} getSession
   */
  constructor(workspace, promptControl, getSession) {
    this.#workspace = workspace;
    this.#promptControl = promptControl;
    this.#getSession = getSession;
  }

  /** A subagent's events go to the log of the session that the person writes in. @type {(sessionId: string) => Promise<string>} */
  async #findRootSessionId(sessionId) {
    let rootId = this.#rootSessionIds.get(sessionId);
    if (!rootId) {
      const { parentID } = await this.#getSession(sessionId);
      rootId = parentID ? await this.#findRootSessionId(parentID) : sessionId;
      this.#rootSessionIds.set(sessionId, rootId);
    }
    return rootId;
  }

  /**
   * Runs one hook call. It never rejects.
   * @param {string} sessionId
   * @param {Json} fields
   * @param {{ promptControl?: PromptControl, lastAssistantMessage?: string, signal?: AbortSignal }} [options]
   * @returns {Promise<Decision>}
   */
  async #runHook(sessionId, fields, { signal, promptControl = this.#promptControl, lastAssistantMessage } = {}) {
    try {
      const rootId = await this.#findRootSessionId(sessionId);
      const header = { workspace: this.#workspace, program: process.execPath, promptControl, lastAssistantMessage };
      const agentId = rootId === sessionId ? undefined : sessionId;
      const input = { session_id: rootId, agent_id: agentId, cwd: this.#workspace, model: this.models.get(rootId), ...fields };
      const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd: this.#workspace, signal });
      let [stdout, stderr] = ['', ''];
      child.stdout.setEncoding('utf8').on('data', (text) => { stdout += text; });
      child.stderr.setEncoding('utf8').on('data', (text) => { stderr += text; });
      const exitCode = await new Promise((resolve, reject) => {
        child.on('error', reject).on('close', resolve);
        child.stdin.on('error', reject).end(`${JSON.stringify(header)}\n${JSON.stringify(input)}`);
      });
      const diagnostic = stderr.trim().split('\n').at(-1)?.replace(/^countersign:/, 'Countersign:') || undefined;
      if (exitCode !== 0) return { hasFailed: true, message: diagnostic };
      const { hookSpecificOutput: output, systemMessage } = JSON.parse(stdout || '{}');
      return {
        behavior: output?.permissionDecision ?? output?.decision?.behavior,
        message: output?.permissionDecisionReason ?? output?.decision?.message ?? systemMessage ?? diagnostic,
      };
    } catch (error) {
      return { hasFailed: true, message: `Countersign could not be run: ${error}` };
    }
  }

  /** Logs an event that may hold the person's words. @type {(sessionId: string, fields: Json, lastAssistantMessage?: string) => Promise<unknown>} */
  #logMessage(sessionId, fields, lastAssistantMessage) {
    this.#messageCount += 1;
    this.#pendingMessages = this.#pendingMessages.then(async () => {
      const { hasFailed } = await this.#runHook(sessionId, fields, { lastAssistantMessage });
      if (hasFailed) this.#incompleteSessionIds.add(this.#rootSessionIds.get(sessionId) ?? sessionId);
    });
    return this.#pendingMessages;
  }

  /** @type {(sessionId: string, text: string, isTyped: boolean) => Promise<unknown>} */
  logPrompt(sessionId, text, isTyped) {
    const lastMessage = this.lastAssistantMessages.get(sessionId)?.slice(-MAX_EXCERPT_LENGTH).toWellFormed();
    this.lastAssistantMessages.delete(sessionId);
    return this.#logMessage(sessionId, { hook_event_name: 'UserPromptSubmit', prompt: text, source: isTyped ? 'user' : 'system' }, lastMessage);
  }

  /**
   * Throws if the call may not run.
   * @param {Pick<Call, 'sessionId' | 'hostId' | 'tool' | 'input'>} started
   * @param {PromptControl} [promptControl]
   */
  async startCall(started, promptControl) {
    const isNested = this.listCalls(started.sessionId, started.hostId).length > 0;
    /** @type {Call} */
    const call = { ...started, id: isNested ? `${started.hostId}-${crypto.randomUUID()}` : started.hostId, review: new AbortController() };
    this.calls.add(call);
    await this.#pendingMessages;
    const { behavior, message } = await this.#runHook(call.sessionId, { hook_event_name: 'PreToolUse', ...describeCall(call) }, { promptControl });
    if (behavior === 'deny') {
      this.calls.delete(call);
      throw new Error(message);
    }
    if (behavior === 'ask') call.askMessage = message;
    return call;
  }

  /** @type {(sessionId: string, hostId?: string) => Call[]} */
  listCalls(sessionId, hostId) {
    return [...this.calls].filter((call) => call.sessionId === sessionId && call.hostId === hostId);
  }

  /** The one call that can be asking for `permission`. A loop warning, or a plugin's own permission, has none. @type {(calls: Call[], permission: string) => Call | undefined} */
  findAskingCall(calls, permission) {
    const candidates = calls.filter(({ tool }) => tool !== 'execute'
      && (permission === 'external_directory' || permission === (PERMISSION_BY_TOOL[tool] ?? tool)));
    return candidates.length === 1 ? candidates[0] : undefined;
  }

  /** @type {(call: Call) => Promise<Decision>} */
  async reviewCall(call) {
    call.decision ??= (async () => {
      await this.#pendingMessages;
      if (this.#incompleteSessionIds.has(this.#rootSessionIds.get(call.sessionId) ?? call.sessionId)) {
        return { message: 'Countersign: one of your messages could not be logged, so nothing in this session is approved automatically' };
      }
      const messageCount = this.#messageCount;
      const decision = await this.#runHook(call.sessionId, { hook_event_name: 'PermissionRequest', ...describeCall(call) }, { signal: call.review.signal });
      // The hook cannot see a message that is still on its way to the log.
      return decision.behavior === 'allow' && messageCount !== this.#messageCount ? { message: 'Countersign: you wrote during the review' } : decision;
    })();
    const decision = await call.decision;
    if (decision.behavior === 'deny') call.rejectedBy ??= 'plugin';
    return decision;
  }

  /** @type {(requestId: string, reply: string) => void} */
  recordReply(requestId, reply) {
    const call = this.prompts.get(requestId);
    this.prompts.delete(requestId);
    call?.review.abort();
    if (call && reply === 'reject') call.rejectedBy ??= 'person';
  }

  /** @type {(call: Call | undefined, output: unknown, answers: unknown) => Promise<unknown>} */
  async finishCall(call, output, answers) {
    if (!call || !this.calls.delete(call)) return;
    await call.decision;
    const fields = { hook_event_name: 'PostToolUse', ...describeCall(call) };
    if (call.tool === 'question') return this.#logMessage(call.sessionId, { ...fields, tool_response: { answers } });
    return this.#runHook(call.sessionId, { ...fields, tool_response: toExcerpt(output) });
  }

  /** @type {(call: Call | undefined, message: string, details: { feedback?: string, isAborted?: boolean }) => Promise<unknown>} */
  async failCall(call, message, { feedback, isAborted }) {
    if (!call || !this.calls.delete(call) || call.rejectedBy === 'plugin') return;
    call.review.abort();
    const isAtPrompt = [...this.prompts.values()].includes(call);
    // Only a call that ran may be logged as finished, since that records the person's approval.
    if (!call.rejectedBy && !isAtPrompt && !isAborted) {
      await call.decision;
      return this.#runHook(call.sessionId, { hook_event_name: 'PostToolUseFailure', ...describeCall(call), error: toExcerpt(message) });
    }
    const response = call.rejectedBy ? `${REJECTION_PREFIX}${feedback ?? ''}` : 'The call ended before Countersign or the user answered.';
    return this.#logMessage(call.sessionId, { hook_event_name: 'PostToolBatch', tool_calls: [{ tool_use_id: call.id, tool_response: response }] });
  }
}

/** @param {Call} call */
const describeCall = ({ id, tool, input }) => ({ tool_use_id: id, tool_name: tool, tool_input: input });

/** @type {(pattern: string, text: string) => boolean} */
const mayMatch = (pattern, text) => pattern.split(/[*?\s]/).every((part) => text.includes(part.replace(/^(~|\$HOME)/, '')));

/**
 * Whether version 1 is certain to prompt. Its last matching rule wins.
 * @param {{ permission: string, pattern: string, action: string }[]} rules
 * @param {string} tool
 * @param {Json} input
 */
function isCertainToPrompt(rules, tool, input) {
  const permission = PERMISSION_BY_TOOL[tool] ?? tool;
  const text = Object.values(input ?? {}).join(' ');
  const last = rules.findLast((rule) => mayMatch(rule.permission, permission) && (rule.action === 'allow'
    ? mayMatch(rule.pattern, text)
    : rule.pattern === '*' && (rule.permission === permission || rule.permission === '*')));
  // A tool of another plugin need not ask, whatever the rules say.
  return last?.action === 'ask' && ['bash', 'edit', 'read', 'webfetch', 'websearch'].includes(permission);
}

/** Version 1 has no hook before its prompt, so the plugin answers the prompt as a client would. @param {Json} context */
async function server({ client, directory }) {
  /** @param {string} id */
  const getSession = async (id) => (await client.session.get({ path: { id }, throwOnError: true })).data;
  const hooks = new HookClient(directory, 'unknown', getSession);
  /** By session. @type {Map<string, string>} */
  const agentNames = new Map();
  /** The permissions for which the person has chosen "Allow always". @type {Set<string>} */
  const rememberedPermissions = new Set();
  /** By request. @type {Map<string, string>} */
  const askedPermissions = new Map();

  /** @type {(sessionId: string, tool: string, input: Json) => Promise<PromptControl>} */
  async function predictPrompt(sessionId, tool, input) {
    const [{ data: agents }, session] = await Promise.all([client.app.agents(), getSession(sessionId)]);
    const agent = agents.find((/** @type {Json} */ { name }) => name === agentNames.get(sessionId));
    const remembered = [...rememberedPermissions].map((permission) => ({ permission, pattern: '*', action: 'allow' }));
    return isCertainToPrompt([...agent.permission, ...session.permission ?? [], ...remembered], tool, input) ? 'certain' : 'unknown';
  }

  /** @param {Json} request */
  async function answerPrompt({ id, sessionID, permission, tool }) {
    askedPermissions.set(id, permission);
    const calls = hooks.listCalls(sessionID, tool?.callID);
    if (calls.length === 1) hooks.prompts.set(id, calls[0]);
    const call = hooks.findAskingCall(calls, permission);
    if (!call) return;
    const { behavior, message } = await hooks.reviewCall(call);
    if (!hooks.prompts.has(id)) return;
    if (behavior) {
      await client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body: { response: behavior === 'allow' ? 'once' : 'reject' } });
    }
    if (behavior !== 'allow' && message) await client.tui.showToast({ body: { message, variant: 'warning', duration: 20_000 } });
  }

  return {
    /** @type {(input: Json, output: Json) => Promise<void>} */
    async 'chat.message'({ sessionID }, { message: { agent, model }, parts }) {
      agentNames.set(sessionID, agent);
      hooks.models.set(sessionID, `${model.providerID}/${model.modelID}`);
      // Synthetic parts hold attached files, and OpenCode's own notes.
      const typed = parts.filter((/** @type {Json} */ part) => part.type === 'text' && !part.synthetic);
      if (typed.length > 0) await hooks.logPrompt(sessionID, typed.map((/** @type {Json} */ part) => part.text).join('\n'), true);
    },
    /** @type {(input: Json, output: Json) => Promise<void>} */
    async 'experimental.text.complete'({ sessionID }, { text }) {
      hooks.lastAssistantMessages.set(sessionID, text);
    },
    /** @type {(input: Json, output: Json) => Promise<void>} */
    async 'tool.execute.before'({ tool, sessionID, callID }, { args }) {
      const promptControl = await predictPrompt(sessionID, tool, args).catch(() => /** @type {const} */ ('unknown'));
      await hooks.startCall({ sessionId: sessionID, hostId: callID, tool, input: args }, promptControl);
    },
    /** @type {(input: Json, output: Json) => Promise<void>} */
    async 'tool.execute.after'({ sessionID, callID }, result) {
      await hooks.finishCall(hooks.listCalls(sessionID, callID).at(-1), result?.output ?? result?.content, result?.metadata?.answers);
    },
    /** @param {Json} input */
    async event({ event: { type, properties } }) {
      if (type === 'permission.asked') {
        await answerPrompt(properties);
      } else if (type === 'permission.replied') {
        if (properties.reply === 'always') rememberedPermissions.add(askedPermissions.get(properties.requestID) ?? '*');
        askedPermissions.delete(properties.requestID);
        hooks.recordReply(properties.requestID, properties.reply);
      } else if (type === 'message.part.updated' && properties.part.state?.status === 'error') {
        const { sessionID, callID, state: { error } } = properties.part;
        await hooks.failCall(hooks.listCalls(sessionID, callID).at(-1), error, {
          feedback: error.match(/^The user rejected .*? feedback: (.*)/s)?.[1],
          isAborted: error === 'Tool execution aborted',
        });
      }
    },
  };
}

/** Version 2 lets a plugin change a permission's effect before any prompt opens. @param {Json} context */
async function setup({ location, session, tool: tools, permission, event: events }) {
  const hooks = new HookClient(location.directory, 'forcible', (sessionID) => session.get({ sessionID }));
  /** @type {(event: Json) => Call | undefined} */
  const findCall = ({ sessionID, id, tool, input }) =>
    hooks.listCalls(sessionID, id).find((call) => call.tool === tool && JSON.stringify(call.input) === JSON.stringify(input))
    ?? hooks.listCalls(sessionID, id).find((call) => call.tool === tool);

  // Schedules and other plugins submit prompts too, and mark them with metadata.
  await session.hook('prompt', (/** @type {Json} */ { sessionID, prompt, metadata }) => hooks.logPrompt(sessionID, prompt.text, !metadata?.source));
  await tools.hook('execute.before', async (/** @type {Json} */ { sessionID, agent, messageID, id, tool, input }) => {
    const call = await hooks.startCall({ sessionId: sessionID, hostId: id, tool, input });
    if (call.askMessage && !SELF_CHECKING_TOOLS.has(tool)) {
      await permission.assert({ sessionID, agent, source: { type: 'tool', messageID, id }, action: FORCED_PERMISSION, resources: [`${tool} ${JSON.stringify(input)}`] });
      call.askMessage = undefined;
      call.decision = Promise.resolve({});
    }
  });
  await permission.hook('evaluate', async (/** @type {Json} */ evaluation) => {
    const calls = hooks.listCalls(evaluation.sessionID, evaluation.source?.id);
    const askMessage = calls.find((call) => call.askMessage)?.askMessage;
    const call = hooks.findAskingCall(calls, evaluation.action);
    if (askMessage && (evaluation.action !== 'external_directory' || evaluation.effect === 'ask')) {
      Object.assign(evaluation, { effect: 'ask', message: askMessage });
    } else if (call && evaluation.effect === 'ask') {
      const { behavior = 'ask', message } = await hooks.reviewCall(call);
      Object.assign(evaluation, { effect: behavior, message });
    }
  });
  await tools.hook('execute.after', async (/** @type {Json} */ event) => {
    // A failure is logged from its event, which is ordered after the person's reply.
    if (event.status === 'completed') await hooks.finishCall(findCall(event), event.result.content ?? event.result.output, event.result.metadata?.answers);
    else if (event.tool !== 'execute' && hooks.listCalls(event.sessionID, event.id).length > 1) await hooks.failCall(findCall(event), event.error.message, { feedback: event.error.error?.feedback });
  });

  const subscription = new AbortController();
  /** @param {Json} event */
  function handleEvent({ type, data }) {
    if (type === 'permission.asked') {
      const calls = hooks.listCalls(data.sessionID, data.source?.id);
      const call = hooks.findAskingCall(calls, data.action) ?? calls.at(-1);
      if (call) hooks.prompts.set(data.id, call);
    } else if (type === 'permission.replied') {
      hooks.recordReply(data.requestID, data.reply);
    } else if (type === 'session.tool.failed') {
      const { type: kind, message } = data.error;
      for (const call of hooks.listCalls(data.sessionID, data.id)) {
        hooks.failCall(call, message, { feedback: kind === 'permission.rejected' ? message : undefined, isAborted: kind === 'aborted' });
      }
    } else if (type === 'session.step.started') {
      hooks.models.set(data.sessionID, `${data.model.providerID}/${data.model.id}`);
    } else if (type === 'session.text.ended') {
      hooks.lastAssistantMessages.set(data.sessionID, data.text);
    }
  }
  (async () => {
    for await (const event of events.subscribe({ signal: subscription.signal })) handleEvent(event);
  })().catch((error) => subscription.signal.aborted || console.error('Countersign stopped receiving events:', error));
  return () => subscription.abort();
}

// Behind `countersign proxy`, requests are the proxy's.
const isBehindProxy = Boolean(process.env.COUNTERSIGN_BEHIND_PROXY);

export default { id: 'countersign', server: isBehindProxy ? async () => ({}) : server, setup: isBehindProxy ? () => {} : setup };
