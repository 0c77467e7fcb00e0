// Previews a new sweep as it is typed, and keeps a slow button from being pressed twice.

import { ask, fields, show } from "./page.js";

let timer = 0;
let edits = 0;

/** @param {HTMLFormElement} form */
async function preview(form) {
  const [edit, body] = [edits, fields(form)];
  body.set("action", "preview");
  const html = await ask(form.getAttribute("action") ?? "", { method: "POST", body });
  if (html === undefined || edit !== edits) return;
  show(html, form.id);
  if (form.querySelector("[data-probing]")) schedule(form, 1000);
}

/**
 * @param {HTMLFormElement} form
 * @param {number} delay
 */
function schedule(form, delay) {
  clearTimeout(timer);
  timer = setTimeout(preview, delay, form);
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post") return;
  if (form.hasAttribute("aria-busy")) event.preventDefault();
  clearTimeout(timer);
  edits++;
  form.setAttribute("aria-busy", "true");
}

function revealError() {
  const error = document.querySelector(".error:not(:empty)");
  error?.scrollIntoView({ block: "center" });
  /** @type {HTMLElement | null} */ (document.querySelector("[aria-invalid]"))?.focus();
}

export function startForms() {
  document.addEventListener("submit", onSubmit);
  addEventListener("pageshow", () => document.querySelector("form[aria-busy]")?.removeAttribute("aria-busy"));
  const form = document.querySelector("form[data-preview]");
  if (!(form instanceof HTMLFormElement)) return;
  form.addEventListener("input", () => {
    edits++;
    schedule(form, 150);
  });
  if (form.querySelector("[data-probing]")) schedule(form, 1000);
  revealError();
}
