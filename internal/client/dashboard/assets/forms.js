// @ts-check
// Adds to forms and buttons what HTML alone cannot do.

// The server asks for this key with each change. It gives it once, in the fragment of the first URL.
const keyName = "muster-dashboard-key";
const givenKey = new URLSearchParams(location.hash.slice(1)).get("key");
if (givenKey) {
  history.replaceState(null, "", location.pathname + location.search);
  localStorage.setItem(keyName, givenKey);
}

// A form that is sent twice from one showing of a page, as by a double click, is carried out once.
let showing = crypto.randomUUID();
addEventListener("pageshow", (event) => {
  if (event.persisted) showing = crypto.randomUUID();
});

document.addEventListener("formdata", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.getAttribute("method") === "post") {
    const { formData } = /** @type {FormDataEvent} */ (event);
    formData.set("key", localStorage.getItem(keyName) ?? "");
    formData.set("showing", showing);
  }
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.hasAttribute("data-tick-all")) {
    target.closest("table")?.querySelectorAll("input").forEach((box) => (box.checked = target.checked));
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.copy) {
    await navigator.clipboard.writeText(target.dataset.copy);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});
