// The server holds the labels, and this holds one round of images. Users' text goes into the page only as text.
const ROUND_SIZE = 20;
const CLASS_KEYS = [..."1234567890"];
// A second press of Enter must not accept a round that nobody has seen.
const LEAST_LOOK_MS = 500;
const SIGHTED_SHARE = 0.6; // of a card
const POLLING_MS = 1500;

const VIEWS = {
  next: {
    title: "Next",
    hint: "Pick each image that is in the wrong place, and press its class. Then accept the rest.",
    empty: "No image is left to label.",
  },
  random: {
    title: "Random sample",
    hint: "These are drawn at random. Check each one, and the score on them will hold for all your images.",
    empty: "No image is left to label.",
  },
  doubtful: {
    title: "Doubtful",
    hint: "A classifier that never saw these gives another answer than their label. Correct those where it is right.",
    empty: "No more labels are in doubt.",
  },
  duplicates: {
    title: "Duplicates",
    hint: "Each pair seems to show the same thing. Give both one label, or skip one to leave it out of training.",
    empty: "No more near-duplicates were found.",
  },
  confirmed: { title: "Labelled", hint: "What has been confirmed so far.", empty: "There are no more." },
  skipped: { title: "Skipped", hint: "These are not trained on, unless you give them a class.", empty: "There are no more." },
  unreadable: { title: "Unreadable", hint: "These files cannot be read as images.", empty: "There are no more." },
  like: { hint: "The images without a label that look most like that one.", empty: "No image is left to label." },
};

let state = null;
let view = "next";
let images = [];
let seen = []; // in this view's earlier rounds
let selected = [];
let shownAt = Infinity;

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const namesOf = (classes) => classes.map((index) => state.classes[index]).join(", ") || "none of the labels";
const selection = () => images.filter((image) => selected.includes(image.id));
const isBroken = (image) => image.error !== undefined;
const isAcceptable = (image) => image.status === "open" && image.guess && !isBroken(image);
const classesOf = (image) => (image.status === "confirmed" ? image.classes : isAcceptable(image) ? image.guess : null);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function coloured(made, index) {
  const GOLDEN_ANGLE = 137.5;
  if (index !== undefined) made.style.setProperty("--colour", `oklch(68% 0.15 ${40 + index * GOLDEN_ANGLE})`);
  return made;
}

// Talking to the server

