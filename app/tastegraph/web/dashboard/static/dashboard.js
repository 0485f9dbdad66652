// Every page works without this script. It fetches the same pages, and swaps in the parts marked `data-region`.

const TYPING_PAUSE_MS = 200;
const PATIENCE_MS = 15_000; // a frozen server accepts a connection, and never answers
const served = new Map(); // each region's HTML as it last came, so that one which has not changed is left alone
let loading, typing, polling;

async function refresh(url) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  try {
    const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });
    if (response.status >= 500) showOutage("The server, or its database, has a fault");
    else if (response.redirected || !response.ok) return location.assign(url); // to the sign-in, or a page that says why
    else {
      swap(new DOMParser().parseFromString(await response.text(), "text/html"));
      history.replaceState(null, "", url);
      document.getElementById("offline").hidden = true;
    }
  } catch {
    if (signal.aborted) return;
    showOutage("The server is not answering");
  }
  poll();
}

// The status line says it where there is one, since it must never go on saying "Healthy".
function showOutage(cause) {
  const line = document.getElementById("status") ?? document.getElementById("offline");
  line.textContent = `${cause}, so this page may be out of date.`;
  line.classList.add("bad");
  line.hidden = false;
  served.delete(line.id);
}

function swap(page) {
  const focused = document.activeElement.id;
  for (const fresh of page.querySelectorAll("[data-region]")) {
    if (served.get(fresh.id) === fresh.outerHTML) continue;
    served.set(fresh.id, fresh.outerHTML);
    // The element itself stays, or a screen reader would not announce the change.
    const region = document.getElementById(fresh.id);
    for (const name of region.getAttributeNames()) if (!fresh.hasAttribute(name)) region.removeAttribute(name);
    for (const { name, value } of fresh.attributes) region.setAttribute(name, value);
    region.replaceChildren(...fresh.childNodes);
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
}

function poll() {
  clearTimeout(polling);
  const seconds = document.querySelector("[data-poll]")?.dataset.poll;
  if (seconds) polling = setTimeout(() => (document.hidden ? poll() : refresh(location.href.split("#")[0])), 1000 * seconds);
}

function submit(form) {
  clearTimeout(typing);
  const url = new URL(form.action);
  url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  return refresh(url);
}

document.addEventListener("input", ({ target }) => {
  const form = target.closest("[data-live]");
  if (!form) return;
  if (target.value && target.matches("[data-growing] > :last-child")) {
    target.after(Object.assign(target.cloneNode(), { value: "" }));
  }
  if (target.matches("select, [type=radio], [type=checkbox]")) return submit(form);
  clearTimeout(typing);
  typing = setTimeout(submit, TYPING_PAUSE_MS, form);
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-live]") || event.submitter?.formMethod === "post") return;
  event.preventDefault();
  submit(event.target);
});

for (const button of document.querySelectorAll("[data-copy]")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    await submit(document.querySelector("[data-live]")); // what was typed a moment ago belongs in it
    const source = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source); // browsers keep the clipboard from plain HTTP, except on localhost
      button.textContent = "Now press Ctrl+C";
    }
    setTimeout(() => (button.textContent = label), 2000);
  });
}

// In the picture of a neighbourhood, the edges of the node under the pointer or the focus stand out.
for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const node = target.closest("[data-node]")?.dataset.node;
    for (const edge of document.querySelectorAll("[data-ends]")) {
      edge.classList.toggle("lit", edge.dataset.ends.split(" ").includes(node));
    }
  });
}

// A link's ticket is in the fragment, which no server or proxy is sent, and so none can log.
const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
if (ticket) {
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  if (form) {
    form.elements.ticket.value = ticket;
    form.submit();
  }
}

for (const region of document.querySelectorAll("[data-region]")) served.set(region.id, region.outerHTML);
poll();
