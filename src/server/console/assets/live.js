// Keeps a page that names a `data-head` up to date. It asks for the head, which is cheap, and
// fetches the page again only when that has moved or the server is still working something out.

import { guardButtons, updateList } from "./steady.js";

const POLL_MS = 1000;
/** Deadlines pass with no new event. */
const STALE_MS = 30_000;
/** As many as the server keeps. */
const KEPT_MAX = 200;

const offline = document.createElement("p");
offline.className = "offline";
offline.role = "alert";

/** @param {ParentNode} page */
function headOf(page) {
  return page.querySelector("[data-head]")?.getAttribute("data-head");
}

/** @param {Element} form */
function buttonsOf(form) {
  return [...form.querySelectorAll("button")].map((button) => button.value).join();
}

/** @param {string} url */
async function get(url) {
  const response = await fetch(url);
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.text();
}

/**
 * Swaps one region, keeping the keyboard's place and marking the events that are new.
 * @param {Element} region
 * @param {Element} fresh
 */
function replace(region, fresh) {
  const focused = region.querySelector("a:focus")?.getAttribute("href");
  for (const row of fresh.querySelectorAll(".events > li")) {
    row.classList.toggle("arrived", !document.getElementById(row.id));
  }
  // What an operator has begun to fill in outlives the swap.
  const active = document.activeElement;
  for (const form of region.querySelectorAll("article[id] > form")) {
    const place = fresh.querySelector(`#${CSS.escape(form.parentElement?.id ?? "")} > form`);
    if (place && buttonsOf(place) === buttonsOf(form)) place.replaceWith(form);
  }
  region.replaceWith(fresh);
  if (active instanceof HTMLElement && fresh.contains(active))
    active.focus({ preventScroll: true });
  const link = focused && fresh.querySelector(`a[href="${CSS.escape(focused)}"]`);
  if (link instanceof HTMLElement || link instanceof SVGElement)
    link.focus({ preventScroll: true });
}

/** This page's URL. It asks the server to keep the items of a steady list, even those that have ended. */
function freshUrl() {
  const url = new URL(location.href);
  const items = [...document.querySelectorAll("[data-live=steady] > article")].slice(-KEPT_MAX);
  if (items.length > 0) url.searchParams.set("keep", items.map((item) => item.id).join());
  return url.href;
}

async function refresh() {
  const page = new DOMParser().parseFromString(await get(freshUrl()), "text/html");
  guardButtons(() => {
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (!fresh || fresh.isEqualNode(region)) continue;
      if (region.matches("[data-live=steady]")) updateList(region, fresh);
      else replace(region, fresh);
    }
  });
  document.title = page.title;
  return headOf(page);
}

async function follow() {
  let shown = headOf(document);
  let shownAt = Date.now();
  while (shown) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    try {
      const isDue = document.querySelector("[data-pending]") || Date.now() > shownAt + STALE_MS;
      if (isDue || (await get("/console/head")) !== shown) {
        shown = await refresh();
        shownAt = Date.now();
      }
      offline.remove();
    } catch (error) {
      const cause = error instanceof TypeError ? "the server cannot be reached" : String(error);
      offline.textContent = `Not up to date: ${cause.replace("Error: ", "")}. Still trying.`;
      if (!offline.isConnected) document.body.append(offline);
    }
  }
}

await follow();
