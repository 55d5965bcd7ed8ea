// The service worker. It keeps the page's own files; the model's worker keeps the weights.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/**
 * The build fills this in, so a new build is a new script, which the browser installs.
 * @type {string[]}
 */
const FILES = [];
const ADDRESSES = ["./", ...FILES].map((name) => new URL(name, scope.registration.scope).href);
const CACHE = `era-page ${scope.registration.scope}`;
// A conference's network often hangs instead of failing.
const PATIENCE_MS = 3000;

/** @returns {Promise<void>} */
async function install() {
  const cache = await caches.open(CACHE);
  await cache.addAll(ADDRESSES.map((address) => new Request(address, { cache: "no-cache" })));
  const stale = (await cache.keys()).filter((request) => !ADDRESSES.includes(request.url));
  await Promise.all(stale.map((request) => cache.delete(request)));
  await scope.skipWaiting();
}

/**
 * The network comes first, so that nobody is stuck on an old version.
 * @param {string} address
 * @returns {Promise<Response>}
 */
async function freshOrKept(address) {
  const cache = await caches.open(CACHE);
  const kept = await cache.match(address);
  const fresh = fetch(address, { cache: "no-cache" }).then((response) => {
    if (!response.ok) return kept ?? response;
    cache.put(address, response.clone()).catch(() => {});
    return response;
  });
  if (!kept) return fresh;
  /** @type {Promise<Response>} */
  const tooSlow = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, kept));
  return Promise.race([fresh.catch(() => kept), tooSlow]);
}

scope.addEventListener("install", (event) => event.waitUntil(install()));
scope.addEventListener("activate", (event) => event.waitUntil(scope.clients.claim()));
scope.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (ADDRESSES.includes(origin + pathname)) event.respondWith(freshOrKept(origin + pathname));
});
