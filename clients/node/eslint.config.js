import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['dist'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'prefer-const': 'error' }, languageOptions: { globals: globals.nodeBuiltin } },
];
