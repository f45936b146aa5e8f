// What the page's scripts share. Text from the trace only ever becomes a text node or an attribute's value.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sumBytes = (items) => items.reduce((sum, item) => sum + item.bytes, 0);
const largestFirst = (a, b) => b.bytes - a.bytes;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const swatch = (colour) => element("i", { class: "swatch", style: `background:${colour}` });

const DECIMALS = [0, 1].map((digits) => {
  const decimals = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", { ...decimals, roundingMode: "halfEven", useGrouping: false });
});

/** Writes bytes as the text report does. */
function size(bytes) {
  let unit = 0;
  for (; bytes >= 1023.5; unit++) bytes /= 1024;
  const digits = unit >= 3 || (bytes < 9.95 && Math.abs(bytes - Math.round(bytes)) >= 0.05) ? 1 : 0;
  return `${DECIMALS[digits].format(bytes)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

function percent(bytes, whole) {
  const share = (100 * bytes) / Math.max(whole, 1);
  return share < 0.1 ? "<0.1%" : `${share.toFixed(share < 10 ? 1 : 0)}%`;
}

