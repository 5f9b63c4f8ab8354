// Making and updating elements. Text goes in only as text nodes, since players choose their own names.

export const byId = (id) => document.getElementById(id);
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const count = (number) => number.toLocaleString("en");

export function clock(milliseconds) {
  const date = new Date(milliseconds);
  const day = date.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
  return date.toLocaleTimeString("en-GB", day);
}

export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 120 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : `${Math.round(seconds / 60)} min`;
}

export function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

export const cell = (className, ...children) => make("td", className, ...children);
export const row = (...cells) => make("tr", "", ...cells);

export function coloured(element, colour) {
  if (colour) element.style.color = colour;
  return element;
}

// Unchanged text is left alone, so that it stays selected and a screen reader does not repeat it.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Show an element for each item. One whose key was shown before is kept, and with it focus and selection.
export function fill(parent, items, keyOf, elementOf, isFixed = false) {
  const wanted = new Map(items.map((each) => [keyOf(each), each]));
  const kept = new Map();
  for (const element of [...parent.children]) {
    if (wanted.has(element.dataset.key)) kept.set(element.dataset.key, element);
    else element.remove();
  }
  let next = parent.firstElementChild;
  for (const [key, item] of wanted) {
    const element = kept.get(key) ?? elementOf(item);
    if (!kept.has(key)) element.dataset.key = key;
    else if (!isFixed) patch(element, elementOf(item));
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}

function patch(element, fresh) {
  element.className = fresh.className;
  const [before, after] = [[...element.childNodes], [...fresh.childNodes]];
  if (before.length !== after.length) element.replaceChildren(...after);
  else after.forEach((node, index) => looksOf(node) !== looksOf(before[index]) && before[index].replaceWith(node));
}

// Which row is the tab stop is no difference.
const looksOf = (node) => node.outerHTML?.replaceAll(/ tabindex="-?\d"/g, "") ?? node.textContent;

// A long table is one tab stop, whose rows the arrows walk. Call the result after each `fill`.
export function walkable(body) {
  const stops = (element) => [...(element?.querySelectorAll("button, code") ?? [])];
  let current = null;
  const settle = () => {
    if (!current?.isConnected) current = null;
    const chosen = new Set(stops(current ?? body.firstElementChild));
    for (const stop of stops(body)) stop.tabIndex = chosen.has(stop) ? 0 : -1;
  };
  body.addEventListener("focusin", ({ target }) => {
    current = target.closest("tr");
    settle();
  });
  body.addEventListener("keydown", (event) => {
    const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = current;
    const to = { ArrowUp, ArrowDown, Home: body.firstElementChild, End: body.lastElementChild }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    stops(to)[stops(current).indexOf(event.target)]?.focus();
  });
  return settle;
}

// An id that has the focus is selected, ready to be copied.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches("code")) getSelection().selectAllChildren(target);
});
document.addEventListener("focusout", ({ target }) => {
  if (target.matches("code") && document.hasFocus()) getSelection().removeAllRanges();
});
