// Keeps the page in step with the daemon and with its own address, without reloading it.

import { morph } from "./morph.js";

export const narrow = matchMedia("(width < 480px)");

/** Counts loads, so that a slow answer cannot replace a later one. */
let loads = 0;

/** @param {string} text */
function notify(text) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  notice.textContent = text;
  notice.hidden = !text;
}

/**
 * Gives nothing, and says why, when the daemon refuses or is away.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function ask(url, options) {
  try {
    const headers = { "Coalmine-Screen": narrow.matches ? "narrow" : "wide" };
    const answer = await fetch(url, { headers, ...options });
    const text = await answer.text();
    notify(answer.ok ? "" : JSON.parse(text).detail);
    return answer.ok ? text : undefined;
  } catch {
    notify("The daemon does not answer.");
    return undefined;
  }
}

/**
 * @param {string} html
 * @param {string} id
 */
export function show(html, id) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(id);
  const shown = document.getElementById(id);
  // The parser reads what is in these as elements, and the page as text.
  fresh?.querySelectorAll("noscript").forEach((element) => element.replaceChildren());
  if (shown && fresh) morph(shown, fresh);
}

/** False if it failed, or was overtaken. */
export async function refresh() {
  const load = ++loads;
  const html = await ask(location.href);
  if (html === undefined || load !== loads) return false;
  show(html, "main");
  return true;
}

/** Shows what the address says, in the controls too. */
async function arrive() {
  const main = document.getElementById("main");
  main?.setAttribute("aria-busy", "true");
  if (await refresh()) document.querySelectorAll("form").forEach((form) => form.matches(".controls") && form.reset());
  main?.removeAttribute("aria-busy");
}

/**
 * @param {URLSearchParams} view
 * @param {boolean} [isStep] Whether Back should return to the present view.
 */
export function go(view, isStep = true) {
  const query = new URLSearchParams([...view].filter(([, value]) => value)).toString();
  history[isStep ? "pushState" : "replaceState"](null, "", location.pathname + (query && `?${query}`));
  void arrive();
}

/** @param {HTMLFormElement} form */
export function fields(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/** A job's status is cheap to ask for. The page is fetched again only when that has moved on. */
async function poll() {
  const status = document.getElementById("status");
  if (status?.dataset.watch) {
    const html = await ask(status.dataset.watch);
    if (html === undefined) return;
    if (html.includes(`data-version="${status.dataset.version}"`)) show(html, "status");
    else await refresh();
  } else if (document.querySelector("[data-refresh], [data-late], p[data-probing]:not(form *)")) {
    await refresh();
  }
}

/** Rests longer after a slow answer, so that open pages leave the host to its measuring. */
async function follow() {
  const start = performance.now();
  if (!document.hidden && !document.querySelector("[aria-busy]")) await poll();
  setTimeout(follow, Math.max(1000, 8 * (performance.now() - start)));
}

/** @param {Event} event */
function onControl(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const form = target.closest("form");
  if (!form?.matches("[data-view]")) return;
  const isSearch = form.matches(".search");
  if (event.type === "submit") event.preventDefault();
  else if ((event.type === "input") !== isSearch) return;
  const view = fields(form);
  // A range of one quantity means nothing on the axis of another.
  if (["x", "kind"].includes(target.id)) ["from", "to", "y"].forEach((name) => view.delete(name));
  go(view, !isSearch);
}

/** @param {MouseEvent} event */
function onLink(event) {
  const link = /** @type {Element} */ (event.target).closest("a[data-view]");
  if (link instanceof HTMLAnchorElement && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(new URL(link.href).searchParams);
  }
}

export function startPage() {
  for (const type of ["change", "input", "submit"]) document.addEventListener(type, onControl);
  document.addEventListener("click", onLink);
  if (document.querySelector("[data-view]")) addEventListener("popstate", arrive);
  if (document.getElementById("charts")) {
    narrow.addEventListener("change", refresh);
    if (narrow.matches) void refresh();
  }
  if (document.querySelector("[data-late]")) void follow();
  else setTimeout(follow, 1000);
}
