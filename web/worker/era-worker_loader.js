// Starts the model's worker. A rejected promise would not reach the page, so it becomes an error that does.

importScripts("./era-worker.js");
// @ts-expect-error That script defines it.
wasm_bindgen({ module_or_path: "./era-worker_bg.wasm" }).catch(reportError);
