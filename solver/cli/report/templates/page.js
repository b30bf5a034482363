// Names and reasons come from the input: they reach the page as text nodes and attribute values, never as markup.
"use strict";

const { resources, nodes, pools, requests, reasons, waves } = JSON.parse(document.getElementById("data").textContent);
const ROWS_PER_PAGE = 15;
const PODS = resources.indexOf("pods");

const byId = (id) => document.getElementById(id);
const slider = byId("wave"), resource = byId("resource"), search = byId("search"), thisWave = byId("this-wave");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const share = (used, capacity) => (capacity ? Math.round((100 * used) / capacity) : 0);
const shownWave = () => slider.valueAsNumber;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const steps = waves.flatMap((wave, index) =>
  wave.map(([pod, source, target, reason, leaving, arriving]) => {
    const cells = [pod, nodes[source]?.name ?? "Pending", nodes[target]?.name ?? "none", reasons[reason]];
    return { wave: index + 1, source, target, leaving, arriving, cells, text: cells.join(" ").toLowerCase() };
  }),
);

// The nodes

function stateAfter(wave) {
  const state = nodes.map((node) => ({ used: [...node.used], gains: 0, loses: 0, freed: node.freedBy !== null && node.freedBy <= wave }));
  const shift = (node, request, sign) => requests[request].forEach((amount, at) => (state[node].used[at] += sign * amount));
  for (const step of steps) {
    if (step.wave > wave) break;
    if (step.source !== null) shift(step.source, step.leaving, -1);
    if (step.target !== null) shift(step.target, step.arriving, 1);
    if (step.wave < wave) continue;
    if (step.source !== null) state[step.source].loses++;
    if (step.target !== null) state[step.target].gains++;
  }
  return state;
}

const before = stateAfter(0).map((state) => ({ ...state, freed: false }));
let now = before;

function describe(index) {
  const node = nodes[index], { used, gains, loses, freed } = now[index];
  const loads = resources.flatMap((name, at) => {
    if (at === PODS) return `${node.used[at]} → ${counted(used[at], "pod")}`;
    return node.capacity[at] ? `${name} ${share(node.used[at], node.capacity[at])}% → ${share(used[at], node.capacity[at])}%` : [];
  });
  const events = [gains && `gains ${gains}`, loses && `loses ${loses}`, freed && "freed", node.added && "to be added"];
  return [node.name, ...node.facts, ...loads, ...events].filter(Boolean).join(" · ");
}

function buildSide(pool, side) {
  const bars = pool.nodes.filter((index) => side === "after" || !nodes[index].added).map((index) => {
    const bar = element("span", "bar");
    bar.dataset.node = index;
    return bar;
  });
  const strip = element("div", "bars", ...bars), caption = element("p", "quiet");
  if (side === "after") {
    // One tab stop for each pool; the arrow keys move within it.
    strip.role = "toolbar";
    strip.ariaLabel = `Nodes of ${pool.zone}, ${pool.name}`;
    bars.forEach((bar, at) => Object.assign(bar, { role: "button", tabIndex: at ? -1 : 0, ariaLabel: nodes[bar.dataset.node].name }));
  }
  return { bars, caption, box: element("div", "pool", element("h4", "", pool.name), strip, caption) };
}

function paintSide({ bars, caption }, state) {
  const at = Number(resource.value);
  let kept = 0, used = 0, capacity = 0;
  for (const bar of bars) {
    const node = nodes[bar.dataset.node], its = state[bar.dataset.node];
    bar.style.setProperty("--load", `${share(its.used[at], node.capacity[at])}%`);
    bar.className = ["bar", its.freed && "freed", its.gains && "gains", its.loses && "loses", node.added && "added"].filter(Boolean).join(" ");
    if (its.freed) continue;
    kept++;
    used += its.used[at];
    capacity += node.capacity[at];
  }
  const load = capacity ? ` at ${share(used, capacity)}%` : "";
  caption.textContent = counted(kept, "node") + load + (kept < bars.length ? `, ${bars.length - kept} freed` : "");
}

