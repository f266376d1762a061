// Controls that cannot wait for the server: typing, icons and picking a file.
import { createElement as h, useEffect, useMemo, useRef, useState } from "react";
import { icons } from "lucide";
import CodeMirror, { EditorState, EditorView, Prec, keymap } from "@uiw/react-codemirror";
import { python } from "@codemirror/lang-python";
import { useTheme } from "$/utils/react-theme";
import "@fontsource-variable/inter/wght.css";
import { completing, insertExpression, marking } from "./expressions.js";
import { tooLarge } from "./limits.js";
import { isSending, subscribe } from "./store.js";
import "./studio.css";

const PAUSE_MS = 250;

const DRAWN = {
  className: "lucide",
  viewBox: "0 0 24 24",
  fill: "none",
  stroke: "currentColor",
  strokeWidth: 2,
  strokeLinecap: "round",
  strokeLinejoin: "round",
  "aria-hidden": true,
};

/** From Lucide's plain shapes, since Reflex holds lucide-react at a version with fewer icons. */
export function Icon({ name = "box", size = 16 }) {
  const key = name.replace(/(?:^|-)(\w)/g, (_, letter) => letter.toUpperCase());
  const shapes = (icons[key] ?? icons.Box).map(([tag, attributes]) => h(tag, attributes));
  return h("svg", { ...DRAWN, width: size, height: size }, ...shapes);
}

export const rowOf = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** The way to commit each text that has been typed, and whether it waits for its field to be left. */
const unsent = new Map();
export const flushTyping = (withNames) =>
  unsent.forEach((isName, flush) => (withNames || !isName) && flush());
subscribe(() => isSending() || flushTyping(false));

globalThis.addEventListener?.("beforeunload", (event) => {
  if (unsent.size || (isSending() && document.querySelector(".offline"))) event.preventDefault();
  flushTyping(true);
});

const PLAIN = {
  lineNumbers: false,
  foldGutter: false,
  autocompletion: false,
  closeBrackets: false,
  bracketMatching: false,
  searchKeymap: false,
  drawSelection: false,
  highlightActiveLine: false,
  highlightActiveLineGutter: false,
  highlightSelectionMatches: false,
};
const NUMBERED = { ...PLAIN, lineNumbers: true, bracketMatching: true, tabSize: 4 };

const NAMES = ["name", "tool"];
const BARE = ["condition", "operand"];
const ONE_LINE = [...NAMES, "line", "number", "model", "operand", "other"];
const oneLine = [
  Prec.high(keymap.of([{ key: "Enter", run: () => true }])),
  EditorState.transactionFilter.of((change) => {
    const text = change.docChanged && change.newDoc.lines > 1 && change.newDoc.toString();
    const whole = { from: 0, to: change.startState.doc.length };
    return text ? { changes: { ...whole, insert: text.trim().replaceAll("\n", " ") } } : change;
  }),
];

/**
 * Keeps what is typed, and commits it as soon as the edit before has arrived. A name is committed
 * on leaving, since half of one would rename things that the whole one does not.
 */
export function useTyping(value, onCommit, isName = false) {
  const [text, setText] = useState(value);
  const latest = useRef();
  latest.current = { value, isName, onCommit };
  const box = useMemo(() => {
    let typed, timer, isFocused, isBehind;
    function flush() {
      clearTimeout(timer);
      if (unsent.delete(flush)) latest.current.onCommit(typed);
    }
    const adopt = () => {
      isBehind = isFocused;
      if (!isFocused) setText(latest.current.value);
    };
    return {
      adopt,
      flush,
      type(text) {
        setText((typed = text));
        isBehind = false;
        unsent.set(flush, latest.current.isName);
        clearTimeout(timer);
        if (!latest.current.isName) timer = setTimeout(flush, isSending() ? PAUSE_MS : 0);
      },
      onFocus: () => (isFocused = true),
      onBlur() {
        isFocused = false;
        if (isBehind && !unsent.has(flush) && !isSending()) adopt();
        flush();
      },
    };
  }, []);
  useEffect(box.adopt, [value]);
  useEffect(() => box.flush, []);
  return [text, box];
}

/** With `completes`, the key of its field, it offers the names that an expression can use. */
export function TextBox({ value, kind, label, placeholder, completes, onCommit }) {
  const [text, box] = useTyping(value, onCommit, NAMES.includes(kind));
  const { resolvedTheme } = useTheme();
  const [editor, field] = [useRef(), useRef()];
  field.current = { key: completes, isBare: BARE.includes(kind) };
  const extensions = useMemo(
    () => [
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: 0 }),
      kind === "code" ? python() : [EditorView.lineWrapping, marking],
      completes ? completing(() => field.current) : [],
      ONE_LINE.includes(kind) ? oneLine : [],
    ],
    [kind, label, Boolean(completes)],
  );
  const shared = { value: text, placeholder, onFocus: box.onFocus, onBlur: box.onBlur };
  if (ONE_LINE.includes(kind) && (!completes || kind === "model"))
    return h("input", {
      ...shared,
      className: `input ${kind}`,
      "aria-label": label,
      spellCheck: false,
      onChange: (event) => box.type(event.target.value),
      onKeyDown: (event) => event.key === "Enter" && box.flush(),
    });
  const insert = {
    type: "button",
    className: "insert",
    title: "Insert data",
    "aria-label": `Insert data in ${label}`,
    tabIndex: -1,
    onMouseDown: (event) => event.preventDefault(),
    onClick: () => insertExpression(editor.current.view, field.current.isBare),
  };
  return h(
    CodeMirror,
    {
      ...shared,
      // So that Undo in one field does not bring back the text of another.
      key: label,
      ref: editor,
      className: `editor ${kind}`,
      theme: resolvedTheme === "dark" ? "dark" : "none",
      extensions,
      basicSetup: kind === "code" ? NUMBERED : PLAIN,
      indentWithTab: kind === "code",
      onChange: box.type,
    },
    completes ? h("button", insert, h(Icon, { name: "braces", size: 13 })) : null,
  );
}

/** Posts each file's bytes as they are, so that the server reads it as it reads any other. */
export function FilePicker({ url, label, accept, multiple, mostBytes, onDone }) {
  async function post(file) {
    if (file.size > mostBytes) return { error: tooLarge(file.name, mostBytes) };
    try {
      const address = new URL(url, location.href);
      address.searchParams.set("name", file.name);
      return await (await fetch(address, { method: "POST", body: file })).json();
    } catch {
      return { error: `${file.name} could not be sent. Is the studio still running?` };
    }
  }
  async function onChange({ target }) {
    const files = [...target.files];
    target.value = "";
    for (const file of files) onDone(await post(file));
  }
  return h("input", {
    type: "file",
    accept,
    multiple,
    className: "unseen",
    "aria-label": label,
    onChange,
  });
}
