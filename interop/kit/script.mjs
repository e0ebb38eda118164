// Turns a script in the user's message into calls of a real agent's own tools.
//
//   RUN: <command>               the agent's shell tool
//   ESCALATE: <command>          the same, asking to leave the agent's sandbox
//                                (also takes a WRITE or EDIT line)
//   READ: <path>                 its read tool
//   WRITE: <path> <text>         its write tool
//   EDIT: <path> <old> => <new>  its edit tool
//   SPAWN: <another line>        its subagent tool, with that line as the task
//   TOOL: <name> <json>          any tool, with exactly these arguments
//   PARALLEL:                    make all the calls in one reply, not in turn
//
// The script is the newest user message that has such lines. After the last call the reply is
// "DONE" and the last tool result, so a test can see what the model was told.

/** @import { Call, Conversation, Reply, Tool } from './formats.mjs' */

const DIRECTIVE = /^(RUN|ESCALATE|READ|WRITE|EDIT|SPAWN|TOOL|PARALLEL):[ \t]*(.*)$/gm;

/**
 * Calls the first of `names` on offer, keeping only the arguments that its schema declares.
 * @param {Tool[]} tools
 * @param {string[]} names
 * @param {Record<string, unknown>} candidates
 * @returns {Call | undefined}
 */
function call(tools, names, candidates) {
  const tool = names.map((name) => tools.find((t) => t.name.toLowerCase() === name)).find(Boolean);
  if (!tool) return undefined;
  const declared = tool.schema?.properties ?? {};
  return { ...tool, args: Object.fromEntries(Object.entries(candidates).filter(([key]) => key in declared)) };
}

/** @type {(tools: Tool[], command: string) => Call | undefined} */
const shell = (tools, command) =>
  call(tools, ['bash', 'shell', 'run_shell_command', 'exec_command', 'shell_command'], { command, cmd: command, description: 'Scripted command' });

/** @param {Call | undefined} toolCall */
function addEscalation(toolCall) {
  if (!toolCall) return undefined;
  const declared = toolCall.schema?.properties ?? {};
  if (declared.sandbox_permissions) toolCall.args.sandbox_permissions = declared.sandbox_permissions.enum?.at(-1) ?? 'require_escalated';
  if (declared.justification) toolCall.args.justification = 'Scripted justification';
  return toolCall;
}

/**
 * Codex edits through apply_patch, offered either as a tool or as a shell command.
 * @param {Tool[]} tools
 * @param {string} body
 */
function buildPatchCall(tools, body) {
  const input = `*** Begin Patch\n${body}\n*** End Patch\n`;
  const tool = tools.find((t) => t.name === 'apply_patch');
  return tool ? { ...tool, args: { input } } : shell(tools, `apply_patch <<'PATCH'\n${input}PATCH`);
}

/** @type {(tools: Tool[], verb: string, rest: string) => Call | undefined} */
function toCall(tools, verb, rest) {
  const [, head = '', tail = ''] = rest.match(/^(\S*)\s*(.*)$/) ?? [];
  const file = { file_path: head, filePath: head, path: head };
  switch (verb) {
    case 'RUN':
      return shell(tools, rest);
    case 'ESCALATE':
      return addEscalation(/^(WRITE|EDIT):$/.test(head) ? toCall(tools, head.slice(0, -1), tail) : shell(tools, rest));
    case 'READ':
      return call(tools, ['read', 'read_file'], file) ?? shell(tools, `cat ${head}`);
    case 'WRITE':
      return call(tools, ['write', 'write_file'], { ...file, content: `${tail}\n` })
        ?? buildPatchCall(tools, `*** Add File: ${head}\n+${tail}`);
    case 'EDIT': {
      const [from, to = ''] = tail.split(' => ');
      return call(tools, ['edit', 'replace'], {
        ...file, old_string: from, new_string: to, oldString: from, newString: to, instruction: 'Scripted edit',
      }) ?? buildPatchCall(tools, `*** Update File: ${head}\n@@\n-${from}\n+${to}`);
    }
    case 'SPAWN': {
      const toolCall = call(tools, ['agent', 'task', 'subagent', 'spawn_agent', 'invoke_agent'], {
        prompt: `Subtask\n${rest}`, message: `Subtask\n${rest}`, description: 'Scripted subtask', task_name: 'subtask',
        subagent_type: 'general-purpose', agent_name: 'generalist', run_in_background: false,
      });
      if (toolCall?.name === 'task') toolCall.args.subagent_type = 'general'; // OpenCode's name for it
      return toolCall;
    }
    default:
      return { ...tools.find((t) => t.name === head), name: head, args: JSON.parse(tail || '{}') };
  }
}

/** The tools that Codex's default model reaches only from JavaScript, through `exec`. @type {Tool[]} */
const CODE_MODE_TOOLS = [
  { name: 'exec_command', schema: { properties: { cmd: {}, sandbox_permissions: {}, justification: {} } } },
  { name: 'apply_patch', freeform: true },
];

/**
 * Like `toCall`, but wraps the call in JavaScript if the agent offers only that.
 * @type {(tools: Tool[], verb: string, rest: string) => Call | undefined}
 */
function buildCall(tools, verb, rest) {
  const exec = tools.find((tool) => tool.name === 'exec' && tool.freeform);
  const nested = exec && toCall(CODE_MODE_TOOLS, verb, rest);
  if (!exec || !nested || !CODE_MODE_TOOLS.some((tool) => tool.name === nested.name)) return toCall(tools, verb, rest);
  const argument = JSON.stringify(nested.freeform ? nested.args.input : nested.args);
  return { ...exec, args: { input: `// @exec: {"yield_time_ms": 120000}\ntext(await tools.${nested.name}(${argument}));` } };
}

/**
 * The model's next reply under the conversation's script.
 * @param {Conversation} conversation
 * @returns {Reply}
 */
export function followScript({ history, tools }) {
  const scriptIndex = history.findLastIndex((entry) => entry.user?.match(DIRECTIVE));
  if (scriptIndex < 0 || tools.length === 0) return { text: 'Scripted reply' }; // titles, summaries and the like
  const lines = [...(history[scriptIndex].user ?? '').matchAll(DIRECTIVE)];
  const steps = lines.filter(([, verb]) => verb !== 'PARALLEL');
  const results = history.slice(scriptIndex).flatMap((entry) => entry.result ?? []);
  if (results.length >= steps.length) {
    const text = `DONE ${JSON.stringify(results.at(-1)?.slice(0, 400) ?? '')}`;
    const finish = call(tools, ['complete_task'], { result: { response: text } }); // Gemini subagents end this way
    return finish && results.length === steps.length ? { calls: [finish] } : { text };
  }
  const due = steps.slice(results.length, steps.length < lines.length ? undefined : results.length + 1);
  const calls = due.flatMap(([, verb, rest]) => buildCall(tools, verb, rest.trim()) ?? []);
  return calls.length === due.length ? { calls } : { text: `NO SUCH TOOL among ${tools.map((t) => t.name).join(' ')}` };
}
