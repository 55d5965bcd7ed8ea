// The service worker. It keeps the page's own files; the model's worker keeps the weights.
// Each version has a cache of its own, which is either whole or empty, and a page comes from one of them.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

const ROOT = scope.registration.scope;
const PREFIX = `era-page ${ROOT} `;
// A conference's network often hangs instead of failing.
const PATIENCE_MS = 3000;

/** @returns {Promise<string[]>} From the oldest. */
async function wholeVersions() {
  const names = (await caches.keys()).filter((name) => `${name} `.startsWith(PREFIX));
  const pages = await Promise.all(names.map((cacheName) => caches.match(ROOT, { cacheName })));
  return names.filter((_, at) => pages[at]);
}

/** @returns {Promise<void>} */
async function download() {
  /** @type {{ version: string, files: Record<string, string> }} The build writes each file's hash. */
  const { version, files } = await (await fetch("offline.json", { cache: "no-cache" })).json();
  const name = PREFIX + version;
  if ((await wholeVersions()).at(-1) === name) return;
  await caches.delete(name);
  const requests = Object.entries(files).map(([file, integrity]) => new Request(file, { cache: "no-cache", integrity }));
  await (await caches.open(name)).addAll(requests);
}

/** @type {Promise<void> | undefined} */
let downloading;

/** @returns {Promise<void>} It never fails, since the last whole version stays. */
function update() {
  downloading ??= download().catch(() => {}).finally(() => (downloading = undefined));
  return downloading;
}

/**
 * @param {Request} request
 * @returns {Promise<Response>}
 */
async function respond(request) {
  // Only as a page opens, so that no page gets files of two versions.
  if (request.mode === "navigate") {
    await Promise.race([update(), new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
    await Promise.all((await wholeVersions()).slice(0, -1).map((name) => caches.delete(name)));
  }
  const [cacheName] = await wholeVersions();
  const address = request.url.split(/[?#]/)[0].replace(/index\.html$/, "");
  const kept = cacheName && (await caches.match(address, { cacheName, ignoreVary: true }));
  if (kept) return kept;
  const response = await fetch(request);
  // The reader of documents is large, so it is kept only once it has been needed.
  if (cacheName && response.ok && address.startsWith(`${ROOT}era-reader`)) {
    await (await caches.open(cacheName)).put(address, response.clone());
  }
  return response;
}

scope.addEventListener("install", (event) => event.waitUntil(scope.skipWaiting()));
scope.addEventListener("activate", (event) => event.waitUntil(scope.clients.claim()));
scope.addEventListener("fetch", (event) => {
  const { url, mode, method } = event.request;
  if (method !== "GET" || !url.startsWith(ROOT) || url.startsWith(`${ROOT}model/`)) return;
  event.respondWith(respond(event.request).catch(() => fetch(event.request)));
  if (mode === "navigate") event.waitUntil(update());
});
// The page asks whether it is kept.
scope.addEventListener("message", (event) => {
  event.waitUntil(update().then(wholeVersions).then((whole) => event.source?.postMessage(whole.length > 0)));
});
