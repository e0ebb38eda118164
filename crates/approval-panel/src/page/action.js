// The whole action of a request: its command or its diffs, and its arguments.

import { createElement, createField, highlightEscapes } from './dom.js';

/** @import { Action, FileDiff } from './api.js' */

const DIFF_MARKERS = { header: '', context: ' ', added: '+', removed: '-' };

/**
 * A field whose description is an agent's or a model's text, or nothing if there is no text.
 * @param {string} term
 * @param {string | null | undefined | false} text
 */
export const createTextField = (term, text) => createField(term, highlightEscapes(text || ''));

/**
 * A keyboard can scroll it.
 * @param {string} classes
 * @param {import('./dom.js').Child} content
 */
export const createBlock = (classes, content) => Object.assign(createElement('pre', classes, content), { tabIndex: 0 });

/**
 * @param {string} label
 * @param {string} text
 */
export const createDisclosure = (label, text) =>
  createElement('details', 'nested', createElement('summary', '', label), createBlock('', highlightEscapes(text)));

/** @param {Action} action */
export function renderAction(action) {
  const { diffs, arguments: toolArguments } = action;
  return [
    createBlock('summary', highlightEscapes(action.summary)),
    ...diffs.map(renderDiff),
    toolArguments && diffs.length > 0 && createDisclosure('All arguments', toolArguments),
    createElement(
      'dl',
      'fields',
      createField('Arguments', toolArguments && diffs.length === 0 && createBlock('', highlightEscapes(toolArguments))),
      createTextField('Tool', action.tool),
      createTextField('Directory', formatDirectory(action.directory)),
      createTextField('Sandbox', action.leavesSandbox && 'It runs outside the agent’s sandbox.'),
      createTextField('Background', action.runsInBackground && 'It keeps running after the call returns.'),
      // The agent, the host or Countersign may have written this.
      createTextField('Asked because', action.requestReason),
    ),
  ];
}

/** @param {FileDiff} diff */
function renderDiff({ path, lines }) {
  const content = new DocumentFragment();
  for (const { kind, text } of lines) content.append(createElement('span', kind, DIFF_MARKERS[kind], highlightEscapes(text), '\n'));
  const caption = path && createElement('figcaption', '', createElement('code', '', highlightEscapes(path)));
  return createElement('figure', 'diff', caption, createBlock('', content));
}

/** @param {Action['directory']} directory */
function formatDirectory(directory) {
  if (directory === null || directory === 'unknown') return directory && 'Not known';
  return 'known' in directory ? directory.known : `One of: ${directory['one-of'].join(', ')}`;
}
