// Countersign's plugin for OpenCode, written by `countersign init opencode`.
//
// Version 2's permission dialog does not show a request's message, so this part, which runs in the terminal
// UI, shows Countersign's reason as a toast.

export default {
  id: 'countersign.toast',
  /** @param {any} context OpenCode's, which is typed only in a package that the plugin does not need. */
  setup({ data, ui }) {
    return data.on('permission.asked', (/** @type {{ data: { message?: string } }} */ { data: { message } }) => {
      if (message?.startsWith('Countersign')) ui.toast.show({ message, variant: 'warning', duration: 20_000 });
    });
  },
};