async function ask(action, request = {}) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify(request) }).catch(() => {
    throw new Error("resnet label does not answer, so that was not saved. Start it again, and open its new address.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  state = reply.state;
  return reply.images;
}

let queue = Promise.resolve();
let waiting = 0;

// One at a time, so that quick keys act in their order, and the page shows only what is saved.
function act(work) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(async () => {
    try {
      await work();
      byId("problem").hidden = true;
    } catch (error) {
      Object.assign(byId("problem"), { hidden: false, textContent: error.message });
    }
    if (state) draw();
    document.body.ariaBusy = --waiting > 0;
  });
}

// What a person can do

function show(round) {
  images = round;
  sight.disconnect();
  for (const image of images) image.firstClasses = classesOf(image);
  selected = inPageOrder().slice(0, 1).map((image) => image.id);
  shownAt = performance.now();
  document.querySelector("main").scrollTo(0, 0);
}

async function openView(name, request = {}) {
  const round = await ask("round", { view: name, count: ROUND_SIZE, ...request });
  view = name;
  seen = request.seen ?? [];
  show(round);
}

async function mark(changes) {
  if (changes.length === 0) return;
  await ask("mark", { images: changes });
  for (const change of changes) Object.assign(images.find((image) => image.id === change.id), change);
}

async function markAndMoveOn(markOf) {
  const order = inPageOrder();
  const last = order.findLastIndex((image) => selected.includes(image.id));
  await mark(selection().map((image) => ({ id: image.id, ...markOf(image) })));
  if (order[last + 1]) selected = [order[last + 1].id];
}

async function assign(index) {
  if (index >= state.classes.length) return;
  if (selection().some(isBroken)) throw new Error("An image that cannot be read gets no label.");
  if (!state.several) return markAndMoveOn(() => ({ status: "confirmed", classes: [index] }));
  const allHaveIt = selection().every((image) => classesOf(image)?.includes(index));
  const toggled = (image) => [...(classesOf(image) ?? []).filter((other) => other !== index), ...(allHaveIt ? [] : [index])];
  await mark(selection().map((image) => ({ id: image.id, status: "confirmed", classes: toggled(image) })));
}

const skip = () => markAndMoveOn(() => ({ status: "skipped", classes: [] }));

const unseenGuesses = () => inPageOrder().filter((image) => isAcceptable(image) && !sighted.has(cards.get(image)));

// Only what a person has seen counts as confirmed, so it first shows any that are still out of sight.
async function accept(askedAt) {
  if (askedAt - shownAt < LEAST_LOOK_MS) return;
  const [unseen] = unseenGuesses();
  if (unseen) {
    selected = [unseen.id];
    shownAt = performance.now();
    return cards.get(unseen).scrollIntoView({ block: "start" });
  }
  await mark(images.filter(isAcceptable).map((image) => ({ id: image.id, status: "confirmed", classes: image.guess })));
  await openView(view === "like" ? "next" : view, { seen: [...seen, ...images.map((image) => image.id)] });
}

async function undo() {
  if (!state.can_undo) return;
  const restored = await ask("undo");
  const here = (image) => images.find((other) => other.id === image.id);
  if (!restored.every(here)) {
    if (view === "duplicates") view = "confirmed"; // they are no longer in pairs
    return show(restored);
  }
  for (const image of restored) Object.assign(here(image), { status: image.status, classes: image.classes });
  if (restored.length > 0) selected = restored.map((image) => image.id);
  for (const image of images) {
    if (image.guess?.some((index) => index >= state.classes.length)) delete image.guess;
  }
}

const moreLikeThis = () => selected.length > 0 && openView("like", { id: selected.at(-1) });
const selectAll = () => (selected = images.filter((image) => !isBroken(image)).map((image) => image.id));
const enlarge = () => (byId("viewer").open ? byId("viewer").close() : selected.length > 0 && byId("viewer").showModal());

function select(image, adds) {
  const others = selected.filter((id) => id !== image.id);
  selected = !adds ? [image.id] : others.length < selected.length ? others : [...others, image.id];
}

function moveAlong(step, adds) {
  const order = inPageOrder();
  const next = order[order.findIndex((image) => image.id === selected.at(-1)) + step];
  if (next) select(next, adds);
}

function moveUpOrDown(direction, adds) {
  const boxOf = (image) => cards.get(image).getBoundingClientRect();
  const current = images.find((image) => image.id === selected.at(-1));
  if (!current) return;
  const from = boxOf(current);
  const distance = (image) => 100 * Math.abs(boxOf(image).top - from.top) + Math.abs(boxOf(image).left - from.left);
  const beyond = images.filter((image) => direction * (boxOf(image).top - from.top) > from.height / 2);
  if (beyond.length > 0) select(beyond.sort((a, b) => distance(a) - distance(b))[0], adds);
}

function askForName(index) {
  const input = byId("new-name");
  input.value = state.classes[index];
  byId("rename-form").onsubmit = () => act(() => ask("rename_class", { class: index, name: input.value }));
  byId("renaming").showModal();
  input.select();
}

// Drawing

function groups() {
  if (view === "duplicates") {
    return images.flatMap((image, place) => (place % 2 ? [] : [{ title: "Pair", members: [image, images[place + 1]] }]));
  }
  const byTitle = new Map();
  for (const image of images) {
    // With several labels it stays in place, while one key after another changes it.
    const classes = state.several ? image.firstClasses : classesOf(image);
    const otherwise = isBroken(image) ? "Unreadable" : image.status === "skipped" ? "Skipped" : "No guess yet";
    const key = classes ? String(classes) : otherwise;
    const rank = classes?.[0] ?? state.classes.length + Number(otherwise !== "No guess yet");
    if (!byTitle.has(key)) byTitle.set(key, { title: classes ? namesOf(classes) : otherwise, index: classes?.[0], rank, members: [] });
    byTitle.get(key).members.push(image);
  }
  return [...byTitle.values()].sort((a, b) => a.rank - b.rank);
}

const inPageOrder = () => groups().flatMap((group) => group.members);

function captionOf(image) {
  if (image.status === "confirmed") return `✓ ${namesOf(image.classes)}`;
  if (image.status === "skipped") return "skipped";
  return isAcceptable(image) ? `${namesOf(image.guess)}? ${percent(image.probability)}` : image.name;
}

const cards = new WeakMap();
const pictures = new WeakMap();
const sighted = new WeakSet();
const sight = new IntersectionObserver(
  (entries) => {
    for (const entry of entries.filter((each) => each.intersectionRatio >= SIGHTED_SHARE)) sighted.add(entry.target);
    drawAcceptButton();
  },
  { threshold: SIGHTED_SHARE },
);

function pictureOf(image) {
  if (isBroken(image)) return element("div", { className: "broken" }, `Cannot be read: ${image.error}`);
  if (!pictures.has(image)) {
    const src = `small/${image.id}`;
    const onerror = () => act(async () => (image.error = (await (await fetch(src)).json()).error));
    pictures.set(image, element("img", { src, alt: image.name, draggable: false, onerror }));
  }
  return pictures.get(image);
}

function cardOf(image) {
  if (!cards.has(image)) {
    const onclick = (event) => act(() => select(image, event.shiftKey || event.ctrlKey || event.metaKey));
    cards.set(image, element("figure", { title: image.name, onclick, ondblclick: () => act(enlarge) }));
    sight.observe(cards.get(image));
  }
  const card = cards.get(image);
  card.className = `card ${image.status} ${selected.includes(image.id) ? "selected" : ""}`;
  const takeAnswer = () => act(() => mark([{ id: image.id, status: "confirmed", classes: image.rather }]));
  const suggests = image.rather && String(image.rather) !== String(image.classes);
  card.replaceChildren(pictureOf(image), element("figcaption", {}, captionOf(image)));
  if (suggests) card.append(element("button", { onclick: takeAnswer }, `Make it ${namesOf(image.rather)}`));
  return card;
}

function hint() {
  if (images.length === 0 && state.ready < state.images) return "Nothing so far. Go on when the network has seen more images.";
  if (images.length === 0) return VIEWS[view].empty;
  if (state.classes.length === 0) return "Add your classes. Then pick an image, and press its class.";
  if (view === "next" && !images.some(classesOf)) return "Pick each image, and press its class. Guesses begin with the next round.";
  return VIEWS[view].hint;
}

function drawImages() {
  byId("hint").textContent = hint();
  const sectionOf = ({ title, index, members }) => {
    const heading = coloured(element("h3", {}, title, element("small", {}, members.length)), index);
    return element("section", {}, heading, element("div", { className: "cards" }, ...members.map(cardOf)));
  };
  byId("groups").replaceChildren(...groups().map(sectionOf));
  const current = images.find((image) => image.id === selected.at(-1));
  if (!current) return;
  cards.get(current).scrollIntoView({ block: "nearest" });
  if (!byId("viewer").open) return;
  if (byId("large").getAttribute("src") !== `large/${current.id}`) byId("large").src = `large/${current.id}`;
  byId("large-caption").textContent = isBroken(current) ? current.error : `${current.name} — ${captionOf(current)}`;
}

function drawClasses() {
  const itemOf = (name, index) => {
    const key = CLASS_KEYS[index] && element("kbd", {}, CLASS_KEYS[index]);
    const label = [key, element("span", {}, name), element("small", {}, state.counts[index])];
    const choose = element("button", { className: "assign", title: name, onclick: () => act(() => assign(index)) }, ...label);
    const rename = element("button", { className: "rename", ariaLabel: `Rename ${name}`, title: "Rename", onclick: () => askForName(index) }, "✎");
    return element("li", {}, coloured(choose, index), rename);
  };
  byId("classes").replaceChildren(...state.classes.map(itemOf));
  byId("class-names").replaceChildren(...state.classes.map((value) => element("option", { value })));
}

function scoreParts(score, meaning) {
  const [low, high] = score.interval.map(percent);
  return [element("b", {}, percent(score.score)), element("small", {}, `95% interval ${low.slice(0, -1)}–${high}`), element("small", {}, meaning)];
}

function drawRise() {
  const history = state.rise;
  byId("rise").hidden = history.length < 2;
  if (history.length < 2) return;
  const { width, height } = document.querySelector("#rise svg").viewBox.baseVal;
  const [first, last] = [history[0], history.at(-1)];
  const lowest = Math.min(...history.map((each) => each.interval[0]));
  const point = (each, share) => [(width * (each.learnt - first.learnt)) / (last.learnt - first.learnt), 1 + ((height - 2) * (1 - share)) / (1 - lowest)];
  const edges = [...history.map((each) => point(each, each.interval[0])), ...history.map((each) => point(each, each.interval[1])).reverse()];
  byId("rise-line").setAttribute("points", history.map((each) => point(each, each.score)).join(" "));
  byId("rise-interval").setAttribute("points", edges.join(" "));
  byId("rise-from").textContent = `${percent(first.score)} with ${first.learnt}`;
  byId("rise-to").textContent = `${percent(last.score)} with ${last.learnt} labels`;
}

function drawStanding() {
  const { score, fair_score: fair, metric } = state;
  byId("counts").textContent = `${state.confirmed.toLocaleString()} of ${state.images.toLocaleString()} images labelled`;
  byId("reading").hidden = state.ready >= state.images;
  Object.assign(byId("ready"), { max: state.images, value: state.ready });
  byId("ready-text").textContent = `The network has seen ${state.ready.toLocaleString()}. You need not wait.`;
  const offer = element("button", { onclick: () => act(() => openView("random")) }, "Get a fair score");
  const fairParts = fair ? scoreParts(fair, `Fair ${metric}, cross-validated on a random sample of ${fair.images}.`) : [];
  byId("fair-score").replaceChildren(...(fair || !score ? fairParts : [offer]));
  const adds = score && score.images !== fair?.images;
  const meaning = `Cross-validated ${metric} on ${score?.images} labelled images. Many were picked for being hard, so it tends to be low.`;
  byId("score").replaceChildren(...(adds ? scoreParts(score, meaning) : []));
  drawRise();
}

function drawAcceptButton() {
  const [guesses, unseen] = [images.filter(isAcceptable).length, unseenGuesses().length];
  const accepts = guesses > 0 ? `Accept ${guesses} and go on` : "Go on";
  byId("accept-text").textContent = unseen > 0 ? `See the other ${unseen}` : accepts;
}

function drawControls() {
  byId("folder").textContent = state.folder;
  document.title = `${state.folder} – resnet label`;
  byId("saved").textContent = byId("saved").title = `Saves to ${state.file}`;
  const isOffered = ([name, { title }]) => title && (state[name] !== 0 || name === view);
  const tabOf = ([name, { title }]) =>
    element("button", { ariaCurrent: name === view, onclick: () => act(() => openView(name)) }, title, name in state && ` ${state[name]}`);
  byId("views").replaceChildren(...Object.entries(VIEWS).filter(isOffered).map(tabOf));
  drawAcceptButton();
  byId("undo").disabled = !state.can_undo;
  for (const id of ["skip", "enlarge", "like"]) byId(id).disabled = selected.length === 0;
}

function draw() {
  drawControls();
  drawClasses();
  drawStanding();
  drawImages();
}

// Keys and buttons

const KEYS = {
  Enter: (event) => accept(event.timeStamp),
  s: skip,
  " ": enlarge,
  m: moreLikeThis,
  a: selectAll,
  u: undo,
  ArrowLeft: (event) => moveAlong(-1, event.shiftKey),
  ArrowRight: (event) => moveAlong(1, event.shiftKey),
  ArrowUp: (event) => moveUpOrDown(-1, event.shiftKey),
  ArrowDown: (event) => moveUpOrDown(1, event.shiftKey),
  "/": () => byId("class-name").focus(),
  ...Object.fromEntries(CLASS_KEYS.map((key, index) => [key, () => assign(index)])),
};

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input")) return event.key === "Escape" && event.target.blur();
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (pressesButton || byId("renaming").open || event.altKey) return;
  const isCommand = event.ctrlKey || event.metaKey;
  const action = isCommand ? event.key === "z" && undo : (KEYS[event.key] ?? KEYS[event.key.toLowerCase()]);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) act(() => action(event));
});

