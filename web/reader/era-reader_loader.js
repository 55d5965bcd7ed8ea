// Starts the reader of documents. A rejected promise would not reach the page, so it becomes an error that does.

importScripts("./era-reader.js");
// @ts-expect-error That script defines it.
wasm_bindgen({ module_or_path: "./era-reader_bg.wasm" }).catch(reportError);
