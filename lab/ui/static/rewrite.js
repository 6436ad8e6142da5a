import { byId, say, setUp } from "./editor.js";

setUp(async (ask) => {
  say("Rewriting…");
  byId("rewritten").innerHTML = (await ask("rewrite", { seed: byId("seed").valueAsNumber })).html;
  say(`Done: ${byId("headline").textContent}.`);
}, {});
