// The score comes first, since it is the quickest. The server has escaped all that is put into the page here.
import { byId, say, setUp, withText } from "./editor.js";

async function check(ask) {
  say("Scoring…");
  byId("verdict").innerHTML = (await ask("verdict")).html;
  byId("export").disabled = false;
  const headline = byId("headline").textContent.trim();

  say(`${headline}. Finding the phrases that moved the score…`);
  byId("spans").innerHTML = (await ask("spans")).html;
  for (const span of document.querySelectorAll("a.span")) Object.assign(span, { role: "button", ariaExpanded: "false" });

  if (!byId("unmarked")) {
    say("Checking the marks against random ones…");
    byId("faithfulness").innerHTML = (await ask("faithfulness")).html;
  }
  for (const { value, selected } of byId("model").options) {
    if (selected) continue;
    say(`Asking ${value}…`);
    byId("opinions").insertAdjacentHTML("beforeend", (await ask("opinion", { model: value })).html);
  }
  say("Done. Edit the text, and it is checked again.");
}

function toggle(span) {
  const open = document.querySelector("a.span[aria-expanded=true]");
  byId("shown-reason")?.remove();
  if (open) open.ariaExpanded = "false";
  if (!span || span === open) return;
  const reason = document.querySelector(`${span.hash} .reason`).cloneNode(true);
  reason.querySelector("[id]").removeAttribute("id");
  reason.id = "shown-reason";
  span.ariaExpanded = "true";
  span.after(reason);
  // Under the phrase, and within the text's edges.
  const [around, line] = [byId("marked-text").getBoundingClientRect(), [...span.getClientRects()].at(-1)];
  reason.style.top = `${line.bottom - around.top + 6}px`;
  reason.style.left = `${Math.max(0, Math.min(line.left - around.left, around.width - reason.offsetWidth))}px`;
}

document.addEventListener("click", (event) => {
  const span = event.target.closest("a.span");
  if (span) event.preventDefault();
  if (!event.target.closest("#shown-reason")) toggle(span);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") toggle(null);
  if (event.key === " " && event.target.matches("a.span")) {
    event.preventDefault();
    toggle(event.target);
  }
});

// A reason lies over the lines below, where it would hide the next phrase.
document.addEventListener("focusin", (event) => event.target.ariaExpanded === "true" || toggle(null));

byId("export").addEventListener("click", () =>
  withText(async (ask) => {
    say("Writing the case file…");
    const { content, headers } = await ask("case");
    const [, download] = headers.get("content-disposition").split('"');
    const href = URL.createObjectURL(new Blob([content], { type: "text/html" }));
    Object.assign(document.createElement("a"), { href, download }).click();
    URL.revokeObjectURL(href);
    say(`Exported ${download}. It holds the text, so share it with care.`);
  }),
);

setUp(check, { again: true, onClear: () => (byId("export").disabled = true) });