// After a click, Enter and Space must mean what they did before it.
document.addEventListener("click", (event) => event.detail > 0 && event.target.closest("button")?.blur());
byId("renaming").onclose = () => document.activeElement.blur();

const BUTTONS = { accept: KEYS.Enter, skip, enlarge, like: moreLikeThis, "select-all": selectAll, undo, viewer: enlarge };
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = (event) => act(() => action(event));

byId("class-form").onsubmit = (event) => {
  event.preventDefault();
  const input = byId("class-name");
  const name = input.value.trim();
  input.value = "";
  input.blur();
  act(() => (state.classes.includes(name) ? assign(state.classes.indexOf(name)) : ask("add_class", { name })));
};

// The first round may have come before there was anything to guess from.
async function followFeatures() {
  if (!state || state.ready >= state.images || waiting > 0) return;
  await ask("state");
  drawStanding();
  const isBlank = view === "next" && !state.can_undo && state.uses_names && !images.some(classesOf);
  if (!isBlank || state.ready < Math.min(ROUND_SIZE, state.images)) return;
  act(async () => {
    await openView("next");
    selected = []; // a key that was meant for an image of the old round must not label one of these
  });
}

act(async () => {
  await ask("state");
  await openView(state.confirmed + state.skipped + state.unreadable < state.images ? "next" : "doubtful");
});
setInterval(() => followFeatures().catch(() => {}), POLLING_MS); // the next action tells of a server that has gone
