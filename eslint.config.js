import js from "@eslint/js";

export default [
  js.configs.recommended,
  // tsc knows the browser's names, and checks them.
  { rules: { "no-undef": "off" } },
  { ignores: ["dist", "target"] },
];
