// The settings in force, and the notices at the top of the page.

import { createElement, createField, getControl, getElement, replaceContent } from './dom.js';
import { formatCount, formatNumber } from './format.js';

/** @import { Settings, View } from './api.js' */
/** @typedef {'connection' | 'view' | 'action'} ErrorSource */

/** A failed action has no state that could clear its notice. */
const ACTION_ERROR_LIFETIME_MS = 10_000;

/** @type {(tone: string, title: string, text: string, detail?: string) => HTMLElement} */
const createNotice = (tone, title, text, detail) =>
  createElement('div', `notice ${tone}`, createElement('strong', '', title), ` ${text}`, detail && createElement('pre', '', detail));

/** @param {View} view */
export function renderStatus({ settings, problems, problemCount, unloadedCount }) {
  if (settings) renderHeader(settings);
  const unlistedCount = problemCount - problems.length;
  const problemList = [...problems, ...(unlistedCount ? [`and ${formatNumber(unlistedCount)} more`] : [])].join('\n');
  replaceContent(
    getElement('notices'),
    ...(settings ? listSettingsNotices(settings) : []),
    unloadedCount > 0 && createNotice('ask', 'Still reading the logs.', `The list and the figures lack ${formatCount(unloadedCount, 'older session')}.`),
    problemList && createNotice('ask', `${formatCount(problemCount, 'file')} could not be read whole.`, 'Everything else is shown.', problemList),
  );
}

/** @param {Settings} settings */
function renderHeader(settings) {
  for (const name of /** @type {const} */ (['auto', 'shadow'])) {
    Object.assign(getControl(name, HTMLButtonElement), { disabled: settings.error !== null, ariaChecked: `${settings[name]}` });
  }
  replaceContent(getElement('settings'), createField('Judge', settings.judge), createField('Screen', settings.screen), createField('Policy', settings.policy));
}

/** @param {Settings} settings */
function listSettingsNotices({ auto, shadow, error, fileExists, path, policy }) {
  const shadowText = auto ? 'Requests are reviewed and recorded, and you are asked anyway.' : 'It does nothing while Auto is off, because nothing is reviewed.';
  return [
    error && createNotice('bad', `The settings file is ${fileExists ? 'broken' : 'missing'}.`, 'Nothing is approved automatically until you fix it. Its restrictions still hold.', error),
    !error && !fileExists && createNotice('plain', 'There is no settings file.', `The defaults apply: Auto is on, and you have no rules. It belongs at ${path}.`),
    policy === 'never' && createNotice('ask', 'The policy is “never”.', 'Requests are rejected without asking, unless their session has its own policy.'),
    !error && !auto && createNotice('ask', 'Auto is off.', 'Nothing is approved without you.'),
    !error && shadow && createNotice('busy', 'Shadow mode is on.', shadowText),
  ];
}

/** @type {Record<ErrorSource, { title: string, text: string } | null>} */
const errors = { connection: null, view: null, action: null };
let actionErrorTimer = 0;

/**
 * @param {ErrorSource} source
 * @param {{ title: string, text: string } | null} error null once the cause is gone
 */
export function setError(source, error) {
  errors[source] = error;
  if (source === 'action') {
    clearTimeout(actionErrorTimer);
    if (error) actionErrorTimer = window.setTimeout(() => setError('action', null), ACTION_ERROR_LIFETIME_MS);
  }
  document.body.classList.toggle('offline', errors.connection !== null);
  const shown = [errors.connection ?? errors.view, errors.action];
  replaceContent(getElement('errors'), ...shown.map((notice) => notice && createNotice('bad', notice.title, notice.text)));
}
