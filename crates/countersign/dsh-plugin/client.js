// The Auto toggle and the settings page in dsh's web app. dsh serves this file as a classic script.

/**
 * @typedef {{ key: string, time: number, action: string, result: string, badge: string, rationale: string }} Decision
 * @typedef {{ seen: number, allowed: number, stopped: number, judgeFailures: number }} Counts
 * @typedef {{ version: string, auto: boolean, notice: string | null, counts: Counts, decisions: Decision[] }} View
 * @typedef {{ view: View | null, error: string | null, failure: string | null, reviewing: string[] }} State
 * @typedef {(method: 'view' | 'set-auto' | 'clear', payload?: object) => Promise<void>} Call
 *
 * @typedef {object} React
 * @property {(type: unknown, props: object | null, ...children: unknown[]) => unknown} createElement
 * @property {<T>(subscribe: (listener: () => void) => () => void, getSnapshot: () => T) => T} useSyncExternalStore
 *
 * @typedef {object} ClientContext
 * @property {{ inject(slot: string, register: () => unknown): void, register(options: object, component: unknown): unknown }} slots
 * @property {{ rpc: { call(channel: string, method: string, payload: object, signal: AbortSignal): Promise<any> } }} connection
 * @property {(start: () => () => void) => void} effect
 */

/** @type {any} */ (window).__ModuleLoader__.load({
  id: 'dsh-countersign',
  /** @param {(name: 'react') => React} importModule */
  factory(importModule) {
    const { createElement: h, useSyncExternalStore } = importModule('react');
    const POLL_INTERVAL_MS = 700;
    const CALL_TIMEOUT_MS = 10_000;
    /** @type {[keyof Counts, string][]} */
    const COUNT_LABELS = [['seen', 'Seen'], ['allowed', 'Allowed'], ['stopped', 'Stopped'], ['judgeFailures', 'Judge failures']];
    const STYLE = `
      .countersign-button { font: inherit; font-size: 13px; padding: 3px 10px; border-radius: 999px; cursor: pointer; white-space: nowrap;
        color: var(--dsw-alias-label-secondary); background: none; border: 1px solid var(--dsw-alias-border-l2); }
      .countersign-button[aria-checked=true] { color: var(--dsw-alias-state-business-primary); border-color: currentColor; }
      .countersign-error { color: var(--dsw-alias-state-error-primary); font-size: 13px; }
      .countersign-page { display: grid; gap: 16px; font-size: 14px; color: var(--dsw-alias-label-primary); }
      .countersign-page :is(h2, h3, p, dl, dd, ol) { margin: 0; padding: 0; }
      .countersign-page :is(h2, h3) { font-size: 16px; font-weight: 500; }
      .countersign-page :is(p, dt, small) { color: var(--dsw-alias-label-secondary); }
      .countersign-page header { display: flex; justify-content: space-between; align-items: center; gap: 12px; }
      .countersign-page dl { display: flex; flex-wrap: wrap; gap: 8px 32px; }
      .countersign-page dd { font-size: 24px; font-variant-numeric: tabular-nums; }
      .countersign-page li { display: grid; gap: 2px; padding: 8px 0; border-top: 1px solid var(--dsw-alias-border-l2); overflow-wrap: anywhere; }`;

    /**
     * Holds the latest state, and polls while a component shows it.
     * @param {ClientContext['connection']} connection
     */
    function createStore(connection) {
      /** @type {State} */
      let state = { view: null, error: null, failure: null, reviewing: [] };
      /** Why the last change failed. It is shown until the next change. @type {string | null} */
      let changeError = null;
      /** @type {Set<() => void>} */
      const listeners = new Set();
      let isPolling = false;

      /** @type {Call} */
      async function call(method, payload) {
        /** @type {State} */
        let reply;
        try {
          const body = { version: state.view?.version, ...payload };
          const result = await connection.rpc.call('/countersign', method, body, AbortSignal.timeout(CALL_TIMEOUT_MS));
          if (!result.ok) throw new Error(result.error.message);
          reply = result.value;
        } catch (error) {
          reply = { ...state, error: `Cannot reach Countersign: ${error instanceof Error ? error.message : error}` };
        }
        if (method !== 'view') changeError = reply.error;
        state = { ...reply, view: reply.view ?? state.view, error: reply.error ?? changeError };
        for (const listener of listeners) listener();
      }

      async function pollState() {
        for (isPolling = true; listeners.size > 0;) {
          if (!document.hidden) await call('view');
          await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
        }
        isPolling = false;
      }

      /** @param {() => void} listener */
      function subscribe(listener) {
        listeners.add(listener);
        if (!isPolling) void pollState();
        return () => void listeners.delete(listener);
      }

      return { call, useState: () => useSyncExternalStore(subscribe, () => state) };
    }

    /** @typedef {ReturnType<typeof createStore>} Store */

    /** @param {{ store: Store, label: string }} props */
    function AutoSwitch({ store, label }) {
      const { view } = store.useState();
      return h('button', {
        type: 'button',
        role: 'switch',
        className: 'countersign-button',
        'aria-label': 'Auto',
        'aria-checked': view?.auto === true,
        disabled: !view,
        title: view?.notice ?? 'Countersign approves safe actions for you, in every agent',
        onClick: () => store.call('set-auto', { enabled: !view?.auto }),
      }, label);
    }

    /** @param {{ store: Store, sessionId: string }} props */
    function ComposerToggle({ store, sessionId }) {
      const { view, error, failure, reviewing } = store.useState();
      const label = reviewing.includes(sessionId) ? 'Auto: reviewing…' : view?.auto === false ? 'Auto: off' : 'Auto';
      const problem = error ?? failure;
      return h('span', { 'aria-live': 'polite' },
        h(AutoSwitch, { store, label }),
        problem && h('span', { role: 'alert', className: 'countersign-error', title: problem }, ' Countersign failed: see Settings'));
    }

    /** @param {Decision} decision */
    function renderDecision({ key, time, action, result, badge, rationale }) {
      return h('li', { key },
        h('code', null, action),
        h('small', null, [result, badge, new Date(time).toLocaleString()].filter(Boolean).join(' · ')),
        rationale && h('p', null, rationale));
    }

    /** @param {{ store: Store }} props */
    function SettingsPage({ store }) {
      const { view, error, failure } = store.useState();
      const problems = [error, failure, view?.notice].filter(Boolean);
      return h('section', { className: 'countersign-page', 'aria-label': 'Countersign' },
        h('header', null, h('h2', null, 'Countersign'), h(AutoSwitch, { store, label: view?.auto ? 'Auto: on' : 'Auto: off' })),
        h('p', null, 'With Auto on, safe actions go ahead and all others reach you. The switch applies to every agent that Countersign serves.'),
        ...problems.map((problem) => h('div', { role: 'alert', className: 'countersign-error' }, problem)),
        view && h('dl', null, ...COUNT_LABELS.map(([name, label]) => h('div', null, h('dt', null, label), h('dd', null, view.counts[name])))),
        view && h('header', null,
          h('h3', null, 'Decisions'),
          h('button', { type: 'button', className: 'countersign-button', title: 'Hides these decisions. The logs keep them', onClick: () => store.call('clear') }, 'Clear')),
        view && (view.decisions.length > 0 ? h('ol', null, view.decisions.map(renderDecision)) : h('p', null, 'No decisions yet.')));
    }

    /** @param {ClientContext} ctx */
    function apply(ctx) {
      const store = createStore(ctx.connection);
      ctx.effect(() => {
        const style = document.head.appendChild(Object.assign(document.createElement('style'), { textContent: STYLE }));
        return () => style.remove();
      });
      /** @type {(name: string, options: object, component: unknown) => void} */
      const addToSlot = (name, options, component) =>
        ctx.slots.inject(name, () => ctx.slots.register({ name, id: 'countersign', ...options }, component));
      addToSlot('conversation.input.left', { inject: (/** @type {string} */ sessionId) => ({ store, sessionId }) }, ComposerToggle);
      addToSlot('settings.section', { order: 50, label: () => 'Countersign', inject: () => ({ store }) }, SettingsPage);
    }

    return { inject: ['slots', 'connection'], apply };
  },
});
