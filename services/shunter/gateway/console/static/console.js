// Every page works without this. It opens the hop that is clicked in the graph, and keeps a page
// that is marked `data-live` up to date. Only what differs is changed, so the reader keeps their
// scroll position, focus, selection, opened details and typed input.

function reveal() {
  const target = location.hash && document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

// Says which old node a new one stands for. A form with no id is known by its hidden fields, so
// that what was typed for one wait can never be sent for another.
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const id = node.getAttribute("id");
  if (id) return `${node.nodeName}#${id}`;
  const hidden = node.matches("form") ? [...node.querySelectorAll("[type=hidden]")] : [];
  const naming = ["class", "name", "action"].map((name) => node.getAttribute(name));
  const choice = node.matches("option, button, [type=checkbox], [type=radio]") && node.value;
  return JSON.stringify([node.nodeName, naming, choice, hidden.map((field) => field.value)]);
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element takes its focus away, so elements stay, and the text moves round them.
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    while (kept instanceof Element && place !== kept && !(place instanceof Element)) {
      place = place.nextSibling;
    }
    if (kept) update(kept, node);
    if (kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

// Returns what must not move on the screen: the field in use, or else the first line in view.
// Safari does not anchor its scrolling, and other browsers may choose a line above the change.
function anchorIn(main) {
  const lines = scrollY ? main.querySelectorAll("h2, p, summary, tr, li, svg a") : [];
  return [document.activeElement, ...lines].find((element) => {
    const box = element.getBoundingClientRect();
    return main.contains(element) && element.checkVisibility() && box.top >= 0 && box.top < innerHeight;
  });
}

async function refresh() {
  if (document.hidden) return;
  const response = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const main = document.querySelector("main");
  const anchor = anchorIn(main);
  const before = anchor?.getBoundingClientRect().top;
  update(main, page.querySelector("main"));
  const moved = anchor?.checkVisibility() ? anchor.getBoundingClientRect().top - before : 0;
  if (moved) scrollBy(0, moved);
  document.title = page.title;
}

async function keepLive() {
  for (let seconds; (seconds = document.querySelector("main").dataset.live); ) {
    await new Promise((done) => setTimeout(done, seconds * 1000));
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}

// A refused form is shown on its own page again. With that page's address, a reload sends nothing.
const source = document.getElementById("refusal")?.dataset.source;
if (source) {
  history.replaceState(null, "", source);
  // A field that has been assigned to counts as typed in, so a refresh does not empty it.
  for (const field of document.querySelectorAll("label > [name]")) field.value += "";
}

addEventListener("hashchange", reveal);
reveal();
keepLive();
