// What a user can see in a part of the page: the first element that matches css and has some text.
// Each function throws what is amiss, so that its caller can wait.
(css, having) => {
  const tidy = (text) => text.replace(/\s+/g, " ").trim();
  // A style sheet may change the case.
  const has = (element, text) => tidy(element.innerText).toLowerCase().includes(tidy(text).toLowerCase());
  const visible = (root, css) => [...root.querySelectorAll(css)].filter((element) => element.checkVisibility());
  const fail = (what, where) => {
    throw new Error(`${what}, at ${location.href}, in:\n${where.innerText}`);
  };
  const nameOf = (control) =>
    tidy(control.ariaLabel ?? (control.labels?.[0]?.querySelector("span") ?? control.querySelector("text") ?? control).textContent)
      // A count at the end may change at any time.
      .replace(/ \(\d+\)$/, "");
  const fields = "input, textarea, select";
  const controls = `${fields}, a, button, summary`;

  if (document.readyState !== "complete") throw new Error("the page is loading");
  const part = visible(document, css).find((element) => has(element, having)) ?? fail(`no ${css} has "${having}"`, document.body);
  const named = (css, name) => visible(part, css).find((control) => nameOf(control) === name);
  const control = (name) => named(fields, name) ?? named(controls, name) ?? fail(`no control is named "${name}"`, part);
  const same = (got, wanted) => JSON.stringify(got) === JSON.stringify(wanted) || fail(`found ${JSON.stringify(got)}`, part);

  return {
    sees: (texts) => texts.every((text) => has(part, text) || fail(`"${text}" is missing`, part)),
    lacks: (texts) => texts.every((text) => !has(part, text) || fail(`"${text}" is there`, part)),
    lists: (css, texts) => same(visible(part, css).map((element) => tidy(element.textContent)), texts ?? []),
    holds: (name, value) => same(control(name).type === "checkbox" ? String(control(name).checked) : control(name).value, value),
    focused() {
      const { activeElement } = document;
      return { name: activeElement.matches(controls) ? nameOf(activeElement) : "", ringed: getComputedStyle(activeElement).outlineStyle !== "none" };
    },

    // Returns where to click. An update may move the control first, so a click on anything else is stopped.
    aim(name) {
      const target = control(name);
      target.scrollIntoView({ block: "center", inline: "center" });
      const { x, y, width, height } = target.getClientRects()[0];
      const point = { x: x + width / 2, y: y + height / 2 };
      if (!target.contains(document.elementFromPoint(point.x, point.y))) fail(`"${name}" is covered`, part);
      sessionStorage.hit = "";
      window.aiming?.abort();
      window.aiming = new AbortController();
      const judge = (event) => {
        if (target.contains(event.target)) {
          sessionStorage.hit = "yes";
        } else {
          event.preventDefault();
          event.stopPropagation();
        }
      };
      addEventListener("click", judge, { capture: true, once: true, signal: window.aiming.signal });
      return point;
    },

    fitsTheWidth() {
      // Only a graph, which cannot be wrapped, may scroll within its box.
      const wide = [document.documentElement, ...visible(part, "main *:not(input, textarea)").filter((element) =>
        ["auto", "scroll"].includes(getComputedStyle(element).overflowX) && !element.querySelector("svg.graph"))];
      return wide.every((e) => e.scrollWidth <= e.clientWidth || fail(`<${e.localName} id="${e.id}" class="${e.className}"> is ${e.scrollWidth} px wide in ${e.clientWidth}`, part));
    },
    isIn(scheme) {
      const isDark = (colour) => colour.match(/[\d.]+/g).slice(0, 3).reduce((sum, part) => sum + Number(part), 0) < 384;
      const { color, backgroundColor } = getComputedStyle(document.body);
      return same([isDark(backgroundColor), isDark(color)], [scheme === "dark", scheme === "light"]);
    },
  };
}
