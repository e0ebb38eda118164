// Sessions: each one's policy, where that came from, and its parent.

import { createButton, createElement, createField, replaceContent, createLine, getElement } from './dom.js';
import { getBaseName, formatDateTime, formatSetting } from './format.js';

/** @import { Session } from './api.js' */
/** @typedef {(id: string) => void} OpenSession Filters the list by one session, or with '' by none. */

/** @type {(id: string, open: OpenSession) => HTMLElement} */
const createSessionLink = (id, open) => createButton('link', id, createElement('code', '', id), () => open(id));

/**
 * @param {Session} session
 * @param {OpenSession} open
 */
export function describeSession({ id, parent, workspace, policy, auto, sandbox }, open) {
  return createElement(
    'dl',
    'fields',
    createField('Session', createSessionLink(id, open)),
    createField('Parent', parent && createSessionLink(parent, open)),
    createField('Workspace', workspace),
    createField('Policy', formatSetting(policy)),
    createField('Auto', auto && auto.origin !== 'default' && formatSetting(auto)),
    createField('Sandbox', sandbox && formatSetting(sandbox)),
  );
}

/**
 * The session that the list is filtered by.
 * @param {string} id
 * @param {Session | null} session
 * @param {OpenSession} open
 */
export function renderScope(id, session, open) {
  getElement('scope').hidden = !id;
  const description = session ? describeSession(session, open) : createElement('p', 'quiet', `There is no log of session ${id}.`);
  replaceContent(getElement('scope'), ...(id ? [description, createButton('button', 'all', 'All sessions', () => open(''))] : []));
}

/**
 * @param {Session[]} sessions
 * @param {OpenSession} open
 */
export function renderSessions(sessions, open) {
  const items = sessions.map(({ id, agent, workspace, parent, policy, live, lastActive }) => {
    const name = [agent ?? id, getBaseName(workspace)].filter(Boolean).join(' · ');
    return createElement(
      'li',
      '',
      createElement(
        'div',
        'pair',
        createButton('link line', id, name, () => open(id)),
        live ? createElement('span', 'live', 'live') : createElement('span', 'quiet', formatDateTime(lastActive)),
      ),
      createElement('span', 'quiet', `Policy ${formatSetting(policy)}`),
      parent && createLine('span', 'quiet', `Parent ${parent}`),
    );
  });
  replaceContent(getElement('sessions'), ...(items.length ? items : [createElement('li', 'quiet', 'No session has been logged.')]));
}
