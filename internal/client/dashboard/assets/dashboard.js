// @ts-check
// Keeps the page current from the server's stream of its versions.

import { morph } from "./morph.js";
import "./forms.js";

/** The server speaks every 5 s. */
const longestSilence = 15_000;
const retryPause = 1_000;
const typingPause = 120;

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {EventSource | undefined} */
let stream;
/** Reconnects, unless the stream speaks first. */
let timer = 0;
/** Follows the last key that was typed into a filter. */
let typing = 0;
let heard = new Date();

/** @param {boolean} offline */
function showOffline(offline) {
  byID("offline-since").textContent = heard.toLocaleTimeString("en-GB");
  byID("offline").hidden = !offline;
  document.body.classList.toggle("offline", offline);
}

/** @param {string} html */
function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const log = document.querySelector("[data-follow]");
  const following = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  document.title = page.title;
  morph(byID("app"), /** @type {Element} */ (page.getElementById("app")));
  if (following) followLog();
}

function followLog() {
  const log = document.querySelector("[data-follow]");
  log?.scrollTo(0, log.scrollHeight);
}

function disconnect() {
  stream?.close();
  clearTimeout(timer);
}

/**
 * Follows the page at the present URL.
 * @param {() => void} [arrived] Called once that has been shown.
 */
function connect(arrived) {
  disconnect();
  // A browser has only six connections to a server, so a tab that nobody sees must not hold one.
  if (document.hidden) return;
  /** @param {number} delay */
  const retryAfter = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      showOffline(true);
      connect(arrived);
    }, delay);
  };
  /**
   * @param {string} name
   * @param {(text: string) => void} handle
   */
  const on = (name, handle) =>
    stream?.addEventListener(name, (event) => {
      heard = new Date();
      showOffline(false);
      retryAfter(longestSilence);
      handle(JSON.parse(event.data));
    });

  stream = new EventSource(location.href);
  retryAfter(longestSilence);
  stream.onerror = () => {
    stream?.close();
    retryAfter(retryPause);
  };
  on("unchanged", () => {});
  on("redirect", (url) => location.replace(url));
  on("page", (html) => {
    show(html);
    arrived?.();
    arrived = undefined;
  });
}

/** After a link or Back, the filters show what the URL has, and no longer what was typed. */
function resetFilters() {
  clearTimeout(typing);
  connect(() => document.querySelectorAll("form[data-filter]").forEach((form) => HTMLFormElement.prototype.reset.call(form)));
}

// A link to the same page with other parameters, as for sorting, changes it in place.
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const plain = event.button === 0 && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!(link instanceof HTMLAnchorElement) || !plain || link.pathname !== location.pathname || link.hash) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState(null, "", link.href);
  link.closest(".pager")?.parentElement?.scrollIntoView();
  resetFilters();
});
addEventListener("popstate", resetFilters);

/** @param {Event} event */
function filter(event) {
  const form = event.target instanceof Element ? event.target.closest("form[data-filter]") : null;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  clearTimeout(typing);
  typing = setTimeout(() => {
    const url = new URL(location.pathname, location.href);
    for (const [name, value] of new FormData(form)) {
      if (value) url.searchParams.set(name, String(value));
    }
    history.replaceState(null, "", url);
    connect();
  }, typingPause);
}
document.addEventListener("input", filter);
document.addEventListener("submit", filter);

document.addEventListener("keydown", (event) => {
  const editing = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  const search = document.getElementById("search");
  if (event.key === "/" && search && !editing) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("visibilitychange", () => connect());
addEventListener("pagehide", disconnect);
// This also follows the first load.
addEventListener("pageshow", () => connect());
followLog();
