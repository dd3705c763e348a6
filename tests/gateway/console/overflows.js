// Describes whatever is too wide for the page or for its own box. `browser.check` runs it.
() => {
  const faults = [];
  const say = (element, fault) => faults.push(`${element.outerHTML.slice(0, 160)} ${fault}`);
  const outside = (inner, outer) => inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1);
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`The page is ${root.scrollWidth} px wide.`);

  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility() || element.closest("select, textarea, input, .unseen")) continue;
    const box = element.getBoundingClientRect();
    if (element.ownerSVGElement) {
      const frame = element.matches("text") && element.closest("g")?.querySelector(":scope > rect");
      if (frame && outside(box, frame.getBoundingClientRect())) say(element, "spills out of its box.");
      continue;
    }
    // A line may end in an ellipsis, provided that its tooltip has the whole of it.
    const shortened = element.closest("[title]");
    if (shortened && getComputedStyle(shortened).textOverflow === "ellipsis") continue;
    if (element.clientWidth && element.scrollWidth > element.clientWidth + 1) {
      say(element, `holds ${element.scrollWidth} px in ${element.clientWidth}.`);
    } else if (outside(box, root.getBoundingClientRect())) {
      say(element, "lies off the page.");
    }
  }
  return faults;
}
