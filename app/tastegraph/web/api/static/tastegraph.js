/**
 * Tastegraph in a page: <script type="module" src="https://HOST/tastegraph.js" data-key="PUBLIC_KEY"></script>
 *
 * @typedef {{item_id: string, title: string | null, attributes?: Record<string, unknown>,
 *   because?: {kind: string, text: string}}} Entry
 * @typedef {{placement: string, list_id: string | null, arm: string | null, items: Entry[]}} Row
 * @typedef {{item_ids?: string[], where?: string[], exclude?: string[]}} Context
 * @typedef {{type: string, item_id: string, event_id: string, list_id?: string | null}} Action
 * @typedef {{token: string, since: number}} Guest
 * @typedef {() => string | null | Promise<string | null>} TokenSource
 */

const PATIENCE_MS = 8_000;
const BATCH_MS = 2_000;
const RETRY_MS = 10_000;
const RENEWAL_MS = 86_400_000;
const BATCH = 50; // well within the 64 KB that a closing page may send
const MOST_QUEUED = 500;
const SEEN_SHARE = 0.5; // an item has been seen when this much of it was on screen
const SEEN_MS = 1_000; // for this long

const SERVICE = new URL(".", import.meta.url).href;
const STORED_AS = `tastegraph ${SERVICE}`;
const KEY = [...document.scripts].find((script) => script.src === import.meta.url && script.dataset.key)?.dataset.key;

// The site's own modules run first, so that they can call `identify` before anything is sent.
const started = new Promise((resolve) => {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (load?.domContentLoadedEventStart === 0) document.addEventListener("DOMContentLoaded", resolve);
  else resolve(null);
});

class Refusal extends Error {
  /** @param {Response} response @param {{detail?: string, errors?: {field: string}[]}} problem */
  constructor(response, problem) {
    super(problem.detail ?? response.statusText);
    this.status = response.status;
    this.waitMs = 1000 * Number(response.headers.get("Retry-After"));
    this.fields = problem.errors?.map((fault) => fault.field) ?? [];
  }
}

/** Whether sending the same again would fail again. @param {unknown} error @returns {error is Refusal} */
const isFinal = (error) => error instanceof Refusal && error.status < 500 && error.status !== 429;

