// The chart page: opening notes, searching, keys, and saving without losing what was typed.
"use strict";

const find = (selector) => document.querySelector(selector);
const chart = find("main").dataset.chart;
const form = find("#answer"), reader = find("#reader"), query = find("#query");
const latest = new Map();

// Fills a part of the page. Null if a later request for the same part of the page has overtaken this one.
async function load(part, path, text) {
  const request = {};
  latest.set(part, request);
  let html, problem = "The server cannot be reached. Try again.";
  try {
    const body = new URLSearchParams({ token: form.elements.token.value, query: text });
    const response = await fetch(chart + path, { method: "POST", body });
    if (response.ok) html = await response.text();
    else problem = (await refusal(response)).detail;
  } catch { /* The connection is lost. */ }
  if (latest.get(part) !== request) return null;
  // The server has escaped every note in `html`.
  if (html !== undefined) part.innerHTML = html;
  else part.replaceChildren(Object.assign(document.createElement("p"), { className: "problem", textContent: problem }));
  return part;
}

async function refusal(response) {
  const isJson = response.headers.get("content-type")?.includes("json");
  return isJson ? response.json() : { detail: await response.text() };
}

function showList(name) {
  for (const list of document.querySelectorAll(".list")) list.hidden = list.id !== name;
  for (const tab of document.querySelectorAll("[data-tab]")) tab.ariaPressed = tab.dataset.tab === name;
}

async function openNote(link) {
  const [note, at] = link.hash.slice(1).split("-");
  link.closest(".list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  link.ariaCurrent = "true";
  if (!(await load(reader, `/notes/${note}`, link.closest("#found") ? query.value : ""))) return;
  const place = document.getElementById(`at-${at}`);
  reader.scrollTop = 0;
  place?.classList.add("here");
  place?.scrollIntoView({ block: "center" });
}

function move(step) {
  const links = [...document.querySelectorAll(".list:not([hidden]) .passages a")];
  const next = links[links.findIndex((link) => link.ariaCurrent) + step];
  if (!next) return;
  next.closest("details")?.setAttribute("open", "");
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
  openNote(next);
}

async function search() {
  if (!query.value.trim()) {
    latest.delete(find("#found"));
    showList("digest");
  } else if (await load(find("#found"), "/search", query.value)) showList("found");
}

async function save(event) {
  event.preventDefault();
  const button = find("#save"), problem = find("#problem");
  if (button.disabled) return;
  button.disabled = true;
  let detail = "Not saved yet: the server cannot be reached. Your answer is still here, so save it again.";
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body, signal: AbortSignal.timeout(70000) });
    if (response.status === 204) return location.assign("/");
    const refused = await refusal(response);
    form.elements.seen.value = refused.seen ?? form.elements.seen.value;
    detail = `Not saved. ${refused.detail}`;
  } catch { /* Saving twice adds nothing, so it does not matter whether this one arrived. */ }
  Object.assign(problem, { textContent: detail, hidden: false });
  button.disabled = false;
}

async function onKey(event) {
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  if (key === "enter" && command) return form.requestSubmit();
  if (key === "escape") return event.target.blur();
  if (event.target === query && (key === "enter" || key === "arrowdown")) {
    event.preventDefault();
    await search();
    return move(1);
  }
  if (command || event.altKey || event.target.matches("textarea, select, input:not([type=radio])")) return;
  const step = { j: 1, k: -1, ...(event.target.closest(".passages") && { arrowdown: 1, arrowup: -1 }) }[key];
  const target = key === "r" ? reader : find(`[data-key="${CSS.escape(key)}"]`);
  if (!step && !target) return;
  event.preventDefault();
  if (step) return move(step);
  target.focus();
  target.click();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest(".passages a"), tab = event.target.closest("[data-tab]");
  if (link) {
    event.preventDefault();
    openNote(link);
  } else if (tab) showList(tab.dataset.tab);
});
document.addEventListener("keydown", onKey);
query.addEventListener("input", search);
form.addEventListener("submit", save);
