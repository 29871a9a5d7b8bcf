"use strict";
// Mail is hostile: it goes into the page only as textContent.

const element = (id) => document.getElementById(id);
const LABELS = ["ham", "spam", "grey"];
const KEYS = { h: "ham", s: "spam", g: "grey", u: "undo", z: "undo", arrowleft: "back", arrowright: "skip" };

let messages = []; // [number, label]
let at = 0; // the message on show; past the end when there is none
const changes = []; // [place, the label before]
let turn = Promise.resolve(); // keys act in order, each on the message that the one before it brought up
let failures = 0;

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("antilab does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const known = { 403: "This link is no longer valid.", 404: "That message is no longer there. Reload the page." };
  throw new Error(known[response.status] ?? (await response.json().catch(() => ({}))).problem ?? response.statusText);
}

function fill(list, lines) {
  const node = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  list.replaceChildren(...lines.flatMap(([name, value]) => (value ? [node("dt", name), node("dd", value)] : [])));
}

function tell(text, problem = false) {
  element("status").textContent = text;
  element("status").classList.toggle("problem", problem);
}

async function show(place) {
  const message = place < messages.length ? await ask(`messages/${messages[place][0]}`) : null;
  at = place;
  if (message) {
    fill(element("headers"), message.headers);
    element("text").textContent = message.text || "(no text)";
    fill(element("more"), [["Attachments", message.attachments.join("\n")], ["Links", message.links.join("\n")]]);
  }
  const done = messages.filter(([, label]) => label).length;
  element("message").hidden = !message;
  element("done").hidden = Boolean(message);
  element("done").textContent = messages.length ? "All labelled. Thank you." : "There is nothing to label.";
  Object.assign(element("bar"), { max: messages.length || 1, value: done });
  element("count").textContent = `${done.toLocaleString()} of ${messages.length.toLocaleString()} labelled`;
  for (const label of LABELS) element(label).setAttribute("aria-pressed", messages[at]?.[1] === label);
  for (const id of [...LABELS, "skip"]) element(id).disabled = !message;
  element("back").disabled = at === 0;
  element("undo").disabled = !changes.length;
  window.scrollTo(0, 0);
}

function nextUnlabelled(from) {
  for (let step = 0; step < messages.length; step++) {
    const place = (from + step) % messages.length;
    if (!messages[place][1]) return place;
  }
  return messages.length;
}

async function save(place, label) {
  const headers = { "Content-Type": "application/json" };
  await ask(`messages/${messages[place][0]}`, { method: "PUT", headers, body: JSON.stringify({ label }) });
  messages[place][1] = label;
}

async function act(action) {
  if (element(action).disabled) return;
  if (action === "back") return show(at - 1);
  if (action === "skip") return show(at + 1 < messages.length ? at + 1 : nextUnlabelled(0));
  if (action === "undo") {
    const [place, before] = changes.at(-1);
    await save(place, before);
    changes.pop();
    tell("Undone.");
    return show(place);
  }
  const before = messages[at][1];
  await save(at, action);
  changes.push([at, before]);
  tell(`Saved as ${action}.`);
  return show(nextUnlabelled(at + 1));
}

function inTurn(work) {
  // Keys typed ahead of a failure were meant for messages that never came up.
  const known = failures;
  turn = turn.then(() => known === failures && work()).catch((error) => {
    failures++;
    tell(error.message, true);
  });
}

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const chord = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
  if (!action || chord || (event.repeat && LABELS.includes(action))) return;
  event.preventDefault();
  inTurn(() => act(action));
});
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    button.blur(); // so that the space bar scrolls, and does not label the next message
    inTurn(() => act(button.id));
  });
}
inTurn(async () => {
  ({ messages } = await ask("messages"));
  await show(nextUnlabelled(0));
});
