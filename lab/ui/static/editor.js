// The text box that both views share, and the rule that an answer is shown only beside the text that it is about.

export const byId = (id) => document.getElementById(id);

const box = byId("text");
let opened = { shown: "", exact: "" };
let asking = new AbortController();

// A text box turns CR LF into LF, so a file's text is sent as it was read until it is edited.
const text = () => (box.value === opened.shown ? opened.exact : box.value);

export function say(status, problem = "") {
  byId("status").textContent = status;
  byId("problem").textContent = problem;
}

async function post(path, options) {
  const response = await fetch(`api/${path}`, { method: "POST", ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The lab does not answer. Is `lab ui` still running?");
  });
  if (response.status === 413) throw new Error("That is too large for this page. The commands take larger files.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Runs `work` on the text as it is now. What it asks is cut off as soon as the text or a setting changes.
export async function withText(work) {
  const { signal } = asking;
  const question = { text: text(), model: byId("model").value };
  const headers = { "content-type": "application/json" };
  async function ask(path, more = {}) {
    const response = await post(path, { body: JSON.stringify({ ...question, ...more }), headers, signal });
    const content = await response.arrayBuffer();
    signal.throwIfAborted();
    return { content, html: new TextDecoder().decode(content), headers: response.headers };
  }
  try {
    await work(ask);
  } catch (error) {
    if (!signal.aborted) say("", error.message);
  }
}

export function setUp(work, { onClear = () => {}, again = false }) {
  let timer;
  let begun = false;
  let rows = [];

  function clear() {
    clearTimeout(timer);
    asking.abort();
    asking = new AbortController();
    for (const answer of document.querySelectorAll(".answer")) answer.replaceChildren();
    say("");
    onClear();
  }

  function run() {
    clear();
    begun = true;
    withText(work);
  }

  function changed(delay) {
    clear();
    if (again && begun && text().trim()) timer = setTimeout(run, delay);
  }

  function choose(row) {
    box.value = row.text;
    opened = { shown: box.value, exact: row.text };
    begun = true;
    changed(0);
    if (row.error) say("", row.error);
  }

  let file;
  async function open() {
    clear();
    const { signal } = asking;
    const options = new URLSearchParams([["name", file.name], ...new FormData(byId("editor"))]);
    byId("file-options").hidden = false;
    try {
      const found = await (await post(`open?${options}`, { body: file, signal })).json();
      rows = found.texts;
      byId("row").replaceChildren(...rows.map((row) => new Option(`${row.id}: ${row.text.slice(0, 40)}`)));
      if (found.rows > rows.length) {
        byId("row").add(Object.assign(new Option(`The file has ${found.rows - rows.length} more`), { disabled: true }));
      }
      byId("rows").hidden = found.rows === 1;
      choose(rows[0]);
    } catch (error) {
      if (signal.aborted) return;
      byId("file-options").open = true;
      say("", error.message);
    }
  }

  byId("editor").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!byId("file-options").contains(document.activeElement)) run();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("editor").requestSubmit();
  });
  box.addEventListener("input", () => changed(600));
  for (const setting of document.querySelectorAll("#model, #seed")) setting.addEventListener("input", () => changed(0));
  byId("open").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => {
    [file] = target.files;
    target.value = ""; // so that the same file can be opened again
    open();
  });
  byId("file-options").addEventListener("change", open);
  byId("row").addEventListener("change", ({ target }) => choose(rows[target.selectedIndex]));
}
