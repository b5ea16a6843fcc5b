"""The page's style and script. They are Python text because Ansible ships no data files with a module."""

from __future__ import annotations

STYLE = """
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2129; --quiet: #59636f; --line: #dde1e6;
  --red: #b3201a; --violet: #6a3fb0; --orange: #a84a00; --blue: #0f5cb8; --amber: #7d6100; --green: #1a7340; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12161b; --card: #1b2129; --ink: #e6eaef; --quiet: #9ba6b2; --line: #323b46;
    --red: #ff8b84; --violet: #c3a6ff; --orange: #ffab66; --blue: #7db8ff; --amber: #e3c55a; --green: #6fd398; }
}
.unhealthy { --tone: var(--red); } .unreachable, .failed { --tone: var(--violet); } .outdated { --tone: var(--orange); }
.drift { --tone: var(--blue); } .warning { --tone: var(--amber); } .ok { --tone: var(--green); }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { max-width: 1440px; margin: 0 auto; padding: 20px 24px; background: var(--page); color: var(--ink);
  font: 14px/1.4 system-ui, "Segoe UI", "Liberation Sans", sans-serif; font-variant-numeric: tabular-nums; }
h1 { margin: 0; font-size: 22px; } h2 { margin: 20px 0 8px; font-size: 16px; }
h3 { margin: 0 0 4px; font-size: 13px; color: var(--quiet); }
small { display: block; font-size: 12px; } small, .quiet, .advice, output { color: var(--quiet); }
code { font-size: 12px; }
button, input { font: inherit; color: inherit; }
button { padding: 0; border: 0; background: none; text-align: left; cursor: pointer; }
button:hover b, summary:hover { text-decoration: underline; }
summary { padding: 6px 0; color: var(--blue); cursor: pointer; }
header, nav, #filter { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }
header { justify-content: space-between; }
.card, .tile, input, #more { background: var(--card); border: 1px solid var(--line); border-radius: 6px; }
.tile { min-width: 96px; padding: 6px 12px; border-top: 3px solid var(--tone); }
.tile b { display: block; font-size: 22px; line-height: 1.2; color: var(--tone); }
.badge { justify-self: start; padding: 1px 8px; border-radius: 10px; font-size: 12px; font-weight: 600;
  white-space: nowrap; color: var(--tone); background: color-mix(in srgb, var(--tone) 12%, transparent); }
#problems { padding: 0 14px; }
.problem { display: grid; grid-template-columns: 104px minmax(0, 1fr) 290px; gap: 4px 14px; align-items: start;
  padding: 8px 0; border-top: 1px solid var(--line); overflow-wrap: anywhere; }
#problems > :first-child { border-top: 0; }
.message { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
.where b { color: var(--blue); }
.where small { overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
#spread { display: grid; grid-template-columns: repeat(auto-fit, minmax(210px, 1fr)); gap: 10px; }
#spread .card { padding: 10px 14px; }
.bar { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 1px 8px; width: 100%; padding: 3px 0;
  font-size: 13px; overflow-wrap: anywhere; }
.bar em { color: var(--tone); font-style: normal; font-weight: 600; }
svg { grid-column: 1 / -1; width: 100%; height: 7px; border-radius: 3px; background: var(--page); }
rect { fill: var(--tone, var(--quiet)); }
#hosts.filtered { min-height: 100vh; }
#filter { padding: 20px 0 8px; } #filter h2 { margin: 0 8px 0 0; }
input { width: min(340px, 100%); padding: 5px 10px; }
#chosen { padding: 3px 12px; border-radius: 14px; background: var(--blue); color: var(--card); }
#chosen::after { content: " \\d7"; }
#more { margin-top: 10px; padding: 6px 14px; color: var(--blue); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 10px; text-align: left; vertical-align: top; }
thead th { position: sticky; top: 0; background: var(--card); color: var(--quiet); font-size: 12px; }
tbody { border-top: 1px solid var(--line); }
tbody th { min-width: 110px; max-width: 260px; overflow-wrap: anywhere; }
.below td { padding-top: 0; }
ul { margin: 0; padding: 0; list-style: none; font-size: 13px; overflow-wrap: anywhere; }
li { margin-bottom: 2px; padding-left: 8px; border-left: 3px solid var(--tone, var(--line)); white-space: pre-line; }
@media (max-width: 1100px) { #list { overflow-x: auto; } table { min-width: 980px; } }
@media (max-width: 700px) { body { padding: 12px; } .problem { grid-template-columns: minmax(0, 1fr); } }
"""

SCRIPT = """
// Laying out thousands of rows at each key press would be slow.
const PAGE = 200;
const [section, input, chosen, count, more] =
  ["#hosts", "input", "#chosen", "output", "#more"].map((name) => document.querySelector(name));
const rows = [...document.querySelectorAll("tbody")];
const texts = rows.map((row) => {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT), parts = [];
  while (walker.nextNode()) parts.push(walker.currentNode.data);
  return parts.join(" ").toLowerCase();
});
let picked = null;

function show(limit = PAGE) {
  const words = input.value.toLowerCase().split(/\\s+/).filter(Boolean);
  let found = 0;
  rows.forEach((row, number) => {
    const fits = (!picked || picked.has(number)) && words.every((word) => texts[number].includes(word));
    row.hidden = !fits || ++found > limit;
  });
  const [some, all] = [found, rows.length].map((number) => number.toLocaleString("en"));
  count.textContent = found ? `${some} of ${all}` : "No host matches.";
  chosen.hidden = !picked;
  more.hidden = found <= limit;
  more.textContent = `These are the first ${limit}. Show all ${some}`;
  section.classList.toggle("filtered", Boolean(picked || words.length));
}

for (const button of document.querySelectorAll("[data-hosts]")) {
  button.addEventListener("click", () => {
    picked = new Set(button.dataset.hosts.split(" ").map(Number));
    chosen.textContent = button.dataset.title;
    input.value = "";
    show();
    section.scrollIntoView();
  });
}
chosen.addEventListener("click", () => { picked = null; show(); });
input.addEventListener("input", () => show());
more.addEventListener("click", () => show(Infinity));
addEventListener("beforeprint", () => show(Infinity));
input.hidden = false;
show();
"""