/** @param {string} route @param {string | undefined} key @param {unknown} body */
async function post(route, key, body) {
  const response = await fetch(`${SERVICE}v1/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    credentials: "omit",
    keepalive: route === "events",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!response.ok) throw new Refusal(response, await response.json().catch(() => ({})));
  return response.json();
}

// Who the visitor is

/** @type {Guest | null} */
let guest = null;
try {
  guest = JSON.parse(localStorage.getItem(STORED_AS) ?? "null");
} catch {} // storage is blocked
let mayStore = guest !== null; // it could not be there without consent

/** @param {Guest | null} next */
function keepGuest(next) {
  guest = next;
  try {
    if (guest && mayStore) localStorage.setItem(STORED_AS, JSON.stringify(guest));
    else localStorage.removeItem(STORED_AS);
  } catch {}
}

async function admitGuest() {
  if (guest && Date.now() - guest.since < RENEWAL_MS) return guest.token;
  const { token } = await post("visitors", KEY, { token: guest?.token }).catch((error) => {
    if (guest && isFinal(error)) return post("visitors", KEY, {});
    throw error;
  });
  keepGuest({ token, since: Date.now() });
  return /** @type {string} */ (token);
}

/** One visitor's token and unsent events. Signing in or out starts another. */
class Session {
  /** @type {Action[]} */ queue = [];
  /** @type {Promise<string> | undefined} */ #token;
  /** @type {Promise<void>} */ #sending = Promise.resolve();
  #timer = 0;
  #pausedUntil = 0;

  /** @param {TokenSource | null} source */
  constructor(source) {
    this.source = source;
  }

  token() {
    return (this.#token ??= started
      .then(async () => {
        const own = await this.source?.();
        if (own) keepGuest(null); // or whoever signs out would be that guest again
        return own || admitGuest();
      })
      .catch((error) => {
        this.#token = undefined;
        throw error;
      }));
  }

  /** A token that is refused is replaced, once. @param {string} route @param {unknown} body @returns {Promise<any>} */
  async call(route, body) {
    const held = this.token();
    const token = await held;
    try {
      return await post(route, token, body);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 401)) throw error;
      if (this !== session && !this.source) return session.call(route, body); // the guest has just been merged
      if (token === guest?.token) keepGuest(null);
      if (this.#token === held) this.#token = undefined;
      return post(route, await this.token(), body);
    }
  }

  /** @param {number} delay */
  flushIn(delay) {
    this.#timer ||= setTimeout(() => {
      this.#timer = 0;
      this.flush();
    }, delay);
  }

  /** Resolves once all that was tracked so far has been tried. @param {boolean} [isLastChance] */
  async flush(isLastChance) {
    if (!isLastChance && Date.now() < this.#pausedUntil) return this.flushIn(this.#pausedUntil - Date.now());
    const sending = [this.#sending];
    while (this.queue.length) sending.push(this.#deliver(this.queue.splice(0, BATCH)));
    await (this.#sending = Promise.all(sending).then(() => {}));
  }

  /** @param {Action[]} batch @returns {Promise<void>} */
  async #deliver(batch) {
    try {
      await this.call("events", batch);
    } catch (error) {
      if (isFinal(error)) {
        console.warn("Tastegraph:", error.message);
        const rest = batch.filter((_, place) => !error.fields.some((field) => field.startsWith(`[${place}]`)));
        if (rest.length && rest.length < batch.length) await this.#deliver(rest);
      } else {
        const wait = (error instanceof Refusal && error.waitMs) || RETRY_MS;
        this.queue = [...batch, ...this.queue].slice(-MOST_QUEUED);
        this.#pausedUntil = Date.now() + wait;
        this.flushIn(wait);
      }
    }
  }
}

let session = new Session(null);
let hasStarted = false;
started.then(() => (hasStarted = true));
addEventListener("pagehide", () => session.flush(true));
document.addEventListener("visibilitychange", () => document.hidden && session.flush(true));

/**
 * Whether the guest may be remembered in localStorage from page to page. False also forgets them there.
 * @param {boolean} [given]
 */
export function consent(given = true) {
  mayStore = given;
  keepGuest(guest);
}

/**
 * Act for a signed-in user: give their token, or a function that fetches one whenever it is needed. Null signs out.
 * @param {string | TokenSource | null} token
 */
export function identify(token) {
  const once = [token];
  const source = typeof token === "string" ? () => /** @type {string | undefined} */ (once.pop()) ?? null : token;
  if (!source && !session.source) return;
  if (hasStarted) {
    session.flush(true);
    session = new Session(source);
  } else session.source = source;
  for (const row of rows) row.refresh();
}

/** The guest's token, if there is one, for your server to merge at sign-in. Their events are delivered first. */
export async function guestToken() {
  await session.flush(true);
  return guest?.token ?? null;
}

/**
 * @param {"view" | "click" | "cart" | "impression"} type
 * @param {string} itemId
 * @param {string | null} [listId] of the row that led to it
 */
export function track(type, itemId, listId) {
  if (!["view", "click", "cart", "impression"].includes(type)) {
    return console.warn(`Tastegraph: send ${type} events from your server.`); // it would sink its whole batch
  }
  const event_id = crypto.getRandomValues(new Uint32Array(3)).join("-"); // so that a retry counts once
  if (session.queue.length < MOST_QUEUED) session.queue.push({ type, item_id: itemId, event_id, list_id: listId });
  // A click has to be stored before the sale that it earns, and the next page's rows should know of it.
  if (type === "click" || type === "cart") session.flush();
  else session.flushIn(BATCH_MS);
}

/**
 * The rows of these public placements, or none if the service cannot answer.
 * @param {string[]} placements
 * @param {Context} [context]
 * @returns {Promise<Row[]>}
 */
export async function page(placements, context = {}) {
  try {
    await started;
    await session.flush();
    return (await session.call("page", { ...context, placements })).rows;
  } catch (error) {
    console.warn("Tastegraph:", error instanceof Error ? error.message : error);
    return [];
  }
}

// Filling a template

const BLANK = /\{([^{}]+)\}/g;
const PLAIN_ATTRIBUTE = /^(alt|title|class|value|datetime|aria-.+|data-.+)$/;
const URL_ATTRIBUTES = ["a href", "img src"];

/** Only in places where a value cannot be taken for code. @param {DocumentFragment} copy @param {Entry} entry */
function fill(copy, { item_id, title, attributes, because }) {
  const values = new Map(Object.entries({ ...attributes, item_id, title, because: because?.text }));
  /** @param {string} text @param {(value: string, at: number) => string} escape */
  const filled = (text, escape = (value) => value) =>
    text.replace(BLANK, (_, name, at) => escape([values.get(name) ?? []].flat().join(", "), at));

  for (const parent of [copy, ...copy.querySelectorAll(":not(script, style)")]) {
    for (const node of parent.childNodes) if (node instanceof Text) node.data = filled(node.data);
  }
  for (const element of copy.querySelectorAll("*")) {
    for (const { name, value } of [...element.attributes].filter((each) => each.value.match(BLANK))) {
      let safe = PLAIN_ATTRIBUTE.test(name) ? filled(value) : "";
      if (URL_ATTRIBUTES.includes(`${element.localName} ${name}`)) {
        // A value at the start is an address. Anywhere else it is one part of an address.
        const address = filled(value, (part, at) => (at ? encodeURIComponent(part) : part));
        const url = address ? URL.parse(address, document.baseURI) : null;
        if (url?.protocol === "https:" || url?.protocol === "http:") safe = url.href;
      }
      if (safe || name === "alt") element.setAttribute(name, safe);
      else element.removeAttribute(name);
    }
  }
}

// The element

/** @type {Set<RowElement>} */ const rows = new Set();
/** @type {Set<RowElement>} */ const waiting = new Set();
let loading = started;

/** Rows with one context share a request, and no item comes twice among those that load together. */
async function loadWaiting() {
  const groups = Map.groupBy(waiting, (row) => JSON.stringify(row.context()));
  waiting.clear();
  /** @type {string[]} */ const exclude = [];
  for (const [context, group] of groups) {
    const answers = await page([...new Set(group.map((row) => row.placement))], { ...JSON.parse(context), exclude });
    exclude.push(...answers.flatMap((answer) => answer.items.map((entry) => entry.item_id)));
    for (const row of group) row.draw(answers.find((answer) => answer.placement === row.placement));
  }
}

/** <tastegraph-row placement="home" hidden> repeats the <template> inside it, once for each item. */
class RowElement extends HTMLElement {
  static observedAttributes = ["placement", "item", "items", "where"];
  /** @type {ChildNode[]} */ #drawn = [];
  /** @type {(() => void)[]} */ #stops = [];

  get placement() {
    return this.getAttribute("placement") ?? "";
  }

  connectedCallback() {
    rows.add(this);
    this.refresh();
  }

  disconnectedCallback() {
    rows.delete(this);
    waiting.delete(this);
    this.#clear();
  }

  attributeChangedCallback() {
    if (rows.has(this)) this.refresh();
  }

  /** Ask for the row again. */
  refresh() {
    if (!this.#drawn.length) this.#show(false);
    if (!waiting.size) loading = loading.then(loadWaiting).catch(reportError);
    waiting.add(this);
  }

  /** @returns {Context} */
  context() {
    const [item, items, where] = ["item", "items", "where"].map((name) => this.getAttribute(name));
    return { item_ids: item ? [item] : listIn(items), where: listIn(where) };
  }

  /** @param {Row | undefined} row */
  draw(row) {
    const template = this.querySelector("template");
    this.#clear();
    for (const entry of row && template && this.isConnected ? row.items : []) {
      const copy = /** @type {DocumentFragment} */ (template?.content.cloneNode(true));
      fill(copy, entry);
      const parts = [...copy.children];
      this.#drawn.push(...copy.childNodes);
      template?.before(copy);
      this.#stops.push(watch(parts, (type) => track(type, entry.item_id, row?.list_id)));
    }
    this.#show(this.#drawn.length > 0);
    this.dispatchEvent(new CustomEvent("tastegraph-row", { bubbles: true, detail: row ?? null }));
  }

  #clear() {
    for (const stop of this.#stops.splice(0)) stop();
    for (const node of this.#drawn.splice(0)) node.remove();
  }

  /** @param {boolean} shown */
  #show(shown) {
    this.hidden = !shown;
    this.style.display = shown ? "" : "none"; // a site's own `display` would outrank `hidden`
  }
}

/** One value, or several as JSON. @param {string | null} text @returns {string[]} */
function listIn(text) {
  try {
    if (text?.startsWith("[")) return JSON.parse(text);
  } catch {}
  return text ? [text] : [];
}

/**
 * Reports one item's impression, once, and its clicks. Returns a function that stops it.
 * @param {Element[]} parts
 * @param {(type: "impression" | "click") => void} report
 */
function watch(parts, report) {
  let timer = 0;
  let isSeen = false;
  const observer = new IntersectionObserver(
    (changes) => {
      clearInterval(timer);
      const isOnScreen = (changes.at(-1)?.intersectionRatio ?? 0) >= SEEN_SHARE;
      if (isOnScreen) timer = setInterval(() => document.hidden || see(), SEEN_MS);
    },
    { threshold: SEEN_SHARE },
  );
  function stop() {
    clearInterval(timer);
    observer.disconnect();
  }
  function see() {
    stop();
    if (!isSeen) report("impression");
    isSeen = true;
  }
  /** @param {Event} event */
  function click(event) {
    const isMenu = event instanceof MouseEvent && event.button > 1;
    if (isMenu || !(event.target instanceof Element && event.target.closest("a, button"))) return;
    see();
    report("click");
  }
  if (parts[0]) observer.observe(parts[0]);
  for (const part of parts) for (const type of ["click", "auxclick"]) part.addEventListener(type, click);
  return stop;
}

if (!customElements.get("tastegraph-row")) customElements.define("tastegraph-row", RowElement);
