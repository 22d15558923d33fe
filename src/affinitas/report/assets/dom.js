// Small helpers for building the page. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);

/** An element from "tag.class", its children, and optionally its properties. */
function el(name, children = [], properties = {}) {
  const [tag, className] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  if (className) node.className = className;
  node.append(...[children].flat().filter(Boolean));
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const number = (value) => (Math.abs(value) >= 1000 ? whole : brief).format(value + 0);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Render items into `parent` a page at a time. Returns the marker that asks for the next. */
function paged(parent, items, render) {
  const marker = el("div.more");
  let done = 0;
  const grow = () => {
    parent.append(...items.slice(done, (done += 100)).map(render));
    if (done >= items.length) watcher.disconnect();
  };
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && grow());
  watcher.observe(marker);
  grow();
  return marker;
}
