// The inbox's keys. A key only moves the focus to a button that decides something, and Enter then
// presses it, so that a slip of one finger pays nobody.

const waits = () => [...document.querySelectorAll("[data-wait]")];

function goTo(wait) {
  wait?.focus({ preventScroll: true });
  wait?.closest("article").scrollIntoView({ block: "nearest" });
  wait?.scrollIntoView({ block: "nearest" });
}

addEventListener("keydown", (event) => {
  const wait = event.target.closest("[data-wait]");
  if (event.key === "Escape") return goTo(wait);
  const isTyping = event.target.matches("select, textarea, input:not([type=checkbox])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = (within) => within?.querySelector(`[data-key="${event.key}"]`);
  const place = waits().indexOf(wait);
  switch (event.key) {
    case "j": goTo(waits()[place + 1]); break;
    case "k": goTo(waits()[place - 1]); break;
    case "o": control(wait?.closest("article"))?.click(); break;
    case "x": control(wait)?.click(); break;
    case "e": wait?.querySelector("input:not([type=hidden], [type=checkbox]), select")?.focus(); break;
    case "a": case "d": control(wait)?.focus(); break;
    case "A": case "D": control(document)?.focus(); break;
    case "f":
      document.getElementById("filter").open = true;
      document.querySelector("#filter select").focus();
      break;
    default: return;
  }
  event.preventDefault();
});

addEventListener("change", ({ target }) => {
  if (target.id !== "all") return;
  for (const box of document.querySelectorAll("[form=many]")) box.checked = target.checked;
});

if (document.getElementById("settled")) waits()[0]?.focus({ preventScroll: true });
