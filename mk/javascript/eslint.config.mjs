import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [js.configs.recommended, {
    linterOptions: {reportUnusedDisableDirectives: "error"},
    rules: {
        "no-undef": "off",  // The type checker knows the browser's names.
        "eqeqeq": "error",
        "no-eval": "error",
        "no-implied-eval": "error",
        "no-shadow": "error",
        "no-var": "error",
        "one-var": ["error", "never"],
        "prefer-const": "error",
        "no-restricted-properties": ["error", ...MARKUP.map(property => ({property, message: "Text must stay text."}))],
    },
}];
