// Every rule and setting in force, with the layer that sets it.

import { createButton, createElement, getElement, replaceContent } from './dom.js';

/** @import { Layer, LayerRule, Settings } from './api.js' */
/** @import { SendChange } from './suggestions.js' */

const LAYER_LABELS = { default: 'default', user: 'your settings, all projects', host: 'the host’s settings', managed: 'managed settings' };

/** @param {Layer} layer */
const formatLayer = (layer) => (typeof layer === 'string' ? LAYER_LABELS[layer] : `in ${layer.project}`);

/**
 * @param {Settings} settings
 * @param {SendChange} sendChange
 */
export function renderRules({ rules, values, error }, sendChange) {
  const items = rules.map((rule) => renderRule(rule, error === null, sendChange));
  replaceContent(getElement('rules'), ...items, !items.length && createElement('li', 'quiet', 'There are no rules.'));
  const valueItems = values.map(({ key, value, layer }) =>
    createElement('li', '', createElement('code', '', `${key}: ${JSON.stringify(value)}`), createElement('span', 'quiet', formatLayer(layer))),
  );
  replaceContent(getElement('values'), ...valueItems);
}

/**
 * @param {LayerRule} layerRule
 * @param {boolean} isFileEditable
 * @param {SendChange} sendChange
 */
function renderRule({ list, rule, layer }, isFileEditable, sendChange) {
  const project = typeof layer === 'string' ? null : layer.project;
  const isRemovable = isFileEditable && list !== 'deny' && (layer === 'user' || project !== null);
  const removeRule = { list, rule, project };
  const removeButton = createButton('button', JSON.stringify(removeRule), 'Remove', () => sendChange('settings', { removeRule }));
  removeButton.ariaLabel = `Remove rule: ${list} ${rule}`;
  const text = createElement('code', '', createElement('span', 'quiet', `${list}: `), rule);
  return createElement('li', '', createElement('div', 'offer', text, isRemovable && removeButton), createElement('span', 'quiet scope-note', formatLayer(layer)));
}
