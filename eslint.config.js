import js from '@eslint/js';
import globals from 'globals';

const page = 'crates/approval-panel/src/page/**';

export default [
  { ignores: ['target/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: [page], languageOptions: { globals: globals.node } },
  { files: [page, '**/dsh-plugin/client.js', 'interop/panel*', 'interop/dsh-web*'], languageOptions: { globals: globals.browser } },
];
