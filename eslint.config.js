import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/"] },
  js.configs.recommended,
  { files: ["sidecar/console/**"], languageOptions: { globals: globals.browser } },
  { files: ["sidecar/hosts/**"], languageOptions: { globals: globals.node } },
];
