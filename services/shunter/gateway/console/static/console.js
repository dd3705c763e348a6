// Every page works without this. It opens the hop that is clicked in the graph, and keeps a page
// that is marked `data-live` up to date without closing what the reader has opened.

function reveal() {
  const target = location.hash && document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

function busy(main) {
  const typed = [...main.querySelectorAll("input, textarea")].some((f) => f.value !== f.defaultValue);
  const inForm = document.activeElement.closest("form");
  return document.hidden || typed || inForm || !getSelection().isCollapsed;
}

async function refresh() {
  const main = document.querySelector("main");
  if (busy(main)) return;
  const response = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (busy(main)) return;
  for (const details of main.querySelectorAll("details[id]")) {
    page.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  main.replaceWith(page.querySelector("main"));
  document.title = page.title;
}

async function keepLive() {
  for (let seconds; (seconds = document.querySelector("main").dataset.live); ) {
    await new Promise((done) => setTimeout(done, seconds * 1000));
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}

addEventListener("hashchange", reveal);
reveal();
keepLive();
