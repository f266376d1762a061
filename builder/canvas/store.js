// The editor's link to the studio: views come down as patches, and edits go up until they arrive.
import { useSyncExternalStore } from "react";
import { admits } from "./limits.js";

const RESEND_MS = 2000;

/** The page's event handlers, which the canvas puts here. */
export const server = {};

/** See sessions/patches.py. What did not change keeps its identity. */
function patched(old, patch) {
  if (typeof patch === "string") return old + patch;
  if (Array.isArray(patch))
    return patch.length === 1 ? patch[0] : old.toSpliced(patch[0], patch[1], ...patch[2]);
  const copy = Array.isArray(old) ? [...old] : Object.assign(Object.create(null), old);
  for (const [key, part] of Object.entries(patch))
    if (Array.isArray(part) && !part.length) delete copy[key];
    else copy[key] = patched(copy[key], part);
  return copy;
}

/** See sessions/packing.py. */
function unpacked({ form, known, types }) {
  // Help calls the node's own name `ID`.
  const named = (help) => help.replaceAll("`ID.", () => `\`${form.node}.`);
  function field(entry) {
    const [number, apart] = [entry].flat();
    const whole = { ...known[0], ...known[number], ...apart };
    return { ...whole, key: form.start + whole.key, help: named(whole.help) };
  }
  const look = types.find(({ type }) => type === form.look) ?? form.look;
  const [fields, advanced] = [form.fields.map(field), form.advanced.map(field)];
  return { ...form, look: { ...look, help: named(look.help) }, fields, advanced };
}

let views = {};
let serial = null;
const readers = new Set();
export const subscribe = (reader) => (readers.add(reader), () => readers.delete(reader));
export const current = () => views;
export const useView = (name) =>
  useSyncExternalStore(
    subscribe,
    () => views[name],
    () => undefined,
  );

let outbox = [];
let number = Date.now();
export const isSending = () => outbox.length > 0;

function post(entry) {
  entry.at = Date.now();
  server.onEdit({ number: entry.number, oldest: outbox[0].number, edit: entry.edit });
}

export function send(edit) {
  if (!admits(edit)) return;
  outbox.push({ number: ++number, edit, page: location.pathname });
  post(outbox.at(-1));
}

export const editField = (key, action, text) => send({ op: "field", key, action, text });

const asked = new Map();
let questions = 0;
export const ask = (question) =>
  new Promise((resolve, reject) => {
    asked.set(++questions, { resolve, reject });
    server.onAsk({ ...question, id: questions });
  });

function hear({ id, answer, error }) {
  if (error) asked.get(id)?.reject(new Error(error));
  else asked.get(id)?.resolve(answer);
  asked.delete(id);
}

function resend() {
  outbox = outbox.filter((entry) => entry.page === location.pathname);
  outbox.forEach(post);
}

/** What this page showed last, if a studio that has restarted does not know it. */
function forgotten({ reset, is_back }) {
  const last = JSON.parse(sessionStorage.getItem(location.pathname));
  const isLinkedTo = location.search && !views.where;
  return last && last.tab !== reset && !is_back && !isLinkedTo && last;
}

let tab;
/** Where to go back to, if the first update came before the canvas and its handlers. */
let early;
function update(news) {
  const isNext = serial !== null && news.serial === serial + 1;
  if (news.heard) outbox = outbox.filter((entry) => entry.number > news.heard);
  if (!(news.reset || isNext)) {
    // A patch was lost with a connection, so the next ones would not fit.
    if (serial !== null) server.onReady();
    return (serial = null);
  }
  const last = news.reset && forgotten(news);
  if (last) {
    // The page stays as it is meanwhile, so that whoever is typing keeps the focus.
    if (server.onReturn) server.onReturn(last);
    else early = last;
    return (serial = null);
  }
  [serial, tab] = [news.serial, news.reset ?? tab];
  views = patched(news.reset ? {} : views, news.patch ?? {});
  if (news.patch?.form) views.inspector = unpacked(views);
  if (news.patch?.where)
    sessionStorage.setItem(location.pathname, JSON.stringify({ ...views.where, tab }));
  readers.forEach((reader) => reader(news));
  if (news.reset) resend();
}

/** Keeps the link whole for as long as the editor is on the page. Gives the way to stop. */
export function keepLinked() {
  if (early) server.onReturn(early);
  early = undefined;
  const watch = setInterval(() => {
    // A failure may be that of the flow before, if this one's first request was lost.
    if (document.querySelector(".offline")) return;
    if (serial === null) server.onReady();
    else if (outbox[0]?.at < Date.now() - RESEND_MS) resend();
  }, RESEND_MS);
  return () => {
    clearInterval(watch);
    [views, serial] = [{}, null];
  };
}

globalThis.wirework = { update, hear };