const sides = pools.map((pool) => ({ zone: pool.zone, before: buildSide(pool, "before"), after: buildSide(pool, "after") }));
for (const zone of new Set(pools.map((pool) => pool.zone))) {
  const own = sides.filter((pool) => pool.zone === zone);
  const columns = ["before", "after"].map((side) => element("div", side, ...own.map((pool) => pool[side].box)));
  byId("pools").append(element("div", "zone", element("h3", "", zone), ...columns));
}
byId("pools").className = nodes.length > 400 ? "very-many" : nodes.length > 60 ? "many" : "";

function showWave() {
  const wave = shownWave(), own = waves[wave - 1] ?? [];
  const evictions = own.filter(([, source]) => source !== null).length;
  const work = [evictions && counted(evictions, "move"), own.length > evictions && `${counted(own.length - evictions, "Pending pod")} placed`];
  const title = wave ? `After wave ${wave} of ${waves.length}` : waves.length ? "Before the first wave" : "After";
  byId("wave-title").textContent = slider.ariaValueText = title;
  byId("wave-work").textContent = work.filter(Boolean).join(", ");
  byId("previous-wave").ariaDisabled = wave === 0;
  byId("next-wave").ariaDisabled = wave === waves.length;
  now = stateAfter(wave);
  for (const side of sides) paintSide(side.after, now);
  showNode(shownNode);
  if (thisWave.checked) findMoves();
}

function showResource() {
  for (const side of sides) paintSide(side.before, before);
  showWave();
}

function stepWave(by) {
  slider.stepUp(by);
  showWave();
}

let shownNode;
function showNode(index) {
  if (index === undefined) return;
  shownNode = index;
  byId("node-detail").textContent = describe(index);
}

function findMovesOfNode(index) {
  if (index === undefined || !steps.length) return;
  search.value = nodes[index].name;
  findMoves();
  search.focus();
}

function onBarKey(event) {
  const bar = event.target, strip = bar.parentElement;
  const next = { ArrowLeft: bar.previousSibling, ArrowRight: bar.nextSibling, Home: strip.firstChild, End: strip.lastChild }[event.key];
  if (next) {
    bar.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  } else if (event.key === "Enter" || event.key === " ") findMovesOfNode(bar.dataset.node);
  else return;
  event.preventDefault();
}

// The moves

let found = [], page = 0;

function findMoves() {
  // A node's whole name finds that node's steps, and not those of nodes whose names contain it.
  const node = nodes.findIndex(({ name }) => name === search.value);
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = (step) => (node < 0 ? words.every((word) => step.text.includes(word)) : step.source === node || step.target === node);
  found = steps.filter((step) => (!thisWave.checked || step.wave === shownWave()) && matches(step));
  showPage(0);
}

function showPage(wanted) {
  const last = Math.max(0, Math.ceil(found.length / ROWS_PER_PAGE) - 1);
  page = Math.max(0, Math.min(wanted, last));
  const start = page * ROWS_PER_PAGE, rows = found.slice(start, start + ROWS_PER_PAGE);
  const row = ({ wave, cells }) =>
    element("tr", "", element("td", "figure", wave), ...cells.map((cell, at) => element("td", at < 3 ? "name" : "", cell)));
  byId("move-rows").replaceChildren(...rows.map(row));
  byId("move-count").textContent = rows.length ? `${start + 1}–${start + rows.length} of ${counted(found.length, "step")}` : "No step matches";
  byId("previous-page").ariaDisabled = page === 0;
  byId("next-page").ariaDisabled = page === last;
}

slider.addEventListener("input", showWave);
resource.addEventListener("change", showResource);
byId("previous-wave").addEventListener("click", () => stepWave(-1));
byId("next-wave").addEventListener("click", () => stepWave(1));
for (const type of ["mouseover", "focusin"]) byId("pools").addEventListener(type, (event) => showNode(event.target.dataset.node));
byId("pools").addEventListener("click", (event) => findMovesOfNode(event.target.dataset.node));
byId("pools").addEventListener("keydown", onBarKey);
for (const control of [search, thisWave]) control.addEventListener("input", findMoves);
byId("previous-page").addEventListener("click", () => showPage(page - 1));
byId("next-page").addEventListener("click", () => showPage(page + 1));

showResource();
findMoves();
